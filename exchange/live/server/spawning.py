"""Starts a scenario's remote agents as processes of their own. Run as a module, it is one of those."""

import json
import math
import os
import sys
from pathlib import Path

import msgspec

from ...errors import AgentError, InputError
from ...scenario.scenario import Scenario
from ..client.agent_loader import AgentLoader
from ..client.connect import join
from ..client.session import Dismissed, Session
from ..subprocesses import Child, take_orders
from ..tickets import Ticket, login
from . import roster

FAILED = 1


class Spawned:
    """A seat that names no kind is left for someone else to take."""

    def __init__(self, scenario: Scenario, tickets: dict[str, Ticket]) -> None:
        kinds = {name: roster.table_of(scenario, name).get("kind") for name in roster.kinds(scenario)}
        for name, kind in kinds.items():
            if not isinstance(kind, str | None):
                raise InputError(
                    f'{scenario.participants.places[name]}.kind: to be spawned, it must be text: "file.py:Class"'
                )
        folder = str(scenario.builder.folder.resolve())
        self.children = {
            name: Child("server.spawning", [kind, msgspec.to_builtins(tickets[login(name)]), folder])
            for name, kind in kinds.items()
            if kind is not None
        }

    def check(self) -> None:
        """An agent's exception stops the run, as it would in-process. A killed agent only leaves its seat."""
        for name, child in self.children.items():
            if child.process.poll() == FAILED:
                raise AgentError(child.answer() or f"{name} failed")

    def close(self) -> None:
        for child in self.children.values():
            child.stop()


if __name__ == "__main__":
    kind, ticket, folder = take_orders()
    with os.fdopen(os.dup(1), "w") as to_parent:
        os.dup2(2, 1)  # what agents print must spoil neither that pipe nor --json
        sys.stdout = sys.stderr
        try:
            join(AgentLoader(kind, Path(folder), {}), Session(msgspec.convert(ticket, Ticket), math.inf))
        except Dismissed:
            pass  # someone else has taken the seat
        except (AgentError, InputError) as error:
            print(json.dumps(str(error)[-4000:]), file=to_parent)
            sys.exit(FAILED)
