"""The integer codes and limits that the core's modules share."""

from typing import Final

BUY: Final = 1
SELL: Final = -1

# What a row of a batch does.
LIMIT: Final = 0
MARKET: Final = 1
CANCEL: Final = 2

# Margin modes, in the order of MARGINS.
CASH: Final = 0
FULL: Final = 1
MARGINS: Final = ("cash", "full")

# Order flags.
IMMEDIATE: Final = 1  # what does not fill at once is dropped
WHOLE: Final = 2  # fills in full or is refused
AT_MARKET: Final = 4

# Event kinds, in the order of EVENTS.
OPENED: Final = 0
DEPOSITED: Final = 1
ORDERED: Final = 2
PERSISTED: Final = 3
TOOK: Final = 4
MADE: Final = 5
REMOVED: Final = 6
BUNDLED: Final = 7
SPLIT: Final = 8
TRANSFERRED: Final = 9
ADVANCED: Final = 10
PAID: Final = 11
REVEALED: Final = 12
EVENTS: Final = (
    "open",
    "deposit",
    "order",
    "persist",
    "take",
    "make",
    "remove",
    "bundle",
    "split",
    "transfer",
    "advance",
    "payout",
    "reveal",
)

# Why an order was removed with lots unfilled, in the order of REMOVALS.
CANCELLED: Final = 0
UNFILLED: Final = 1
EXPIRED: Final = 2
SELF_TRADE: Final = 3
AT_REVEAL: Final = 4
REMOVALS: Final = ("cancelled", "unfilled", "expired", "self_trade", "reveal")

# Refusals on the order path are negative return values, so that a batch pays for no exception.
UNKNOWN_ACCOUNT: Final = -1
UNKNOWN_CONTRACT: Final = -2
BAD_SIDE: Final = -3
BAD_PRICE: Final = -4
BAD_QUANTITY: Final = -5
BAD_ACTION: Final = -6
BAD_TIME: Final = -7
TOO_LARGE: Final = -8
NO_COLLATERAL: Final = -9
NO_STOCK: Final = -10
NO_LIQUIDITY: Final = -11

# Compiled integers have 64 bits and wrap silently. These limits keep every sum below 2**63: an account's
# worst case adds its cash (at most 2 MAX_MONEY at the last size check, plus what it has turned over since)
# to its positions and orders (at most MAX_MONEY together).
MAX_MONEY: Final = 10**18
MAX_TICKS: Final = 10**9
MAX_ACCOUNTS: Final = 2**20
MAX_LEAVES: Final = 2**40
MAX_BUNDLE: Final = 2**17
NEVER: Final = 2**62 - 1  # also the largest integer that a command accepts
