"""A sceptic's evidence as it would be with no frictions."""

import copy
import math

import numpy as np

from ...arrays import Floats
from ...theory.ideal import IdealMarket
from ...theory.layout import layout
from ..agent import Sceptic
from ..seat import Seat
from ..situation import Situation

# The ideal market gives away a contract that the forecaster calls impossible, and then no bet is the best.
LEAST_IDEAL_ASK = 1e-100


class IdealTwin:
    """A copy of the sceptic in the ideal market, with the same outcomes, forecasts and random draws."""

    def __init__(self, seat: Seat, sceptic: Sceptic) -> None:
        self.seat = seat
        self.sceptic = copy.deepcopy(sceptic)
        self.rng: np.random.Generator = copy.deepcopy(seat.rng)
        self.layout = layout(seat.world.exchange.tree.arity, sceptic.lookahead)
        forecast = self._forecast()
        self.market = None if forecast is None else IdealMarket(self.layout.arity, self.layout.horizon, forecast)

    @property
    def log_evidence(self) -> float:
        return math.nan if self.market is None else self.market.log_capital

    def act(self) -> None:
        if (market := self.market) is None or not market.log_capital > -math.inf:
            return
        world, prices = self.seat.world, market.prices.tolist()
        situation = Situation(
            outcomes=world.exchange.tree.outcomes,
            history=world.history,
            layout=market.layout,
            forecast=market.prices.copy(),
            bid_levels=[((price, math.inf),) if price > 0 else () for price in prices],
            ask_levels=[((max(price, LEAST_IDEAL_ASK), math.inf),) for price in prices],
            holdings=market.positions.copy(),
            cash=market.cash,
            wealth=market.wealth.copy(),
            floor=0.0,
            news=self.seat.signals,
            rng=self.rng,
        )
        market.trade(situation.ask_rule(self.sceptic.targets), scale_down=True)

    def revalue(self, outcome: int | None) -> None:
        """At a new forecast, which follows an outcome or else news."""
        if (forecast := self._forecast()) is None or self.market is None:
            self.market = None
        elif outcome is None:
            self.market.revise(forecast)
        else:
            self.market.reveal(outcome, forecast)

    def settle(self, leaf_prices: Floats) -> None:
        if self.market is not None:
            self.market.revise(self.seat.world.layout.prices(leaf_prices)[self.layout.levels[-1]])

    def _forecast(self) -> Floats | None:
        assert self.seat.forecaster is not None
        announced = self.seat.world.forecasts[self.seat.forecaster]
        return announced.prices[self.layout.levels[-1]] if announced.coherent else None
