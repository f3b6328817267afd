"""Settles what a table leaves unsaid. A doubt that changes the verdict is a question, and any other is a sentence."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from ..data.times import DAY, moment
from ..errors import InputError
from ..words import count
from . import signs
from .forecasts import Forecasts, NothingToTest
from .options import Options

Settings = dict[str, Any]
COARSE = 0.01  # forecasts on a grid of this or more may seem to bounce as they are revised
MISSING = "the time that a question took depends on its outcome, so slow ones may be missing"


class Doubt(NamedTuple):
    cause: str
    allowing: Settings
    denying: Settings
    shown: bool  # by the table itself, so that the figures must allow for it. Correlated errors may be a true flaw


class Judged(Protocol):
    forecasts: Forecasts
    options: Options

    @property
    def rejected(self) -> frozenset[str]: ...

    def finding(self) -> str: ...


Result = TypeVar("Result", bound=Judged)


class Doubts(Generic[Result]):
    def __init__(self, read: Callable[[Options], Forecasts], judge: Callable[[Forecasts, Options], Result]) -> None:
        self.read, self.judge = read, judge
        self.adopted: Settings = {}  # what the figures allow for, though the user did not say it

    def settle(self, options: Options) -> Result:
        result = self._timing(self.judge(self.read(options), options))
        self._repeated_events(result)
        self._end_of_file(result)
        self._ties(result)
        self._rounding(result)
        return result

    def _timing(self, naive: Result) -> Result:
        forecasts, options = naive.forecasts, naive.options
        doubt = None if options.states_timing or options.revises else _late_outcomes(forecasts, options)
        careful, finding = None, "has nothing left to test"
        try:
            if doubt is not None:
                doubt = self._readable(doubt, options)
                forecasts = self.read(replace(options, **doubt.allowing))
            allowing = {} if doubt is None else doubt.allowing
            if options.deadline is None and (deadline := self._missing(forecasts, replace(options, **allowing))):
                cause = MISSING if doubt is None else f"{doubt.cause}, and {MISSING}"
                doubt = Doubt(cause, allowing | deadline, doubt.denying if doubt else {"deadline": "none"}, True)
                forecasts = self.read(replace(options, **doubt.allowing))
            if doubt is not None:
                careful = self.judge(forecasts, replace(options, **doubt.allowing))
                finding = careful.finding()
        except InputError as error:
            finding = finding if isinstance(error, NothingToTest) else f"cannot be tested ({error})"
        if doubt is None:
            return naive
        allows = self._spelt(naive, doubt.allowing)
        if naive.rejected != (careful.rejected if careful else frozenset()):
            stated = (
                "each row is a separate question"
                if options.independent
                else "each outcome came before the next forecast"
            )
            stated = "no question is missing" if "deadline" in doubt.denying else stated
            own = "" if doubt.shown else ". Give the longest that an outcome really took, if you know it"
            choices = [
                f"  {allows}   allows for that, and the file then {finding}{own}",
                f"  {self._spelt(naive, doubt.denying)}   only if {stated}",
            ]
            raise self._question(naive, doubt.cause, choices)
        if careful is not None and doubt.shown:
            self.adopted = doubt.allowing
            _note(
                careful, f"{doubt.cause}. The figures allow for that, as {allows} does; the verdict is the same without"
            )
            return careful
        _note(naive, f"{doubt.cause}. The verdict is the same with {allows}, when the file {finding}")
        return naive

    def _readable(self, doubt: Doubt, options: Options) -> Doubt:
        """Outcomes' dates alone keep the test valid, where the rows cannot be read as revisions of their events."""
        if {"event", "resolved"} <= doubt.allowing.keys():
            try:
                self.read(replace(options, **doubt.allowing))
            except InputError:
                dated = {key: value for key, value in doubt.allowing.items() if key != "event"}
                return doubt._replace(cause=_late_column(dated["resolved"]), allowing=dated)
        return doubt

    def _repeated_events(self, result: Result) -> None:
        """With the outcomes' dates, this costs only power."""
        options = result.options
        if options.resolved and not options.revises and (columns := signs.shared_outcomes(result.forecasts, options)):
            advice = f"If they are forecasts of one event, {self._spelt(result, {'event': columns})} tests their"
            _note(result, f"{_shared(columns)}. {advice} revisions too. The test is valid without it")

    def _missing(self, forecasts: Forecasts, options: Options) -> Settings:
        """A deadline, if the file may hold only the questions that were resolved in time."""
        if options.known_after == "next":
            return {}
        span = signs.one_outcome_lately(forecasts) if options.time else None
        cut_short = {} if span is None else {"deadline": _duration(span, forecasts)}
        later = signs.later_dates(forecasts, options)
        if not options.resolved:
            if not later:
                return cut_short
            dated = replace(options, resolved=later[0].column, known_after=None, dates=later[0].order)
            try:
                forecasts, later = self.read(dated), later[1:]
            except InputError:  # the column is not one for each event
                return cut_short
        if not signs.delay_follows_outcome(forecasts):
            return cut_short
        delays = (forecasts.resolved - forecasts.times)[forecasts.settled]
        delays = delays[np.isfinite(delays)]
        if later and later[-1].delay + DAY * forecasts.facts.are_dates >= np.median(delays):
            return {"deadline": later[-1].column, **({"dates": later[-1].order} if later[-1].order else {})}
        return {"deadline": _duration(delays.max(), forecasts)}

    def _end_of_file(self, result: Result) -> None:
        facts = result.forecasts.facts
        if facts.later_as_of is not None:
            ends = [moment(each, facts.are_dates) for each in (facts.as_of, facts.later_as_of)]
            self._compare(
                result,
                "the file does not say when it was saved",
                "as_of",
                dict.fromkeys(ends, "if it has every outcome up to then"),
            )

    def _ties(self, result: Result) -> None:
        forecasts, options = result.forecasts, result.options
        ties = int(((forecasts.payoffs[0] > 0) & (forecasts.payoffs[0] < 1)).sum())
        if ties and options.ties is None and options.can_tie:
            meanings = {
                "half": "if a tie counts as its share of a win",
                "loss": "if the forecast is of an outright win",
                "void": "if the forecast is of a win given no tie",
            }
            self._compare(
                result, f"{count(ties, 'forecast')} ended in a tie, which was paid its share", "ties", meanings
            )

    def _rounding(self, result: Result) -> None:
        forecasts, grid = result.forecasts, result.forecasts.facts.grid
        if not result.rejected or grid < COARSE or result.options.rounding is not None:
            return
        if pd.DataFrame({"event": forecasts.events, "by": forecasts.forecaster}).duplicated().any():
            meanings = {0: "if they are exact", grid: "if they were rounded"}
            self._compare(
                result,
                f"the forecasts are in steps of {grid:g}, and rounding makes revisions bounce",
                "rounding",
                meanings,
            )

    def _compare(self, result: Result, cause: str, key: str, meanings: dict[Any, str]) -> None:
        """The first of the `meanings` is the value that the result has assumed."""
        _, *others = meanings
        results = [result, *(self._try(replace(result.options, **{key: value})) for value in others)]
        if all(result.rejected == (each.rejected if each else frozenset()) for each in results):
            alike = " or ".join(self._spelt(result, {key: value}) for value in others)
            _note(result, f"{cause}. The verdict is the same with {alike}")
            return
        findings = [each.finding() if each else "has nothing left to test" for each in results]
        choices = [
            f"  {self._spelt(result, self.adopted | {key: value})}   {meaning}; the file then {finding}"
            for (value, meaning), finding in zip(meanings.items(), findings, strict=True)
        ]
        raise self._question(result, cause.partition(", which")[0], choices)

    def _try(self, options: Options) -> Result | None:
        try:
            return self.judge(self.read(options), options)
        except NothingToTest:
            return None

    def _spelt(self, result: Result, settings: Settings) -> str:
        origin = result.forecasts.facts.table.origin
        joint = " " if origin.option.startswith("-") else ", "
        return joint.join(origin.assignment(key, value) for key, value in settings.items())

    def _question(self, result: Result, cause: str, choices: list[str]) -> InputError:
        name = result.forecasts.facts.table.origin.name
        return InputError("\n".join([f"{name}: {cause}. That changes the verdict, so add one of these:", *choices]))


def _note(result: Judged, sentence: str) -> None:
    result.forecasts.facts.notes.append(f"{sentence[0].upper()}{sentence[1:]}.")


def _late_outcomes(forecasts: Forecasts, options: Options) -> Doubt | None:
    causes: list[str] = []
    changes: Settings = {}
    if not options.event and (columns := signs.shared_outcomes(forecasts, options)):
        causes.append(_shared(columns))
        changes["event"] = columns
    if options.independent:
        return Doubt(causes[0], changes, {"known_after": "next"}, True) if changes else None
    if later := signs.later_dates(forecasts, options):
        if changes.get("event") == options.forecast:  # equal forecasts are a rougher sign than dates, and may clash
            causes, changes = [], {}
        causes.append(_late_column(later[0].column))
        changes |= {"resolved": later[0].column, **({"dates": later[0].order} if later[0].order else {})}
    if not changes and signs.one_outcome(forecasts):
        causes.append("every row has the same outcome, as if all were about one question")
        changes["known_after"] = _duration(np.ptp(forecasts.times), forecasts)
    if changes:
        return Doubt(", and ".join(causes), changes, {"known_after": "next"}, True)
    if (span := signs.lasting_dependence(forecasts)) is None:
        return None
    cause = "errors at nearby times are correlated, as when outcomes overlap or come late"
    return Doubt(cause, {"known_after": _duration(span, forecasts)}, {"known_after": "next"}, False)


def _shared(columns: list[str]) -> str:
    return f"rows with the same {' and '.join(map(repr, columns))} always share an outcome"


def _late_column(column: str) -> str:
    return f"column {column!r} has times after the next forecast's"


def _duration(span: float, forecasts: Forecasts) -> str:
    """Rounded up."""
    if not forecasts.facts.are_dates:
        return f"{math.ceil(span) if span > 1 else span:.15g}"
    size, unit = next(((size, unit) for size, unit in ((DAY, "d"), (DAY / 24, "h")) if span >= size), (1e6, "s"))
    return f"{math.ceil(span / size)}{unit}"
