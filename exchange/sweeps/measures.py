"""What a sweep keeps of each run beside the evidence: the agents' measures, the market's, and the user's own."""

import importlib
import math
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AgentError, InputError, suggest
from ..results.backtest_result import BacktestResult
from ..results.result import Result
from ..results.summary import warnings
from ..scenario import plugins
from ..scenario.importing import Importer
from ..scenario.packed import PackedScenario
from ..sim.simulation import own_traceback
from .columns import AGENT_COLUMNS, E_VALUE, MARKET_COLUMNS

Measure = str | Callable[[Result], Any]  # a function, or "file.py:function" or "module:function"
FOLDER = "inputs/measures"


def measure_run(result: Result, own: Mapping[str, Measure]) -> dict[str, Any]:
    """`agents` has a list for each column, `market` a number, and `warnings` a text for each kind."""
    seats, members = result.simulation.seats, result.scenario.participants
    groups = {name: group for group, names in members.groups.items() for name in names}
    agents: dict[str, Any] = {
        "agent": list(seats),
        "group": [groups[name] for name in seats],
        "kind": [each.kind for each in result.simulation.participants],
        "accounts": [len(seat.accounts) for seat in seats.values()],
        "rescaled": [name in result.rescaled for name in seats],
        "refused": [seat.refusals.total() for seat in seats.values()],
    }
    if isinstance(result, BacktestResult):
        agents[E_VALUE] = [_number(result.e_values[name]) for name in seats]
    agents |= {key: column.tolist() for key, column in result.traders.measures(result.owners()).items()}
    market = {"steps": result.steps} | result.market_measures.at_closes() | result.market_measures.at_trades()
    for name, measure in own.items():
        function = load(name, measure, result.scenario.builder.folder)
        try:
            value = function(result)
            if hasattr(value, "items"):
                by_agent = dict(value.items())
                if strange := by_agent.keys() - {*seats, *result.accounts_by_id()["account"]}:
                    raise ValueError(f"its keys must be agents' names, and {min(map(repr, strange))} is none")
                agents[name] = [_number(by_agent.get(agent)) for agent in seats]
            else:
                market[name] = _number(value)
        except (Exception, SystemExit) as error:
            where = f"the measure {name!r} failed (seed {result.scenario.top.seed})"
            raise AgentError(f"{where}:\n{own_traceback(error)}") from error
    return {"agents": agents, "market": market, "warnings": warnings(result.simulation, result.recorded)}


def _number(value: Any) -> float:
    if value is None or isinstance(value, Real | np.bool_):
        return math.nan if value is None else float(value)
    raise ValueError(f"it must return a number, or a dict of numbers by agent; got {reprlib.repr(value)}")


def load(name: str, measure: Any, folder: Path) -> Callable[[Result], Any]:
    found = measure
    if isinstance(measure, str) and ":" in measure:
        home, function = plugins.split_kind(measure)
        path = (folder / home).resolve()
        if home.endswith(".py") and not os.path.isfile(path):
            raise InputError(f"measures.{name}: there is no file {folder / home}")
        try:
            is_file = home.endswith(".py")
            module = Importer(path.parent, True).load(path) if is_file else importlib.import_module(home)
        except Exception as error:
            raise InputError(f"measures.{name}: {home} could not be imported:\n{own_traceback(error)}") from None
        if (found := getattr(module, function, None)) is None:
            known = [key for key, each in vars(module).items() if getattr(each, "__module__", "") == module.__name__]
            raise InputError(f"measures.{name}: {home} has no function {function!r}; {suggest(function, known)}")
    if not callable(found):
        raise InputError(f'measures.{name}: expected a function of a result, or "file.py:function"; got {measure!r}')
    checked: Callable[[Result], Any] = found
    return checked


def pack(given: Mapping[str, Any], keys: Iterable[str], folder: Path, into: PackedScenario) -> dict[str, Measure]:
    """Checks them, and adds their files to a scenario's. Returns them with paths that point there."""
    packed, taken = {}, {"cell", "seed", "rank", "runs", "behind", E_VALUE, *keys, *AGENT_COLUMNS, *MARKET_COLUMNS}
    for number, (name, measure) in enumerate(given.items(), 1):
        if name in taken:
            raise InputError(f"measures.{name}: a sweep has a column of that name already; choose another")
        home, function = plugins.split_kind(measure) if isinstance(measure, str) else ("", "")
        start = Path() if os.path.isfile(home) else folder
        load(name, measure, start)
        packed[name] = measure
        if home.endswith(".py"):
            into._add(file := (start / home).resolve(), f"{FOLDER}/{number}")
            packed[name] = f"{FOLDER}/{number}/{file.name}:{function}"
        elif home and (source := importlib.import_module(home).__file__):
            into.hashed.add(Path(source))
    return packed
