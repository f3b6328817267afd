"""The agent that a client brings, built to fit the seat that it gets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...scenario import plugins, sources
from ...scenario.builder import Builder, signature
from ...scenario.participants import TERMS
from ...sim.agent import Agent, Forecaster, Sceptic
from .session import Message

ROLES: dict[str, type] = {"forecaster": Forecaster, "sceptic": Sceptic}


class AgentLoader:
    def __init__(self, kind: Any, folder: Path, overrides: Mapping[str, Any]) -> None:
        self.kind = kind
        self.overrides = overrides
        self.builder = Builder(plugins.title(kind), folder)
        self.factory = self.builder.find({"kind": kind}, "agent", plugins.AGENTS, Agent)

    def build(self, welcome: Message) -> Any:
        name, role, factory = welcome["name"], welcome["role"], self.factory
        if not issubclass(factory, ROLES.get(role, Agent)):
            raise InputError(f"{name} is a {role}'s seat, and {factory.__name__} is no {role.title()}")
        if issubclass(factory, Forecaster) and role != "forecaster":
            raise InputError(f"{name} is not a forecaster's seat; give it a forecaster's `kind` in the scenario")
        if isinstance(self.kind, Agent):
            return self.kind
        taken, open_ended = signature(factory)
        known = {*taken, *(key for base in ROLES.values() if issubclass(factory, base) for key in signature(base)[0])}
        table = {k: v for k, v in welcome["settings"].items() if k in known or (open_ended and k not in TERMS)}
        for key, value in self.overrides.items():
            sources.override(table, key, value)
        self.builder.outcomes = tuple(welcome["outcomes"])
        agent = self.builder.build(factory, table, name)
        if role == "sceptic" and agent.lookahead != welcome["lookahead"]:
            raise InputError(f"{name}'s seat has lookahead {welcome['lookahead']}, and the agent {agent.lookahead}")
        return agent
