"""Where a rejected forecaster is wrong: the simplest account that fits, with the rows that show it.

It describes the data, and is not a test. Accounts compete by how much log likelihood they add, less a price for each
number that they fit.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, logit, xlogy

from ..arrays import Floats, Integers
from ..data.times import moment
from ..theory import learners
from ..words import count
from .betting import Record
from .bettors import Bettors, Grouping, groupings, learner_cells, previous_rows
from .forecasts import LEAST, Forecasts
from .options import Options
from .schedule import Schedule

PRICE = 3.0  # in log likelihood, of one fitted number
SHIFTS = np.arange(-80, 81) / 10
SLOPES = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.5, 3, 4])
MOST_OUTCOMES = 10  # the commonest are described


class Rows(NamedTuple):
    which: str  # ends the words "the forecasts ..."
    forecasts: int
    mean_forecast: float
    frequency: float  # for revisions, the mean of the next forecast


class Diagnosis(NamedTuple):
    flaw: str
    outcome: str
    claim: str
    rows: list[Rows]


def diagnose(schedule: Schedule, bettors: Bettors, record: Record, options: Options) -> Diagnosis | None:
    forecasts, path = schedule.forecasts, record.log_evidence
    # A flaw that has since gone shows only in the rows up to the height of the evidence.
    stop = len(forecasts) if path[-1] >= path.max() / 2 else int(schedule.starts[path.argmax() + 1])
    if forecasts.belief is not None:
        return _rival(forecasts, int(schedule.starts[path.argmax() + 1]))
    if bettors.flaws[record.at_highest.argmax()].trend and (found := _revisions(forecasts)):
        return found
    chosen = np.flatnonzero(forecasts.settled[:stop])
    if not len(chosen):
        return _revisions(forecasts)
    among = "" if stop == len(forecasts) else f" among the first {stop:,}"
    cells, accounts = learner_cells(schedule), list[tuple[float, Diagnosis]]()
    for outcome in np.argsort(-learners.tracked(forecasts.payoffs)[:, chosen].sum(axis=1))[:MOST_OUTCOMES]:
        fit = Fit(
            forecasts.facts.names[outcome], forecasts.middle[outcome, chosen], forecasts.payoffs[outcome, chosen], among
        )
        accounts += [fit.bias(), *fit.slopes()]
        accounts += [
            fit.by(each, each.cells[chosen]) for each in _groupings(forecasts, cells[:, outcome], outcome, options)
        ]
    gain, best = max((each for each in accounts if each[1].rows), key=lambda each: each[0])
    return best if gain > 0 else _revisions(forecasts)


class Fit:
    """One outcome's forecasts and payoffs, with the log odds rounded so that any fit is a small product of matrices."""

    def __init__(self, name: str, said: Floats, happened: Floats, among: str) -> None:
        self.name, self.said, self.happened, self.among = name, said, happened, among
        tenths = (10 * logit(said.clip(LEAST, 1 - 1e-16))).round().astype(np.int64)
        levels, self.level = np.unique(tenths, return_inverse=True)
        self.odds = levels / 10
        self.whole = self._tallies(np.zeros(len(said), np.int64))

    def bias(self) -> tuple[float, Diagnosis]:
        gains = self._gains(self.whole, self.odds[:, None] + SHIFTS)[0]
        rows = self._rows("", np.ones(len(self.said), bool))
        claim = f"forecasts of {self.name!r} are too {_way(rows)}, by about {abs(SHIFTS[gains.argmax()]):g} in log odds"
        return gains.max() - PRICE, Diagnosis("bias", self.name, claim, [rows])

    def slopes(self) -> Iterator[tuple[float, Diagnosis]]:
        """It names only the sides of a half that bear it out."""
        gains = self._gains(self.whole, self.odds[:, None] * SLOPES)[0]
        slope, sides = SLOPES[gains.argmax()], {"below 0.5": self.said < 0.5, "above 0.5": self.said > 0.5}
        rows = [self._rows(which, chosen) for which, chosen in sides.items() if chosen.any()]
        rows = [
            each
            for each in rows
            if (each.frequency - each.mean_forecast) * (each.mean_forecast - 0.5) * (slope - 1) > 0
        ]
        flaw, way = ("overconfidence", "extreme") if slope < 1 else ("underconfidence", "timid")
        claim = f"forecasts of {self.name!r} are too {way}, and their log odds should be about {slope:g} times as large"
        if len(rows) == 2 and rows[0].frequency > 0.5 > rows[1].frequency:
            flaw, claim = "reversal", f"forecasts of {self.name!r} run the wrong way; check which outcome they are of"
        if len(rows) == 2:
            yield gains.max() - PRICE, Diagnosis(flaw, self.name, claim, rows)

    def by(self, grouping: Grouping, cells: Integers) -> tuple[float, Diagnosis]:
        """Each cell that pays for itself has a shift of its own. A simpler account that is nearly as good wins."""
        gains = self._gains(self._tallies(cells), self.odds[:, None] + SHIFTS).max(axis=1)
        gains -= PRICE + np.log(len(grouping.labels))
        worst = sorted(cell for cell in np.argsort(-gains)[:2] if gains[cell] > 0 and grouping.labels[cell])
        rows = [self._rows(grouping.labels[cell], cells == cell) for cell in worst]
        ways = ", and some ".join(dict.fromkeys(f"too {_way(each)}" for each in rows))
        claim = f"some forecasts of {self.name!r} are {ways}"
        return 0.85 * gains.clip(min=0).sum(), Diagnosis(grouping.kind, self.name, claim, rows)

    def _tallies(self, cells: Integers) -> tuple[Floats, Floats]:
        """How much happened and how much did not, by cell and level."""
        places, size = cells * len(self.odds) + self.level, (cells.max() + 1) * len(self.odds)
        hits, misses = (
            np.bincount(places, each, size).reshape(-1, len(self.odds)) for each in (self.happened, 1 - self.happened)
        )
        return hits.astype(np.float64), misses.astype(np.float64)

    def _gains(self, tallies: tuple[Floats, Floats], odds: Floats) -> Floats:
        """By cell and column of `odds`, the log likelihood beyond that of the forecasts."""
        stated = self.odds[:, None]
        return np.asarray(
            tallies[0] @ (log_expit(odds) - log_expit(stated)) + tallies[1] @ (log_expit(-odds) - log_expit(-stated))
        )

    def _rows(self, which: str, chosen: NDArray[np.bool_]) -> Rows:
        return Rows(
            (which + self.among).strip(),
            int(chosen.sum()),
            float(self.said[chosen].mean()),
            float(self.happened[chosen].mean()),
        )


def _way(rows: Rows) -> str:
    return "low" if rows.frequency > rows.mean_forecast else "high"


def _groupings(forecasts: Forecasts, cells: learners.Cells, outcome: int, options: Options) -> Iterator[Grouping]:
    name, said = forecasts.facts.names[outcome], forecasts.middle[outcome]
    for bins, own in zip(learners.BINS, cells, strict=False):
        if bins in (4, 10, 20):
            labels = [
                f"from {at / bins:g} to {'under ' if at < bins - 1 else ''}{(at + 1) / bins:g}" for at in range(bins)
            ]
            yield Grouping("calibration", "", own.astype(np.int64), labels)
    near = forecasts.facts.grid / 2
    yield Grouping("certainty", "", (said < near) + 2 * (said > 1 - near), ["", "stated as 0", "stated as 1"])
    for lag, own in enumerate(cells[len(learners.BINS) + 1 : -1]):
        which = ("latest", "second latest", "third latest")[lag]
        labels = ["", *(f"made when the {which} known outcome was {word}{name!r}" for word in ("not ", ""))]
        yield Grouping("recent outcomes", "", own.astype(np.int64), labels)
    if options.time:
        for parts in 2, 4, 8, 16:
            edges = np.unique(np.quantile(forecasts.times, np.arange(parts) / parts, method="lower"))
            own = edges.searchsorted(forecasts.times, side="right") - 1
            spans = [(edge, forecasts.times[own == at].max()) for at, edge in enumerate(edges)]
            texts = [[moment(each, forecasts.facts.are_dates) for each in span] for span in spans]
            yield Grouping("period", "", own, [f"made from {first} to {last}" for first, last in texts])
    elif not options.independent:
        for parts in 2, 4, 8:
            blocks = [each for each in np.array_split(np.arange(len(said)), parts) if len(each)]
            labels = [f"from {forecasts.place(each[0])} to {forecasts.place(each[-1])}" for each in blocks]
            yield Grouping("period", "", np.arange(len(blocks)).repeat([*map(len, blocks)]), labels)
    yield from groupings(forecasts)


def _revisions(forecasts: Forecasts) -> Diagnosis | None:
    said, previous = forecasts.middle[0], previous_rows(forecasts.events)
    nexts = np.flatnonzero(previous != np.arange(len(said)))
    moves, rows = (said - said[previous])[previous[nexts]], []
    for which, chosen in ("that followed a rise", nexts[moves > 0]), ("that followed a fall", nexts[moves < 0]):
        if len(chosen):
            rows.append(Rows(which, len(chosen), float(said[previous[chosen]].mean()), float(said[chosen].mean())))
    if len(rows) < 2 or _way(rows[0]) == _way(rows[1]):
        return None
    way = (
        "fall short, and the next tends to go the same way"
        if _way(rows[0]) == "low"
        else "overshoot, and tend to be undone"
    )
    return Diagnosis("revisions", forecasts.facts.names[0], f"revisions {way}", rows)


def _rival(forecasts: Forecasts, at_highest: int) -> Diagnosis | None:
    assert forecasts.belief is not None
    both = np.flatnonzero(forecasts.settled & ~np.isnan(forecasts.belief[0]))
    if not len(both):
        return None
    own, rival = (
        -xlogy(forecasts.payoffs, each.clip(LEAST)).sum(axis=0)[both] for each in (forecasts.middle, forecasts.belief)
    )
    losses = (
        f"over all {count(len(both), 'forecast')}, with a mean log loss of {rival.mean():.3f} against {own.mean():.3f}"
    )
    early = both < at_highest
    if rival.mean() < own.mean():
        claim = f"the rival's forecasts did better {losses}"
    elif rival[early].sum() < own[early].sum():
        claim = f"the rival was ahead after {count(int(early.sum()), 'forecast')}, but did worse {losses}"
    else:
        claim = f"it paid to lean a little toward the rival, though the rival did worse {losses}"
    return Diagnosis("rival", forecasts.facts.names[0], claim, [])
