"""What a portfolio is worth at a forecast."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from .account import Account, Holding
from .state import State


@final
class Valuation:
    """Sums probability times final wealth over the leaves.

    A solvent account adds no negative term, so its value is exact to rounding however large its offsetting
    positions are, and is 0 only if it really is.
    """

    def __init__(self, state: State, forecast: vec[float]) -> None:
        self.state: Final = state
        self.forecast: Final = forecast

    def of(self, account: Account, less: int) -> float:
        """In money units."""
        root, cash = account.root, int(account.cash) - less
        if root is None:
            return float(cash)
        return self._below(root, 0, 0, self.state.listing.tree.leaves, cash)

    def _below(self, holding: Holding, depth: i64, start: i64, span: i64, wealth: int) -> float:
        if len(holding.children) == 0:
            return float(wealth) * self._mass(start, span)
        tree, payout = self.state.listing.tree, self.state.grid.payout
        span //= tree.arity
        first = tree.first_child(holding.key, depth)
        total = 0.0
        for outcome in range(tree.arity):
            child = holding.account.holdings.get(first + outcome)
            at = start + outcome * span
            if isinstance(child, Holding):
                total += self._below(child, depth + 1, at, span, wealth + int(child.position * payout))
            else:
                total += float(wealth) * self._mass(at, span)
        return total

    def _mass(self, start: i64, span: i64) -> float:
        mass = 0.0
        for leaf in range(start, start + span):
            mass += self.forecast[leaf]
        return mass
