"""Puts different kinds of agent in one seat, when a sweep varies `agents.NAME.kind` or all of `agents.NAME`."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..errors import InputError
from ..scenario import plugins, sources
from ..scenario.builder import Builder, TomlTable
from ..scenario.overrides import agent_tables, keys_taken
from ..scenario.participants import TERMS


class Entrants:
    """Each entrant keeps those of the seat's keys that it takes, and drops those that only another kind takes."""

    def __init__(
        self, scenario: sources.Source, agents: Mapping[str, Any], fixed: Mapping[str, Any], vary: Mapping[str, Any]
    ) -> None:
        tables, name, folder = sources.read(scenario)
        self._builder = Builder(name, folder)
        for agent, given in agents.items():
            sources.add_agent(tables, agent, given)
        named = {sources.agent_name(table): table for table in agent_tables(tables)}
        self.seats: dict[str, str] = {}  # by varied key, its agent's name
        self.given: dict[str, TomlTable] = {}  # by that name
        self._taken: dict[str, set[str]] = {}  # by that name, the keys that any of its kinds takes
        for agent, table in named.items():
            place = f"agents.{agent}"
            if place in vary and f"{place}.kind" in vary:
                raise InputError(f"{place} and {place}.kind are both varied; choose one")
            for key in {place, f"{place}.kind"} & vary.keys():
                own = {each.removeprefix(f"{place}."): v for each, v in fixed.items() if each.startswith(f"{place}.")}
                self.seats[key], self.given[agent] = agent, table | own
                kinds = [self._table(key, value)["kind"] for value in vary[key]]
                taken = set[str]().union(*(self._keys(agent, kind) for kind in kinds))
                with suppress(InputError):  # the kind that they replace need not exist
                    taken |= self._keys(agent, table["kind"]) if "kind" in table else set()
                self._taken[agent] = taken - set(TERMS)

    def overrides(self, cell: Mapping[str, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, agent in self.seats.items():
            table = self._table(key, cell[key])
            others = self._taken[agent] - self._keys(agent, table["kind"])
            dropped = [each for each in self.given[agent] if each.partition(".")[0] in others]
            keys = {"name": agent, **dict.fromkeys(each.partition(".")[0] for each in dropped), **table}
            found |= {f"agents.{agent}.{each}": value for each, value in keys.items()}
        return found | {key: value for key, value in cell.items() if key not in self.seats}

    def _table(self, key: str, value: Any) -> TomlTable:
        table = value if isinstance(value, dict) and key == f"agents.{self.seats[key]}" else {"kind": value}
        if "name" in table:
            raise InputError(f"vary.{key}: an entrant takes the seat's name, so it can have none of its own")
        return {"kind": self.given[self.seats[key]].get("kind"), **table}

    def _keys(self, agent: str, kind: Any) -> set[str]:
        table: TomlTable = {}
        sources.override({"agent": table}, "agent.kind", kind)  # which looks for a file in the current folder first
        return keys_taken(self._builder, agent, table.get("kind"), self.given[agent])


def entrant_label(value: Any) -> str:
    """As a call would be written: `Maker(spread=0.02)`."""
    if not isinstance(value, dict):
        return plugins.title(value)
    keys = ", ".join(f"{key}={json.dumps(each, default=plugins.title)}" for key, each in value.items() if key != "kind")
    return f"{plugins.title(value['kind'])}({keys})".removesuffix("()") if "kind" in value else keys or "as it is"
