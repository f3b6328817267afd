"""A seat as its client sees it: its turn, its random streams, and its requests."""

import random
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ...core.refusals import Rejected
from ...sim.situation import Situation
from ...sim.tape import Trade
from ...sim.views.account import MarginCall, Order
from .. import situations
from ..protocol import BAD_REQUEST, OPS, TURN_IS_OVER, as_asked, plain
from .questions import FollowedQuestions
from .session import Message, Session

OUTLIVE_A_STEP = ("cancel", "amend", "deposit", "withdraw")
MOST_CONTRACTS_HELD = 1000  # so that a `done` is never too large
RETURN_IDS = ("buy", "sell", "spend", "amend")
RESULTS: dict[str, Callable[[Any], Any]] = {
    "book": lambda levels: [tuple(level) for level in levels],
    "trades": lambda trades: [Trade(**trade) for trade in trades],
    "orders": lambda orders: [Order(**order) for order in orders],
    "positions": lambda held: {int(contract): quantity for contract, quantity in held.items()},
    "prices": lambda prices: np.array(prices, np.float64),
    "news": situations.heard,
    "margin_call": lambda call: call and MarginCall(**call),
}


class TurnOver(BaseException):
    """The agent asked about a step that has gone. Like Ended, it passes through the agent's own handlers."""


class RemoteAccount:
    """What the views on all a seat's questions share."""

    def __init__(self, session: Session, welcome: Message) -> None:
        self.session, self.welcome = session, welcome
        self.rng = np.random.default_rng(int(welcome["seeds"][0], 16))
        self.random = random.Random(int(welcome["seeds"][1], 16))
        self.questions = FollowedQuestions(welcome, self.query)
        self.turn: Message = {"step": 0}
        self.may_trade = False
        self.own_refusal: Rejected | None = None  # one that never reached the exchange
        self._held: tuple[str, Message] | None = None
        self._step = 0  # the latest that it has caught up with

    def begin(self, turn: Message) -> None:
        if turn["step"] < self.turn["step"]:
            raise TurnOver
        self.turn, self.may_trade, self._held = turn, turn["kind"] != "forecast", None
        if turn["step"] > self._step:
            self.questions.catch_up(turn)
            self._step = turn["step"]

    def query(self, op: str, fields: Message) -> Any:
        fields = plain(fields)
        self._send_held()
        reply = self._answered(op, fields) or self.session.request(op, {**fields, "step": self.turn["step"]})
        if "refused" not in reply:
            return RESULTS[op](reply["result"]) if op in RESULTS else reply["result"]
        refusal = Rejected(**reply["refused"])
        if refusal.reason in TURN_IS_OVER:
            raise TurnOver
        raise ValueError(refusal.message) if refusal.reason == BAD_REQUEST else refusal

    def command(self, op: str, fields: Message) -> Any:
        self._send_held()
        self.turn.pop("answers", None)
        reply = self.session.request(op, {**plain(fields), "step": None if op in OUTLIVE_A_STEP else self.turn["step"]})
        if "refused" not in reply:
            return reply["result"]
        refusal = Rejected(**reply["refused"])
        if refusal.reason == BAD_REQUEST:
            raise ValueError(refusal.message)
        self.own_refusal = refusal if refusal.reason in (*TURN_IS_OVER, "malformed", "too_large") else None
        return None if op in RETURN_IDS else False

    def command_later(self, op: str, fields: Message, contracts: int) -> None:
        """One whose result is not wanted. If it is the turn's last, it goes with `done`."""
        if not self.may_trade:
            raise AttributeError("the view cannot trade while a forecast is being made")
        if not self.turn["waits"] or contracts > MOST_CONTRACTS_HELD:
            self.command(op, fields)
        else:
            self._send_held()
            self.turn.pop("answers", None)
            self._held = op, fields

    def finish(self, answer: Any) -> None:
        commands = [] if self._held is None else [{"op": self._held[0], **plain(self._held[1])}]
        self.session.finish(self.turn["turn"], plain(answer), commands)

    def _send_held(self) -> None:
        if (held := self._held) is not None:
            self._held = None
            self.command(*held)

    def _answered(self, op: str, fields: Message) -> Message | None:
        """The answer that came with the turn, if one did and no command has followed."""
        if not (answers := self.turn.get("answers")) or fields.get("question") != self.turn["question"]:
            return None
        asked = as_asked(OPS[op](**fields))
        for answer in answers:
            if answer["query"] == asked:
                return cast(Message, answer)
        return None

    def situations(self, seen: Message, rng: np.random.Generator) -> dict[str, Situation]:
        return {name: situations.rebuild(each, self.questions.open[name].public, rng) for name, each in seen.items()}
