"""exchange.run."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..errors import AgentError
from ..folders import new_folder
from . import folder
from .result import Result
from .scenario import Scenario
from .sources import Source

QUIET_SECONDS = 1.0


def run(
    scenario: Source,
    *,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    agents: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Result:
    """Run a scenario: a path, a shipped name, or a dict with a scenario file's keys.

    `set` overrides keys, as in {"agents.office.spread": 0.04}. `agents` adds agents by name, or replaces those of the
    same name: each is an instance, a class or a table. `out` is a new folder for the tables. A run that lasts over a
    second shows a progress bar, by default only on a terminal.

    If an agent fails, the AgentError has the `result` so far, which is also what `out` gets.
    """
    loaded = Scenario(scenario, {**(set or {}), **({} if seed is None else {"seed": seed})}, agents or {})
    failure = None
    with nullcontext() if out is None else new_folder(Path(out)) as draft:
        if draft is not None:
            folder.write_scenario(loaded, draft)
        simulation = loaded.simulation()
        show = sys.stderr.isatty() if progress is None else progress
        try:
            for _ in _with_bar(loaded.steps) if show else range(loaded.steps):
                simulation.step()
        except AgentError as error:
            if simulation.steps_done == 0:
                raise
            failure = error
        result = Result(loaded, simulation)
        if draft is not None:
            folder.write(result, draft, None if failure is None else str(failure))
    if failure is not None:
        failure.result = result
        raise failure
    return result


def _with_bar(steps: int) -> Iterator[int]:
    deadline = time.monotonic() + QUIET_SECONDS
    for done in range(steps):
        if time.monotonic() > deadline:
            from rich.console import Console
            from rich.progress import Progress

            with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
                task = bar.add_task("Running", total=steps, completed=done)
                for step in range(done, steps):
                    yield step
                    bar.advance(task)
            return
        yield done
