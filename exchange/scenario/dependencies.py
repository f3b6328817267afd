"""Finds the local files that a user's Python file depends on, by reading it."""

import ast
import importlib.util
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import NamedTuple

from .importing import OWN_PACKAGES, beside

INSTALLED = [
    Path(folder).resolve()
    for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
]
WRITES = re.compile("write|save|dump|to_|touch|unlink|remove|basicConfig|.*Handler|connect")


class Dependencies(NamedTuple):
    beside: set[Path]  # the modules and packages in the file's own folder
    elsewhere: set[Path]  # other code that is not installed
    data: set[Path]  # the files that all this code names, and does not write


def of_file(path: Path) -> Dependencies:
    """What a Python file imports and reads, directly or not."""
    return _follow([path], path.parent)


def of_module(name: str) -> Dependencies:
    """The same for a module on Python's path, its own package included."""
    code = [each for each in _files(_not_installed(name.partition(".")[0])) if each.suffix == ".py"]
    found = _follow(list(code), None)
    found.elsewhere.update(code)
    return found


def _follow(queue: list[Path], folder: Path | None) -> Dependencies:
    found, seen = Dependencies(set(), set(), set()), set[str]()
    for file in queue:
        nodes = _nodes(file)
        for name in _opened(nodes):
            places = [file.parent, Path.cwd(), *([folder] if folder else [])]
            found.data.update(place / name for place in places if os.path.isfile(place / name))
        for top in {name.partition(".")[0] for name in _imported(nodes)} - seen:
            seen.add(top)
            local = None if folder is None else beside(top, folder)
            files = _files(local or _not_installed(top))
            code = [each for each in files if each.suffix == ".py"]
            queue += code
            within = folder is not None and all(each.is_relative_to(folder) for each in code)  # as in src/
            (found.beside if local or within else found.elsewhere).update(files if local else code)
    return found


def _not_installed(top: str) -> ModuleSpec | None:
    if top in OWN_PACKAGES or top in sys.stdlib_module_names:
        return None
    with suppress(ImportError, ValueError):
        if (spec := importlib.util.find_spec(top)) is not None:
            place = Path(spec.origin or next(iter(spec.submodule_search_locations or []), "")).resolve()
            return None if any(place.is_relative_to(folder) for folder in INSTALLED) else spec
    return None


def _files(spec: ModuleSpec | None) -> list[Path]:
    """A module's file, or all of its package but the hidden files. A folder that is no package gives only its code."""
    if spec is None:
        return []
    if not spec.submodule_search_locations:
        return [Path(spec.origin)] if spec.origin and spec.has_location else []
    files = []
    for root in spec.submodule_search_locations:
        for parent, folders, names in os.walk(root):
            folders[:] = sorted(each for each in folders if each.isidentifier() and each != "__pycache__")
            files += [Path(parent, each) for each in sorted(names) if not each.startswith(".")]
    return [each for each in files if each.is_file() and (spec.origin is not None or each.suffix == ".py")]


def _nodes(file: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):  # a package may hold a broken file that nothing imports
        return []


def _imported(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
        elif isinstance(node, ast.Call) and _called(node) in ("import_module", "__import__"):
            yield from (text for text in _texts(node) if text.partition(".")[0].isidentifier())


def _opened(nodes: list[ast.AST]) -> Iterator[str]:
    """The texts that may name a file to read: all but those that reach a call which writes, directly or by a name."""
    texts, targets = set[str](), set[str]()
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if WRITES.match(_called(call)) or any(re.fullmatch(r"[wax][bt+]*", text) for text in _texts(call)):
            texts.update(_texts(call))
            targets.update(_names(call))
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            assigned = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(targets & _names(each) for each in assigned) and not _reads(node.value):
                texts.update(_texts(node.value))
    for node in nodes:
        parts = _texts(node) if isinstance(node, ast.Constant | ast.BinOp | ast.Call) else []
        if parts and not texts.intersection(parts) and "\0" not in "".join(parts):
            yield "/".join(parts)


def _reads(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) and re.match("open|read|load", _called(each)) for each in ast.walk(node))


def _names(node: ast.AST) -> set[str]:
    return {str(getattr(each, "id", getattr(each, "attr", ""))) for each in ast.walk(node)} - {"", "self"}


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def _texts(call: ast.AST) -> list[str]:
    found = [node for node in ast.walk(call) if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return [str(node.value) for node in sorted(found, key=lambda node: (node.lineno, node.col_offset))]
