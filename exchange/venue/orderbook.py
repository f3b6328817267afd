"""The continuous order book, which also defines what any mechanism must offer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.exchange import Exchange

Leg = tuple[int, int, int, int]  # contract, side, price, quantity
Split = tuple[int | None, int]
Depth = list[tuple[int, int]]


class OrderBook:
    """How agents' orders reach the exchange, in ticks and lots. An order's id is None if none was made."""

    fills_at_once = True  # whether a rebalancing trade is known to be complete when it is sent
    finite_depth = False  # whether the mechanism itself limits what can be traded
    rounds = 1  # how often a sceptic needs to look at the prices in one turn

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange

    def limit(
        self,
        account: int,
        contract: int,
        side: int,
        price: int,
        lots: int,
        kind: str | None = None,
        expires: int | None = None,
        persist: int | None = None,
    ) -> int | None:
        return self.exchange.limit(account, contract, side, price, lots, kind, expires, persist)

    def market(self, account: int, contract: int, side: int, lots: int, kind: str | None = None) -> int | None:
        return self.exchange.market(account, contract, side, lots, kind)

    def batch(self, columns: dict[str, NDArray[np.int64]]) -> NDArray[np.int64]:
        """Limit and market orders. Returns an id, 0 or a refusal code for each row."""
        return self.exchange.batch(**columns).codes

    def spend(self, account: int, contract: int, cash: object) -> int | None:
        return self.exchange.spend(account, contract, cash)

    def basket(self, account: int, legs: Sequence[Leg], splits: Sequence[Split] = (), dry_run: bool = False) -> None:
        self.exchange.basket(account, legs, splits, dry_run)

    def rebalance(self, account: int, legs: Sequence[Leg], splits: Sequence[Split], dry_run: bool) -> None:
        """A sceptic's trades: a basket, where the mechanism can promise one."""
        self.basket(account, legs, splits, dry_run)

    def requote(self, account: int, legs: Sequence[Leg], splits: Sequence[Split] = ()) -> None:
        self.exchange.replace(account, legs, splits)

    def liquidate(self, account: int, contract: int) -> None:
        self.exchange.liquidate(account, contract)

    def best(self, contract: int, side: int) -> int | None:
        return self.exchange.best(contract, side)

    def depth(self, contract: int, side: int, levels: int, direct: bool = False) -> Depth:
        return self.exchange.depth(contract, side, levels, direct)

    def quotes(self) -> NDArray[np.int64]:
        return self.exchange.quotes()

    def clear(self) -> None:
        """Make the trades that have been waiting."""
