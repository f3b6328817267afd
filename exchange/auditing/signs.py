"""What a table shows against the assumption that each row stands alone and is settled before the next."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.table import Table
from ..data.times import DateOrder, date_columns
from ..theory import learners
from ..theory.layout import Floats, Integers
from .bettors import previous_rows
from .forecasts import Forecasts
from .options import Options
from .schedule import Schedule, in_time

MOST_KEYS = 24  # columns that are tried in pairs
MOST_LAG = 30
TREND = 20  # rounds, whose mean residual stands for a slow error of the forecaster's own
SPELLS = ((3, 30), (8, 60))  # a shock shared by many rows shows in the mean of a few rounds against that of many


class LaterDates(NamedTuple):
    column: str
    order: DateOrder | None
    delay: float  # the median


def later_dates(forecasts: Forecasts, options: Options) -> list[LaterDates]:
    """The unused columns of times that never precede the forecast's, and pass the next forecast's. Earliest first."""
    if (spare := forecasts.facts.table.spare) is None or not options.time:
        return []
    sample, rows = _sampled(forecasts, spare)
    if not len(sample):
        return []
    distinct = np.append(np.unique(forecasts.times), np.inf)
    following, found = distinct[distinct.searchsorted(sample.times, "right")], []
    for name, order, times in date_columns(spare, options.dates, forecasts.facts.are_dates):
        ends = times[rows]
        given = ~np.isnan(ends)
        slack = 86_400e6 * forecasts.facts.are_dates  # a date stands for its whole day
        if given.any() and (ends + slack >= sample.times)[given].mean() >= 0.9:
            ahead = np.where(np.isinf(following), ends > sample.times, ends >= following)
            if ahead[given].mean() > 0.02:
                found.append(LaterDates(name, order, float(np.median((ends - sample.times)[given]))))
    return sorted(found, key=lambda each: each.delay)


def shared_outcomes(forecasts: Forecasts) -> list[str]:
    """One or two unused columns that seem to name a question which several rows forecast."""
    if (spare := forecasts.facts.table.spare) is None:
        return []
    sample, rows = _sampled(forecasts, spare)
    if sample.settled.sum() < 2:
        return []
    sample, rows = sample.take(np.flatnonzero(sample.settled)), rows[sample.settled]
    keys = {column.name: column.labels()[0][rows] for column in spare.columns.values() if not column.is_fractional()}
    keys = {name: key for name, key in keys.items() if 1 < np.unique(key).size < len(key)}
    outcome, rounds = sample.payoffs.argmax(axis=0), np.unique(sample.times, return_inverse=True)[1]
    single = {(name,): key for name, key in keys.items() if _agree(key, outcome)}
    rest = [name for name in keys if (name,) not in single][:MOST_KEYS]
    pairs = {
        (one, other): key
        for one, other in combinations(rest, 2)
        if _agree((key := keys[one] * (keys[other].max() + 1) + keys[other])[:1000], outcome[:1000])
        and _agree(key, outcome)
    }
    bar, best = math.log(100 * (1 + len(keys) + len(rest) ** 2 / 2)), list[str]()
    for names, key in (single | pairs).items():
        earlier = previous_rows(key)
        later = np.flatnonzero(rounds > rounds[earlier])
        surprise = -np.log(sample.middle[outcome[later], later]).sum()  # that these rows all came out as before
        coarse = min(np.unique(keys[name]).size for name in names) <= 2
        if surprise > bar and _like_revisions(sample, rounds, key, later, earlier[later], coarse):
            bar, best = surprise + 1e-6, list(names)
    return best


def one_outcome(forecasts: Forecasts) -> bool:
    """Whether every settled event came out the same way, against long odds."""
    firsts = _settled_events(forecasts)
    outcome = forecasts.payoffs[:, firsts].argmax(axis=0)
    return len(firsts) > 1 and not np.ptp(outcome) and -np.log(forecasts.middle[outcome[0], firsts[1:]]).sum() > 7


def lasting_dependence(forecasts: Forecasts) -> float | None:
    """If residuals are correlated from one time to another, a generous span for that."""
    schedule = in_time(forecasts)
    rounds = len(schedule.starts) - 1
    for sums in np.add.reduceat(_residuals(forecasts), schedule.starts[:-1], axis=1)[:10]:
        swings = sums - _mean_before(sums, TREND)
        lags = range(1, min(MOST_LAG, rounds - 1) + 1)
        found = [lag for lag in lags if abs(_z(sums[lag:] * swings[:-lag])) > (3.5 if lag <= learners.LAGS else 4.5)]
        found += [
            short for short, long in SPELLS if _z(sums * (_mean_before(sums, short) - _mean_before(sums, long))) > 3.5
        ]
        if found or _z(sums[1:] * sums[:-1]) > 4:
            lag = max(found, default=1)
            while lag < min(rounds // 2, 2000) and sums[lag:] @ sums[:-lag] > 0.05 * (sums @ sums):
                lag += 1
            times, reach = forecasts.times[schedule.starts[:-1]], min(2 * lag, rounds - 1)
            return float(np.median(times[reach:] - times[:-reach]))
    return None


def delay_follows_outcome(forecasts: Forecasts) -> bool:
    firsts = _settled_events(forecasts)
    delays = (forecasts.resolved - forecasts.times)[firsts]
    firsts, delays = firsts[np.isfinite(delays)], delays[np.isfinite(delays)]
    if len(firsts) < 2 or not np.ptp(delays):
        return False
    ranks = pd.Series(delays).rank().to_numpy()
    residuals = _residuals(forecasts.take(firsts))
    return one_outcome(forecasts) or any(abs(_z(each * (ranks - ranks.mean()))) > 3.5 for each in residuals[:10])


def order_follows_outcome(schedule: Schedule) -> bool:
    """Whether the rows of one time seem sorted by their outcomes."""
    sizes = np.diff(schedule.starts)[schedule.rounds]
    places = (np.arange(len(sizes)) - schedule.starts[schedule.rounds] + 0.5) / sizes - 0.5
    return any(abs(_z(each * places)) > 3 for each in _residuals(schedule.forecasts)[:10])


def _sampled(forecasts: Forecasts, spare: Table) -> tuple[Forecasts, Integers]:
    """The forecasts whose unused columns were read, and their rows there."""
    lines, read = forecasts.facts.table.origin.lines[forecasts.rows], spare.origin.lines
    chosen = np.flatnonzero(lines <= read[-1])
    return forecasts.take(chosen), read.searchsorted(lines[chosen])


def _agree(key: Integers, outcome: Integers) -> bool:
    return bool((outcome[previous_rows(key)] == outcome).all())


def _like_revisions(
    sample: Forecasts, rounds: Integers, key: Integers, later: Integers, earlier: Integers, coarse: bool
) -> bool:
    """A score or a winner's name also fixes the outcome. But its rows are scattered in time and in their forecasts,
    where a question's follow each other closely or at even intervals, or have forecasts that are alike.
    """
    _, groups, sizes = np.unique(key, return_inverse=True, return_counts=True)
    gaps, scattered = rounds[later] - rounds[earlier], (rounds[-1] + 1) / (sizes[groups[later]] + 1)
    once_a_time = len(later) >= 0.95 * (len(key) - len(sizes))
    crowded = len(key) >= 4 * (rounds[-1] + 1)
    if np.mean(gaps / scattered) < 0.3 or (once_a_time and crowded and len(sizes) > 3 and np.ptp(gaps) <= 1):
        return True
    strangers = previous_rows(sample.payoffs.argmax(axis=0))[later]
    moves, usual = (np.mean((sample.middle[:, later] - sample.middle[:, each]) ** 2) for each in (earlier, strangers))
    return bool(not coarse and len(sizes) > 3 and moves < 0.5 * usual)


def _settled_events(forecasts: Forecasts) -> Integers:
    firsts = np.sort(np.unique(forecasts.events, return_index=True)[1])
    return np.asarray(firsts[forecasts.settled[firsts]])


def _residuals(forecasts: Forecasts) -> Floats:
    """By tracked outcome, less their mean, so that a plain bias is no sign. They are 0 for open events."""
    residuals = np.nan_to_num(learners.tracked(forecasts.payoffs - forecasts.middle))
    settled = forecasts.settled
    return np.asarray(residuals - settled * residuals.sum(axis=1, keepdims=True) / max(1, settled.sum()))


def _mean_before(values: Floats, count: int) -> Floats:
    totals = np.cumsum(np.pad(values, (count + 1, 0)))
    return (totals[count:-1] - totals[: -count - 1]) / count


def _z(terms: Floats) -> float:
    """How far a sum of terms that should each have mean 0 is from 0, in standard deviations."""
    return float(terms.sum() / math.sqrt(terms @ terms + 1e-12))
