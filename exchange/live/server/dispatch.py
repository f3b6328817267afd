"""Answers seats' requests, tells them of their turns and fills, and publishes the market."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...arrays import Floats, numbers
from ...core.refusals import Rejected
from ...sim.rounding import TIME_A_STEP
from .. import protocol as ops
from ..protocol import MAX_ROWS, encode
from .feed import Feed
from .habits import MOST_BYTES, Habits
from .inbox import Inboxes
from .recorder import Recorder
from .remote_seat import attempt, refusal, reply, told_fills

BYE = encode({"op": "bye"})
NOT_NOW = Rejected("not_your_turn", "the market is not taking commands from this seat now; wait for a turn")


@dataclass
class Turn:
    name: str
    kind: str  # "act", "margin_call", "forecast" or "ideal"
    wanted: int  # how many numbers the answer must have
    waits: bool  # whether the market stands still until the seat is done
    fields: dict[str, Any] = field(default_factory=dict)
    number: int = 0
    commands: int = 0  # carried out so far
    done: bool = False
    answer: Floats | None = None

    def note(self, request: ops.Request) -> None:
        self.commands += isinstance(request, ops.Command) and not isinstance(request, ops.CancelOnDisconnect)
        if isinstance(request, ops.Done):
            if self.wanted and request.commands:
                raise Rejected(*NOT_NOW.args)
            self.answer = numbers(request.answer, self.wanted, "`answer`") if self.wanted else None
            self.done = True


class Dispatcher:
    def __init__(self, inboxes: Inboxes, recorder: Recorder, welcomes: dict[str, dict[str, Any]]) -> None:
        self.inboxes = inboxes
        self.recorder = recorder
        self.remotes = recorder.remotes
        self.exchange = recorder.exchange
        self.welcomes = welcomes
        self.run: str = recorder.journal.header["run"]
        self.world = recorder.simulation.world
        self.feed = Feed(self.world, self.run)
        self.habits = {name: Habits(remote) for name, remote in self.remotes.items()}
        self.onlookers = True  # whether anyone but the seats may be following the feed
        self.present: set[str] = set()
        self.gone: set[str] = set()  # said goodbye or fell silent, and have not been heard since
        self.turn: Turn | None = None
        self.free_trade = False  # whether any seat may send commands now
        self._events_told = 0  # those whose fills the seats have been given

    def serve(self, name: str, payload: bytes, now: Callable[[], int]) -> bool:
        """Answer one request. Returns whether it went into the journal."""
        try:
            request = ops.decode(payload)
        except ops.Unreadable as why:
            self.inboxes.send(name, refusal(why.id, why))
            return False
        if request.run not in (None, self.run):
            self.inboxes.send(
                name, refusal(request.id, Rejected("wrong_run", "the exchange is now serving another run"))
            )
            return False
        if isinstance(request, ops.Bye):
            changed = self.see_off(name, now)
            self.inboxes.send(name, reply(request.id, {"result": True}))
            return changed
        self.present.add(name)
        self.gone.discard(name)
        if isinstance(request, ops.Command):
            return self._command(name, request, payload, now)
        if isinstance(request, ops.Done):
            return self._done(name, request, payload)
        new = (
            isinstance(request, ops.Hello)
            and not request.again
            and request.client not in ("", self.remotes[name].client)
        )
        if new:
            self.recorder.record(name, request, payload, self.exchange.time)
        if isinstance(request, ops.Hello):
            self.recorder.mark()
        else:
            self.recorder.mark_for_seat()
        outcome = attempt(lambda query: self._query(name, query), request)
        if "refused" in outcome and (why_late := self._lateness(request)) is not None:
            outcome = {"refused": ops.plain(why_late)}
        self.inboxes.send(name, reply(request.id, outcome))
        if isinstance(request, ops.Hello) and self.turn is not None and self.turn.name == name:
            self.tell_turn(self.turn)
        return new

    def see_off(self, name: str, now: Callable[[], int]) -> bool:
        """Returns whether that cancelled orders."""
        self.present.discard(name)
        self.gone.add(name)
        remote = self.remotes[name]
        if not remote.cancels_on_disconnect or not self.exchange.open_orders(remote.seat.account):
            return False
        self.recorder.record(name, ops.Bye(), BYE, now())
        return True

    def tell_turn(self, turn: Turn) -> None:
        self.recorder.mark_for_seat(always=True)
        view = self.remotes[turn.name].view()
        message = {
            "type": "turn",
            "run": self.run,
            "turn": turn.number,
            "kind": turn.kind,
            "waits": turn.waits,
            "step": self.world.step,
            "time": self.exchange.time / TIME_A_STEP,
            "question": str(view.question),
            "last_outcome": view.last_outcome,
            "woken_by": view.woken_by,
            "commands": turn.commands,
            "seq": self.feed.seq,
        }
        if view._seat.across_questions:
            message["woken_for"] = ops.plain(view.woken_for)
        message |= turn.fields
        if (remote := self.remotes[turn.name]).ahead and turn.waits:
            payload = encode(message | {"answers": self.habits[turn.name].answers(turn.kind)})
            if len(payload) <= MOST_BYTES:
                return self.inboxes.send(turn.name, payload)
            remote.ahead = False
        return self.inboxes.send(turn.name, encode(message))

    def tell_fills(self) -> None:
        if self._events_told == self.exchange.event_count:
            return
        tape, self._events_told = self.world.tape, self.exchange.event_count
        tape.catch_up()
        for name, remote in self.remotes.items():
            if not tape.forwarded[remote.seat.account]:
                continue
            fills = remote.new_fills()
            for start in range(0, 0 if self.recorder.replaying or remote.quiet else len(fills), MAX_ROWS):
                self.recorder.mark()
                self.inboxes.send(name, encode({"type": "fills", "fills": told_fills(fills[start : start + MAX_ROWS])}))

    def publish(self, at_most_every_seconds: float = 0) -> None:
        if not self._is_feed_read():
            return
        if time.monotonic() >= self.feed.published_at + at_most_every_seconds and (message := self.feed.next()):
            self.recorder.mark()
            self.inboxes.send(None, encode(message))

    def snapshot(self) -> dict[str, Any]:
        if not self._is_feed_read():
            self.feed.next()
        return self.feed.snapshot()

    def _is_feed_read(self) -> bool:
        return self.onlookers or not all(remote.quiet for remote in self.remotes.values())

    def _command(self, name: str, request: ops.Command, payload: bytes, now: Callable[[], int]) -> bool:
        turn = self.turn
        own_turn = turn is not None and turn.name == name and not turn.wanted
        allowed = own_turn or self.free_trade or isinstance(request, ops.CancelOnDisconnect)
        message = self.remotes[name].earlier_reply(request, payload)
        if message is None and (why := self._lateness(request) or (None if allowed else NOT_NOW)):
            message = refusal(request.id, why)
        if message is not None:
            self.inboxes.send(name, message)
            return False
        message = self.recorder.record(name, request, payload, now())
        assert message is not None
        if turn is not None:
            turn.note(request)
        self.tell_fills()
        self.inboxes.send(name, message)
        return True

    def _done(self, name: str, request: ops.Done, payload: bytes) -> bool:
        turn, outcome = self.turn, {"result": False}
        if turn is not None and (turn.name, turn.number) == (name, request.turn):
            outcome = attempt(turn.note, request)
            if turn.done:
                self.recorder.record(name, request, payload, self.exchange.time)
                outcome = {"result": True}
                if request.commands:
                    self.tell_fills()
        if request.id or "refused" in outcome:
            self.inboxes.send(name, reply(request.id, outcome))
        return outcome.get("result") is True

    def _query(self, name: str, request: ops.Query) -> Any:
        remote = self.remotes[name]
        if isinstance(request, ops.Snapshot):
            return self.snapshot()
        if not isinstance(request, ops.Hello):
            if remote.ahead and (turn := self.turn) is not None and turn.name == name and not turn.commands:
                self.habits[name].note(turn.kind, request)
            return remote.query(request)
        if request.again and remote.client != request.client:
            raise Rejected("seat_taken", f"another client has joined as {name}")
        remote.quiet, remote.ahead, remote.spawned = request.quiet, request.ahead, request.spawned
        progress = {"run": self.run, "step": self.world.step, "last_id": remote.last_id, "fills": remote.fill_count}
        return progress if request.again else self.welcomes[name] | progress

    def _lateness(self, request: ops.Request) -> Rejected | None:
        if request.step in (None, self.world.step):
            return None
        return Rejected("too_late", f"the request is for step {request.step}, and this is step {self.world.step}")
