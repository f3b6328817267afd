"""What a simulation is made from."""

from dataclasses import dataclass

from ..theory.layout import Integers
from ..venue.margin import MarginDesk
from .agent import Agent, Reality


@dataclass
class Participant:
    """An agent, with the terms of its account."""

    name: str
    kind: str
    agent: Agent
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
