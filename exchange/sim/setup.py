"""What a simulation is made from."""

from dataclasses import dataclass
from typing import Literal

from ..arrays import Integers
from ..venue.margin import MarginDesk
from .agent import Agent, Population
from .model import Reality

Event = Literal["fill", "refusal", "book", "margin_call", "reveal", "news"]


@dataclass(frozen=True)
class Timing:
    """When an agent wakes, and how far it is from the exchange. Times are in steps."""

    every: float = 1.0  # 0 for no regular turn
    poisson: float = 0.0
    wake_on: tuple[Event, ...] = ()
    latency: float = 0.0
    data_latency: float = 0.0
    jitter: float = 0.0


@dataclass
class News:
    """A signal in each step, about the outcome `ahead` steps on."""

    at: float
    accuracy: float
    ahead: int
    private: bool  # whether each hearer gets a draw of its own
    to: list[str]


@dataclass
class Participant:
    """An agent, with the terms of its account."""

    name: str
    kind: str
    agent: Agent | Population
    timing: Timing
    members: int = 0  # of a population
    driven: bool = False  # acts from outside the run loop, as a learner does
    remote: bool = False  # acts from another process when the scenario is served
    cash: float | None = None
    reserve: float = 0.0
    stake: float | None = None
    margin: str | None = None
    sceptic: bool = False
    against: str | None = None


@dataclass
class FinalPrices:
    """Settlement at fractional prices, in place of the last reveal."""

    leaf_ticks: Integers
    was_forecast: bool  # whether these values are what was forecast; only then are they evidence


@dataclass
class Setup:
    desk: MarginDesk  # which leads to the mechanism and the exchange
    reality: Reality
    participants: list[Participant]
    seed: int
    steps: int
    last_trading_step: int
    final: FinalPrices | None
    news: list[News]
    auctions: int  # clearings in a step
