"""Plays the bettors through the forecasts. docs/audit-method.md says why their total capital is an e-value."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers
from ..data.prices import Quotes
from .bettors import Bettors
from .futures import trade_futures
from .rounds import settle_at_once
from .schedule import Schedule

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


def play(
    schedule: Schedule, quotes: Quotes, bettors: Bettors, until: float = math.inf, always_wins: bool = False
) -> Record:
    """Stops soon after the log evidence reaches `until`.

    Nothing is bought at a price of 0, where no stake is the best. If such a contract pays, the evidence is infinite.
    """
    offered = Quotes(quotes.bids, np.where(quotes.asks > 0, quotes.asks.clip(1e-100), 1.0))
    game = (settle_at_once if schedule.at_once else trade_futures)(schedule, offered, bettors, always_wins)
    pieces, highest = [], -math.inf
    final, peak = np.zeros((2, len(bettors)))
    at_highest = boost = bettors.log_weights  # what turns a bettor's own log capital into its log holding
    with np.errstate(divide="ignore", over="ignore"):  # a bettor can lose everything
        for capitals, pool in _cut(game, POOLING_ROUNDS if schedule.at_once and len(bettors) > 1 else ()):
            tops = capitals.max(axis=1)
            final, peak, leader = capitals[:, -1], np.maximum(peak, tops), (tops + boost).argmax()
            visible = tops + boost >= capitals[leader].min() + boost[leader] - UNSEEN
            pieces.append(_log_total(capitals[visible] + boost[visible, None]))
            if (best := pieces[-1].max()) > highest:
                highest, at_highest = best, capitals[:, pieces[-1].argmax()] + boost
            if highest >= until:
                break
            if pool:
                shares = pieces[-1][-1] + math.log(POOLED) + bettors.log_weights
                pooled = np.logaddexp(final + boost + math.log1p(-POOLED), shares)
                boost = np.where(final > -np.inf, pooled - final.clip(-1e300), 0)
    log_evidence = np.concatenate(pieces)
    if len(free := impossible(schedule, quotes)):
        log_evidence[schedule.known[free].min() - 1 :] = np.inf
    return Record(log_evidence, final, peak, at_highest)


def impossible(schedule: Schedule, quotes: Quotes) -> Integers:
    """The forecasts of exactly 0 for what then happened."""
    return np.flatnonzero(((quotes.asks == 0) & (schedule.forecasts.payoffs > 0)).any(axis=0))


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
