"""Prints how a run came out."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from .. import INTERPRETED_BECAUSE
from ..errors import AgentError
from ..words import printable

if TYPE_CHECKING:
    from ..results.result import Result


def print_run(run: Callable[[], Result], as_json: bool) -> None:
    if INTERPRETED_BECAUSE:
        print(f"Note: the core is running interpreted, and so slower, because {INTERPRETED_BECAUSE}.", file=sys.stderr)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # agents may print
        try:
            result = run()
        except AgentError as error:
            if error.result is not None:
                kept = f"\n\nIts tables are in {error.result.folder}" if error.result.folder is not None else ""
                print(f"The run up to the failure:\n\n{error.result.summary()}{kept}\n", file=sys.stderr)
            raise
    if as_json:
        print(json.dumps(result.to_json()))
        return
    print(result.summary())
    if result.folder is not None:
        print(f"\nTables are in {result.folder}")
        for name, path in result.packed().linked.items():
            if name not in result.packed().files:
                advice = f"To run the folder, copy it to {name}"
                print(printable(f"Your code reads {path.name}, which is not stored. {advice}"))
