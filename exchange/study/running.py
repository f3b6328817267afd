"""exchange.run."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..errors import AgentError
from ..folders import new_folder
from . import folder
from .bundle import Bundle
from .progress import tracked
from .result import Result
from .scenario import Scenario
from .sources import Source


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
            Bundle.of(loaded).write(draft)
        simulation = loaded.simulation()
        try:
            for _ in tracked(range(loaded.steps), loaded.steps, "Running", progress):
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
