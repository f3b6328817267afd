"""Takes the forecasters' announcements, and keeps every sceptic's evidence across the ends of periods."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

import numpy as np

from ...arrays import Floats
from ..agent import Forecaster, NoForecast, checked_forecast
from ..scheduler import Scheduler
from ..seat import Seat
from ..setup import FinalPrices
from ..views.account import Outlook
from ..world import Announcement, World
from .ideal_twin import IdealTwin
from .traded import TradedEvidence

COLUMNS = ("log_evidence", "ideal_log_evidence", "profit", "from_outcomes", "from_revisions", "from_costs")


@dataclass
class ScepticRecord:
    """One sceptic against one forecaster, with a row of COLUMNS for each step."""

    traded: TradedEvidence
    twin: IdealTwin | None
    rows: list[tuple[float, ...]] = field(default_factory=list)


class EvidenceKeeper:
    def __init__(self, world: World, scheduler: Scheduler) -> None:
        self.world = world
        self.scheduler = scheduler
        self.forecasters: dict[str, tuple[Forecaster, Outlook]] = {}
        self.tests: dict[str, ScepticRecord] = {}
        self.prices: dict[str, list[Floats]] = defaultdict(list)  # by forecaster, at each step's close

    def start(self, forecasters: dict[Seat, Forecaster], tests: Iterator[ScepticRecord]) -> None:
        """The tests are made once there are forecasts for them to start from."""
        self.forecasters = {seat.name: (agent, Outlook(seat)) for seat, agent in forecasters.items()}
        self.prices |= {name: [] for name in self.forecasters}
        self.announce()
        self.tests = {test.traded.seat.name: test for test in tests}

    def twin_acts(self, sceptic: str) -> None:
        if (twin := self.tests[sceptic].twin) is not None:
            twin.act()

    def around_transfer(self, name: str) -> AbstractContextManager[None]:
        return self.tests[name].traded.around_transfer() if name in self.tests else nullcontext()

    def announce(self) -> None:
        self.world.forecasts = {}  # so that no forecaster reads a forecast for the tree that has just rolled
        self.world.forecasts = {name: self._forecast(name) for name in self.forecasters}

    def open(self) -> None:
        for test in self.tests.values():
            test.traded.open()

    def revise(self, name: str) -> None:
        """A forecaster has news. Its sceptics' portfolios are frozen, and revalued at its new forecast."""
        tests = [test for test in self.tests.values() if test.traded.against == name]
        for test in tests:
            test.traded.freeze()
        running = self.scheduler.current
        self.world.forecasts = {**self.world.forecasts, name: self._forecast(name)}
        self.scheduler.current = running
        for test in tests:
            test.traded.revise()
            if test.twin is not None:
                test.twin.revalue(None)

    def close(self) -> None:
        for test in self.tests.values():
            test.traded.freeze()
        for name, forecast in self.world.forecasts.items():
            self.prices[name].append(np.full_like(forecast.prices, np.nan) if forecast.missing else forecast.prices)

    def reveal(self, outcome: int) -> None:
        world = self.world
        before = world.forecasts
        if world.exchange.rules.implied:
            world.exchange.halt()  # orders that persist must not match until the portfolios have been revalued
        world.reveal(outcome)
        self.announce()
        for test in self.tests.values():
            test.traded.revalue(before[test.traded.against].given(outcome))
            if test.twin is not None:
                test.twin.revalue(outcome)

    def settle(self, final: FinalPrices) -> None:
        ticks = self.world.layout.prices(final.leaf_ticks.astype(np.float64))
        self.world.exchange.settle(dict(zip(self.world.contracts, map(int, ticks), strict=True)))
        for test in self.tests.values():
            test.traded.revalue(None, final.was_forecast)
            if test.twin is not None and final.was_forecast:
                test.twin.settle(final.leaf_ticks / final.leaf_ticks.sum())

    def record(self, last: bool) -> None:
        for test in self.tests.values():
            traded = test.traded
            if last:
                traded.close()
            ideal = math.nan if test.twin is None else test.twin.log_evidence
            test.rows.append((traded.final_log_evidence, ideal, traded.seat.profit(), *traded.parts))

    def _forecast(self, name: str) -> Announcement:
        self.scheduler.current = name
        agent, outlook = self.forecasters[name]
        tree = self.world.layout
        try:
            return Announcement(checked_forecast(agent.forecast(outlook), tree), tree)
        except NoForecast:
            return Announcement(None, tree)
