"""Writes a run folder, whole or not at all."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import AgentError
from ..folders import new_file
from . import checksums
from .analysis import TABLES
from .bundle import inputs
from .result import Result

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2  # in format 1, the leftovers of implied matching could pass a position limit
JOURNAL = "journal.sqlite"  # only in the folder of a served run


def write(result: Result, folder: Path, failure: AgentError | None) -> None:
    """run.json comes last, and marks the folder as finished."""
    for name in TABLES:
        with new_file(folder / f"{name}.parquet") as draft:
            write_parquet(result.pieces(name), draft)
    record = {"format": FORMAT, "version": version("prefix-exchange"), "failure": failure and str(failure)}
    record |= result.to_json()
    record["summary"] = result.summary()
    if result.served is not None:
        record["served"] = result.served
    files = [*(f"{name}.parquet" for name in TABLES), *(path.relative_to(folder).as_posix() for path in inputs(folder))]
    scenario = tomllib.loads((folder / "scenario.toml").read_text(encoding="utf-8"))
    record["checksums"] = checksums.of_values(record, scenario) | {
        name: checksums.of_file(folder / name) for name in files
    }
    with new_file(folder / "run.json") as draft:
        draft.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def write_parquet(pieces: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for piece in pieces:
            table = pa.Table.from_pandas(piece, preserve_index=False)
            if writer is None:  # later pieces can have more categories than fit the first one's index type
                text = pa.dictionary(pa.int32(), pa.string())
                fields = [each.with_type(text) if pa.types.is_dictionary(each.type) else each for each in table.schema]
                writer = stack.enter_context(pq.ParquetWriter(path, pa.schema(fields, table.schema.metadata)))
            writer.write_table(table.cast(writer.schema))
