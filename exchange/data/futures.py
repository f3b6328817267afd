"""Revised forecasts, traded as futures from one bankroll (Vovk 2024, Protocol B.1)."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..theory.layout import Floats, Integers
from .bettors import Bettors, joint_limit, kelly_wealth
from .forecasts import Forecasts
from .prices import Quotes

ROUNDS_AT_ONCE = 64


class Accounts:
    """Each bettor's cash, and its contracts by outcome, bettor and slot. An event has a slot while it is open.

    Complete sets are turned into cash and nothing is short, so an account with cash is solvent however the events
    turn out together.
    """

    def __init__(self, outcomes: int, bettors: int, slots: int) -> None:
        self.cash = np.ones(bettors)
        self.held = np.zeros((outcomes, bettors, slots))
        self.log_unit = np.zeros(bettors)

    def settle(self, slots: Integers, payoffs: Floats) -> None:
        self.cash += np.einsum("kbr,kr->b", self.held.take(slots, axis=2), payoffs)
        self.held[:, :, slots] = 0

    def log_value(self, slots: Integers, bids: Floats) -> Floats:
        """What selling would bring. An event with no forecast at this time counts for nothing: its last is stale."""
        value: Floats = self.cash + np.einsum("kbr,kr->b", self.held.take(slots, axis=2), bids)
        return self.log_unit + np.log(value)

    def trade(self, slots: Integers, beliefs: Floats, middle: Floats, bids: Floats, asks: Floats) -> None:
        """Move each position to the nearest that is right at the bid or at the ask, as far as the cash allows."""
        held = self.held.take(slots, axis=2)
        worth = (held * middle).sum(axis=0)
        capital = self.cash + worth.sum(axis=1)
        risks = 1 - kelly_wealth(beliefs, bids, asks).min(axis=0)
        limit = joint_limit(risks.max(axis=1))
        stake = (capital / np.maximum(1, risks.sum(axis=1) / limit))[:, None]
        exposure = held - worth
        most = np.where(bids > 0, stake * (beliefs / bids.clip(1e-100) - 1), np.inf)
        change = np.minimum(np.maximum(exposure, stake * (beliefs / asks.clip(1e-100) - 1)), most) - exposure
        cost = (change * np.where(change > 0, asks, bids)).sum(axis=(0, 2))
        # Cash is concave in the share of the trades that is made, so interpolation keeps it above the reserve.
        outlay = cost - (held + change).min(axis=0).sum(axis=1)
        spare = (self.cash - (1 - limit) * capital).clip(min=0)
        share = np.divide(spare, outlay, out=np.ones_like(spare), where=outlay > spare + 1e-12 * capital)
        held += share[:, None] * change
        sets = held.min(axis=0)
        self.held[:, :, slots] = held - sets
        self.cash = (self.cash - share * cost + sets.sum(axis=1)).clip(min=0)
        if capital.max() > 1e50 or self.cash.min() < 1e-50:
            self._rescale()

    def _rescale(self) -> None:
        unit = np.maximum(self.cash, self.held.max(axis=(0, 2)))
        unit[unit == 0] = 1
        self.cash /= unit
        self.held /= unit[:, None]
        self.log_unit += np.log(unit)


def trade_futures(forecasts: Forecasts, quotes: Quotes, bettors: Bettors, starts: Integers) -> Iterator[Floats]:
    """Log capitals by bettor and round. A round ends at the next time, and the last when the file is settled."""
    assert forecasts.events is not None
    _, firsts, events = np.unique(forecasts.events, return_index=True, return_inverse=True)
    ends = settling_rounds(forecasts, starts)[firsts]
    slots = _slots(starts.searchsorted(firsts, side="right") - 1, ends)
    by_end = np.argsort(ends, kind="stable")
    due = ends[by_end].searchsorted(np.arange(len(starts) + 1))
    accounts = Accounts(len(quotes.bids), bettors.count, int(slots.max()) + 1)
    values = []
    for number, (start, stop) in enumerate(pairwise([*starts.tolist(), int(starts[-1])])):
        if len(settled := by_end[due[number] : due[number + 1]]):
            accounts.settle(slots[settled], forecasts.payoffs[:, firsts[settled]])
        rows = slice(start, stop)
        current = slots[events[rows]]
        if number:
            values.append(accounts.log_value(current, quotes.bids[:, rows]))
        if stop > start:
            prices = (each[:, None, rows] for each in (bettors.middle, *quotes))
            accounts.trade(current, bettors.beliefs(rows), *prices)
        if len(values) == ROUNDS_AT_ONCE or stop == start:
            yield np.array(values).T
            values = []


def settling_rounds(forecasts: Forecasts, starts: Integers) -> Integers:
    """For each forecast, how many rounds have been played when its outcome is known; one too many if it never is."""
    assert forecasts.resolved is not None
    rounds = forecasts.times.values[starts[:-1]].searchsorted(forecasts.resolved, side="right")
    return np.where(np.isnan(forecasts.payoffs[0]), len(starts), rounds)


def _slots(opens: Integers, ends: Integers) -> Integers:
    """Events take over the slots of those that have been settled, so memory grows only with the open ones."""
    slots = np.zeros(len(opens), np.int64)
    by_end, reused, made = np.argsort(ends, kind="stable"), 0, 0
    for event in np.argsort(opens, kind="stable").tolist():
        if ends[by_end[reused]] <= opens[event]:
            slots[event], reused = slots[by_end[reused]], reused + 1
        else:
            slots[event], made = made, made + 1
    return slots
