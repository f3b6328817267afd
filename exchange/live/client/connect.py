"""exchange.connect: runs an agent in this process, on a market that another serves."""

import copy
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import AgentError, InputError
from ...scenario import plugins
from ...sim.simulation import own_traceback
from .. import tickets
from ..protocol import plain
from .agent_loader import AgentLoader
from .session import Dismissed, Ended, Message, Session
from .view import RemoteView, TurnOver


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
    loader = AgentLoader(agent, Path(), set or {})
    chosen = tickets.choose(None if ticket is None else Path(ticket), plugins.title(agent))
    say(f"Joining as {chosen.name} at {chosen.broker}")
    return join(loader, Session(chosen), cancel_on_disconnect)


def join(loader: AgentLoader, session: Session, cancelling: bool = False) -> Message:
    say_bye = False
    try:
        welcome = session.hello()
        say_bye = True
        player = Player(session, welcome, loader.build(welcome), cancelling)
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
