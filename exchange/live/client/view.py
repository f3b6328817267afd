"""A View whose market is in another process."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cache
from inspect import Signature, signature
from typing import Any, SupportsIndex

from ...arrays import Floats, Integers
from ...core.inputs import whole
from ...core.refusals import Rejected
from ...core.tree import Label
from ...sim.agent import Forecaster
from ...sim.model import Model
from ...sim.open_question import checked_forecast
from ...sim.posterior import posterior
from ...sim.question import Question
from ...sim.situation import JointRule, Rule
from ...sim.tape import Fill
from ...sim.targets import ask_joint_rule, one_by_one
from ...sim.views.questions import Views
from ...sim.world import Calendar
from ...theory.layout import Layout, layout
from .. import protocol as ops
from ..protocol import OPS
from .account import RemoteAccount
from .questions import Followed
from .session import Message

PROPERTIES = ("cash", "free_collateral", "reserve", "margin_call", "news")


@cache
def _signature(op: str) -> Signature:
    whole = signature(OPS[op])
    return whole.replace(parameters=[each for each in whole.parameters.values() if each.kind != each.KEYWORD_ONLY])


@cache
def _names(op: str, count: int, keywords: tuple[str, ...]) -> tuple[str, ...]:
    """Of the arguments in a call of this shape. It raises TypeError as a method would."""
    _signature(op).bind(*range(count), **dict.fromkeys(keywords))
    return *ops.parameters(OPS[op])[:count], *keywords


def _fields(op: str, given: tuple[Any, ...], named: Message) -> Message:
    return dict(zip(_names(op, len(given), tuple(named)), (*given, *named.values()), strict=True))


class RemoteView:
    """What is not defined here is a request of the same name, which the server puts to the real View."""

    def __init__(self, account: RemoteAccount, followed: Followed, agent: Any) -> None:
        self._account, self._followed, self._agent = account, followed, agent
        self.question = question = followed.public
        self.name, self.tick, self.lot = account.welcome["name"], followed.tick, account.welcome["lot"]
        self.outcomes, self.horizon = question.outcomes, question.horizon
        self.rng, self.random = account.rng, account.random

    def __getattr__(self, name: str) -> Any:
        op = OPS.get(name, ops.Request)
        if name in PROPERTIES:
            return self._query(name, {})
        if issubclass(op, ops.ViewQuery):
            return lambda *given, **named: self._query(name, _fields(name, given, named))
        if issubclass(op, ops.ViewCommand) and self._account.may_trade:
            return lambda *given, **named: self._command(name, _fields(name, given, named))
        raise AttributeError(f"the view has no attribute {name!r}")

    @property
    def step(self) -> int:
        return int(self._account.turn["step"])

    @property
    def time(self) -> float:
        return float(self._account.turn["time"])

    @property
    def now(self) -> datetime | None:
        if (calendar := self._account.welcome["calendar"]) is None:
            return None
        return Calendar(datetime.fromisoformat(calendar[0]), timedelta(seconds=calendar[1])).at(
            max(self.time, self.step)
        )

    @property
    def woken_by(self) -> tuple[str, ...]:
        return tuple(self._account.turn["woken_by"])

    @property
    def woken_for(self) -> list[Question]:
        names = self._account.turn.get("woken_for", [self.question])
        return [self._account.questions.open[name].public for name in names]

    @property
    def questions(self) -> Mapping[str, "RemoteView"]:
        followed = self._account.questions.open
        return Views(followed, lambda each: RemoteView(self._account, each, self._agent))

    @property
    def layout(self) -> Layout:
        return layout(len(self.outcomes), self.horizon)

    @property
    def history(self) -> Integers:
        return self.question.history

    @property
    def path(self) -> list[Label]:
        return [self.outcomes[outcome] for outcome in self._followed.tree.path]

    @property
    def last_outcome(self) -> Label | None:
        return self.question.outcome

    @property
    def last_refusal(self) -> Rejected | None:
        return self._account.own_refusal or ((found := self._query("last_refusal", {})) and Rejected(**found))

    def contract(self, *prefix: Label) -> int:
        return self._followed.tree.contract(prefix)

    def contracts(self, length: SupportsIndex = 1) -> range:
        return self._followed.tree.contracts(whole(length, "a length"))

    def prefix(self, contract: SupportsIndex) -> tuple[Label, ...]:
        number, tree = whole(contract, "a contract id"), self._followed.tree
        if not tree.base <= number < tree.end:
            tree = (self._account.questions.of(number) or self._followed).tree
        return tree.prefix(number, tree.listed_depth(number))

    def posterior(self, model: Model, horizon: SupportsIndex) -> Floats:
        return posterior(model, self.question, self.history, horizon.__index__(), self.news)

    def fills(self) -> list[Fill]:
        return self._account.questions.take_fills(self._followed)

    def quote_forecast(self, spread: float = 0.0, size: float | None = None) -> None:
        prices = self.prices()
        fields = {"bids": prices - spread / 2, "asks": prices + spread / 2, "size": size}
        self._account.command_later("quote", {**fields, "question": self.question.name}, len(prices))

    def announce(self) -> None:
        if not isinstance(self._agent, Forecaster):
            raise ValueError("only a forecaster can announce")
        views = self.questions if self._agent.across_questions else {self.question: self}
        self._command("announce", {"probabilities": {name: each.own_forecast() for name, each in views.items()}})

    def own_forecast(self) -> list[float]:
        allowed, self._account.may_trade = self._account.may_trade, False
        try:
            return list(checked_forecast(self._agent.forecast(self), self.layout))
        finally:
            self._account.may_trade = allowed

    def rebalance(self, rule: Rule, lookahead: int) -> None:
        self._rebalance([self.question], one_by_one(rule), lookahead)

    def rebalance_all(self, rule: JointRule, lookahead: int) -> None:
        self._rebalance(self.woken_for, rule, lookahead)

    def _rebalance(self, questions: list[Question], rule: JointRule, lookahead: int) -> None:
        rounds = 0
        while seen := self._query("situation", {"lookahead": lookahead, "questions": questions}):
            wanted = ask_joint_rule(rule, self._account.situations(seen, self.rng))
            targets = {each.question: list(each.positions) for each in wanted}
            fields, rounds = {"positions": targets, "lookahead": lookahead}, rounds + 1
            if rounds == next(iter(seen.values()))["rounds"]:
                return self._account.command_later("target", fields, sum(map(len, targets.values())))
            if not self._command("target", fields):
                break
        return None

    def _query(self, op: str, fields: Message) -> Any:
        return self._account.query(op, {**fields, "question": self.question.name})

    def _command(self, op: str, fields: Message) -> Any:
        return self._account.command(op, {**fields, "question": self.question.name})
