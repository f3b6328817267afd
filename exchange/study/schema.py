"""The keys of a scenario file, other than those of agents' and models' own constructors."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_args

import numpy as np
from msgspec import Meta

from ..core.exchange import Exchange
from ..core.rules import Fees, SelfTrade
from ..errors import SettingError, suggest
from ..sim.agent import Count, Positive, Probability
from ..sim.rounding import to_time
from ..sim.setup import Event, FinalPrices, Timing
from ..venue.auction import BatchAuction
from ..venue.lmsr import LmsrMarket
from ..venue.margin import MarginDesk
from ..venue.orderbook import OrderBook
from ..venue.presets import Venue

FORMAT = 1
MAX_AGENTS = 1_000_000
MAX_QUOTED_CONTRACTS = 200_000
MAX_FOLLOWED_CONTRACTS = 20_000_000  # by all the forecasters and sceptics together
MAX_COPIED_BOOKS = 2**22
MAX_STEPS = 10**9
MAX_WAKE_UPS = 10**8  # scheduled in one step, for all the agents together
RULES = ("implied", "self_trade", "netting", "stake_limit", "initial_margin", "fees")

Margin = Literal["cash", "full", "leveraged"]
Cash = Annotated[float, Meta(ge=0, le=1e18)]
Limit = Annotated[float, Meta(gt=0)]  # inf switches a preset's off
Steps = Annotated[float, Meta(ge=0, le=1e9)]


@dataclass(kw_only=True)
class Top:
    format: Count = FORMAT
    description: str = ""
    seed: Annotated[int, Meta(ge=0)] = 1
    steps: Count | None = None
    alpha: Annotated[float, Meta(gt=0, lt=1)] = 0.05
    close: Count | None = None
    settlement: dict[str, Any] | None = None
    market: dict[str, Any]
    reality: Any
    news: list[dict[str, Any]] = field(default_factory=list)
    agents: list[dict[str, Any]] = field(default_factory=list)


@dataclass(kw_only=True)
class Market:
    outcomes: list[str | int]
    horizon: Count = 1
    venue: Venue | None = None
    tick: Positive = 0.001
    lot: Positive = 1.0
    margin: Margin = "full"
    mechanism: Literal["book", "auction", "lmsr"] = "book"
    auctions: Annotated[int, Meta(ge=1, le=10**6)] = 1
    liquidity: Positive = 1000.0
    implied: bool = False
    self_trade: SelfTrade = "cancel_resting"
    netting: bool = True
    stake_limit: float = 1.0
    position_limit: Limit | None = None
    cost_limit: Limit | None = None
    initial_margin: float = 0.25
    maintenance_margin: float | None = None
    margin_call_steps: Steps = 0.5
    mark_depth: Positive = 100.0
    insurance: Cash = 0.0
    fees: Fees = field(default_factory=Fees)

    def exchange(self) -> Exchange:
        if self.implied and self.mechanism != "book":
            raise SettingError("implied", 'implied matching needs mechanism = "book"; set implied = false')
        return Exchange(
            [str(label) for label in self.outcomes],
            self.horizon,
            self.tick,
            self.lot,
            self.margin,
            auction=self.mechanism == "auction",
            position_limit=self._lots("position_limit", self.position_limit),
            cost_limit=None if self.cost_limit == math.inf else self.cost_limit,
            **{key: getattr(self, key) for key in RULES},
        )

    def open(self) -> MarginDesk:
        """A new exchange, with its mechanism and its margin desk."""
        exchange = self.exchange()
        if self.mechanism == "lmsr" and exchange.tree.leaves > MAX_QUOTED_CONTRACTS:
            raise SettingError("horizon", f"LMSR can price {MAX_QUOTED_CONTRACTS:,} paths at most")
        mechanism = (
            LmsrMarket(exchange, self.liquidity)
            if self.mechanism == "lmsr"
            else (BatchAuction if self.mechanism == "auction" else OrderBook)(exchange)
        )
        if self.insurance:
            exchange.insure(self.insurance)
        maintenance = self.initial_margin / 2 if self.maintenance_margin is None else self.maintenance_margin
        mark_lots = max(1, int(self.mark_depth / self.lot))
        return MarginDesk(mechanism, maintenance, to_time(self.margin_call_steps), mark_lots)

    def _lots(self, key: str, contracts: float | None) -> int | None:
        if contracts is None or contracts == math.inf:
            return None
        if contracts < self.lot:
            raise SettingError(key, f"must be at least one lot ({self.lot:g})")
        return int(contracts / self.lot + 1e-9)


@dataclass(kw_only=True)
class Settlement:
    prices: list[Probability]
    forecast: bool = False

    def on(self, exchange: Exchange) -> FinalPrices:
        ticks = np.array(self.prices) * int(exchange.grid.ticks)
        if len(ticks) != exchange.tree.leaves:
            raise SettingError("prices", f"needs {exchange.tree.leaves} prices, one for each path to the horizon")
        if abs(sum(self.prices) - 1) > 1e-9:
            raise SettingError("prices", f"the prices sum to {sum(self.prices):.12g}, and must sum to 1")
        if np.abs(ticks - ticks.round()).max() > 1e-6:
            raise SettingError("prices", f"each must be a multiple of the tick, {exchange.grid.tick:g}")
        return FinalPrices(ticks.round().astype(np.int64), self.forecast)


@dataclass(kw_only=True)
class Terms:
    """What every agent's table may hold."""

    name: Annotated[str, Meta(min_length=1, max_length=200)]
    kind: Any = None  # only a remote seat may have none
    remote: bool | None = None
    count: Annotated[int, Meta(ge=0, le=MAX_AGENTS)] = 1
    cash: Cash | None = None
    reserve: Cash = 0.0
    margin: Margin | None = None
    sceptic: bool | None = None
    against: str | None = None
    stake: Positive | None = None
    every: Steps | None = None
    poisson: Annotated[float, Meta(gt=0, le=1e7)] | None = None
    wake_on: list[Event] | None = None
    latency: Steps | None = None
    data_latency: Steps | None = None
    jitter: Steps | None = None

    def timing(self, usual_events: Any) -> Timing:
        if self.every and self.every < 1e-7:
            raise SettingError("every", "must be at least 1e-7 of a step, or 0 for no regular turn")
        if self.jitter and not (self.latency or self.data_latency):
            raise SettingError("jitter", "is added to `latency` and `data_latency`, so set one of those")
        if (self.data_latency or 0) >= 1:
            raise SettingError("data_latency", "must be less than a step, or the agent would never act")
        usual_events = [usual_events] if isinstance(usual_events, str) else usual_events
        for event in usual_events:
            if event not in get_args(Event):
                raise SettingError("wake_on", f"{event!r} is not an event; {suggest(event, get_args(Event))}")
        return Timing(
            every=float(self.poisson is None) if self.every is None else self.every,
            poisson=self.poisson or 0,
            wake_on=tuple(usual_events if self.wake_on is None else self.wake_on),
            latency=self.latency or 0,
            data_latency=self.data_latency or 0,
            jitter=self.jitter or 0,
        )


@dataclass(kw_only=True)
class NewsKeys:
    at: Annotated[float, Meta(ge=0, le=0.999999)] = 0.5
    accuracy: Probability
    ahead: Annotated[int, Meta(ge=1, le=12)] = 1
    private: bool = False
    to: list[str] | None = None
