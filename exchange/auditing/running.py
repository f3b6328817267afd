"""exchange.audit."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.table import Table
from ..folders import new_folder
from .audit import Audit
from .doubts import Doubts
from .forecasts import Forecasts, read_forecasts
from .loading import as_source, load
from .options import Options, checked
from .tournament import Tournament


def audit(source: str | os.PathLike[str] | pd.DataFrame, *, out: str | Path | None = None, **options: Any) -> Any:
    """Test the forecasts in a file or a DataFrame. docs/audit.md lists the options.

    Returns an Audit or, with `forecaster`, a Tournament.
    """
    return run_audit(source, options, out, "`{}`")


def run_audit(given_source: object, given: dict[str, Any], out: str | Path | None, option: str) -> Audit | Tournament:
    """`option` spells a setting in messages."""
    source, outcomes = as_source(given_source), None
    if given.get("outcomes") is not None:
        outcomes = as_source(given["outcomes"])
        given = given | {"outcomes": str(outcomes) if isinstance(outcomes, Path) else "a DataFrame"}
    options = checked(given, option)
    tables: dict[tuple[str | None, ...], Table] = {}

    def read(chosen: Options) -> Forecasts:
        if (columns := (*chosen.columns(), chosen.deadline)) not in tables:
            tables[columns] = load(source, outcomes, chosen, option)
        return read_forecasts(tables[columns], chosen)

    with nullcontext() if out is None else new_folder(Path(out)) as folder:
        result = Doubts(read, Tournament).settle(options) if options.forecaster else Doubts(read, Audit).settle(options)
        if folder is not None:
            result.write(folder)
    return result
