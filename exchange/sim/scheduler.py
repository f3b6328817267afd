"""Decides when each agent wakes."""

import heapq
import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

from ..errors import InputError
from .clock import Job
from .cohort import Cohort
from .latency import Snapshot, delay
from .rounding import TIME_A_STEP, to_time
from .seat import SCHEDULED, Seat
from .setup import Timing
from .world import World

MOST_WAKES_AT_ONCE = 10_000


class Actor:
    """An agent as the scheduler sees it. With no `act`, whoever drives the simulation acts for it."""

    def __init__(
        self, seat: Seat, timing: Timing, view: Any, act: Callable[[Any], None] | None, on_observe: Job | None
    ) -> None:
        """`on_observe` runs with no latency."""
        self.seat, self.timing, self.view, self.act, self.on_observe = seat, timing, view, act, on_observe
        self.reasons: list[str] = []  # why a wake-up that is already queued is due
        self.data_delay = delay(seat.world, seat.name, "data", timing.data_latency, timing.jitter)
        self.last_woken = (0, 0)  # the time, and how often then


class Scheduler:
    def __init__(self, world: World) -> None:
        self.world = world
        self.clock = world.clock
        self.exchange = world.exchange
        self._actors: dict[str, Actor] = {}
        self._names: dict[int, str] = {}  # by account
        self.current = "the simulator"  # whose code is running
        self._book_watchers: list[Actor] = []
        self._watching = False
        self._top = b""
        self._events_seen = 0
        self._snapshot: tuple[int, Snapshot] | None = None

    def start(self, actors: list[Actor]) -> None:
        """`actors` are in order of rank."""
        self._actors = {actor.seat.name: actor for actor in actors}
        self._names = {actor.seat.account: actor.seat.name for actor in actors}
        self._book_watchers = [actor for actor in actors if "book" in actor.timing.wake_on]
        self._watching = any({"book", "fill", "refusal"} & {*actor.timing.wake_on} for actor in actors)
        for actor in actors:
            if actor.timing.poisson:
                self._poisson(actor, random.Random(self.world.stream("arrivals", actor.seat.name)), TIME_A_STEP)
        for _, group in groupby(actors, self._cohort):
            cohort = list(group)
            first = cohort[0]
            if first.timing.every:
                job = self._together(cohort) if len(cohort) > 1 else partial(self._on_schedule, first)
                self.clock.every(TIME_A_STEP, max(1, to_time(first.timing.every)), first.seat.rank, job)

    def run_until(self, end: int) -> Iterator[Actor]:
        """Run the jobs before a time. Yields each actor that wakes with no `act` of its own."""
        jobs, exchange = self.clock.jobs, self.exchange
        while jobs and jobs[0][0] < end:
            time, _, _, job = heapq.heappop(jobs)
            exchange.advance(time)
            if (waiting := job()) is not None:
                yield waiting
                self._rest(waiting)
            if self._watching and self._events_seen != exchange.event_count:
                self._notify()

    def rouse(self, name: str, reason: str) -> None:
        """Wake an agent at once, if it asked to hear of this. Several reasons at one time make one wake-up."""
        actor = self._actors.get(name)
        if actor is not None and reason in actor.timing.wake_on and reason not in actor.reasons:
            if not actor.reasons:
                self.clock.at(self.exchange.time, actor.seat.rank, partial(self._on_event, actor))
            actor.reasons.append(reason)

    def _cohort(self, actor: Actor) -> object:
        """Neighbours with the same key wake in one job, which is quicker and the same if nothing can come between."""
        plain = actor.act and not (self._watching or actor.data_delay or actor.on_observe or actor.timing.wake_on)
        return (actor.timing.every, actor.seat.rank) if plain else actor

    def _together(self, cohort: list[Actor]) -> Job:
        members = Cohort([actor.act for actor in cohort], [actor.view for actor in cohort])

        def wake_all() -> None:
            try:
                members.wake()
            except BaseException:
                self.current = cohort[members.acting].seat.name
                raise

        return wake_all

    def _poisson(self, actor: Actor, stream: random.Random, after: int) -> None:
        time = after + max(1, to_time(stream.expovariate(actor.timing.poisson)))

        def arrive() -> Actor | None:
            self._poisson(actor, stream, time)
            return self._on_schedule(actor)

        self.clock.at(time, actor.seat.rank, arrive)

    def _on_schedule(self, actor: Actor) -> Actor | None:
        if actor.reasons:  # a wake-up is queued for this very time
            actor.reasons.append("schedule")
            return None
        return self._observe(actor, SCHEDULED)

    def _on_event(self, actor: Actor) -> Actor | None:
        reasons, actor.reasons = tuple(actor.reasons), []
        now, (then, count) = self.exchange.time, actor.last_woken
        actor.last_woken = now, count + 1 if now == then else 1
        if actor.last_woken[1] > MOST_WAKES_AT_ONCE:
            raise InputError(
                f"{actor.seat.name} was woken by '{reasons[0]}' {MOST_WAKES_AT_ONCE:,} times at one instant of step "
                f"{self.exchange.step}; give it some latency, or have it act only when something has changed"
            )
        return self._observe(actor, reasons)

    def _observe(self, actor: Actor, reasons: tuple[str, ...]) -> Actor | None:
        """With data latency, the agent acts later on the market as it is now."""
        self.current = actor.seat.name
        if actor.on_observe is not None:
            actor.on_observe()
        if actor.data_delay is None:
            return self._wake(actor, reasons, None, self.exchange.step)
        if (
            self._snapshot is None
            or self._snapshot[0] != self.exchange.event_count
            or (self._snapshot[1].forecasts is not self.world.forecasts)
        ):
            self._snapshot = self.exchange.event_count, Snapshot(self.world)
        wake = partial(self._wake, actor, reasons, self._snapshot[1], self.exchange.step)
        self.clock.at(actor.data_delay.arrival(self.exchange.time), actor.seat.rank, wake)
        return None

    def _wake(self, actor: Actor, reasons: tuple[str, ...], seen: Snapshot | None, step: int) -> Actor | None:
        if step != self.exchange.step:  # what it saw is of a tree that has since rolled
            return None
        self.current = actor.seat.name
        actor.seat.woken_by, actor.seat.seen = reasons, seen
        if actor.act is None:
            return actor
        actor.act(actor.view)
        self._rest(actor)
        return None

    def _rest(self, actor: Actor) -> None:
        actor.seat.woken_by, actor.seat.seen = SCHEDULED, None

    def _notify(self) -> None:
        self._events_seen = self.exchange.event_count
        tape = self.world.tape
        tape.catch_up()
        for account in sorted(tape.filled):
            self.rouse(self._names.get(account, ""), "fill")
        tape.filled.clear()
        if self._book_watchers and (top := self.world.mechanism.quotes().tobytes()) != self._top:
            self._top = top
            for actor in self._book_watchers:
                if actor.seat.name != self.current:
                    self.rouse(actor.seat.name, "book")
