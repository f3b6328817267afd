"""The audit's sceptic: bettors who share out the capital at the start, and keep accounts of their own."""

import calendar
import copy
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..theory import learners
from ..theory.distortions import SLOPES, distort, tilts
from .forecasts import LEAST, Forecasts
from .schedule import Schedule

TRENDS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)  # how much further the last revision of the log odds should have gone
FLOORS = (0.001, 0.02)  # the least probability that anything deserves
TRUSTS = (1.0, 0.75, 0.5, 0.3, 0.15, 0.05)  # how far a hedged belief goes from the forecast toward the rival's
MONTHS, WEEKDAYS = calendar.month_name[1:], list(calendar.day_name)
LEARNT = (
    *(("calibration", f"the error in each of {bins} bins of the forecast") for bins in learners.BINS),
    ("calibration", "a rising curve of frequency against forecast"),
    *(("recent outcomes", f"the error by the outcome {lag} back") for lag in range(1, learners.LAGS + 1)),
    ("recent outcomes", f"the error by how the last {learners.LATELY} outcomes went"),
)


class Flaw(NamedTuple):
    """What one bettor thinks is wrong with the forecasts."""

    slope: float = 1.0
    outcome: int = 0
    shift: float = 0.0  # in that outcome's log odds
    trend: float = 0.0
    floor: float = 0.0
    trust: float = 0.0  # in a rival's forecasts
    learnt: tuple[str, str] | None = None  # the kind of flaw that it learns, and what


class Grouping(NamedTuple):
    """A way to sort the forecasts that a table gives, beyond those that every learner has."""

    kind: str
    name: str
    cells: Integers
    labels: list[str]  # each ends the words "the forecasts ..."


class Bettors:
    """With a rival's forecasts, they believe those. Otherwise half the capital is on fixed flaws, and half learns."""

    def __init__(self, schedule: Schedule, hedge: bool) -> None:
        forecasts = schedule.forecasts
        self.middle, self.rival = forecasts.middle, forecasts.belief
        self.previous = None if schedule.at_once else previous_rows(forecasts.events)
        self.chosen: Integers | None = None
        if self.rival is not None:
            self.flaws = [Flaw(trust=trust) for trust in (TRUSTS if hedge else TRUSTS[:1])]
            self.log_weights = np.full(len(self.flaws), -np.log(len(self.flaws)))
            return
        self.tilts = tilts(len(self.middle))
        self.flaws = [Flaw(s, int(abs(tilt).argmax()), float(tilt.sum())) for s in SLOPES for tilt in self.tilts]
        self.flaws += [Flaw(floor=floor) for floor in FLOORS]
        if self.previous is not None and (self.previous != np.arange(len(forecasts))).any():
            self.flaws += [Flaw(trend=trend) for trend in TRENDS]
        else:
            self.previous = None
        self.fixed, further = len(self.flaws), groupings(forecasts)
        self.flaws += [Flaw(learnt=each) for each in (*LEARNT, *((g.kind, f"the error by {g.name}") for g in further))]
        halves = self.fixed, len(self.flaws) - self.fixed
        self.log_weights = np.repeat(-np.log(2.0 * np.array(halves)), halves)
        self.errors = _learnt_errors(schedule, further)

    def __len__(self) -> int:
        return len(self.log_weights)

    def only(self, chosen: Integers) -> "Bettors":
        """Some of them, each with the capital that it had."""
        some = copy.copy(self)
        some.chosen = np.sort(chosen)
        some.flaws, some.log_weights = [self.flaws[each] for each in some.chosen], self.log_weights[some.chosen]
        return some

    def beliefs(self, rows: slice) -> Floats:
        """By outcome, bettor and row."""
        middle = self.middle[:, None, rows]
        if self.rival is not None:
            rival = np.where(np.isnan(self.rival[:, None, rows]), middle, self.rival[:, None, rows].clip(LEAST))
            trust = np.array([[flaw.trust] for flaw in self.flaws])
            return np.asarray(trust * rival + (1 - trust) * middle)
        moves = 0.0 if self.previous is None else np.log(middle / self.middle[:, None, self.previous[rows]]).clip(-3, 3)
        parts, errors = [], self.errors[:, :, rows]
        if self.chosen is None:  # the whole grid shares its powers, which are the slow part
            grid = distort(middle[:, None], np.array(SLOPES)[:, None, None], self.tilts.T[:, None, :, None], axis=0)
            parts.append(grid.reshape(len(middle), -1, middle.shape[-1]))
        else:
            errors = errors[self.chosen[self.chosen >= self.fixed] - self.fixed]
        if others := [flaw[:5] for flaw in self.flaws[sum(part.shape[1] for part in parts) :] if flaw.learnt is None]:
            slope, outcome, shift, trend, floor = np.array(others).T[:, :, None]
            tilt = shift * (outcome == np.arange(len(middle))[:, None, None]) + trend * moves
            parts.append(distort(np.maximum(middle, floor), slope, tilt, axis=0))
        return np.hstack([*parts, learners.corrected(middle[:, 0], errors.astype(np.float64))])


def groupings(forecasts: Forecasts) -> list[Grouping]:
    found = []
    if (days := _calendar(forecasts)) is not None:
        months = np.asarray(days.month, np.int64) - 1
        quarters = [f"made from {first} to {last}" for first, last in zip(MONTHS[::3], MONTHS[2::3], strict=True)]
        found = [
            Grouping("season", "quarter", months // 3, quarters),
            Grouping("season", "month", months, [f"made in {month}" for month in MONTHS]),
            Grouping(
                "season", "weekday", np.asarray(days.day_of_week, np.int64), [f"made on a {day}" for day in WEEKDAYS]
            ),
        ]
    for (name, labels), cells in zip(forecasts.facts.groups.items(), forecasts.groups, strict=True):
        found.append(Grouping("group", name, cells, [f"with {name} {label!r}" for label in labels]))
    return found


def _calendar(forecasts: Forecasts) -> pd.DatetimeIndex | None:
    """The times as dates, if they are dates or the numbers that a spreadsheet keeps for them."""
    times = forecasts.times
    if forecasts.facts.are_dates:
        return pd.DatetimeIndex(times.astype("datetime64[us]"))
    if any("date" in name for name in forecasts.facts.table.columns) and times[0] >= 3653 and times[-1] < 73051:
        return pd.to_datetime(times, unit="D", origin="1899-12-30")  # the bounds are the years 1910 and 2100
    return None


def learner_cells(schedule: Schedule) -> learners.Cells:
    """Each forecast's cells, from what was known when it was made. An event is past once, by its last forecast."""
    forecasts = schedule.forecasts
    lasts = np.zeros(forecasts.events.max() + 1, np.int64)
    lasts[forecasts.events] = np.arange(len(forecasts))
    past = _by_settlement(schedule, lasts[forecasts.events] == np.arange(len(forecasts)))
    said, payoffs = learners.tracked(forecasts.middle), learners.tracked(forecasts.payoffs)
    return learners.cells(
        said, said[:, past], payoffs[:, past], schedule.known[past].searchsorted(schedule.rounds, "right")
    )


def _by_settlement(schedule: Schedule, chosen: np.ndarray | bool = True) -> Integers:
    rows = np.flatnonzero(schedule.forecasts.settled & chosen)
    return rows[np.argsort(schedule.known[rows], kind="stable")]


def _learnt_errors(schedule: Schedule, further: list[Grouping]) -> np.ndarray:
    """By learner, tracked outcome and forecast. Each comes from the last refit before the forecast's round."""
    forecasts, cells = schedule.forecasts, learner_cells(schedule)
    cells = np.concatenate(
        [cells, *(np.broadcast_to(each.cells, (1, *cells.shape[1:])) for each in further)],
        dtype=np.int32,
        casting="unsafe",
    )
    said, payoffs = learners.tracked(forecasts.middle), learners.tracked(forecasts.payoffs)
    weights = 1 / np.bincount(forecasts.events)[forecasts.events]  # an event counts once, however often it is revised
    order = _by_settlement(schedule)
    firsts = schedule.known[order].searchsorted(schedule.rounds, "right").searchsorted([*learners.REFITS, np.inf])
    taught = learners.Learners(len(said), [*learners.SIZES, *(len(each.labels) for each in further)])
    errors = np.zeros(cells.shape, np.float32)
    for number in np.flatnonzero(np.diff(firsts)):
        news, rows = order[taught.seen : learners.REFITS[number]], slice(firsts[number], firsts[number + 1])
        taught.learn(cells[:, :, news], said[:, news], payoffs[:, news], weights[news])
        errors[:, :, rows] = taught.errors(cells[:, :, rows])
    return errors


def previous_rows(events: Integers) -> Integers:
    """Each forecast's predecessor for the same event, or itself."""
    order = np.argsort(events, kind="stable")
    previous = np.arange(len(events))
    follows = np.diff(events[order]) == 0
    previous[order[1:][follows]] = order[:-1][follows]
    return previous
