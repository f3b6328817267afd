"""A View whose market is in another process."""

import random
from collections.abc import Callable
from functools import cache
from inspect import Signature, signature
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats, Integers
from ...core.exchange import Exchange
from ...core.refusals import Rejected
from ...core.tree import Label
from ...sim.agent import Forecaster, checked_forecast
from ...sim.history import History
from ...sim.model import Model
from ...sim.signals import Signal, posterior
from ...sim.situation import Rule
from ...sim.tape import KEPT, Fill, Trade
from ...sim.views.account import MarginCall, Order
from ...theory.layout import layout
from .. import protocol as ops
from .. import situations
from ..protocol import BAD_REQUEST, MAX_ROWS, OPS, TURN_IS_OVER, plain
from .session import Message, Session

PROPERTIES = ("cash", "free_collateral", "reserve", "margin_call", "news")
OUTLIVE_A_STEP = ("cancel", "amend", "deposit", "withdraw")
RETURN_IDS = ("buy", "sell", "spend", "amend")
RESULTS: dict[str, Callable[[Any], Any]] = {
    "book": lambda levels: [tuple(level) for level in levels],
    "trades": lambda trades: [Trade(**trade) for trade in trades],
    "orders": lambda orders: [Order(**order) for order in orders],
    "positions": lambda held: {int(contract): quantity for contract, quantity in held.items()},
    "prices": lambda prices: np.array(prices, np.float64),
    "news": lambda signals: tuple(Signal(**signal) for signal in signals),
    "margin_call": lambda call: call and MarginCall(**call),
}


class TurnOver(BaseException):
    """The agent asked about a step that has gone. Like Ended, it passes through the agent's own handlers."""


@cache
def _parameters(op: str) -> Signature:
    whole = signature(OPS[op])
    return whole.replace(parameters=[each for each in whole.parameters.values() if each.kind != each.KEYWORD_ONLY])


class RemoteView:
    """What is not defined here is a request of the same name, which the server puts to the real View."""

    def __init__(self, session: Session, welcome: Message, agent: Any) -> None:
        self._session = session
        self._agent = agent
        self._tree = Exchange(welcome["outcomes"], welcome["horizon"])  # rolled along, to number the contracts
        self._history = History()
        self._fills_read = 0
        self._own_refusal: Rejected | None = None  # one that never reached the exchange
        self._may_trade = False
        self.name, self.tick, self.lot = welcome["name"], welcome["tick"], welcome["lot"]
        self.outcomes, self.horizon = self._tree.tree.outcomes, welcome["horizon"]
        self.layout = layout(len(self.outcomes), self.horizon)
        self.contract, self.contracts, self.prefix = self._tree.contract, self._tree.contracts, self._tree.prefix
        self.rng = np.random.default_rng(int(welcome["seeds"][0], 16))
        self.random = random.Random(int(welcome["seeds"][1], 16))

    def begin(self, turn: Message) -> None:
        self.step, self.time, self.woken_by = turn["step"], turn["time"], tuple(turn["woken_by"])
        self._may_trade = turn["kind"] != "forecast"
        if self._tree.step > self.step:
            raise TurnOver
        while (behind := self.step - self._tree.step) > 0:
            last = [self.outcomes.index(turn["last_outcome"])]
            for outcome in last if behind == 1 else self._query("outcomes", {"after": len(self.history)})[:behind]:
                self._tree.reveal(self.outcomes[outcome])
                self._history.append(outcome)

    def __getattr__(self, name: str) -> Any:
        op = OPS.get(name, ops.Request)
        if name in PROPERTIES:
            return self._query(name, {})
        if issubclass(op, ops.ViewQuery):
            return lambda *given, **named: self._query(name, _parameters(name).bind(*given, **named).arguments)
        if issubclass(op, ops.ViewCommand) and self._may_trade:
            return lambda *given, **named: self._command(name, _parameters(name).bind(*given, **named).arguments)
        raise AttributeError(f"the view has no attribute {name!r}")

    @property
    def history(self) -> Integers:
        return self._history.outcomes

    @property
    def path(self) -> list[Label]:
        return self._tree.path

    @property
    def last_outcome(self) -> Label | None:
        return self.outcomes[self.history[-1]] if len(self.history) else None

    @property
    def last_refusal(self) -> Rejected | None:
        return self._own_refusal or ((found := self._query("last_refusal", {})) and Rejected(**found))

    def posterior(self, model: Model, horizon: SupportsIndex) -> Floats:
        return posterior(model, self.history, len(self.outcomes), horizon.__index__(), self.news)

    def fills(self) -> list[Fill]:
        found: list[Fill] = []
        while True:
            page = self._query("fills", {"after": self._fills_read})
            for fill in page:
                self._fills_read = fill.pop("number")
                found.append(Fill(**fill))
            if len(page) < MAX_ROWS:
                return found[-KEPT:]

    def announce(self) -> None:
        if not isinstance(self._agent, Forecaster):
            raise ValueError("only a forecaster can announce")
        self._command("announce", {"probabilities": self.own_forecast()})

    def own_forecast(self) -> Floats:
        allowed, self._may_trade = self._may_trade, False
        try:
            return checked_forecast(self._agent.forecast(self), self.layout)
        finally:
            self._may_trade = allowed

    def rebalance(self, rule: Rule, lookahead: int) -> None:
        rounds = 0
        while (seen := self._query("situation", {"lookahead": lookahead})) is not None:
            targets = self.targets(rule, seen, self.rng)
            rounds += 1
            if not self._command("target", {"positions": targets, "lookahead": lookahead}) or rounds == seen["rounds"]:
                break

    def targets(self, rule: Rule, seen: Message, rng: np.random.Generator) -> ArrayLike:
        return situations.rebuild(seen, self.outcomes, self.history, rng).ask_rule(rule)

    def _query(self, op: str, fields: Message) -> Any:
        reply = self._session.request(op, {**plain(fields), "step": self.step})
        if "refused" not in reply:
            return RESULTS[op](reply["result"]) if op in RESULTS else reply["result"]
        refusal = Rejected(**reply["refused"])
        if refusal.reason in TURN_IS_OVER:
            raise TurnOver
        raise ValueError(refusal.message) if refusal.reason == BAD_REQUEST else refusal

    def _command(self, op: str, fields: Message) -> Any:
        reply = self._session.request(op, {**plain(fields), "step": None if op in OUTLIVE_A_STEP else self.step})
        if "refused" not in reply:
            return reply["result"]
        refusal = Rejected(**reply["refused"])
        if refusal.reason == BAD_REQUEST:
            raise ValueError(refusal.message)
        self._own_refusal = refusal if refusal.reason in (*TURN_IS_OVER, "malformed", "too_large") else None
        return None if op in RETURN_IDS else False
