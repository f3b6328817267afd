"""What a simulation is made from."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any, Literal

from ..arrays import Floats, Integers
from ..venue.margin import MarginDesk
from .agent import Agent, Population
from .model import Given, Reality
from .question import Facts, Question
from .world import Calendar

Event = Literal["fill", "refusal", "book", "margin_call", "reveal", "news"]
Names = frozenset[str] | None  # of questions, or of their groups. None is all of them


@dataclass(frozen=True)
class Timing:
    """When an agent wakes, and how far it is from the exchange. Times are in steps."""

    every: float = 1.0  # 0 for no regular turn
    poisson: float = 0.0
    wake_on: tuple[Event, ...] = ()
    latency: float = 0.0
    data_latency: float = 0.0
    jitter: float = 0.0


@dataclass
class News:
    """A signal about the outcome `ahead` steps on or, with `noise`, a reading of the walk behind it."""

    at: float  # when in each step it comes, unless it comes `poisson` times a step at random
    poisson: float
    accuracy: float
    noise: float | None
    ahead: int
    private: bool  # whether each hearer gets a draw of its own
    to: list[str]
    questions: Names = None
    likelihoods: Floats | None = None  # in place of `accuracy`: a row for each outcome, and a column for each message


@dataclass(eq=False)
class Group:
    """What the questions of one table share."""

    name: str
    outcomes: tuple[str, ...]
    horizon: int
    rolling: bool
    reality: Callable[[Question], Reality] | None  # None if each has its outcome given
    tick: float | None = None
    fees: dict[str, Any] | None = None
    main: bool = False  # whether this is the one question of [market], which the exchange is made with
    correlated: bool = False  # whether they share a common factor
    announced: bool = True  # whether agents are told when they will resolve


@dataclass(slots=True)
class Planned:
    """A question, with what agents must not know of it."""

    name: str
    group: Group
    copy: int = 0
    opens: int = 1
    resolves: int | None = None
    text: str = ""
    data: Mapping[str, Any] | None = None
    outcome: int = 0

    def among(self, names: Names) -> bool:
        return names is None or self.name in names or self.group.name in names

    def contracts(self) -> int:
        return sum(len(self.group.outcomes) ** depth for depth in range(1, self.group.horizon + 1))

    def public(self) -> Question:
        group = self.group
        shape = group.outcomes, group.horizon, group.rolling, self.opens, self.resolves if group.announced else None
        return Question(Facts(self.name, *shape, self.text, self.data or {}, group.name, self.copy))

    def reality(self, question: Question) -> Reality:
        return Given(self.outcome) if self.group.reality is None else self.group.reality(question)


def families(planned: Iterable[Planned]) -> Iterator[list[Planned]]:
    """Each question on its own, but those with a common factor together."""
    return (list(each) for _, each in groupby(planned, lambda q: q.group if q.group.correlated else q.name))


def most_open(planned: list[Planned], size: Callable[[Planned], int] = lambda _: 1) -> int:
    """The largest total size of the questions that are open at one time."""
    changes: Counter[int] = Counter()
    for each in planned:
        changes[each.opens] += size(each)
        if each.resolves is not None:
            changes[each.resolves + 1] -= size(each)
    return max(accumulate(change for _, change in sorted(changes.items())), default=0)


@dataclass
class Participant:
    """An agent, with the terms of its account."""

    name: str
    kind: str
    agent: Agent | Population
    timing: Timing
    table: str  # the name of its table in the scenario, which its copies share
    members: int = 0  # of a population
    driven: bool = False  # acts from outside the run loop, as a learner does
    remote: bool = False  # acts from another process when the scenario is served
    cash: float | None = None
    reserve: float = 0.0
    stake: float | None = None
    margin: str | None = None
    sceptic: bool = False
    against: str | None = None
    across_questions: bool = False
    questions: Names = None  # those that it trades
    make: Callable[[Question], Agent | Population] | None = None  # a copy for a question; otherwise `agent` trades it
    members_cash: Sequence[float] = ()  # of a population whose members differ in it
    holdings: Sequence[Mapping[Any, int]] = ()  # for each of its accounts, the lots that it starts with, by outcome
    renew_holdings: bool = False


@dataclass
class FinalPrices:
    """Settlement at fractional prices, in place of the last reveal."""

    leaf_ticks: Integers
    was_forecast: bool  # whether these values are what was forecast; only then are they evidence


@dataclass
class Setup:
    desk: MarginDesk  # which leads to the mechanism and the exchange
    questions: list[Planned]  # in order of opening
    participants: list[Participant]
    seed: int
    steps: int
    last_trading_step: int
    final: FinalPrices | None
    news: list[News]
    auctions: int  # clearings in a step
    calendar: Calendar | None = None
