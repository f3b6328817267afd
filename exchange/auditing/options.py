"""What an audit is asked to do."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ..data.column import plain, spell
from ..data.prices import Scale
from ..data.times import DateOrder
from ..errors import InputError, suggest
from ..venue.presets import Venue

LeadUnit = Literal["hours", "days", "weeks"]
MAX_MIXED_OUTCOMES = 500  # the bettors' memory grows with their square
LISTS = ("forecast", "bid", "ask", "outcome", "belief", "labels", "threshold", "event", "by", "void")
DURATION = re.compile(r"(?P<number>\d+(\.\d+)?) ?(?P<unit>s|secs?|seconds?|mins?|minutes?|h|hours?|d|days?|w|weeks?)?")


@dataclass(kw_only=True)
class Options:
    """docs/audit.md describes each one."""

    forecast: list[str] = field(default_factory=list)
    bid: list[str] = field(default_factory=list)
    ask: list[str] = field(default_factory=list)
    leads: str | None = None
    lead_unit: LeadUnit | None = None
    scale: Scale | None = None
    outcome: list[str] = field(default_factory=list)
    outcomes: str | None = None
    labels: list[str] = field(default_factory=list)
    threshold: list[float] = field(default_factory=list)
    fractions: bool = False
    ties: Literal["half", "loss", "void"] | None = None
    void: list[str] = field(default_factory=list)
    blank: Literal["open", "void"] = "open"
    time: str | None = None
    in_order: bool = False
    event: list[str] = field(default_factory=list)
    runner: str | None = None
    resolved: str | None = None
    known_after: str | None = None
    deadline: str | None = None
    as_of: str | None = None
    independent: bool = False
    forecaster: str | None = None
    by: list[str] = field(default_factory=list)
    where: dict[str, str] = field(default_factory=dict)
    belief: list[str] = field(default_factory=list)
    belief_scale: Scale | None = None
    hedge: bool = False
    spread: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    venue: Venue | None = None
    rounding: Annotated[float, Meta(ge=0, lt=1)] | None = None
    alpha: Annotated[float, Meta(gt=0, lt=1)] = 0.05
    dates: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None

    @property
    def width(self) -> int:
        """How many columns make up one forecast."""
        return len(self.forecast or self.ask) or 1

    @property
    def revises(self) -> bool:
        """Whether rows may revise one forecast. In a table of runners, the event may only gather a field."""
        return bool(self.leads or (self.event and not self.runner))

    @property
    def has_deadline(self) -> bool:
        return self.deadline not in (None, "none")

    @property
    def states_timing(self) -> bool:
        return bool(self.resolved or self.known_after or self.has_deadline)

    @property
    def deadline_column(self) -> str | None:
        return self.deadline if self.has_deadline and not DURATION.fullmatch(str(self.deadline)) else None

    @property
    def can_tie(self) -> bool:
        """Whether an outcome such as 0.5 could have more than one meaning."""
        return self.width == 1 and not (self.fractions or self.runner or self.labels or self.threshold)

    def columns(self) -> list[str]:
        single = [self.leads, self.time, self.runner, self.resolved, self.deadline_column, self.forecaster]
        lists = self.forecast, self.bid, self.ask, self.outcome, self.belief, self.where, self.event, self.by
        return [*(name for names in lists for name in names), *filter(None, single)]


def checked(given: dict[str, Any], option: str) -> Options:
    """`option` spells a setting in messages, as "--{}" does."""

    def spelt(text: str) -> str:
        return text.format(**{name: spell(option, name) for name in Options.__annotations__})

    settings = {}
    for key, value in given.items():
        if key not in Options.__annotations__:
            raise InputError(f"unknown option {key!r}; {suggest(key, Options.__annotations__)}")
        if value is None:
            continue
        value = _builtin(value)
        if key in LISTS and not isinstance(value, list):
            value = [value]
        if key == "labels":
            value = [str(label) for label in value]
        if key == "where" and isinstance(value, dict):
            lists = {name: wanted if isinstance(wanted, list | tuple) else [wanted] for name, wanted in value.items()}
            value = {name: ",".join(map(str, wanted)) for name, wanted in lists.items()}
        if key in ("known_after", "deadline", "as_of"):
            value = f"{value.total_seconds():f}s" if isinstance(value, timedelta) else str(value).strip()
            value = value.lower() if value.lower() in ("next", "none") or DURATION.fullmatch(value.lower()) else value
        try:
            settings[key] = msgspec.convert(value, Options.__annotations__[key], strict=False)
        except msgspec.ValidationError as error:
            why = "it is a probability below 1, whatever the scale" if key in ("spread", "rounding", "alpha") else error
            raise InputError(f"{spell(option, key)} cannot be {given[key]!r}: {why}") from None
    options = Options(**settings)
    if problem := _conflict(options):
        raise InputError(spelt(problem))
    return options


def _builtin(value: Any) -> Any:
    """Numpy's numbers and arrays as Python's."""
    if isinstance(value, list | tuple):
        return [_builtin(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _conflict(o: Options) -> str | None:
    several = o.width > 1
    known_before = [*o.forecast, *o.bid, *o.ask, *o.belief, *o.where, *o.event, *o.by, o.forecaster or ""]
    rules = {
        "name the forecasts with one of {forecast}, {bid} with {ask}, or {leads}": (
            sum(map(bool, (o.forecast, o.bid or o.ask, o.leads))) != 1
        ),
        "{bid} and {ask} need the same number of columns": len(o.bid) != len(o.ask),
        "{outcome} needs one column, or one for each column of forecasts": len(o.outcome) not in (1, o.width),
        "the order of the rows matters: give {time}, or {in_order} if the file is oldest first, and not both": (
            (o.time and o.in_order) or not (o.time or o.in_order or o.independent)
        ),
        "{belief} needs one column for each column of forecasts": len(o.belief) not in (0, o.width),
        "{labels} needs a label for each column of forecasts": several and len(o.labels) not in (0, o.width),
        "{labels} needs the outcome that is forecast and then the others, as in rain,dry": len(o.labels) == 1,
        "{labels} and {threshold} are for a single {outcome} column, and exclude each other": (
            bool(o.labels) + bool(o.threshold) + (len(o.outcome) > 1) > 1
        ),
        "{resolved} needs {time}, and so does a {deadline}": (o.resolved or o.has_deadline) and not o.time,
        "give {resolved} or {known_after}, and not both": o.resolved and o.known_after,
        "{known_after} is next, or a time such as 7d, 12h or 30min": (
            o.known_after not in (None, "next") and not DURATION.fullmatch(str(o.known_after))
        ),
        "{as_of} needs a {deadline}": o.as_of and not o.has_deadline,
        "{outcomes} needs {event}: the columns that name a question in both files": o.outcomes and not o.event,
        "{runner} needs {event}, one column of forecasts, and no {labels} or {threshold}": (
            o.runner and (not o.event or several or o.labels or o.threshold)
        ),
        "{ties} is for one column of outcomes such as 0, 0.5 and 1": o.ties and not o.can_tie,
        "{hedge} needs {belief}": o.hedge and not o.belief,
        "a sceptic with a {belief} learns nothing, so it has no {by}": o.by and o.belief,
        "with {leads} each row is an event, so there is no {event} or {belief}": o.leads and (o.event or o.belief),
        f"an audit with no {{belief}} takes {MAX_MIXED_OUTCOMES} outcomes at most": (
            o.width > MAX_MIXED_OUTCOMES and not o.belief
        ),
        "{lead_unit} needs {leads}": bool(o.lead_unit and not o.leads),
        "{belief_scale} needs {belief}": bool(o.belief_scale and not o.belief),
        "it would void the test if the {outcome} column were also a forecast, a {belief}, an {event}, a {by}, "
        "a {forecaster} or a {where}": {*map(plain, o.outcome)} & {*map(plain, known_before)},
        "a * in a column's name is only for {leads}": any("*" in name for name in o.columns() if name != o.leads),
    }
    return next((problem for problem, broken in rules.items() if broken), None)
