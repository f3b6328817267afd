"""An agent's place in a run: its account, its random streams and its refused orders."""

import random
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from functools import cached_property

import numpy as np

from ..core.refusals import Rejected
from .rounding import to_amount
from .sponsor import Sponsor
from .world import World


class Seat:
    def __init__(
        self, world: World, sponsor: Sponsor, name: str, cash: float | None, margin: str, reserve: float
    ) -> None:
        """With no `cash`, the sponsor funds whatever the agent quotes."""
        self.world = world
        self.sponsor = sponsor
        self.name = name
        self.funded = cash is None
        self.margin = "full" if self.funded and margin == "leveraged" else margin
        self.account = world.exchange.open_account(name, cash or 0, self.margin, sponsored=self.funded)
        self.reserve = to_amount(world.exchange.grid, reserve)  # its own money outside the exchange
        self.around_transfer: Callable[[], AbstractContextManager[None]] = nullcontext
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

    def deposit(self, amount: Fraction) -> None:
        if amount > self.reserve:
            raise Rejected("insufficient_reserve", f"the agent's reserve is only {float(self.reserve):,}")
        with self.around_transfer():
            self.world.exchange.deposit(self.account, amount)
        self.reserve -= amount

    def withdraw(self, amount: Fraction) -> None:
        with self.around_transfer():
            paid = self.world.exchange.withdraw(self.account, amount)
        self.reserve += to_amount(self.world.exchange.grid, paid)

    def value(self) -> float:
        return self.world.value(self.account, self.forecaster)

    def profit(self) -> float:
        return self.value() - self.world.exchange.deposited(self.account) - self.transferred
