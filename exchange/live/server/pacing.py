"""Makes the simulation wait for remote seats: for each turn in lockstep, or for the wall clock in real time."""

import math
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from ...arrays import Floats
from ...errors import InputError
from ...sim.rounding import TIME_A_STEP, to_time
from ..protocol import encode
from .dispatch import Dispatcher, Turn
from .options import Options

LAST_RANK = 2**62  # requests come after all else that happens at one time
CHORE_SECONDS = 0.05  # also the least time between two messages of market data, in real time
MOST_LAG_SECONDS = 0.1  # a clock that falls further behind is put back, so that no step is rushed
BROKER_SECONDS = 60
FAREWELL_SECONDS = 1.0


class Pacer:
    def __init__(self, dispatcher: Dispatcher, options: Options, chores: list[Callable[[], None]]) -> None:
        self.dispatcher = dispatcher
        self.recorder = dispatcher.recorder
        self.inboxes = dispatcher.inboxes
        self.exchange = dispatcher.exchange
        self.clock = self.recorder.simulation.world.clock
        self.timeout = options.timeout
        self.step_seconds = options.step_seconds
        self.lobby_seconds = math.inf if options.wait else options.timeout
        self.chores = chores
        self.missed: Counter[str] = Counter()
        self._away: set[str] = set()  # missed a turn, and are not waited for until they speak again
        self._resuming = False
        self._connections = 0
        self._online_at = self._chores_at = 0.0
        self._origin: float | None = None  # the wall clock's reading at time 0
        self._due = self._served_late = -1  # times of the next job

    def open(self) -> None:
        """A new run starts when every seat has been taken."""
        list(self.recorder.next_wait())
        self._resuming = self.recorder.replaying
        deadline = time.monotonic() + self.lobby_seconds
        while (
            not self._resuming
            and self.dispatcher.present != self.inboxes.by_name.keys()
            and time.monotonic() < deadline
        ):
            self._attend(CHORE_SECONDS)
        if self.step_seconds is not None:
            self.clock.at(TIME_A_STEP, LAST_RANK, self._listen)

    def ask(self, name: str, question: str, kind: str, wanted: int, fields: dict[str, Any]) -> Floats | None:
        """Give a seat a turn. Even real time waits for a forecaster: its sceptics need its forecast and its quotes."""
        dispatcher = self.dispatcher
        dispatcher.remotes[name].question = question
        waits = self.step_seconds is None or dispatcher.remotes[name].agent.role == "forecaster"
        turn = Turn(name, kind, wanted, waits, fields, self.recorder.wait + 1)
        for request in self.recorder.next_wait():
            turn.note(request)
            dispatcher.tell_fills()
        dispatcher.tell_fills()
        if not self.recorder.replaying and not turn.done:
            self._welcome_back()
            if not wanted:
                dispatcher.publish()
            dispatcher.tell_turn(turn)
            if turn.waits:
                self._wait_for(turn)
        if turn.waits and not turn.done:
            self.missed[name] += 1
        return turn.answer

    def close(self, outcome: dict[str, Any]) -> None:
        """Tell everyone, and repeat it for a moment to any seat that goes on asking."""
        message = encode({"type": "end", "run": self.dispatcher.run, **outcome})
        for name in None, *self.inboxes.by_name:
            self.inboxes.send(name, message)
        deadline = time.monotonic() + FAREWELL_SECONDS
        while self.dispatcher.present and time.monotonic() < deadline:
            if request := self.inboxes.receive(CHORE_SECONDS):
                if b'"bye"' in request[1]:
                    self.dispatcher.present.discard(request[0])
                else:
                    self.inboxes.send(request[0], message)

    def _wait_for(self, turn: Turn) -> None:
        self.dispatcher.turn, start = turn, time.monotonic()
        # In real time the others' commands stay in their queues, to be carried out when the market moves again.
        only = None if self.step_seconds is None else turn.name
        if start > self._chores_at:  # seats that answer at once leave no other time for them
            self._do_chores(lambda: self.exchange.time)
        if turn.name in self._away:
            self._attend(0, only)
            if turn.name in self.dispatcher.present:
                self._away.remove(turn.name)
        while not turn.done and turn.name not in self._away:
            left = max(start, self._online_at) + self.timeout - time.monotonic()
            if left <= 0:
                self._away.add(turn.name)
                self.dispatcher.present.discard(turn.name)
            else:
                self._attend(min(left, CHORE_SECONDS), only)
        self.dispatcher.turn = None

    def _listen(self) -> None:
        """A job of the clock's. It takes one request that changes something, or else waits for the next job's time."""
        close = to_time(self.dispatcher.world.step + 1)
        due = min(self.clock.next_time, close)
        served = bool(list(self.recorder.next_wait()))
        self.dispatcher.tell_fills()
        if not served and not self.recorder.replaying:
            self._welcome_back()
            self.dispatcher.free_trade = True
            served = self._serve_until(due, max(self.exchange.time, min(due, close - 1) - 1))
            self.dispatcher.free_trade = False
        self.clock.at(self.exchange.time if served else due, LAST_RANK, self._listen)

    def _serve_until(self, due: int, latest: int) -> bool:
        assert self.step_seconds is not None
        pace = self.step_seconds / TIME_A_STEP
        on_time = time.monotonic() - self.exchange.time * pace
        if self._origin is None or (due != self._due and on_time - self._origin > MOST_LAG_SECONDS):
            self._origin = on_time
        self._due = due
        origin = self._origin

        def now() -> int:
            return max(self.exchange.time, min(int((time.monotonic() - origin) / pace), latest))

        while (left := origin + due * pace - time.monotonic()) > 0 or self._served_late != due:
            if left <= 0:  # a busy market still serves requests, and a flood of them cannot hold it up
                self._served_late = due
            self.dispatcher.publish(CHORE_SECONDS)
            if self._attend(min(max(left, 0), CHORE_SECONDS), None, now):
                return True
        return False

    def _welcome_back(self) -> None:
        """A resumed run goes on when every seat has spoken. Until then their requests stay in their queues."""
        if self._resuming:
            self._resuming, deadline = False, time.monotonic() + self.lobby_seconds
            while time.monotonic() < deadline and not all(inbox.heard_at for inbox in self.inboxes.by_name.values()):
                self.inboxes.connection.wait(CHORE_SECONDS)
                for chore in self.chores:
                    chore()
            self._online_at = time.monotonic()

    def _attend(self, seconds: float, only: str | None = None, now: Callable[[], int] | None = None) -> bool:
        """Serve a request, if one comes in time. Returns whether anything went into the journal."""
        now = now or (lambda: self.exchange.time)
        request = self.inboxes.receive(seconds, only)
        if request is not None and self.dispatcher.serve(*request, now):
            return True
        return time.monotonic() > self._chores_at and self._do_chores(now)

    def _do_chores(self, now: Callable[[], int]) -> bool:
        moment, connection = time.monotonic(), self.inboxes.connection
        self._chores_at = moment + CHORE_SECONDS
        for chore in self.chores:
            chore()
        if connection.down_since is not None and moment > connection.down_since + BROKER_SECONDS:
            raise InputError(f"{connection.failure()}, for {BROKER_SECONDS} seconds")
        if connection.down_since is not None or connection.connections != self._connections:
            self._connections, self._online_at = connection.connections, moment  # an outage is no seat's fault
        for name, inbox in self.inboxes.by_name.items():
            silent = moment > max(inbox.heard_at or 0, self._online_at) + self.timeout
            watched = self.dispatcher.remotes[name].cancels_on_disconnect and name not in self.dispatcher.gone
            if silent and watched and self.dispatcher.see_off(name, now):
                return True
        return False
