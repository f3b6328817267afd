"""Finds the class that a scenario's `kind` names."""

import ast
import hashlib
import importlib
import os
import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from ..errors import suggest
from ..sim.simulation import own_traceback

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


def find(kind: str, group: str, folder: Path) -> type:
    """`kind` is a registered name, "file.py:Class" (relative to `folder`) or "module:Class"."""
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
        module = _load_file(folder / home) if home.endswith(".py") else importlib.import_module(home)
    except Exception as error:
        raise ValueError(f"{home} could not be imported:\n{own_traceback(error)}") from error
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if name not in classes:
        own = [key for key, value in classes.items() if value.__module__ == module.__name__]
        raise ValueError(f"{home} has no class {name!r}; {suggest(name, own)}")
    return classes[name]


def _load_file(path: Path) -> ModuleType:
    """Runs the file afresh, so that edits take effect and no state passes from one run to the next."""
    path = path.resolve()
    name = "_exchange_user_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))  # for the file's own imports of its neighbours
    before = set(sys.modules)
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    finally:
        sys.path.remove(str(path.parent))
        for each in set(sys.modules) - before:  # so that they too are run afresh, and from the right folder
            if Path(getattr(sys.modules[each], "__file__", None) or "").parent == path.parent:
                del sys.modules[each]
    return module


def neighbours(path: Path) -> list[Path]:
    """The modules beside a Python file that it imports, directly or through each other."""
    found = [path] if path.suffix == ".py" else []
    for file in found:
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            for name in [node.module] if isinstance(node, ast.ImportFrom) else names:
                if (module := path.with_name(f"{name}.py")).is_file() and module not in found:
                    found.append(module)
    return found[1:]
