"""Plays the bettors through the forecasts. docs/audit.md says why their average capital is an e-value."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..theory.layout import Floats, Integers
from .bettors import Bettors, joint_limit, kelly_wealth, offered
from .forecasts import Forecasts
from .futures import trade_futures
from .prices import Quotes

CELLS_AT_ONCE = 1 << 17  # few enough to stay in the processor's cache
UNSEEN = 50  # a capital this far below another, in logs, cannot show in their sum
# Now and then the bettors share out a little of their capital, so that a flaw which starts late can still be caught
# (Herbster and Warmuth 1998). Accounts with open positions cannot, since their true values are not known.
POOLED = 0.005
POOLING_ROUNDS = tuple(round(100 * 1.15**number) for number in range(120))


class Record(NamedTuple):
    log_evidence: Floats  # after each round
    final: Floats  # each bettor's log capital, had it been left alone
    peak: Floats
    at_highest: Floats  # each bettor's log holding when the evidence was highest


def round_starts(forecasts: Forecasts) -> Integers:
    """The forecasts of one time make a round. This is where each round starts, and where the last one ends."""
    return np.flatnonzero(np.diff(forecasts.times.values, prepend=-np.inf, append=np.inf))


def play(forecasts: Forecasts, quotes: Quotes, bettors: Bettors, until: float = math.inf) -> Record:
    """Stops soon after the log evidence reaches `until`."""
    at_once, starts, count = forecasts.events is None, round_starts(forecasts), len(bettors.flaws)
    game = (_settle_at_once if at_once else trade_futures)(
        forecasts, Quotes(quotes.bids, offered(quotes.asks)), bettors, starts
    )
    pieces, highest = [], -math.inf
    final, peak, at_highest, boost = np.zeros((4, bettors.count))  # `boost` is what pooling has added, in logs
    with np.errstate(divide="ignore"):  # a bettor can lose everything
        for capitals, pool in _cut(game, POOLING_ROUNDS if at_once and count > 1 else ()):
            tops = capitals.max(axis=1)
            final, peak, leader = capitals[:, -1], np.maximum(peak, tops), (tops + boost).argmax()
            visible = tops + boost >= capitals[leader].min() + boost[leader] - UNSEEN
            pieces.append(_log_total(capitals[visible] + boost[visible, None]) - math.log(count))
            if (best := pieces[-1].max()) > highest:
                highest, at_highest = best, capitals[:, pieces[-1].argmax()] + boost
            if highest >= until:
                break
            if pool:
                pooled = np.logaddexp(final + boost + math.log1p(-POOLED), pieces[-1][-1] + math.log(POOLED))
                boost = np.where(final > -np.inf, pooled - final.clip(-1e300), 0)
    return Record(np.concatenate(pieces), final, peak, at_highest)


def _log_total(logs: Floats) -> Floats:
    best = logs.max(axis=0)
    shares = logs - np.where(best > -np.inf, best, 0)
    np.exp(np.maximum(shares, -UNSEEN, out=shares), out=shares)
    total: Floats = best + np.log(shares.sum(axis=0))
    return total


def _cut(game: Iterator[Floats], rounds: Sequence[int]) -> Iterator[tuple[Floats, bool]]:
    """The same capitals in pieces, with whether each ends at one of these rounds."""
    done = 0
    for capitals in game:
        cuts = [each - done for each in rounds if done < each <= done + capitals.shape[1]]
        for number, piece in enumerate(np.split(capitals, cuts, axis=1)):
            if piece.size:
                yield piece, number < len(cuts)
        done += capitals.shape[1]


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
