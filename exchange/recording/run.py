"""A run whose questions and outside orders come from a recording. A step is a second, and only some have a close."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from ..arrays import Integers
from ..core import corrections
from ..errors import InputError
from ..feeds.feed import NO_YES, Feed
from ..sim.open_question import OpenQuestion
from ..sim.rounding import TIME_A_STEP, to_time
from ..sim.scheduler import Actor
from ..sim.seat import Seat
from ..sim.setup import Group, Planned, Setup
from ..sim.simulation import Simulation
from ..sim.world import Calendar
from .book import RecordedBook
from .commission import MarketCommission
from .mechanism import RecordedVenue
from .player import Player
from .question import PlayedQuestion
from .terms import Terms

Queue = Literal["cautious", "proportional"]
GROUP = "recording"
MOST_CLOSES = 500

# Seconds beyond a price's `max_age` that are allowed for latency, and as many again for a venue's delay.
# A question whose result has no time trades for all that long, or its last row could spare an agent a losing bet.
LONGEST_WAIT = 30


@dataclass(frozen=True)
class Recording:
    feed: Feed
    tick: float  # the venue's, until the rows show a finer one
    lot: float
    queue: Queue
    spread: float | None
    max_age: float  # in seconds
    commissions: dict[str, float]  # by question, for those that have a rate of their own
    mechanism = RecordedVenue

    def run(self, setup: Setup) -> "RecordedRun":
        return RecordedRun(setup, self)

    @property
    def first_second(self) -> int:
        return self.feed.questions[0].first // TIME_A_STEP

    def step_at(self, time: int) -> int:
        return time // TIME_A_STEP - self.first_second + 1

    def steps(self) -> int:
        return self.step_at(max(each.last for each in self.feed.questions))

    def calendar(self) -> Calendar:
        return Calendar(datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=self.first_second), timedelta(seconds=1))

    def planned(self) -> list[Planned]:
        """With nothing of when or how they end."""

        @cache
        def group(outcomes: tuple[str, ...], rate: float | None) -> Group:
            fees = None if rate is None else {"commission": rate}
            return Group(GROUP, outcomes, 1, False, None, fees=fees, announced=False)

        rate = self.commissions.get
        return [
            Planned(each.name, group(each.outcomes, rate(each.name)), index, self.step_at(each.first), text=each.text)
            for index, each in enumerate(self.feed.questions)
        ]


def closes(steps: int) -> Integers:
    """Evenly spaced, and ending at the last step. No agent can tell when they are."""
    return np.arange(steps, 0, -math.ceil(steps / MOST_CLOSES))[::-1]


class RecordedRun(Simulation):
    def __init__(self, setup: Setup, recorded: Recording) -> None:
        self.recorded, self._planned, feed = recorded, setup.questions, recorded.feed
        for each in setup.participants if feed.has_delays else ():  # only an order that travels can be held
            each.timing = replace(each.timing, latency=each.timing.latency or 1 / TIME_A_STEP)
        super().__init__(replace(setup, questions=[]))
        assert isinstance(self.world.mechanism, RecordedVenue)
        self._venue = self.world.mechanism
        self._commission = MarketCommission(self.exchange._state)
        latency = max((each.timing.latency for each in setup.participants), default=0)
        self._max_age = to_time(recorded.max_age + min(latency, LONGEST_WAIT))
        self.closes = closes(setup.steps).tolist()
        self._crossed = self._closed = 0
        self._outcomes: list[list[int]] = [[] for _ in feed.questions]  # those that have a book
        for index, outcome in feed.books:
            self._outcomes[index].append(outcome)
        self._listening = [actor for actor in self.actors.values() if "book" in actor.timing.wake_on]
        direct = [each for each in self._listening if not (each.driven or each.data_delay)]
        for actor in direct:  # the player wakes these itself, which is several times quicker than the scheduler
            actor.timing = replace(actor.timing, wake_on=tuple(e for e in actor.timing.wake_on if e != "book"))
        self._direct = [actor.seat for actor in direct]
        shift = (1 - recorded.first_second) * TIME_A_STEP
        self.player = Player(
            feed, shift, self.scheduler, self._order.news, self._direct, self._open_question, self._resolve
        )
        self.player.pauses = any({"book", "fill"} & {*each.timing.wake_on} for each in self.actors.values())

    @property
    def crossed_updates(self) -> int:
        return self._crossed + sum(each.crossed_updates() for each in self.player.played.values())

    def play_step(self) -> Iterator[Actor]:
        """Play on to the next close."""
        if self.finished:
            raise RuntimeError("the recording has been played to its end")
        self.start()
        step = self.closes[self._closed]
        with self.blaming():
            self.player.end = end = (step + 1) * TIME_A_STEP
            yield from self.scheduler.run_until(end)
            self.exchange.advance(end - 1)
            self.quotes.add(self.world.mechanism.quotes(), step)
            if step == self.setup.steps:  # an order that can no longer fill must not count toward the worst case
                for played in self.player.played.values():
                    played.lapse()
            self.steps_done, self._closed = step, self._closed + 1

    def when(self) -> str:
        assert self.world.calendar is not None
        return f"at {self.world.calendar.at(self.exchange.time / TIME_A_STEP):%Y-%m-%d %H:%M:%S.%f} UTC"

    def _schedule(self) -> None:
        self.world.clock.add(self.player, self.player.next_time())
        self.scheduler.start([self.actors[name] for name in self._order.agents])

    def _open_question(self, index: int) -> PlayedQuestion:
        recorded, source, state = self.recorded, self.recorded.feed.questions[index], self.exchange._state
        self.setup.questions.append(replace(self._planned[index]))
        question = self.agenda.open(self.setup.questions[-1])
        contracts, ticks = question.contracts, int(question.grid.ticks)
        opposite = contracts[0] if source.outcomes == NO_YES and self.exchange.rules.implied else 0
        rules = not (source.quotes_only or source.trades_only), recorded.queue == "proportional"
        ladder = [] if source.ladder is None else np.unique(np.rint(source.ladder * ticks).astype(int)).tolist()
        question.terms = Terms(question.grid, recorded.tick, recorded.lot, [at for at in ladder if 0 < at < ticks])
        books = {
            at: RecordedBook(state, question.terms, contracts[at], opposite, *rules) for at in self._outcomes[index]
        }
        played = PlayedQuestion(state, question.listed, books, question.terms)
        played.trades_only, played.lapses = source.trades_only, "betfair" in recorded.feed.venues and bool(ladder)
        played.max_age = self._max_age
        if recorded.spread is not None:
            played.half_spread = math.ceil(recorded.spread / 2 * ticks - 1e-9)
        for actor in self._listening:
            if (name := actor.seat.name) in question.agents:
                played.listen(name, self._waker(actor.seat, question), question.views[name])
        self._venue.questions.update(dict.fromkeys(contracts, played))
        return played

    def _waker(self, seat: Seat, question: OpenQuestion) -> Any:
        if seat not in self._direct:
            return lambda _: self.scheduler.rouse(seat.name, "book", question)
        act = question.agents[seat.name].act
        return partial(_act_for, seat, question, act) if seat.across_questions else act

    def _resolve(self, played: PlayedQuestion) -> None:
        listed = played.listed
        question = self.world.questions[listed.name]
        payouts = [played.payouts.get(outcome, 0.0) for outcome in range(listed.tree.arity)]
        if question.public.outcomes == NO_YES and len(played.by_outcome) == 1:
            payouts[0] = 1 - payouts[1]
        for contract in question.contracts:
            del self._venue.questions[contract]
        self._commission.settle(listed, partial(self._pay, question, payouts))
        self.setup.questions[listed.number].resolves = self.exchange.time // TIME_A_STEP
        self._crossed += played.crossed_updates()
        self.agenda.note_closed(question)
        for name in self._woken_by_reveals:
            if (seat := self.seats[name]).across_questions and seat.questions:
                self.scheduler.rouse(name, "reveal", next(iter(seat.questions.values())))

    def _pay(self, question: OpenQuestion, payouts: list[float]) -> None:
        world, listed, ticks = self.world, question.listed, int(question.listed.ticks)
        if any(map(math.isnan, payouts)):
            corrections.void(self.exchange._state, listed)
            world.remove(question)
        elif not math.isclose(sum(payouts), 1, abs_tol=1e-4):
            raise InputError(f"the results of {listed.name!r} pay {sum(payouts):g} in all, and must pay 1")
        elif 1 in payouts:
            world.reveal(question, payouts.index(1))
        else:
            prices = np.diff(np.rint(np.cumsum([0, *payouts]) / sum(payouts) * ticks).astype(int)).tolist()
            self.exchange.settle(dict(zip(question.contracts, prices, strict=True)))
            world.remove(question)


def _act_for(seat: Seat, question: OpenQuestion, act: Any, view: Any) -> None:
    seat.woken_for = (question,)
    act(view)
    seat.woken_for = None
