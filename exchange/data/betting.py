"""Plays the bettors through the forecasts. docs/audit.md says why their average capital is an e-value."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..theory.layout import Floats, Integers
from .bettors import Bettors, joint_limit, kelly_wealth, offered
from .forecasts import Forecasts
from .futures import trade_futures
from .prices import Quotes

CELLS_AT_ONCE = 1 << 16  # few enough to stay in the processor's cache


class Record(NamedTuple):
    log_evidence: Floats  # after each round
    final: Floats  # each bettor's log capital
    peak: Floats


def round_starts(forecasts: Forecasts) -> Integers:
    """The forecasts of one time make a round. This is where each round starts, and where the last one ends."""
    return np.flatnonzero(np.diff(forecasts.times.values, prepend=-np.inf, append=np.inf))


def play(forecasts: Forecasts, quotes: Quotes, bettors: Bettors, until: float = math.inf) -> Record:
    """Stops soon after the log evidence reaches `until`."""
    game = _settle_at_once if forecasts.events is None else trade_futures
    tradable = Quotes(quotes.bids, offered(quotes.asks))
    pieces, final, peak = [], np.zeros(bettors.count), np.zeros(bettors.count)
    with np.errstate(divide="ignore"):  # a bettor can lose everything
        for capitals in game(forecasts, tradable, bettors, round_starts(forecasts)):
            final, peak = capitals[:, -1], np.maximum(peak, capitals.max(axis=1))
            best = capitals.max(axis=0)
            shares = capitals - np.where(best > -np.inf, best, 0)
            np.exp(np.maximum(shares, -60, out=shares), out=shares)  # less cannot show in a sum of at least 1
            pieces.append(best + np.log(shares.sum(axis=0) / len(bettors.flaws)))
            if pieces[-1].max() >= until:
                break
    return Record(np.concatenate(pieces), final, peak)


def _settle_at_once(forecasts: Forecasts, quotes: Quotes, bettors: Bettors, starts: Integers) -> Iterator[Floats]:
    """Log capitals by bettor and round, where each round is settled before the next.

    A round's stakes add up, and shrink together only if they could lose nearly the whole bankroll.
    """
    total, size = int(starts[-1]), max(16, CELLS_AT_ONCE // (bettors.count * len(quotes.bids)))
    capital, carried = np.zeros((bettors.count, 1)), np.zeros((3, bettors.count))
    for first in range(0, total, size):
        rows = slice(first, min(total, first + size))
        wealth = kelly_wealth(bettors.beliefs(rows), quotes.bids[:, None, rows], quotes.asks[:, None, rows])
        factors = np.einsum("kbr,kr->br", wealth, forecasts.payoffs[:, rows])
        begun, ended = starts.searchsorted([first, rows.stop], side="right")
        cuts, finished = starts[begun - 1 : ended].clip(first) - first, ended - begun
        if starts[begun - 1] < first or finished < rows.stop - first or wealth.min() < 0:
            cuts = cuts[cuts < rows.stop - first]
            risks = 1 - wealth.min(axis=0)
            sums = [np.add.reduceat(each, cuts, axis=1) for each in (factors - 1, risks)]
            gain, risk, largest = parts = [*sums, np.maximum.reduceat(risks, cuts, axis=1)]
            gain[:, 0] += carried[0]
            risk[:, 0] += carried[1]
            largest[:, 0] = np.maximum(largest[:, 0], carried[2])
            carried = np.array([each[:, -1] for each in parts]) * (finished < len(cuts))  # a round that goes on
            factors = (1 + gain / np.maximum(1, risk / joint_limit(largest))).clip(min=0)[:, :finished]
        if finished:
            capitals = np.log(factors, out=factors).cumsum(axis=1)
            capitals += capital
            capital = capitals[:, -1:]
            yield capitals
