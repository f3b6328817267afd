"""Helps the processor's cache, for markets of thousands of accounts.

The gains are from benchmarks/traders.py with 10,000 traders, each the best of twelve rounds with and without.
"""

from typing import Final, final

from mypy_extensions import i64

from .account import Account
from .order_store import OrderStore

CACHED_ACCOUNTS: Final = 500  # about what stays in the cache anyway
CACHED_ORDERS: Final = 2000
AT_A_TIME: Final = 32


@final
class Prefetcher:
    """Reads what the next few agents' turns will need, so that their cache misses overlap. It gains about 6%."""

    def __init__(self) -> None:
        self.read: i64 = 0  # meaningless; it keeps the compiler from dropping the reads

    def touch(self, thing: object) -> None:
        self.read ^= i64(isinstance(thing, Account))

    def for_order(self, account: Account) -> None:
        holding = account.recent or account.spare
        self.read ^= account.order_count ^ i64(account.holdings.slots[0] is None)
        if holding is not None:
            self.read ^= holding.position ^ holding.selling_cost ^ len(holding.children)


def sort_spares(store: OrderStore, just_freed: i64) -> None:
    """Once no order is in use, chain the spares as they lie in memory. A population's orders gain about 10%."""
    if store.resting.size == 0 and 4 * just_freed > len(store.made) > CACHED_ORDERS:
        store.spare = None
        for order in reversed(store.made):
            store.recycle(order)
