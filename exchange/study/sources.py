"""Reads a scenario's text into tables, and applies overrides to them."""

import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, suggest
from .builder import Table
from .plugins import split_kind, title

DEFAULT_SCEPTIC = "mixture"
Source = str | os.PathLike[str] | Mapping[str, Any]


def shipped(*folders: str) -> dict[str, Path]:
    """The scenarios (in ".") and studies (in "studies") that come with the package, by name."""
    root = Path(str(files("exchange_scenarios")))
    return {
        path.stem: path
        for folder in folders or (".", "studies")
        for path in sorted(root.joinpath(folder).glob("*.toml"))
    }


def read(source: Source, in_folder: str = "scenario.toml") -> tuple[Table, str, Path]:
    """The tables, the name to give in messages, and the folder that relative paths start from."""
    if isinstance(source, Mapping):
        return plain_values(source), "scenario", Path()
    path = Path(source)
    if str(source) not in shipped():
        path = next((path / name for name in (in_folder, "scenario.toml") if (path / name).is_file()), path)
    name = str(path)
    if not path.is_file():
        if name not in shipped():
            raise InputError(f"{name}: no such file or shipped scenario; {suggest(name, shipped())}")
        path = shipped()[name]
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")), name, path.parent
    except UnicodeDecodeError:
        raise InputError(f"{name}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name}: not valid TOML: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def override(tables: Table, key: str, value: Any) -> None:
    """Set a dotted key, in which an agent goes by its name. None removes the key."""
    table, rest = tables, key
    if key.startswith("agents.") and isinstance(tables.get("agents"), list):
        agents = {agent_name(each): each for each in tables["agents"] if isinstance(each, dict)}
        name = max((name for name in agents if key.startswith(f"agents.{name}.")), key=len, default=None)
        if key.removeprefix("agents.") in agents:
            raise InputError(f"cannot set {key}: write {key}.KEY; to leave the agent out, set {key}.count to 0")
        if name is None:
            raise InputError(f"cannot set {key}: write agents.NAME.KEY; {suggest(key.split('.')[1], agents)}")
        table, rest = agents[name], key.removeprefix(f"agents.{name}.")
    *parents, last = rest.split(".")
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise InputError(f"cannot set {key}: {parent} is not a table")
    if value is None:
        table.pop(last, None)
    else:
        table[last] = _from_here(last, plain_values(value))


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


def add_agent(tables: Table, name: str, given: Any) -> None:
    """An instance, a class or a table, in the place of any agent of that name."""
    table = {**(plain_values(given) if isinstance(given, Mapping) else {"kind": given}), "name": name}
    if isinstance(agents := tables.setdefault("agents", []), list):
        same = [at for at, each in enumerate(agents) if isinstance(each, dict) and agent_name(each) == name]
        agents[slice(same[0], same[0] + 1) if same else slice(len(agents), None)] = [table]


def agent_name(table: Table) -> str:
    return str(table["name"]) if "name" in table else title(table.get("kind", DEFAULT_SCEPTIC))


def plain_values(value: Any) -> Any:
    """A copy made of the types that TOML has."""
    if isinstance(value, Mapping):
        return {key: plain_values(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        return [plain_values(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
