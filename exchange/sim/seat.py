"""An agent's place in a run: its account, its random streams and its refused orders."""

import random
from collections import Counter
from functools import cached_property

import numpy as np

from ..core.refusals import Rejected
from .sponsor import Sponsor
from .world import World


class Seat:
    def __init__(self, world: World, sponsor: Sponsor, name: str, cash: float | None, margin: str) -> None:
        """With no `cash`, the sponsor funds whatever the agent quotes."""
        self.world = world
        self.sponsor = sponsor
        self.name = name
        self.margin = margin
        self.funded = cash is None
        self.account = world.exchange.open_account(name, cash or 0, margin)
        self.forecaster: str | None = None  # whose forecast it means by default
        self.transferred = 0.0  # received in kind, valued when it came
        self.refusals: Counter[str] = Counter()
        self.last_refusal: Rejected | None = None

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.world.stream("agent", self.name))

    @cached_property
    def random(self) -> random.Random:
        return random.Random(self.world.stream("agent scalars", self.name))

    def refuse(self, refusal: Rejected) -> None:
        self.refusals[refusal.reason] += 1
        self.last_refusal = refusal.with_traceback(None)

    def value(self) -> float:
        return self.world.value(self.account, self.forecaster)

    def profit(self) -> float:
        return self.value() - self.world.exchange.deposited(self.account) - self.transferred
