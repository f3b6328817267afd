"""Plays events that are revised, or that stay open while others are forecast, as futures."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from ..data.prices import Quotes
from .account import Account, Board
from .bettors import Bettors
from .schedule import Schedule, slots

CELLS_AT_ONCE = 1 << 19


def trade_futures(schedule: Schedule, quotes: Quotes, bettors: Bettors, always_wins: bool) -> Iterator[Floats]:
    """Log capitals by bettor and round. A round ends at the next time, and the last when the file is settled."""
    forecasts = schedule.forecasts
    _, firsts, events = np.unique(forecasts.events, return_index=True, return_inverse=True)
    ends = schedule.known[firsts]
    by_end = np.argsort(ends, kind="stable")
    board = Board(
        starts=schedule.starts,
        slots=slots(schedule.rounds[firsts], ends)[events],
        due=ends[by_end].searchsorted(np.arange(len(schedule.starts) + 1)),
        settling=firsts[by_end],
        prices=[forecasts.middle, *quotes, forecasts.payoffs],
    )
    accounts = [Account(board, always_wins) for _ in range(len(bettors))]
    size = max(16, CELLS_AT_ONCE // (len(bettors) * len(quotes.bids)))
    for first in range(0, len(forecasts), size):
        beliefs = bettors.beliefs(slice(first, first + size))
        yield np.array([account.play(first, beliefs[:, number]) for number, account in enumerate(accounts)])
