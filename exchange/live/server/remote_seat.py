"""Carries out one seat's requests, on the very view that the agent would have in-process."""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

from ...arrays import read_only
from ...core.refusals import Rejected
from ...errors import suggest
from ...sim import rebalancing
from ...sim.open_question import OpenQuestion, checked_forecast
from ...sim.seat import Seat
from ...sim.situation import JointRule, Situation
from ...sim.tape import Fill, as_fill
from ...sim.views.trading import View
from .. import protocol as ops
from .. import situations
from ..payloads import MAX_REPLY_BYTES
from ..protocol import BAD_REQUEST, MAX_ROWS, encode, plain
from .standins import RemoteForecaster, RemoteTrader

KEPT_REPLIES = 1000
KEPT_FILLS = 10_000
MAX_OUTCOMES = 100_000  # in one reply
MISTAKES = ValueError, ArithmeticError, TypeError
FILL_FIELDS = "number", "question", *Fill._fields
NumberedFill = tuple[Any, ...]  # those fields


def told_fills(fills: Iterable[NumberedFill]) -> list[dict[str, Any]]:
    return [dict(zip(FILL_FIELDS, fill, strict=True)) for fill in fills]


def reply(number: int | None, outcome: dict[str, Any]) -> bytes:
    message = encode({"type": "reply", "id": number, **outcome})
    if len(message) > MAX_REPLY_BYTES:
        return refusal(number, Rejected("too_large", f"the answer would pass {MAX_REPLY_BYTES:,} bytes"))
    return message


def refusal(number: int | None, why: Rejected) -> bytes:
    return reply(number, {"refused": plain(why)})


def attempt(work: Callable[[Any], Any], request: ops.Request) -> dict[str, Any]:
    """What would be the agent's own exception in-process is a refusal here, and never stops the market."""
    try:
        return {"result": work(request)}
    except Rejected as why:
        return {"refused": plain(why)}
    except MISTAKES as error:
        return {"refused": plain(Rejected(BAD_REQUEST, str(error)))}


class RemoteSeat:
    def __init__(self, seat: Seat, agent: RemoteTrader) -> None:
        self.seat = seat
        self.question = ""  # that of its latest turn
        self.agent = agent
        self.exchange = self.seat.world.exchange
        self.cancels_on_disconnect = False
        self.client = ""  # the name that the seat's latest process gave itself
        self.quiet = self.ahead = self.spawned = False  # as it said in its hello
        self.last_id = 0
        self.fill_count = 0
        self._fills: deque[NumberedFill] = deque(maxlen=KEPT_FILLS)
        self._replies: dict[int, tuple[int, bytes]] = {}  # the request's checksum and the reply, oldest first
        self._reply_bytes = 0
        self.seat.world.tape.forwarded[self.seat.account] = []  # it is emptied at each wait
        if self.seat.line is not None:
            self.seat.line.mistakes = MISTAKES

    def view(self, name: str | None = None) -> View:
        found: View = self._open(name).views[self.seat.name]
        return found

    def earlier_reply(self, request: ops.Command, payload: bytes) -> bytes | None:
        """None if the command is new."""
        if request.id > self.last_id:
            return None
        checksum, message = self._replies.get(request.id, (None, b""))
        if checksum == zlib.crc32(payload):
            return message
        advice = f"a new command needs an id above {self.last_id}, and a repeated one the very same bytes"
        return refusal(request.id, Rejected("stale_id", advice))

    def execute(self, request: ops.Command, payload: bytes) -> bytes:
        message = reply(request.id, attempt(self._command, request))
        self.last_id = request.id
        self._replies[request.id] = zlib.crc32(payload), message
        self._reply_bytes += len(message)
        while len(self._replies) > KEPT_REPLIES or self._reply_bytes > 2 * MAX_REPLY_BYTES:
            self._reply_bytes -= len(self._replies.pop(next(iter(self._replies)))[1])
        return message

    def execute_all(self, commands: Iterable[ops.Command], question: str | None) -> list[dict[str, Any]]:
        return [attempt(lambda each: self._command(each, question), each) for each in commands]

    def query(self, request: ops.Query) -> Any:
        if isinstance(request, ops.Fills):
            start = max(0, len(self._fills) - self.fill_count + request.after)
            return told_fills(islice(self._fills, min(start, KEPT_FILLS), min(start, KEPT_FILLS) + MAX_ROWS))
        if isinstance(request, ops.Outcomes):
            listed = self.exchange.question(request.question or self._open(None).name)
            return listed.tree.path[request.after : request.after + MAX_OUTCOMES]
        if isinstance(request, ops.Situation):
            return self._situations(request)
        if isinstance(request, ops.Questions):
            public = (each.public for each in self.seat.questions.values())
            return [{"name": q.name, "revealed": len(q.history), "last_outcome": q.outcome} for q in public]
        if isinstance(request, ops.Question):
            question = self._open(request.question)
            return plain(question.public.facts()) | {"tick": question.grid.tick, "first_id": question.tree.base}
        return plain(self._on_view(request, request.question))

    def new_fills(self) -> list[NumberedFill]:
        fills, forwarded = [], self.seat.world.tape.forwarded[self.seat.account]
        own_ids = {} if self.seat.line is None else self.seat.line.own_ids
        for timed in forwarded:
            self.fill_count += 1
            question = self.exchange.question_of(timed[1][3])
            fill = as_fill(timed, question.grid)
            fills.append((self.fill_count, question.name, fill.time, own_ids.get(fill.order, fill.order), *fill[2:]))
        forwarded.clear()
        self._fills.extend(fills)
        return fills

    def _open(self, name: str | None) -> OpenQuestion:
        questions = self.seat.questions
        if name is None:
            name = self.question if self.question in questions else next(iter(questions), "")
        if name not in questions:
            advice = suggest(name, islice(questions, 100))
            raise Rejected("unknown_question", f"the seat trades no open question {name!r}; {advice}")
        return questions[name]

    def _command(self, request: ops.Command, question: str | None = None) -> Any:
        question = request.question or question
        if isinstance(request, ops.ViewCommand):
            before = self.seat.last_refusal
            result = self._on_view(request, question)
            if (why := self.seat.last_refusal) is not before and why is not None:
                raise Rejected(*why.args)
            return result
        if isinstance(request, ops.Batch):
            return self.execute_all(request.commands, question)
        if isinstance(request, ops.Target):
            targets = self._by_question(request.positions, question)
            return self._rebalance(targets, lambda situations: {k: targets[k] for k in situations}, request.lookahead)
        if isinstance(request, ops.Announce):
            self._announce(self._by_question(request.probabilities, question))
        elif isinstance(request, ops.CancelOnDisconnect):
            self.cancels_on_disconnect = request.on
        return True

    def _by_question(self, given: list[float] | dict[str, list[float]], name: str | None) -> dict[str, list[float]]:
        return given if isinstance(given, dict) else {self._open(name).name: given}

    def _announce(self, given: dict[str, list[float]]) -> None:
        """A seat across questions announces them all at once, so those that it leaves out stand as they are."""
        if not isinstance(self.agent, RemoteForecaster):
            raise ValueError("only a forecaster can announce")
        checked = {key: read_only(checked_forecast(each, self._open(key).layout)) for key, each in given.items()}
        if self.seat.across_questions:
            standing = {key: each.forecasts[self.seat.name] for key, each in self.seat.questions.items()}
            self.agent.announced = {
                key: None if each.missing else read_only(each.leaves) for key, each in standing.items()
            }
        self.agent.announced |= checked
        self.seat.hooks.revise(self.seat.name, [self._open(key) for key in checked])

    def _on_view(self, request: ops.Request, question: str | None) -> Any:
        view = self.view(question)
        member = getattr(view, str(request.__struct_config__.tag))
        if not callable(member):
            return member
        return member(*[_argument(view, key, getattr(request, key)) for key in ops.parameters(type(request))])

    def _situations(self, request: ops.Situation) -> dict[str, Any] | None:
        """Those in which it could trade now."""
        seen: dict[str, Any] = {}

        def look(given: Mapping[str, Situation]) -> dict[str, Any]:
            rounds = rebalancing.rounds(self.seat)
            seen.update({name: {**situations.describe(each), "rounds": rounds} for name, each in given.items()})
            return {}

        if request.questions is not None:
            self._rebalance(request.questions, look, request.lookahead)
            return seen
        self._rebalance([name := self._open(request.question).name], look, request.lookahead)
        return seen.get(name)

    def _rebalance(self, names: Iterable[str], rule: JointRule, lookahead: int) -> bool:
        questions = [self._open(name) for name in dict.fromkeys(names)]
        for question in questions:
            if self.seat.forecaster not in self.seat.forecasts(question):
                raise ValueError("there is no forecast to bet against")
            question.tree.check_length(lookahead)
        return rebalancing.rebalance_once(self.seat, questions, rule, lookahead)


def _argument(view: View, key: str, value: Any) -> Any:
    if type(value) is not list:
        return value
    if key == "contract":
        return view.contract(*value)
    if key in ("trades", "splits"):
        return [(_argument(view, "contract", row[0]), *row[1:]) for row in value]
    return value
