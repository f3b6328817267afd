"""The Dutch book."""

from dataclasses import dataclass

from exchange import BUY, SELL, Agent, Positive, View

from .limits import WholeTree


@dataclass(kw_only=True, eq=False)
class Arbitrageur(WholeTree, Agent):
    """Trades each family of contracts against its parent, or a bundle, when that is a sure gain (de Finetti 1937).

    Every trade is one basket that includes its splits and merges, so it needs no capital and never holds a risk.
    """

    sceptic = True
    quantity: Positive = 100.0  # the most in one basket

    def act(self, view: View) -> None:
        arity = len(view.outcomes)
        for length in range(1, view.horizon + 1):
            contracts = view.contracts(length)
            parents = [None] if length == 1 else view.contracts(length - 1)
            for number, parent in enumerate(parents):
                for side in BUY, SELL:
                    self._try(view, parent, contracts[number * arity : (number + 1) * arity], side)

    def _try(self, view: View, parent: int | None, children: range, side: int) -> None:
        """Trade the children on `side`, and the parent on the other."""
        sides = dict.fromkeys(children, side) | ({} if parent is None else {parent: -side})
        tops = {contract: view.book(contract, -each, 1) for contract, each in sides.items()}
        if all(tops.values()):
            cost = sum(sides[each] * top[0][0] + view.taker_fee(top[0][0]) for each, top in tops.items())
            quantity = min(self.quantity, *(top[0][1] for top in tops.values()))
            if cost < side * (parent is None) - view.tick / 2 and quantity >= view.lot:
                trades = [(each, sides[each], quantity, top[0][0]) for each, top in tops.items()]
                view.basket(trades, splits=[(parent, -side * quantity)])
