"""Finds the class that a scenario's `kind` names."""

import importlib
import os
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from ..errors import suggest
from ..sim.simulation import own_traceback
from .importing import OWN_PACKAGES, Importer

AGENTS = "exchange.agents"
MODELS = "exchange.models"


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=group)}


def split_kind(kind: str) -> tuple[str, str]:
    """(file or module, class). The first is empty for a registered name."""
    home, _, name = kind.rpartition(":")
    return home, name


def title(kind: object) -> str:
    """A kind as text, even if it was given as a class or an instance."""
    return kind if isinstance(kind, str) else (kind if isinstance(kind, type) else type(kind)).__name__


def find(kind: str, group: str, folder: Path, importer: Callable[[Path], Importer]) -> type:
    """`kind` is a registered name, "file.py:Class" (relative to `folder`) or "module:Class".

    `importer` gives the one for a file's own folder.
    """
    home, name = split_kind(kind)
    if not home:
        if kind.endswith(".py"):
            raise ValueError(f'name the class too, as in "{kind}:MyClass"')
        if kind not in registered(group):
            raise ValueError(f"unknown kind {kind!r}; {suggest(kind, sorted(registered(group)))}")
        found: type = registered(group)[kind].load()
        return found
    if home.endswith(".py") and not os.path.isfile(folder / home):
        raise ValueError(f"there is no file {folder / home}")
    try:
        path = (folder / home).resolve()
        module = importer(path.parent).load(path) if home.endswith(".py") else importlib.import_module(home)
    except Exception as error:
        raise ValueError(f"{home} could not be imported:\n{own_traceback(error)}") from error
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if name not in classes:
        own = [key for key, value in classes.items() if value.__module__ == module.__name__]
        raise ValueError(f"{home} has no class {name!r}; {suggest(name, own)}")
    return classes[name]


def is_built_in(kind: object) -> bool:
    """Whether a kind is this package's own, so that using it runs nobody else's code."""
    points = [registered(group).get(kind) for group in (AGENTS, MODELS)] if isinstance(kind, str) else []
    homes = {point.module.partition(".")[0] for point in points if point is not None}
    return bool(homes) and homes <= OWN_PACKAGES
