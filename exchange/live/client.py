"""exchange.connect: runs an agent in this process, on a market that another serves."""

import copy
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import AgentError, InputError
from ..sim.agent import Agent, Forecaster, Sceptic
from ..sim.simulation import own_traceback
from ..study import plugins, sources
from ..study.builder import Builder, Table, signature
from ..study.cast import TERMS
from . import tickets
from .protocol import plain
from .remote_view import RemoteView, TurnOver
from .session import Dismissed, Ended, Message, Session

ROLES: dict[str, type] = {"forecaster": Forecaster, "sceptic": Sceptic}


def connect(
    agent: Any,
    ticket: str | os.PathLike[str] | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    cancel_on_disconnect: bool = False,
    say: Callable[[str], None] = lambda text: None,
) -> dict[str, Any]:
    """Take a seat and play it to the end of the run. Returns the run's `steps` and `digest`.

    `agent` is a kind, a class or an instance. A class gets the seat's keys that it has parameters for, and `set`.
    """
    chosen = tickets.choose(plugins.title(agent)) if ticket is None else tickets.read(Path(ticket))
    if chosen.seats:
        raise InputError(f"{ticket} is the server's own ticket; use a seat's")
    say(f"Joining as {chosen.name} at {chosen.broker}")
    return join({"kind": agent}, Session(chosen), Path(), set or {}, cancel_on_disconnect)


def join(
    table: Table, session: Session, folder: Path, overrides: Mapping[str, Any] = {}, cancelling: bool = False
) -> Message:
    builder = Builder(plugins.title(table["kind"]), folder)
    say_bye = False
    try:
        factory = builder.find(table, "agent", plugins.AGENTS, Agent)
        welcome = session.hello()
        say_bye = True
        agent = _build(builder, factory, table["kind"], welcome, overrides)
        player = Player(session, welcome, agent, cancelling)
        while True:
            with suppress(TurnOver):
                player.play(session.next_turn())
    except Ended:
        assert session.end is not None
        return {key: session.end[key] for key in ("steps", "digest")}
    except Dismissed:
        say_bye = False  # the seat is another client's by now
        raise
    finally:
        session.close(say_bye)


def _build(builder: Builder, factory: Any, kind: Any, welcome: Message, overrides: Mapping[str, Any]) -> Any:
    name, role = welcome["name"], welcome["role"]
    if not issubclass(factory, ROLES.get(role, Agent)):
        raise InputError(f"{name} is a {role}'s seat, and {factory.__name__} is no {role.title()}")
    if issubclass(factory, Forecaster) and role != "forecaster":
        raise InputError(f"{name} is not a forecaster's seat; give it a forecaster's `kind` in the scenario")
    if isinstance(kind, Agent):
        return kind
    taken, open_ended = signature(factory)
    known = {*taken, *(key for base in ROLES.values() if issubclass(factory, base) for key in signature(base)[0])}
    table = {k: v for k, v in welcome["settings"].items() if k in known or (open_ended and k not in TERMS)}
    for key, value in overrides.items():
        sources.override(table, key, value)
    builder.outcomes = tuple(welcome["outcomes"])
    agent = builder.build(factory, table, name)
    if role == "sceptic" and agent.lookahead != welcome["lookahead"]:
        raise InputError(f"{name}'s seat has lookahead {welcome['lookahead']}, and the agent {agent.lookahead}")
    return agent


class Player:
    def __init__(self, session: Session, welcome: Message, agent: Any, cancelling: bool) -> None:
        self.session = session
        self.agent = agent
        self.view = RemoteView(session, welcome, agent)
        self.twin = copy.deepcopy((agent, self.view.rng)) if welcome["role"] == "sceptic" else None
        if cancelling:
            session.request("cancel_on_disconnect", {})

    def play(self, turn: Message) -> None:
        self.view.begin(turn)
        answer = None
        try:
            if turn["commands"] == 0:  # or an earlier client was killed in this turn, and its orders would be repeated
                answer = self._answer(turn)
        except InputError:
            raise
        except Exception as error:
            raise AgentError(f"{self.view.name} failed at step {turn['step']}:\n{own_traceback(error)}") from error
        if turn["waits"]:
            self.session.request("done", {"turn": turn["turn"], "answer": plain(answer)})

    def _answer(self, turn: Message) -> Any:
        if turn["kind"] == "forecast":
            return self.view.own_forecast()
        if turn["kind"] == "ideal" and self.twin is not None:
            return self.view.targets(self.twin[0].targets, turn["situation"], self.twin[1])
        (self.agent.on_margin_call if turn["kind"] == "margin_call" else self.agent.act)(self.view)
        return None
