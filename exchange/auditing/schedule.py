"""The order of play: the rounds in which forecasts are bet on, and the round by which each is settled."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers
from .forecasts import Forecasts


class Schedule(NamedTuple):
    forecasts: Forecasts  # in the order of play
    starts: Integers  # where each round starts, and where the last one ends
    rounds: Integers  # of each forecast, from 0
    known: Integers  # how many rounds have been played when its outcome is known; one too many if it never is
    at_once: bool  # whether each event has one forecast, and none is settled later than its own round


def in_time(forecasts: Forecasts) -> Schedule:
    """The forecasts of one time make a round."""
    starts = _starts(forecasts.times)
    return _schedule(forecasts, starts, forecasts.times[starts[:-1]].searchsorted(forecasts.resolved, side="right"))


def shuffled(forecasts: Forecasts) -> Schedule:
    """The same, with each round's rows in an order that has nothing to do with their outcomes."""
    return in_time(forecasts.take(np.lexsort((_scrambled(len(forecasts)), forecasts.times))))


def one_by_one(forecasts: Forecasts, timed: bool) -> Schedule:
    """For independent questions, each is played to its end before the next. They go by their first times, if any."""
    _, firsts, questions = np.unique(forecasts.questions, return_index=True, return_inverse=True)
    began = forecasts.times[firsts] * timed
    places = np.lexsort((_scrambled(len(firsts)), began)).argsort()[questions]
    order = np.argsort(places, kind="stable")
    forecasts, places = forecasts.take(order), places[order]
    starts = np.union1d(_starts(forecasts.times), _starts(places.astype(np.float64)))
    return _schedule(forecasts, starts, places[starts[:-1]].searchsorted(places, side="right"))


def slots(opens: Integers, ends: Integers) -> Integers:
    """Numbers things that are open over spans of rounds, reusing the number of one that has ended."""
    found, by_end = [0] * len(opens), np.argsort(ends, kind="stable")
    ended, last, reused, made = by_end.tolist(), ends[by_end].tolist(), 0, 0
    order = np.argsort(opens, kind="stable")
    for each, opened in zip(order.tolist(), opens[order].tolist(), strict=True):
        if last[reused] <= opened:
            found[each], reused = found[ended[reused]], reused + 1
        else:
            found[each], made = made, made + 1
    return np.array(found, np.int64)


def _schedule(forecasts: Forecasts, starts: Integers, known: Integers) -> Schedule:
    rounds, settled = np.arange(len(starts) - 1).repeat(np.diff(starts)), forecasts.settled
    at_once = bool((known == rounds + 1)[settled].all() and np.bincount(forecasts.events).max() == 1)
    return Schedule(forecasts, starts, rounds, np.where(settled, known, len(starts)), at_once)


def _starts(values: Floats) -> Integers:
    return np.flatnonzero(np.diff(values, prepend=-np.inf, append=np.inf))


def _scrambled(count: int) -> Integers:
    return np.random.default_rng(0).permutation(count)
