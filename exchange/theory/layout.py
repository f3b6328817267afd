"""Arrays with an entry for each contract, in tree order.

Tree order lists the contracts by length, and within a length with the last outcome varying fastest:
(0), (1), (0, 0), (0, 1), (1, 0), (1, 1). A shorter horizon's contracts come first in a longer one's.
"""

from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..arrays import Floats, Integers


class Layout:
    def __init__(self, arity: int, horizon: int) -> None:
        self.arity = arity
        self.horizon = horizon
        self.leaves: int = arity**horizon
        ends = list(accumulate((arity**depth for depth in range(1, horizon + 1)), initial=0))
        self.size: int = ends[-1]
        self.levels = [slice(start, end) for start, end in pairwise(ends)]

    def index(self, prefix: tuple[int, ...]) -> int:
        node = 0
        for outcome in prefix:
            node = node * self.arity + outcome + 1
        return node - 1

    def prices(self, forecast: Floats) -> Floats:
        """The probability of every contract, from those of the leaves (D, equation 61)."""
        levels = [forecast]
        for _ in range(self.horizon - 1):
            levels.append(np.add.reduce(levels[-1].reshape(-1, self.arity), axis=1))
        return np.concatenate(levels[::-1])

    def payoffs(self, positions: Floats) -> Floats:
        """What the positions pay at each leaf."""
        total = positions[self.levels[0]]
        for level in self.levels[1:]:
            total = total.repeat(self.arity) + positions[level]
        return total

    def roll(self, positions: Floats, outcome: int) -> Floats:
        """The positions that survive an outcome, in the next step's tree."""
        rolled = np.zeros(self.size)
        for upper, lower in pairwise(self.levels):
            rolled[upper] = positions[lower].reshape(self.arity, -1)[outcome]
        return rolled

    def splits_to_long(self, positions: Integers) -> Integers:
        """The lots to split, at the root and then at each inner contract, that leave no position short.

        This is the operation O(x, c) of D, Proposition B.2. It also merges whatever can be merged.
        """
        splits: list[Integers] = []
        below: Any = 0
        for level in reversed(self.levels):
            below = (positions[level] + below).reshape(-1, self.arity).min(axis=1)
            splits.append(-below)
        return np.concatenate(splits[::-1])


@cache
def layout(arity: int, horizon: int) -> Layout:
    return Layout(arity, horizon)
