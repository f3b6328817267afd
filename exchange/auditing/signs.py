"""What a table shows against the assumption that each row stands alone and is settled before the next."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..data.table import Table
from ..data.times import DAY, DateOrder, date_columns
from ..theory import learners
from .bettors import previous_rows
from .forecasts import Forecasts
from .options import Options
from .schedule import Schedule, in_time

MOST_KEYS = (1000, 24, 10, 8)  # columns that are tried alone, in pairs, in threes and in fours
MOST_ROWS = 50_000
NEAR_LAG, MOST_LAG = 30, 1000
STRONG = 0.5  # a correlation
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
        slack = DAY * forecasts.facts.are_dates  # a date stands for its whole day
        if given.any() and (ends + slack >= sample.times)[given].mean() >= 0.9:
            ahead = np.where(np.isinf(following), ends > sample.times, ends >= following)
            if ahead[given].mean() > 0.02:
                found.append(LaterDates(name, order, float(np.median((ends - sample.times)[given]))))
    return sorted(found, key=lambda each: each.delay)


def shared_outcomes(forecasts: Forecasts, options: Options) -> list[str]:
    """Up to four unused columns, or else the forecast itself, that seem to name a question with several rows."""
    spare = forecasts.facts.table.spare
    sample, rows = _sampled(forecasts, spare or forecasts.facts.table)
    if sample.settled.sum() < 2:
        return []
    settled = np.flatnonzero(sample.settled)[:MOST_ROWS]
    sample, rows, columns = sample.take(settled), rows[settled], spare.columns.values() if spare else []
    keys = {column.name: column.labels()[0][rows] for column in columns if not column.is_fractional()}
    keys = {name: key for name, key in keys.items() if 1 < np.unique(key).size < len(key)}
    outcome, rounds = sample.payoffs.argmax(axis=0), np.unique(sample.times, return_inverse=True)[1]
    agreeing, tried = _agreeing(keys, outcome)
    if not agreeing and len(options.forecast) == 1 and _agree(same := pd.factorize(sample.middle[0])[0], outcome):
        keys[options.forecast[0]] = agreeing[(options.forecast[0],)] = same
    bar, best = math.log(100 * (2 + tried)), list[str]()
    for names, key in agreeing.items():
        earlier = previous_rows(key)
        later = np.flatnonzero(rounds > rounds[earlier])
        surprise = -np.log(sample.middle[outcome[later], later]).sum()  # that these rows all came out as before
        coarse = min(np.unique(keys[name]).size for name in names) <= 2
        if surprise > bar and _like_revisions(sample, rounds, key, later, earlier[later], coarse):
            bar, best = surprise + 1e-6, list(names)
    return best


def one_outcome(forecasts: Forecasts) -> bool:
    """Whether every settled event came out the same way, against long odds."""
    firsts = forecasts.settled_events()
    outcome = forecasts.payoffs[:, firsts].argmax(axis=0)
    return len(firsts) > 1 and not np.ptp(outcome) and -np.log(forecasts.middle[outcome[0], firsts[1:]]).sum() > 7


def lasting_dependence(forecasts: Forecasts) -> float | None:
    """If residuals are correlated from one time to another, a generous span for that."""
    schedule = in_time(forecasts)
    rounds = len(schedule.starts) - 1
    for sums in np.add.reduceat(_residuals(forecasts), schedule.starts[:-1], axis=1)[:10]:
        swings = sums - _mean_before(sums, TREND)
        lags = range(1, min(NEAR_LAG, rounds - 1) + 1)
        found = [lag for lag in lags if abs(_z(sums[lag:] * swings[:-lag])) > (3.5 if lag <= learners.LAGS else 4.5)]
        found += [
            short for short, long in SPELLS if _z(sums * (_mean_before(sums, short) - _mean_before(sums, long))) > 3.5
        ]
        head, far = slice(MOST_ROWS // 10), range(NEAR_LAG + 1, min(MOST_LAG, rounds // 2))  # as many series take turns
        found += [lag for lag in far if _z(sums[lag:][head] * swings[:-lag][head]) > 5]
        if found or _z(sums[1:] * sums[:-1]) > 4:
            if max(sums[lag:] @ sums[:-lag] for lag in (1, *found)) > STRONG * (sums @ sums):
                return float(np.ptp(forecasts.times))  # so few outcomes are in effect drawn that any span is possible
            lag = max(found, default=1)
            while lag < min(rounds // 2, 2000) and sums[lag:] @ sums[:-lag] > 0.05 * (sums @ sums):
                lag += 1
            times, reach = forecasts.times[schedule.starts[:-1]], min(2 * lag, rounds - 1)
            return float(np.median(times[reach:] - times[:-reach]))
    return None


def one_outcome_lately(forecasts: Forecasts) -> float | None:
    """If the last events all came out one way, against long odds, the span of their forecasts.

    That is how a file ends if it holds only the questions that were resolved in time.
    """
    firsts = forecasts.settled_events()
    outcome = forecasts.payoffs[:, firsts].argmax(axis=0)
    others = np.flatnonzero(outcome != outcome[-1:])
    if not len(others):
        return None
    run = firsts[forecasts.times[firsts] > forecasts.times[firsts[others[-1]]]]
    span = forecasts.times[firsts[-1]] - forecasts.times[firsts[others[-1]]]
    return float(span) if -np.log(forecasts.middle[outcome[-1], run]).sum() > 10 else None


def delay_follows_outcome(forecasts: Forecasts) -> bool:
    firsts = forecasts.settled_events()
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


def _agreeing(keys: dict[str, Integers], outcome: Integers) -> tuple[dict[tuple[str, ...], Integers], int]:
    """The smallest sets of columns whose groups each have one outcome, and how many sets were tried."""
    found: dict[tuple[str, ...], Integers] = {}
    tried = 0
    for size, most in enumerate(MOST_KEYS, 1):
        for names in combinations([name for name in keys if (name,) not in found][:most], size):
            if any(part in found for part in combinations(names, 2)):
                continue
            tried += 1
            shape = [keys[name].max() + 1 for name in names]
            if _agree(np.ravel_multi_index([keys[name][:1000] for name in names], shape), outcome[:1000]):
                key = np.ravel_multi_index([keys[name] for name in names], shape)
                if _agree(key, outcome):
                    found[names] = key
    return found, tried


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
