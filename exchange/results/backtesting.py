"""exchange.backtest, and exchange.record, which makes a feed of a simulated run."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

from ..data.settings import spell
from ..errors import InputError, suggest
from ..feeds.options import FeedOptions
from ..recording import recorder
from ..scenario.plugins import title
from ..scenario.scenario import Scenario
from ..scenario.schema import RecordingKeys
from ..scenario.sources import TOP_KEYS
from .backtest_result import BacktestResult
from .running import run_loaded, with_seed
from .tables import RunTables

if TYPE_CHECKING:
    import pandas as pd

Duration = str | float | timedelta
NAME = "agent"
PLACES = re.compile(r"^scenario: (?:recording\.|market\.(?=venue)|agents\.[^.:]+\.(?=cash|latency|every|kind))(\w+)")


def backtest(
    data: Any,
    agent: Any = None,
    *,
    venue: str | None = None,
    cash: float = 1000,
    latency: Duration = "100ms",
    every: Duration | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    spelling: str = "`{}`",
    **options: Any,
) -> BacktestResult:
    """Trade an agent in a recorded market. `data` is a path, a folder, a pattern or a DataFrame, or a list of them.

    `agent` is a class, an instance, a kind such as "my_file.py:Mine", or a table; or a dict of those by name.
    `latency` and `every` are seconds, or text such as "250ms". `set` takes the agent's own keys, and a scenario's.
    The other `options` are the keys of a scenario's [recording], such as `outcomes`, `queue` and the names of columns.
    """
    agents = _by_name(agent)
    terms = {"cash": cash, "latency": latency, "every": every}
    known = [*FeedOptions.__struct_fields__, *RecordingKeys.__dataclass_fields__]
    for key in options.keys() - known:
        raise InputError(f"there is no option `{key}` (an agent's own keys go in `set`); {suggest(key, known)}")
    tables = {
        "recording": {"path": data, **options},
        "market": {"venue": venue},
        "agents": [
            {"name": name, **terms, **(each if isinstance(each, Mapping) else {"kind": each})}
            for name, each in agents.items()
        ],
    }
    overrides: dict[str, Any] = {}
    for key, value in (set or {}).items():
        own = str(key).partition(".")[0] not in TOP_KEYS
        overrides |= dict.fromkeys([f"agents.{name}.{key}" for name in agents] if own else [key], value)
    try:
        loaded = Scenario(tables, with_seed(overrides, seed), {}, spelling=spelling, progress=progress)
    except InputError as error:
        text = PLACES.sub(lambda found: spell(spelling, NAME if found[1] == "kind" else found[1]), str(error))
        raise type(error)(text.removeprefix("scenario: ")) from None
    return cast(BacktestResult, run_loaded(loaded, out, progress))


def record(run: RunTables, without: str | Sequence[str] = ()) -> pd.DataFrame:
    """A run's market as a feed. A step is an hour, unless its questions have dates.

    The orders of the accounts named in `without` are left out. Trades that met those orders where they rested stay in.
    """
    listings, names = run.listings(), run.account_names()
    if run.market.mechanism != "book" or max(listings["horizon"]) > 1:
        raise InputError("only an order book of horizon 1 can be recorded")
    hidden = [without] if isinstance(without, str) else without
    for name in (name for name in hidden if name not in names):
        raise InputError(f"there is no account {name!r}; {suggest(name, names[:100])}")
    trees = run.trees
    columns = trees.names, map(tuple, listings["outcomes"]), trees.first_ids.tolist(), trees.ticks.tolist()
    questions = [recorder.Listed(*each) for each in zip(*columns, trees.rolling.tolist(), strict=True)]
    log = (piece.log | {"time": piece.times} for piece in run.log())
    return recorder.record(log, questions, run.market.implied, run.grid.lot, run.calendar, [*map(names.index, hidden)])


def _by_name(agent: Any) -> Mapping[str, Any]:
    if isinstance(agent, list | tuple) and len(agent) != 1:
        names = [title(each["kind"] if isinstance(each, Mapping) else each).rpartition(":")[2] for each in agent]
        unique = (f"{name}-{at + 1}" if names.count(name) > 1 else name for at, name in enumerate(names))
        return dict(zip(unique, agent, strict=True))
    if isinstance(agent, Mapping) and "kind" not in agent:
        return agent
    return {} if agent is None else {NAME: agent[0] if isinstance(agent, list | tuple) else agent}
