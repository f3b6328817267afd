"""Helps the processor's cache, for markets of thousands of accounts.

The gains are from benchmarks/traders.py with 10,000 traders, as the best of many rounds with and without.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from .account import Account
from .id_queue import ID_MASK
from .order_store import OrderStore

CACHED_ACCOUNTS: Final = 500  # about what stays in the cache anyway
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
        """With `touch`, for the next few Python agents. It gains about 6%."""
        holding = account.recent or account.spare
        self.read ^= account.margin ^ i64(account.holdings.slots[0] is None)
        if holding is not None:
            self.read ^= holding.position ^ holding.selling_cost ^ holding.child_count

    def for_cancels(self, store: OrderStore, entries: vec[i64], start: i64) -> None:
        """For the next few at a reveal."""
        end = min(start + AT_A_TIME, len(entries))
        for index in range(start, end):
            self.read ^= store.resting.place(entries[index] & ID_MASK)
        for index in range(start, end):
            order = store.get(entries[index] & ID_MASK)
            self.read ^= order.price ^ i64(order.place)
