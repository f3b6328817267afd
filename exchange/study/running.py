"""exchange.run."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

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
    out: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Result:
    """Run a scenario: a path, a shipped name, or a dict with a scenario file's keys.

    `set` overrides keys, as in {"agents.office.spread": 0.04}. `out` is a new folder for the tables.
    A run that lasts over a second shows a progress bar, by default only on a terminal.
    """
    loaded = Scenario(scenario, {**(set or {}), **({} if seed is None else {"seed": seed})})
    show = sys.stderr.isatty() if progress is None else progress
    if out is None:
        return _simulate(loaded, show)
    with folder.new_folder(Path(out)) as draft:
        folder.write_scenario(loaded, draft)
        result = _simulate(loaded, show)
        folder.write(result, draft)
    return result


def _simulate(scenario: Scenario, progress: bool) -> Result:
    simulation = scenario.simulation()
    for _ in _with_bar(scenario.steps) if progress else range(scenario.steps):
        simulation.step()
    return Result(scenario, simulation)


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
