"""Helps the processor's cache, for markets of thousands of accounts.

With 10,000 traders, Python agents gain about 6%. A `noise_crowd`, whose members act in random order, gains 40%.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from .account import Account, Portfolio
from .id_queue import ID_MASK
from .order_store import OrderStore

CACHED_ACCOUNTS: Final = 500  # about what stays in the cache anyway
CACHED_CROWD: Final = 2000  # accounts with no Python agent each
CACHED_ORDERS: Final = 2000
AT_A_TIME: Final = 32


@final
class Prefetcher:
    """Reads early what will soon be needed, so that the cache misses overlap."""

    def __init__(self) -> None:
        self.read: i64 = 0  # meaningless; it keeps the compiler from dropping the reads

    def touch(self, thing: object) -> None:
        self.read ^= i64(isinstance(thing, Account))

    def for_order(self, account: Account) -> None:
        """With `touch`, for the next few Python agents."""
        holding = account.recent or account.spare
        self.read ^= account.margin ^ i64(account.holdings.slots[0] is None)
        if holding is not None:
            self.read ^= holding.position ^ holding.selling_cost ^ holding.child_count

    def for_batch(self, accounts: vec[Account], numbers: vec[i64], start: i64) -> None:
        """For the next few rows, unless their accounts come in order, which the processor foresees by itself."""
        end = min(start + AT_A_TIME, len(numbers))
        if 0 <= numbers[end - 1] - numbers[start] < 2 * AT_A_TIME:
            return
        for row in range(start, end):
            if 0 <= numbers[row] < len(accounts):
                self.read ^= accounts[numbers[row]].margin ^ accounts[numbers[row]].slack
        for row in range(start, end):
            if 0 <= numbers[row] < len(accounts):
                account = accounts[numbers[row]]
                self.for_order(account)
                self._portfolio(account.latest_portfolio)

    def for_settling(self, portfolios: list[Portfolio], start: i64) -> None:
        """For the next few portfolios at a reveal."""
        end = min(start + AT_A_TIME, len(portfolios))
        for index in range(start, end):
            self._portfolio(portfolios[index])
        for index in range(start, end):
            holding = portfolios[index].child
            if holding is not None:
                self.read ^= holding.position ^ holding.child_count ^ holding.basis

    def _portfolio(self, portfolio: Portfolio | None) -> None:
        if portfolio is not None:
            self.read ^= portfolio.key ^ portfolio.child_count ^ i64(portfolio.in_use)

    def for_cancels(self, store: OrderStore, entries: vec[i64], start: i64) -> None:
        """For the next few orders at a reveal."""
        end = min(start + AT_A_TIME, len(entries))
        for index in range(start, end):
            self.read ^= store.resting.place(entries[index] & ID_MASK)
        for index in range(start, end):
            order = store.get(entries[index] & ID_MASK)
            self.read ^= order.price ^ i64(order.place)
