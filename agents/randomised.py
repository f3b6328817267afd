"""The randomised forecaster of Vovk and Shafer (2005) on a price grid, and the sceptic that it is declared against."""

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from exchange import Count, Forecaster, Outlook, Sceptic, SettingError, Situation
from exchange.arrays import Integers
from exchange.theory.randomised.games import BinarySceptic, honest
from exchange.theory.randomised.sceptics import bins, calibration


class Follower:
    """Runs a strategy on a market's history. It learns from announced forecasts, and trades at quotes."""

    def __init__(self, strategy: BinarySceptic) -> None:
        self.strategy = strategy
        self.pending: tuple[int, float] | None = None  # a step from 0 and its forecast, until the outcome is known

    def catch_up(self, history: Integers) -> None:
        if self.pending is not None and self.pending[0] < len(history):
            self.strategy.update(self.pending[1], int(history[self.pending[0]]))
            self.pending = None

    def position(self, forecast: float, bid: float, ask: float) -> float:
        """Its stake at the forecast, cut to what it can afford at the quote."""
        stake = self.strategy.stake(forecast)
        return stake / max(1.0, stake * ask if stake > 0 else -stake * (1 - bid))


@dataclass(kw_only=True, eq=False)
class Declared:
    """The strategy that a sceptic plays and a forecaster defends against. Override `strategy` in both for another."""

    bins: Annotated[Count, Meta(le=10_000)] = 4
    _follower: Follower | None = field(default=None, init=False, repr=False)

    def strategy(self) -> BinarySceptic:
        return calibration(bins(self.bins))

    def check_tree(self, arity: int, horizon: int) -> None:
        if (arity, horizon) != (2, 1):
            raise ValueError(f"it needs two outcomes, one step ahead; got {arity} outcomes, {horizon} ahead")

    def follow(self, history: Integers) -> Follower:
        self._follower = self._follower or Follower(self.strategy())
        self._follower.catch_up(history)
        return self._follower


@dataclass(kw_only=True, eq=False)
class Binned(Declared, Sceptic):
    """Bets that outcomes do not match the forecasts in some bin (Vovk and Shafer 2005, section 5.2)."""

    def check_tree(self, arity: int, horizon: int) -> None:
        super().check_tree(arity, self.lookahead)

    def targets(self, situation: Situation) -> list[float]:
        follower = self.follow(situation.history)
        forecast = float(situation.forecast[1])
        follower.pending = len(situation.history), forecast
        return [0.0, follower.position(forecast, float(situation.bids[1]), min(1.0, float(situation.asks[1])))]


@dataclass(kw_only=True, eq=False)
class RandomisedForecaster(Declared, Forecaster):
    """Knows nothing of the outcomes, yet passes the declared sceptic's test (Vovk and Shafer 2005, Theorem 4).

    It draws a quote one tick wide and announces the middle. On any sequence of outcomes, that sceptic's evidence
    reaches 1 / alpha with probability at most alpha, over the draws. The announcement is not thereby right: another
    sceptic may refute it, and so may this one's ideal twin, who pays no spread.
    """

    def __post_init__(self) -> None:
        if self.spread:
            raise SettingError("spread", "this forecaster always quotes one tick wide; remove the key")

    def forecast(self, view: Outlook) -> list[float]:
        from exchange.theory.randomised.forecasters import one_tick_quote  # scipy is slow to import

        follower = self.follow(view.history)
        if follower.pending is None:  # one draw a step, however often it is asked
            ticks = round(1 / view.tick)
            quotes = one_tick_quote(lambda bid, ask: follower.position((bid + ask) / 2, bid, ask), ticks)
            follower.pending = len(view.history), sum(quotes.forecasts[honest(view.rng)(quotes.chances)]) / 2
        return [1 - follower.pending[1], follower.pending[1]]
