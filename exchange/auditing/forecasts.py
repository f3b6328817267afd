"""Turns a user's table into forecasts in time order, with their outcomes."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Integers, inside
from ..data.prices import Quotes
from ..data.table import Table
from ..data.times import moment
from ..errors import InputError
from ..words import count
from . import timing
from .loading import codes
from .options import Options
from .outcomes import read_outcomes
from .quoting import read_belief, read_quotes, unequal_sums, with_rounding
from .runners import priced_together, read_winners

LEAST = 1e-30  # keeps beliefs above 0. It is never a price
MAX_GROUPS = 100_000


class NothingToTest(InputError):
    """No forecast is left to bet on."""


class Facts(NamedTuple):
    """What holds for a whole table."""

    table: Table
    names: list[str]  # of the outcomes
    are_dates: bool
    grid: float
    groups: dict[str, list[str]]  # the labels of each column that rows are grouped by
    forecasters: list[str]
    as_of: float  # the time up to which the table is taken to have every outcome
    later_as_of: float | None  # that of its last outcome, if by then more questions would have been due
    notes: list[str]


@dataclass
class Forecasts:
    """The last axis of each array runs over the forecasts."""

    facts: Facts
    rows: Integers  # in the table
    times: Floats
    bids: Floats
    asks: Floats
    middle: Floats  # probabilities between them
    payoffs: Floats  # NaN while the outcome is open
    belief: Floats | None
    events: Integers  # the rows that share an outcome
    questions: Integers  # the same, but that a race's runners are one question
    resolved: Floats  # the outcome is known at any later time than this
    groups: Integers  # a row for each of the facts' groups
    forecaster: Integers

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def quotes(self) -> Quotes:
        return Quotes(self.bids, self.asks)

    @property
    def settled(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.payoffs[0]))

    def settled_events(self) -> Integers:
        """The first forecast of each, in order."""
        firsts = np.sort(np.unique(self.events, return_index=True)[1])
        return np.asarray(firsts[self.settled[firsts]])

    def take(self, chosen: Integers) -> "Forecasts":
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        taken: dict[str, Any] = {k: v.take(chosen, axis=-1) for k, v in arrays.items() if isinstance(v, np.ndarray)}
        return replace(self, **taken)

    def place(self, index: int) -> str:
        return self.facts.table.origin.place(self.rows[index])


def read_forecasts(table: Table, options: Options) -> Forecasts:
    notes, size = list[str](), len(table.origin.lines)
    quotes, names, grid = read_quotes(table, options, notes)
    in_table = np.arange(quotes.asks.shape[1]) % size
    rows = in_table if options.leads else slice(None)  # which spares a copy of each array
    keep = np.asarray(((quotes.bids > 0) | (quotes.asks < 1)).any(axis=0))
    given = np.bincount(in_table[keep], minlength=size) > 0

    def leave_out(which: Any, why: str) -> None:
        if number := int((keep & which).sum()):
            notes.append(f"{count(number, 'forecast')} {why} had no bet.")
            keep[which] = False

    if not keep.all():
        notes.append(f"{count((~keep).sum(), 'empty forecast')} had no bet.")
    stamps = timing.read_stamps(table, options, given)
    questions = _numbered(table, options.event, given, "names no event")
    events = (
        _numbered(table, [*options.event, options.runner], given, "names no runner") if options.runner else questions
    )
    forecaster, forecasters = _labelled(table, options.forecaster, given)
    if options.runner:
        payoffs, void = read_winners(table, options, questions, events, notes)
    else:
        payoffs, void = read_outcomes(table, options, names)
    if options.event:
        payoffs = np.array([timing.one_for_each_event(each, events, table[options.outcome[0]]) for each in payoffs])
        void = np.isin(events, events[void])
        table[options.outcome[0]].refuse(void & ~np.isnan(payoffs[0]), "is of an event that is both settled and void")
    series = _pairs(events, forecaster)
    times = stamps.values[rows] - (timing.read_leads(table, options, stamps).repeat(size) if options.leads else 0)
    if options.event:
        leave_out(_repeats(table, options, series, times, quotes, keep), "that repeated another row")
    revised = options.revises or (options.runner and np.bincount(series[keep]).max(initial=0) > 1)
    resolved = timing.read_resolved(table, options, stamps, events, series, bool(revised))[rows]
    leave_out(void[rows], "with a void outcome")
    middle = None
    if options.runner and options.forecast:
        field = _pairs(_pairs(questions, forecaster), pd.factorize(times)[0] + 1 if options.time else 0 * in_table)
        quotes, middle, totals = priced_together(quotes, field, keep)
        notes += unequal_sums(totals, "field")
    leave_out(np.isnan(payoffs[0, rows]) & (options.blank == "void"), "with no outcome")
    leave_out(times > resolved, "made after the event was resolved")
    as_of, later_as_of = timing.read_as_of(table, options, stamps), None
    if options.has_deadline:
        deadlines = timing.read_deadlines(table, options, stamps, events)[rows]
        last = resolved[np.isfinite(resolved) & ~np.isnan(payoffs[0, rows])].max(initial=-np.inf)
        if options.as_of is None and (keep & (deadlines > as_of) & (deadlines <= last)).any():
            later_as_of = float(last)
        leave_out(~(deadlines <= as_of), f"not due by {moment(as_of, stamps.are_dates)}")
    quotes = with_rounding(quotes, grid, options.rounding, bool(revised and np.bincount(series[rows]).max() > 1), notes)
    groups = {name: _labelled(table, name, np.zeros(size, bool)) for name in options.by}
    labels = {name: texts for name, (_, texts) in groups.items()}
    found = Forecasts(
        facts=Facts(table, names, stamps.are_dates, grid, labels, forecasters, as_of, later_as_of, notes),
        rows=in_table,
        times=times,
        bids=quotes.bids,
        asks=quotes.asks,
        middle=(inside(*quotes) if middle is None else np.where(middle > 0, middle, inside(*quotes))).clip(LEAST),
        payoffs=payoffs[:, rows],
        belief=read_belief(table, options),
        events=events[rows],
        questions=questions[rows],
        resolved=resolved,
        groups=np.array([own[rows] for own, _ in groups.values()], np.int64).reshape(len(groups), len(keep)),
        forecaster=forecaster[rows],
    )
    if not keep.any() or not (revised or found.settled[keep].any()):
        advice = ""
        if later_as_of is not None:
            as_of_text = table.origin.assignment("as_of", moment(later_as_of, stamps.are_dates))
            advice = f" If the file has every outcome up to its last, give {as_of_text}"
        raise NothingToTest(
            f"{table.origin.name}: no row has both a forecast and an outcome. {' '.join(notes)}{advice}".strip()
        )
    if not keep.all() or (np.diff(times) < 0).any():
        found = found.take(_in_time_order(times, keep))
    _refuse_telling_groups(found)
    return found


def _in_time_order(times: Floats, keep: NDArray[np.bool_]) -> Integers:
    """Rows with one time stay in file order or, in a file that is newest first, in its reverse."""
    order = np.flatnonzero(keep)
    if times[order[0]] > times[order[-1]] and (np.diff(times[order]) <= 0).all():
        return order[::-1]
    return order[np.argsort(times[order], kind="stable")]


def _pairs(first: Integers, second: Integers) -> Integers:
    return pd.factorize(first * (second.max() + 1) + second)[0].astype(np.int64) if second.any() else first


def _numbered(table: Table, names: list[str], given: NDArray[np.bool_], problem: str) -> Integers:
    """With no columns, each row stands alone."""
    if not names:
        return np.arange(len(given))
    table[names[-1]].refuse(np.all([table[name].empty() for name in names], axis=0) & given, problem)
    return codes([table[name] for name in names])


def _labelled(table: Table, name: str | None, needed: NDArray[np.bool_]) -> tuple[Integers, list[str]]:
    if name is None:
        return np.zeros(len(needed), np.int64), []
    table[name].refuse(table[name].empty() & needed, "names no forecaster")
    own, texts = table[name].labels()
    if len(texts) > MAX_GROUPS:
        raise InputError(f"{table.origin.name}: column {name!r} has {len(texts):,} values; the most is {MAX_GROUPS:,}")
    return own, texts


def _repeats(
    table: Table, options: Options, series: Integers, times: Floats, quotes: Quotes, keep: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The rows that repeat an earlier one's event, time and forecast. Two forecasts at one time are refused."""
    order = np.flatnonzero(keep)
    order = order[np.lexsort((times[order], series[order]))]
    twice = np.flatnonzero((np.diff(series[order]) == 0) & (np.diff(times[order]) == 0))
    first, second = order[twice], order[twice + 1]
    if (differ := np.any([(side[:, first] != side[:, second]).any(axis=0) for side in quotes], axis=0)).any():
        origin, at = table.origin, differ.argmax()
        advice = f"if the file holds several forecasters, name their column with {origin.spell('forecaster')} or "
        advice += (
            f"choose one with {origin.spell('where')}; if it has a row for each runner, use {origin.spell('runner')}; "
            f"and if these are revisions, give their times of day, or use {origin.spell('in_order')}"
        )
        raise origin.error(second[at], f"{origin.place(first[at])} has the same event and time; {advice}")
    return np.isin(np.arange(len(keep)), second)


def _refuse_telling_groups(found: Forecasts) -> None:
    """A column that was filled in afterwards would let the sceptic bet on outcomes that it knows."""
    for name, groups in zip(found.facts.groups, found.groups, strict=True):
        firsts = found.settled_events()
        own, outcome = groups[firsts], found.payoffs[:, firsts].argmax(axis=0)
        kinds = np.unique(own).size
        if (
            len(firsts) - kinds >= 20
            and outcome.any()
            and not outcome.all()
            and np.unique(_pairs(own, outcome)).size == kinds
        ):
            spell = found.facts.table.origin.spell
            raise InputError(
                f"{spell('by')} {name}: rows with the same value always have the same outcome. A column that was not "
                f"known at the time would void the test, and one that names the question is for {spell('event')}"
            )
