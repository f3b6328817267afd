"""The keys of a scenario file, other than those of agents' and models' own constructors.

docs/keys.py makes the reference page from these classes, with the comment beside each field.
"""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_args

import numpy as np
from msgspec import Meta

from ..core.exchange import Exchange
from ..core.rules import AuctionPriority, Fees, SelfTrade
from ..errors import SettingError, suggest
from ..sim.agent import Count, Positive, Probability
from ..sim.rounding import to_time
from ..sim.setup import Event, FinalPrices, Timing
from ..venue.auction import BatchAuction
from ..venue.lmsr import LmsrMarket
from ..venue.margin import MarginDesk
from ..venue.mechanism import Mechanism
from ..venue.presets import Venue

FORMAT = 2
MAX_AGENTS = 1_000_000
MAX_QUOTED_CONTRACTS = 200_000
MAX_FOLLOWED_CONTRACTS = 20_000_000  # by all the forecasters and sceptics together
MAX_COPIED_BOOKS = 2**22
MAX_STEPS = 10**9
MAX_QUESTIONS = 1_000_000
MAX_WAKE_UPS = 10**8  # scheduled in one step, for all the agents together
RULES = ("auction_priority", "implied", "self_trade", "netting", "stake_limit", "initial_margin", "fees")

Margin = Literal["cash", "full", "leveraged"]
Cash = Annotated[float, Meta(ge=0, le=1e18)]
Limit = Annotated[float, Meta(gt=0)]  # inf switches a preset's off
Holdings = dict[str, Cash]
Payoffs = dict[str, Probability | list[Probability]]  # a list is for the first contract, the second, and so on
Steps = Annotated[float, Meta(ge=0, le=1e9)]


@dataclass(kw_only=True)
class Top:
    format: Count = FORMAT  # the version of this file format
    description: str = ""  # free text
    seed: Annotated[int, Meta(ge=0)] = 1  # fixes every random draw
    steps: Count | None = None  # by default, until a file's outcomes run out or the last question resolves
    alpha: Annotated[float, Meta(gt=0, lt=1)] = 0.05  # the test rejects when the evidence reaches 1 / alpha
    close: Count | None = None  # the last step with trading
    settlement: dict[str, Any] | None = None  # ends the run at fractional prices
    market: dict[str, Any]  # the contracts and the rules
    reality: Any = None  # a model or a CSV file, which gives the outcomes
    questions: list[dict[str, Any]] = field(default_factory=list)  # many, in place of the one of `market`
    recording: dict[str, Any] | None = None  # a recorded market, in place of `reality` and `questions`
    news: list[dict[str, Any]] = field(default_factory=list)  # signals between reveals
    agents: list[dict[str, Any]] = field(default_factory=list)  # who takes part


@dataclass(kw_only=True)
class Market:
    outcomes: list[str | int] | None = None  # two or more labels; lists of probabilities follow this order
    horizon: Count = 1  # contracts cover the next 1 to `horizon` outcomes
    venue: Venue | None = None  # a preset, which your own keys override
    tick: Positive = 0.001  # the price step, from 1e-9 to 0.5; it must divide 1
    lot: Positive = 1.0  # the quantity step
    margin: Margin = "full"  # what collateral an account needs
    mechanism: Literal["book", "auction", "lmsr"] = "book"  # how orders meet
    auctions: Annotated[int, Meta(ge=1, le=10**6)] = 1  # clearings in a step, in an auction
    auction_priority: AuctionPriority = "pro_rata"  # how equal orders of one batch share a fill
    liquidity: Positive = 1000.0  # the dealer's b, under LMSR
    implied: bool = False  # match orders across the tree
    self_trade: SelfTrade = "cancel_resting"  # which order goes when an account meets itself
    netting: bool = True  # if false, collateral is held contract by contract
    stake_limit: float = 1.0  # the worst-case loss is at most this share of capital, up to 1
    position_limit: Limit | None = None  # contracts held or on order, on one side of one contract
    cost_limit: Limit | None = None  # what those may cost
    initial_margin: float = 0.25  # the share of its risk that a leveraged account needs for an order
    maintenance_margin: float | None = None  # the share below which it gets a call; by default half of that
    margin_call_steps: Steps = 0.5  # the time that it has to meet a call
    mark_depth: Positive = 100.0  # the contracts behind a mark
    insurance: Cash = 0.0  # the insurance fund at the start
    fees: Fees = field(default_factory=Fees)  # costs, rebates and interest

    def exchange(self, empty: bool) -> Exchange:
        """An `empty` one lists no question yet."""
        if self.outcomes is None and not empty:
            raise SettingError("outcomes", "this key is required")
        if self.implied and self.mechanism != "book":
            raise SettingError("implied", 'implied matching needs mechanism = "book"; set implied = false')
        return Exchange(
            None if empty else [str(label) for label in self.outcomes or []],
            1 if empty else self.horizon,
            self.tick,
            self.lot,
            self.margin,
            auction=self.mechanism == "auction",
            position_limit=self._lots("position_limit", self.position_limit),
            cost_limit=None if self.cost_limit == math.inf else self.cost_limit,
            **{key: getattr(self, key) for key in RULES},
        )

    def open(self, empty: bool, book: type[Mechanism] = Mechanism) -> MarginDesk:
        """A new exchange, with its mechanism and its margin desk."""
        exchange = self.exchange(empty)
        if self.mechanism == "lmsr" and not empty and exchange.tree.leaves > MAX_QUOTED_CONTRACTS:
            raise SettingError("horizon", f"LMSR can price {MAX_QUOTED_CONTRACTS:,} paths at most")
        mechanism = (
            LmsrMarket(exchange, self.liquidity)
            if self.mechanism == "lmsr"
            else (BatchAuction if self.mechanism == "auction" else book)(exchange)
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
class QuestionTerms:
    """What a table of questions may hold, whether they are written out or in a file."""

    outcomes: list[str | int] | None = None  # by default the market's, or else "no" and "yes"
    tick: Positive | None = None  # by default, the market's
    fees: dict[str, Any] | None = None  # those that differ from the market's


@dataclass(kw_only=True)
class QuestionKeys(QuestionTerms):
    name: Annotated[str, Meta(min_length=1, max_length=200)]  # what tables and agents call it
    count: Annotated[int, Meta(ge=0, le=MAX_QUESTIONS)] = 1  # copies, named `NAME-1` and so on
    text: str = ""  # for agents that read
    data: dict[str, Any] = field(default_factory=dict)  # anything else that agents may read
    opens: Annotated[Count, Meta(le=MAX_STEPS)] = 1  # the first step in which it trades
    resolves: Count | None = None  # it is revealed at the end of this step; without it, at the end of every step
    stagger: Steps = 0.0  # each copy opens and resolves this many steps after the one before
    horizon: Count | None = None  # of a question that rolls; by default, the market's
    reality: Any = None  # gives its outcomes; by default, the scenario's


@dataclass(kw_only=True)
class RecordingKeys:
    path: Any  # a file, a folder, a pattern or a list of them, or `sample`
    queue: Literal["cautious", "proportional"] = "cautious"  # where in a queue withdrawn size leaves from
    spread: Probability | None = None  # the usual ask less bid, for a recording that has only trades or closes
    max_age: Positive = 60  # for how many seconds a quote, a trade or a snapshot can be traded on; or text such as "1h"
    tick: Positive | None = None  # the price step until the rows show a finer one; by default the venue's, or 0.01
    lot: Positive | None = None  # likewise the quantity step; by default the venue's, or 1
    tried: Count = 1  # how many settings you have tried on this recording, which divides the e-value
    reruns: bool = True  # whether the summary plays it again with more latency, and with the other queue rule


@dataclass(kw_only=True)
class Settlement:
    prices: list[Probability]  # one for each path to the horizon, on the tick grid and summing to 1
    forecast: bool = False  # whether these values are what was forecast, and so count as evidence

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

    name: Annotated[str, Meta(min_length=1, max_length=200)]  # by default, the kind
    kind: Any = None  # built in, or `file.py:Class` or `module:Class`; only a remote seat may have none
    remote: bool | None = None  # joins over MQTT when the scenario is served
    count: Annotated[int, Meta(ge=0, le=MAX_AGENTS)] = 1  # copies, named `NAME-1` and so on; 0 for none
    cash: Cash | None = None  # a fixed bankroll; 1,000 by default for a trader
    reserve: Cash = 0.0  # money outside the exchange, for margin calls and `view.deposit`
    starting_holdings: Holdings | None = None  # the contracts that it is given as each question opens, by outcome
    renew_holdings: bool | None = None  # whether a question that rolls gives them again at every step
    private_payoffs: Payoffs | None = None  # what a winning contract is worth to it, by outcome, where that is not 1
    margin: Margin | None = None  # by default, the market's
    sceptic: bool | None = None  # keep evidence for a trader too; with no `kind`, it is a `mixture`
    against: str | None = None  # the forecaster that a sceptic tests; by default, each
    questions: list[str] | None = None  # the names of those that it trades, or of their tables; by default, all
    across_questions: bool | None = None  # for a remote seat: whether its agent's class has this set
    stake: Positive | None = None  # the capital that a sceptic is kept near; by default 1e6 times max(1, `lot`)
    every: Steps | None = None  # the time between its regular turns; by default 1, or none with `poisson`
    poisson: Annotated[float, Meta(gt=0, le=1e7)] | None = None  # the mean number of random wake-ups in a step
    wake_on: list[Event] | None = None  # events that wake it too; by default, its class's
    latency: Steps | None = None  # the time that its commands take to arrive
    data_latency: Steps | None = None  # the age of the market that it sees, below 1
    jitter: Steps | None = None  # the mean of an exponential delay added to each of those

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
    at: Annotated[float, Meta(ge=0, le=0.999999)] | None = None  # when in each step it comes; by default 0.5
    poisson: Annotated[float, Meta(gt=0, le=1e6)] | None = None  # or how often a step it comes at random, on average
    accuracy: Probability | None = None  # the chance that it names the true outcome
    noise: Annotated[float, Meta(ge=0, le=1e12)] | None = None  # or the deviation of its error in reading a `drift`
    likelihoods: list[list[Probability]] | None = None  # or each message's chance, in a row for each outcome
    ahead: Annotated[int, Meta(ge=1, le=12)] = 1  # which outcome it is about: 1 is the next
    private: bool = False  # whether each hearer gets an independent signal
    to: list[str] | None = None  # the agents who hear it; by default, all
    questions: list[str] | None = None  # the names of those that it is about, or of their tables; by default, all

    def __post_init__(self) -> None:
        if [self.accuracy, self.noise, self.likelihoods].count(None) != 2:
            raise SettingError("accuracy", "this key is required, or else `noise` or `likelihoods`, but only one")
        for number, row in enumerate(self.likelihoods or []):
            if self.likelihoods and len(row) != len(self.likelihoods[0]):
                raise SettingError(f"likelihoods[{number}]", "every row needs a chance for each message")
            if abs(sum(row) - 1) > 1e-9:
                problem = f"the chances of the messages under one outcome sum to {sum(row):.12g}, and must sum to 1"
                raise SettingError(f"likelihoods[{number}]", problem)
        if self.at is not None and self.poisson is not None:
            raise SettingError("at", "news comes `at` a set time or at `poisson` times; give one")
        if self.noise is not None and self.ahead > 1:
            raise SettingError("ahead", "a reading is of the walk that is under way, so it must be 1")
