"""A uniform-price batch auction in each contract."""

from collections.abc import Sequence

from ..core.codes import BUY, SELL
from ..core.exchange import Exchange
from .orderbook import Depth, Leg, OrderBook, Split


def uncross(bids: Depth, asks: Depth) -> tuple[int | None, Depth, Depth]:
    """The clearing price, or None if nothing trades, and the bids and asks that would be left.

    As much trades as can. The price is the middle, rounded down, of the range in which every order that trades is
    willing and every order that is left out would not gain by trading.
    """
    bids, asks = bids[::-1], asks[::-1]
    matched = None
    while bids and asks and bids[-1][0] >= asks[-1][0]:
        matched = asks[-1][0], bids[-1][0]
        lots = min(bids[-1][1], asks[-1][1])
        for levels in bids, asks:
            price, size = levels.pop()
            if size > lots:
                levels.append((price, size - lots))
    if matched is None:
        return None, bids[::-1], asks[::-1]
    low = max(matched[0], bids[-1][0]) if bids else matched[0]
    high = min(matched[1], asks[-1][0]) if asks else matched[1]
    return (low + high) // 2, bids[::-1], asks[::-1]


class BatchAuction(OrderBook):
    """Orders collect until `clear`. Agents see each book as it would be left, so it never looks crossed."""

    fills_at_once = False

    def __init__(self, exchange: Exchange) -> None:
        if not exchange.rules.auction:
            raise ValueError("a batch auction needs Exchange(..., auction=True)")
        super().__init__(exchange)

    def rebalance(self, account: int, legs: Sequence[Leg], splits: Sequence[Split], dry_run: bool) -> None:
        self.exchange.replace(account, legs, splits, dry_run, immediate=True)

    def best(self, contract: int, side: int) -> int | None:
        levels = self.depth(contract, side, 1)
        return levels[0][0] if levels else None

    def depth(self, contract: int, side: int, levels: int, direct: bool = False) -> Depth:
        shown = self.exchange.depth(contract, side, levels)
        other = self.exchange.best(contract, -side)
        if shown and other is not None and (shown[0][0] - other) * side >= 0:
            _, bids, asks = self._uncross(contract)
            return (bids if side == BUY else asks)[:levels]
        return shown

    def clear(self) -> None:
        crossed = [contract for contract, bid, _, ask, _ in self.exchange.quotes().tolist() if bid >= ask > 0]
        self.exchange.clear({contract: self._uncross(contract)[0] or 0 for contract in crossed})

    def _uncross(self, contract: int) -> tuple[int | None, Depth, Depth]:
        return uncross(self.exchange.depth(contract, BUY), self.exchange.depth(contract, SELL))
