"""The run loop."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..errors import AgentError
from ..theory.layout import Floats, Integers, numbers
from .agent import Forecaster, Sceptic
from .outlook import Outlook
from .rounding import to_amount, to_time
from .seat import Seat
from .setup import FinalPrices, Participant, Setup
from .sponsor import Sponsor
from .trackers import Traded, Twin
from .view import View
from .world import Announcement, World

USUAL_CASH = 1000.0
T = TypeVar("T")


@dataclass
class Test:
    """One sceptic against one forecaster, with a row for each step: traded, ideal and profit."""

    traded: Traded
    twin: Twin | None
    rows: list[tuple[float, float, float]] = field(default_factory=list)


class Simulation:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.desk = setup.desk
        self.world = World(setup.desk, setup.seed)
        self.exchange = self.world.exchange
        self.participants = participants = setup.participants
        self.forecasters = {each.name: each.agent for each in participants if isinstance(each.agent, Forecaster)}
        sceptics = [each for each in participants if each.sceptic]
        contracts = self.world.layout.size if self.forecasters else 1
        self.sponsor = Sponsor(self.exchange, contracts, len(self.forecasters), len(sceptics))
        self.seats = {each.name: self._seat(each) for each in participants}
        self.views = {name: View(seat) for name, seat in self.seats.items()}
        self.quotes: list[Integers] = []  # at each step's close
        self.prices: dict[str, list[Floats]] = {name: [] for name in self.forecasters}
        self._rng = np.random.default_rng(self.world.stream("reality"))
        self._by_account = {self.seats[each.name].account: each for each in participants}
        self._quoting = [each for each in participants if each.name in self.forecasters]
        # Sceptics go last, so that they see every order of the step.
        self._trading = [each for each in participants if each.name not in self.forecasters and not each.sceptic]
        # But with several forecasters, each one's sceptics bet before the next can displace its quotes.
        self._rivals = {name: [each for each in sceptics if each.against == name] for name in self.forecasters}
        if self._quoting:
            self._trading += self._rivals.pop(self._quoting[-1].name)
        self._announce()
        self.tests = {each.name: self._test(each) for each in sceptics}

    @property
    def steps_done(self) -> int:
        return len(self.quotes)

    def step(self) -> None:
        step = self.exchange.step
        trading = step <= self.setup.last_trading_step
        self._open(step, trading)
        if trading:
            self._trade(step)
        for name, test in self.tests.items():
            test.traded.freeze()
            if test.twin is not None and trading:
                self._call(name, test.twin.act)
        self.quotes.append(self.world.mechanism.quotes())
        for name, forecast in self.world.forecasts.items():
            self.prices[name].append(forecast.prices)
        last = step == self.setup.steps
        if last and self.setup.final is not None:
            self._settle(self.setup.final)
        else:
            self._reveal()
        self.desk.cover_defaults(self._profit)
        for test in self.tests.values():
            if last:
                test.traded.close()
            ideal = np.nan if test.twin is None else test.twin.log_evidence
            test.rows.append((test.traded.log_evidence, ideal, test.traded.seat.profit()))

    def _open(self, step: int, trading: bool) -> None:
        exchange = self.exchange
        exchange.advance(to_time(step))
        for test in self.tests.values():
            test.traded.open()
        if exchange.rules.stake_limit < 1:
            for seat in self.seats.values():
                exchange.assess(seat.account, to_amount(exchange.grid, max(0.0, seat.value())))
        if trading:
            exchange.resume()
        else:
            exchange.halt()

    def _trade(self, step: int) -> None:
        for each in self._quoting:
            self._act(each)
            if each.name in self._rivals:
                for sceptic in self._rivals[each.name]:
                    self._act(sceptic)
                self.world.mechanism.clear()
        self.desk.review(self._margin_call)
        for each in self._trading:
            self._act(each)
        self.exchange.advance(to_time(step + 1) - 1)
        self.desk.review(self._margin_call)
        self.world.mechanism.clear()

    def _act(self, each: Participant) -> None:
        self._call(each.name, each.agent.act, self.views[each.name])

    def _reveal(self) -> None:
        outcome = self._call("reality", self._draw)
        if self.exchange.rules.implied:
            self.exchange.halt()  # orders that persist must not match until the portfolios have been revalued
        self.world.reveal(outcome)
        self._announce()
        for test in self.tests.values():
            test.traded.revalue()
            if test.twin is not None:
                test.twin.reveal(outcome)

    def _settle(self, final: FinalPrices) -> None:
        ticks = self.world.layout.prices(final.leaf_ticks.astype(np.float64))
        self.exchange.settle(dict(zip(self.world.contracts, map(int, ticks), strict=True)))
        for test in self.tests.values():
            test.traded.revalue(final.was_forecast)
            if test.twin is not None and final.was_forecast:
                test.twin.settle(final.leaf_ticks / final.leaf_ticks.sum())

    def _margin_call(self, account: int) -> None:
        each = self._by_account[account]
        self._call(each.name, each.agent.on_margin_call, self.views[each.name])

    def _profit(self, account: int) -> float:
        """The sponsor and a dealer stand outside the sharing of losses."""
        return self.seats[self._by_account[account].name].profit() if account in self._by_account else 0.0

    def _draw(self) -> int:
        outcome = self.setup.reality.draw(self.world.history, self.exchange.tree.arity, self._rng)
        if outcome not in range(self.exchange.tree.arity):
            raise ValueError(f"an outcome must be an index into the market's outcomes; got {outcome!r}")
        return int(outcome)

    def _announce(self) -> None:
        self.world.forecasts = {}  # so that no forecaster reads a forecast for the tree that has just rolled
        self.world.forecasts = {name: self._call(name, self._forecast, name) for name in self.forecasters}

    def _forecast(self, name: str) -> Announcement:
        tree = self.world.layout
        given = self.forecasters[name].forecast(Outlook(self.seats[name]))
        return Announcement(numbers(given, tree.leaves, "a forecast (a probability for each path)"), tree)

    def _seat(self, each: Participant) -> Seat:
        forecaster = each.name in self.forecasters
        cash = each.cash if each.cash is not None or forecaster else self._stake(each) or USUAL_CASH
        seat = Seat(self.world, self.sponsor, each.name, cash, each.margin or self.exchange.margin, each.reserve)
        seat.forecaster = each.name if forecaster else each.against or next(iter(self.forecasters), None)
        return seat

    def _stake(self, each: Participant) -> float | None:
        """The capital that a sceptic is kept at, unless its means or the market's depth are finite."""
        if each.stake is not None or each.cash is not None or not isinstance(each.agent, Sceptic):
            return each.stake
        assert each.against is not None
        rival = next(other for other in self.participants if other.name == each.against)
        rules = self.exchange.rules
        limits = rival.cash, self.forecasters[each.against].size, rules.position_limit, rules.cost_limit
        finite = self.world.mechanism.finite_depth or any(limit is not None for limit in limits)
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
            where = f"{name} failed at step {self.exchange.step} (seed {self.world.seed})"
            raise AgentError(f"{where}:\n{own_traceback(error)}") from error


def own_traceback(error: BaseException) -> str:
    package = str(Path(__file__).parents[1])
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((package, "exchange/", "<frozen"))
    ]
    return "".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip()
