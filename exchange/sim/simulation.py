"""The run loop."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..core.exchange import Exchange
from ..errors import AgentError
from ..theory.layout import Floats, Integers
from .agent import Agent, Forecaster, Reality, Sceptic
from .outlook import Outlook
from .seat import Seat
from .sponsor import Sponsor
from .trackers import Traded, Twin
from .view import View
from .world import Announcement, World

USUAL_CASH = 1000.0
T = TypeVar("T")


@dataclass
class Participant:
    """An agent, with the terms of its account."""

    name: str
    kind: str
    agent: Agent
    cash: float | None = None
    stake: float | None = None
    margin: str | None = None
    sceptic: bool = False
    against: str | None = None


@dataclass
class Test:
    """One sceptic against one forecaster, with a row for each step: traded, ideal and profit."""

    traded: Traded
    twin: Twin | None
    rows: list[tuple[float, float, float]] = field(default_factory=list)


class Simulation:
    def __init__(self, exchange: Exchange, reality: Reality, participants: list[Participant], seed: int) -> None:
        self.world = World(exchange, seed)
        self.reality = reality
        self.participants = participants
        self.forecasters = {each.name: each.agent for each in participants if isinstance(each.agent, Forecaster)}
        sceptics = [each for each in participants if each.sceptic]
        contracts = self.world.layout.size if self.forecasters else 1
        self.sponsor = Sponsor(exchange, contracts, len(self.forecasters), len(sceptics))
        self.seats = {each.name: self._seat(each) for each in participants}
        self.views = {name: View(seat) for name, seat in self.seats.items()}
        self.quotes: list[Integers] = []  # at each step's close
        self.prices: dict[str, list[Floats]] = {name: [] for name in self.forecasters}
        self._rng = np.random.default_rng(self.world.stream("reality"))
        # Sceptics go last, so that they see every order of the step.
        self._turns = sorted(participants, key=lambda each: (each.name not in self.forecasters, each.sceptic))
        self._announce()
        self.tests = {each.name: self._test(each) for each in sceptics}
        for test in self.tests.values():
            test.traded.open()

    def step(self) -> None:
        world = self.world
        for each in self._turns:
            self._call(each.name, each.agent.act, self.views[each.name])
        for name, test in self.tests.items():
            test.traded.freeze()
            if test.twin is not None:
                self._call(name, test.twin.act)
        self.quotes.append(world.exchange.quotes())
        for name, forecast in world.forecasts.items():
            self.prices[name].append(forecast.prices)
        outcome = self._call("reality", self._draw)
        world.reveal(outcome)
        self._announce()
        for test in self.tests.values():
            test.traded.revalue()
            test.traded.open()
            if test.twin is not None:
                test.twin.reveal(outcome)
            ideal = np.nan if test.twin is None else test.twin.log_evidence
            test.rows.append((test.traded.log_evidence, ideal, test.traded.seat.profit()))

    def _draw(self) -> int:
        outcome = self.reality.draw(self.world.history, self._rng)
        if outcome not in range(self.world.exchange.tree.arity):
            raise ValueError(f"an outcome must be an index into the market's outcomes; got {outcome!r}")
        return int(outcome)

    def _announce(self) -> None:
        self.world.forecasts = {}  # so that no forecaster reads a forecast for the tree that has just rolled
        self.world.forecasts = {name: self._call(name, self._forecast, name) for name in self.forecasters}

    def _forecast(self, name: str) -> Announcement:
        tree = self.world.layout
        given = np.array(self.forecasters[name].forecast(Outlook(self.seats[name])), np.float64).ravel()
        if len(given) != tree.leaves or not np.isfinite(given).all():
            raise ValueError(f"a forecast must be {tree.leaves} probabilities, one for each path; got {given}")
        return Announcement(given, tree)

    def _seat(self, each: Participant) -> Seat:
        exchange = self.world.exchange
        forecaster = each.name in self.forecasters
        cash = each.cash if each.cash is not None or forecaster else self._stake(each) or USUAL_CASH
        seat = Seat(self.world, self.sponsor, each.name, cash, each.margin or exchange.margin)
        seat.forecaster = each.name if forecaster else each.against or next(iter(self.forecasters), None)
        return seat

    def _stake(self, each: Participant) -> float | None:
        """The capital that a sceptic is kept at, unless it or its forecaster has finite means."""
        if each.stake is not None or each.cash is not None or not isinstance(each.agent, Sceptic):
            return each.stake
        assert each.against is not None
        rival = next(other for other in self.participants if other.name == each.against)
        finite = rival.cash is not None or self.forecasters[each.against].size is not None
        return None if finite else self.sponsor.usual_stake

    def _test(self, each: Participant) -> Test:
        seat = self.seats[each.name]
        twin = self._call(each.name, Twin, seat, each.agent) if isinstance(each.agent, Sceptic) else None
        return Test(Traded(seat, self._stake(each)), twin)

    def _call(self, name: str, function: Callable[..., T], *arguments: object) -> T:
        """Run a user's code, and report its failure with only the user's own frames."""
        try:
            return function(*arguments)
        except Exception as error:
            where = f"{name} failed at step {self.world.exchange.step} (seed {self.world.seed})"
            raise AgentError(f"{where}:\n{own_traceback(error)}") from error


def own_traceback(error: BaseException) -> str:
    package = str(Path(__file__).parents[1])
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((package, "exchange/", "<frozen"))
    ]
    return "".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip()
