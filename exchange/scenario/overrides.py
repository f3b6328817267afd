"""What a scenario's overrides mean for its agents, which depends on the keys that each kind takes."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from ..errors import InputError
from ..sim.agent import Agent, Forecaster, Population, Sceptic
from . import plugins
from .builder import Builder, TomlTable, signature
from .participants import TERMS
from .schema import Market
from .sources import TOP_KEYS, agent_name


def agent_tables(tables: TomlTable) -> list[TomlTable]:
    listed = tables.get("agents")
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def keys_taken(builder: Builder, name: str, kind: Any, given: Iterable[str]) -> set[str]:
    """A kind's own keys. One whose constructor takes any keyword has all that are `given`."""
    if isinstance(kind, Agent | Population):
        return set()
    factory = builder.find({"kind": kind}, f"agents.{name}", plugins.AGENTS, Agent, Population)
    keys, takes_any = signature(factory)
    inherited = (key for base in (Forecaster, Sceptic) if issubclass(factory, base) for key in signature(base)[0])
    return {*keys, *inherited, *(each.partition(".")[0] for each in given if takes_any)}


def drop_old_keys(builder: Builder, table: TomlTable, before: TomlTable, overridden: Collection[str]) -> None:
    """Where an agent's kind has been replaced, the keys that only its old kind took go too, unless they were set."""
    if "kind" not in table or "kind" not in before or table["kind"] is before["kind"]:
        return
    name = agent_name(before)
    with suppress(InputError):  # the old kind need not exist, and a fault in the new one is reported in its turn
        old, new = (keys_taken(builder, name, each["kind"], before) for each in (before, table))
        for key in old - new - {*TERMS}:
            if not any(f"{each}.".startswith(f"agents.{name}.{key}.") for each in overridden):
                table.pop(key, None)


def refuse_bare_keys(builder: Builder, tables: TomlTable, overridden: Iterable[str]) -> None:
    """A key of an agent or of the market needs its table's name in front."""
    for key in overridden:
        if (first := key.partition(".")[0]) in TOP_KEYS or first not in tables:
            continue
        places = [f"market.{key}"] * (first in Market.__dataclass_fields__)
        for table in agent_tables(tables):
            name, keys = agent_name(table), {*table, *TERMS}
            with suppress(InputError):
                keys |= keys_taken(builder, name, table["kind"], ()) if "kind" in table else set()
            places += [f"agents.{name}.{key}"] * (first in keys)
        if places:
            raise InputError(f"cannot set {key}: did you mean {' or '.join(map(repr, places[:4]))}?")
