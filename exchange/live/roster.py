"""A scenario's remote seats, and what each is told when it joins."""

from typing import Any

import msgspec

from ..errors import InputError
from ..sim.agent import Sceptic
from ..study.builder import Table
from ..study.scenario import Scenario
from .options import Options
from .protocol import VERSION, plain
from .teller import Teller

MAX_SEATS = 200


def kinds(scenario: Scenario) -> dict[str, str]:
    """Each remote seat's kind, by name."""
    found = {each.name: each.kind for each in scenario.cast.participants.values() if each.remote}
    if not found:
        raise InputError(f"{scenario.name}: no agent has `remote = true`, so there is no seat to serve")
    if len(found) > MAX_SEATS:
        raise InputError(f"{scenario.name}: a run has {MAX_SEATS} remote seats at most, and this has {len(found):,}")
    return found


def table_of(scenario: Scenario, name: str) -> Table:
    title = next(title for title, names in scenario.cast.groups.items() if name in names)
    tables: list[Table] = scenario.tables["agents"]
    return next(table for table in tables if table["name"] == title)


def welcome(scenario: Scenario, teller: Teller, options: Options) -> dict[str, Any]:
    seat, exchange = teller.seat, teller.exchange
    try:
        settings = msgspec.to_builtins({k: v for k, v in table_of(scenario, seat.name).items() if k != "kind"})
    except TypeError:
        raise InputError(
            f"{scenario.name}: {scenario.cast.places[seat.name]}: a remote seat takes no objects"
        ) from None
    return {
        "v": VERSION,
        "name": seat.name,
        "role": teller.agent.role,
        "lookahead": teller.agent.lookahead if isinstance(teller.agent, Sceptic) else None,
        "settings": plain(settings),
        "outcomes": exchange.tree.outcomes,
        "horizon": exchange.tree.horizon,
        "tick": exchange.grid.tick,
        "lot": exchange.grid.lot,
        "steps": scenario.steps,
        "step_seconds": options.step_seconds,
        "timeout": options.timeout,
        "seeds": [f"{seat.rng_seed:x}", f"{seat.random_seed:x}"],
    }
