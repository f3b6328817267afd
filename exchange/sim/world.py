"""The public facts of a run, which every agent's view draws on."""

import hashlib
from functools import cached_property, lru_cache

import numpy as np

from ..arrays import Floats, Integers, is_measure
from ..theory.layout import Layout, layout
from ..venue.margin import MarginDesk
from .clock import Clock
from .history import History
from .tape import Tape


class Announcement:
    """A forecaster's forecast for the whole horizon."""

    def __init__(self, given: Floats | None, tree: Layout) -> None:
        """With None, none came. Agents then see even odds, which count as no forecast and are never recorded."""
        self.missing = given is None
        self.arity = tree.arity
        self.coherent = given is not None and is_measure(given)
        given = np.full(tree.leaves, 1 / tree.leaves) if given is None else given
        self.leaves = given / given.sum() if self.coherent else given
        self.prices = tree.prices(self.leaves)
        self.leaves.flags.writeable = self.prices.flags.writeable = False

    def given(self, outcome: int) -> Floats | None:
        """What conditioning on an outcome makes of it, for the rolled tree; None if that leaves nothing open."""
        if len(self.leaves) == self.arity or not self.coherent or self.prices[outcome] == 0:
            return None
        kept: Floats = self.leaves.reshape(self.arity, -1)[outcome] / (self.prices[outcome] * self.arity)
        return kept.repeat(self.arity)


class World:
    def __init__(self, desk: MarginDesk, seed: int) -> None:
        self.desk = desk
        self.mechanism = desk.mechanism
        self.exchange = desk.exchange
        self.after_fees = lru_cache(4096)(desk.exchange.after_fees)
        self.seed = seed
        self.clock = Clock()
        self.tape = Tape(desk.exchange)
        self.incoherent_quotes: dict[str, int] = {}  # the first step at which no measure lay inside a forecaster's
        self.forecasts: dict[str, Announcement] = {}
        self.unlimited_quotes: dict[int, tuple[Integers, Integers]] = {}  # bids and asks in ticks, by account
        self._revealed = History()  # not the one in Draws, so it never holds the future
        self._contracts: list[int] | None = None

    @property
    def history(self) -> Integers:
        return self._revealed.outcomes

    @cached_property
    def layout(self) -> Layout:
        return layout(self.exchange.tree.arity, self.exchange.tree.horizon)

    @property
    def contracts(self) -> list[int]:
        """The ids of all listed contracts, in tree order."""
        if self._contracts is None:
            lengths = range(1, self.exchange.tree.horizon + 1)
            self._contracts = [contract for length in lengths for contract in self.exchange.contracts(length)]
        return self._contracts

    def index(self, contract: int) -> int:
        """A listed contract's place in tree order."""
        tree = self.exchange.tree
        depth = len(self.exchange.prefix(contract))
        return int(self.layout.levels[depth - 1].start) + int(contract) - tree.first(depth)

    def holdings(self, account: int, count: int) -> Integers:
        """An account's lots in the first `count` contracts."""
        return np.array([self.exchange.position(account, each) for each in self.contracts[:count]], np.int64)

    def value(self, account: int, forecaster: str | None) -> float:
        """Cash and positions at a forecaster's forecast or, if there is no coherent one, at their worst."""
        leaves = self._coherent(forecaster)
        return self.exchange.worst_case(account) if leaves is None else self.exchange.value(account, leaves)

    def gain(self, account: int, forecaster: str | None) -> float:
        """The value, less what was deposited."""
        return self.exchange.gain(account, self._coherent(forecaster))

    def _coherent(self, forecaster: str | None) -> Floats | None:
        if forecaster not in self.forecasts or not self.forecasts[forecaster].coherent:
            return None
        return self.forecasts[forecaster].leaves

    def reveal(self, outcome: int) -> None:
        self.exchange.reveal(self.exchange.tree.outcomes[outcome])
        self._revealed.append(outcome)
        self._contracts = None
        self.unlimited_quotes.clear()

    def stream(self, role: str, name: str = "") -> int:
        """A seed keyed by name, so that no other agent's presence changes the draws."""
        return int.from_bytes(hashlib.sha256(f"{self.seed}/{role}/{name}".encode()).digest())
