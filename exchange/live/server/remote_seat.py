"""Carries out one seat's requests, on the very view that the agent would have in-process."""

import zlib
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import Any

from ...arrays import Floats
from ...core.refusals import Rejected
from ...sim import execution
from ...sim.agent import checked_forecast
from ...sim.situation import Situation
from ...sim.views.trading import View
from .. import protocol as ops
from .. import situations
from ..protocol import BAD_REQUEST, MAX_REPLY_BYTES, MAX_ROWS, encode, plain
from .standins import RemoteForecaster, RemoteTrader

KEPT_REPLIES = 1000
KEPT_FILLS = 10_000
MAX_OUTCOMES = 100_000  # in one reply
MISTAKES = ValueError, ArithmeticError, TypeError
ENVELOPE = len(ops.Request.__struct_fields__)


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
    def __init__(self, view: View, agent: RemoteTrader) -> None:
        self.view = view
        self.seat = view._seat
        self.agent = agent
        self.exchange = self.seat.world.exchange
        self.cancels_on_disconnect = False
        self.client = ""  # the name that the seat's latest process gave itself
        self.last_id = 0
        self.fill_count = 0
        self._fills: deque[dict[str, Any]] = deque(maxlen=KEPT_FILLS)
        self._replies: dict[int, tuple[int, bytes]] = {}  # the request's checksum and the reply, oldest first
        self._reply_bytes = 0
        self.seat.world.tape.unread[self.seat.account] = deque()  # unbounded, since it is emptied at each wait
        if self.seat.line is not None:
            self.seat.line.mistakes = MISTAKES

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

    def query(self, request: ops.Query) -> Any:
        if isinstance(request, ops.Fills):
            start = max(0, len(self._fills) - self.fill_count + request.after)
            return list(islice(self._fills, min(start, KEPT_FILLS), min(start, KEPT_FILLS) + MAX_ROWS))
        if isinstance(request, ops.Outcomes):
            history = self.view.history
            return history[min(request.after, len(history)) :][:MAX_OUTCOMES].tolist()
        if isinstance(request, ops.Situation):
            return self._situation(request.lookahead)
        return plain(self._on_view(request))

    def new_fills(self) -> list[dict[str, Any]]:
        fills = [{"number": n, **fill._asdict()} for n, fill in enumerate(self.view.fills(), self.fill_count + 1)]
        self.fill_count += len(fills)
        self._fills.extend(fills)
        return fills

    def _command(self, request: ops.Command) -> Any:
        if isinstance(request, ops.ViewCommand):
            before = self.seat.last_refusal
            result = self._on_view(request)
            if (why := self.seat.last_refusal) is not before and why is not None:
                raise Rejected(*why.args)
            return result
        if isinstance(request, ops.Batch):
            return [attempt(self._command, each) for each in request.commands]
        if isinstance(request, ops.Target):
            return self._rebalance(lambda _: request.positions, request.lookahead)
        if isinstance(request, ops.Announce):
            if isinstance(self.agent, RemoteForecaster):
                self.agent.announced = checked_forecast(request.probabilities, self.view.layout)
            self.view.announce()
        elif isinstance(request, ops.CancelOnDisconnect):
            self.cancels_on_disconnect = request.on
        return True

    def _on_view(self, request: Any) -> Any:
        member = getattr(self.view, request.__struct_config__.tag)
        if not callable(member):
            return member
        return member(*[self._argument(key, getattr(request, key)) for key in request.__struct_fields__[:-ENVELOPE]])

    def _argument(self, key: str, value: Any) -> Any:
        if type(value) is not list:
            return value
        if key == "contract":
            return self.view.contract(*value)
        if key in ("trades", "splits"):
            return [(self._argument("contract", row[0]), *row[1:]) for row in value]
        return value

    def _situation(self, lookahead: int) -> dict[str, Any] | None:
        """None if it could not trade now."""
        seen: list[dict[str, Any]] = []

        def look(situation: Situation) -> Floats:
            seen.append({**situations.describe(situation), "rounds": execution.rounds(self.seat)})
            return situation.holdings

        self._rebalance(look, lookahead)
        return seen[0] if seen else None

    def _rebalance(self, rule: Callable[[Situation], Any], lookahead: int) -> bool:
        if self.seat.forecaster not in self.seat.forecasts:
            raise ValueError("there is no forecast to bet against")
        return execution.rebalance_once(self.seat, rule, self.exchange.tree.check_length(lookahead))
