"""Reads a scenario's text into tables, and applies overrides to them."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, suggest
from .builder import TomlTable
from .per_copy import is_rule
from .plugins import split_kind, title
from .schema import Top

TOP_KEYS = Top.__dataclass_fields__
DEFAULT_SCEPTIC = "mixture"
MAX_FILE_BYTES = 64 * 10**6
MAX_DEPTH = 50  # of tables and lists within each other
NOT_TEXT = re.compile(r"[\ud800-\udfff]")  # what Python makes of a command line in another encoding
Source = str | os.PathLike[str] | Mapping[str, Any]


@cache
def shipped(*folders: str) -> dict[str, Path]:
    """The scenarios (in ".") and studies (in "studies") that come with the package, by name."""
    root = Path(str(files("exchange_scenarios")))
    return {
        path.stem: path
        for folder in folders or (".", "studies")
        for path in sorted(root.joinpath(folder).glob("*.toml"))
    }


def read(source: Source, in_folder: str = "scenario.toml") -> tuple[TomlTable, str, Path]:
    """The tables, the name to give in messages, and the folder that relative paths start from."""
    if isinstance(source, Mapping):
        return plain_values(source, "scenario"), "scenario", Path()
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a scenario must be a path, a shipped name or a dict; got {source!r}")
    path = Path(source)
    if str(source) not in shipped():
        path = next((path / name for name in (in_folder, "scenario.toml") if os.path.isfile(path / name)), path)
    name = str(path)
    if not os.path.isfile(path):
        if name not in shipped():
            raise InputError(f"{name}: no such file or shipped scenario; {suggest(name, shipped())}")
        path = shipped()[name]
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{name}: a scenario or study file has {MAX_FILE_BYTES // 10**6} MB at most")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{name}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: not valid TOML: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    return plain_values(tables, name), name, path.parent


def override(tables: TomlTable, key: str, value: Any) -> None:
    """Set a dotted key, in which agents and questions go by their names, and news by its number from 0.

    None removes the key."""
    if not isinstance(key, str) or key.count(".") >= MAX_DEPTH:
        raise InputError(f"cannot set {key!r}: a key is text such as market.tick, of {MAX_DEPTH} parts at most")
    table, rest = tables, key
    kind = key.partition(".")[0]
    if kind in NAMED_TABLES and kind != key and isinstance(tables.get(kind), list):
        named = {NAMED_TABLES[kind](at, each): each for at, each in enumerate(tables[kind]) if isinstance(each, dict)}
        name = max((name for name in named if key.startswith(f"{kind}.{name}.")), key=len, default=None)
        if key.removeprefix("agents.") in named:
            raise InputError(f"cannot set {key}: write {key}.KEY; to leave the agent out, set {key}.count to 0")
        if name is None:
            raise InputError(f"cannot set {key}: write {kind}.NAME.KEY; {suggest(key.split('.')[1], named)}")
        table, rest = named[name], key.removeprefix(f"{kind}.{name}.")
    *parents, last = rest.split(".")
    if parents and is_rule({last: value}):  # a rule takes the place of a plain value, or of another rule
        holder: Any = table
        for parent in parents[:-1]:
            holder = holder.get(parent) if isinstance(holder, dict) else None
        old = holder.get(parents[-1]) if kind == "agents" and isinstance(holder, dict) else {}
        if not isinstance(old, dict) or (is_rule(old) and last not in old):
            holder[parents[-1]] = {}
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise InputError(f"cannot set {key}: {parent} is not a table")
    if value is None:
        table.pop(last, None)
    else:
        table[last] = _from_here(last, plain_values(value, key))


def _from_here(key: str, value: Any) -> Any:
    """A file named in an override is looked for in the current folder first, and then beside the scenario."""
    if isinstance(value, dict):
        return {inner: _from_here(inner, item) for inner, item in value.items()}
    if isinstance(value, list):
        return [_from_here(key, item) for item in value]
    if key in ("path", "kind") and isinstance(value, str):
        file = split_kind(value)[0] if key == "kind" else value
        if os.path.isfile(file):
            return os.path.abspath(file) + value.removeprefix(file)
    return value


def add_agent(tables: TomlTable, name: str, given: Any) -> None:
    """An instance, a class or a table, in the place of any agent of that name."""
    table = {**(plain_values(given, f"agents.{name}") if isinstance(given, Mapping) else {"kind": given}), "name": name}
    if isinstance(agents := tables.setdefault("agents", []), list):
        same = [at for at, each in enumerate(agents) if isinstance(each, dict) and agent_name(each) == name]
        agents[slice(same[0], same[0] + 1) if same else slice(len(agents), None)] = [table]


def agent_name(table: TomlTable) -> str:
    return str(table["name"]) if "name" in table else title(table.get("kind", DEFAULT_SCEPTIC))


def group_name(table: TomlTable) -> str:
    """That of a table of questions. One that reads a file goes by the file's name."""
    if "path" not in table:
        return str(table.get("name", ""))
    return str(table.get("group") or Path(str(table["path"])).name.partition(".")[0])


NAMED_TABLES: dict[str, Callable[[int, TomlTable], str]] = {
    "agents": lambda _, table: agent_name(table),
    "questions": lambda _, table: group_name(table),
    "news": lambda number, _: str(number),
}


def plain_values(value: Any, where: str, depth: int = 0) -> Any:
    """A copy made of the types that TOML has. `where` names the value in messages."""
    if depth > MAX_DEPTH:
        raise InputError(f"{where}: tables and lists are nested more than {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        return {key: plain_values(item, where, depth + 1) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        return [plain_values(item, where, depth + 1) for item in value]
    if isinstance(value, str) and NOT_TEXT.search(value):
        raise InputError(f"{where}: {value!r} is not UTF-8 text")
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
