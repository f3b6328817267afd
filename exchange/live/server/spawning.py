"""Starts a scenario's remote agents as processes of their own."""

import msgspec

from ...errors import AgentError, InputError
from ...scenario.scenario import Scenario
from ..subprocesses import FAILED, Child
from ..tickets import Ticket, login
from . import roster

MODULE = "client.spawned"
MOST_EARLY = 4  # processes that load while the broker starts. Many more could starve it until connecting times out


class Spawned:
    """A seat that names no kind is left for someone else to take."""

    def __init__(self, scenario: Scenario) -> None:
        kinds = {name: roster.table_of(scenario, name).get("kind") for name in roster.kinds(scenario)}
        for name, kind in kinds.items():
            if not isinstance(kind, str | None):
                raise InputError(
                    f'{scenario.participants.places[name]}.kind: to be spawned, it must be text: "file.py:Class"'
                )
        self.folder = str(scenario.builder.folder.resolve())
        self.kinds = {name: kind for name, kind in kinds.items() if kind is not None}
        self.children = {name: Child(MODULE) for name in list(self.kinds)[:MOST_EARLY]}

    def seat(self, tickets: dict[str, Ticket]) -> None:
        for name, kind in self.kinds.items():
            child = self.children[name] = self.children.get(name) or Child(MODULE)
            child.order([kind, msgspec.to_builtins(tickets[login(name)]), self.folder])

    def check(self) -> None:
        """An agent's exception stops the run, as it would in-process. A killed agent only leaves its seat."""
        for name, child in self.children.items():
            if child.process.poll() == FAILED:
                raise AgentError(child.answer() or f"{name} failed")

    def close(self) -> None:
        for child in self.children.values():
            child.stop()
