"""A scenario with the files that it names, complete in itself: for run folders, and for workers on other machines."""

import atexit
import copy
import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, time
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import msgspec

from ..errors import WriteError
from ..folders import new_file, refuse_links
from . import dependencies, plugins
from .builder import TomlTable
from .scenario import Scenario

_UNPACKED: dict[object, Path] = {}  # by the files' hash and the links, in this process


@dataclass
class PackedScenario:
    name: str
    tables: TomlTable  # resolved, with each file's path pointing into `files`
    files: dict[str, bytes]
    # What the user's code opens by itself may hold a password, so it is hashed and linked to, and never stored.
    linked: dict[str, Path] = field(default_factory=dict)
    hashed: set[Path] = field(default_factory=set)

    @classmethod
    def of(cls, scenario: Scenario) -> "PackedScenario":
        objects = {id(each): each for each in _objects(scenario.tables)}  # a memo, so that these are not copied
        tables, references = copy.deepcopy((scenario.tables, scenario.builder.files), objects)
        packed = cls(scenario.name, tables, {})
        folders: dict[Path, str] = {}
        for table, key, name in {(id(table), key): (table, key, table[key]) for table, key in references}.values():
            path, attribute = plugins.split_kind(name) if key == "kind" else (name, "")
            original = (scenario.builder.folder / path).resolve()
            folder = folders.setdefault(original.parent, f"inputs/{len(folders) + 1}" if folders else "inputs")
            if original.is_file():
                packed._add(original, folder)
            place = f"{folder}/{original.name}" if original.is_file() else str(original)
            table[key] = place + (f":{attribute}" if attribute else "")
        return packed

    def _add(self, file: Path, folder: str) -> None:
        def place(path: Path) -> str:
            return f"{folder}/{path.relative_to(file.parent).as_posix()}"

        self.files[place(file)] = file.read_bytes()
        if file.suffix == ".py":
            needs = dependencies.of_file(file)
            self.files |= {place(each): each.read_bytes() for each in needs.beside}
            self.hashed |= needs.elsewhere | needs.data
            inside = [each for each in needs.data if each.is_relative_to(file.parent) and ".." not in each.parts]
            self.linked |= {place(each): each for each in inside}

    @classmethod
    def read(cls, folder: Path, tables: TomlTable) -> "PackedScenario":
        return cls(
            str(folder), tables, {path.relative_to(folder).as_posix(): path.read_bytes() for path in inputs(folder)}
        )

    @cached_property
    def files_hash(self) -> str:
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()

    def fingerprint(self) -> str:
        """Changes with the tables, and with any local file that the run's code is seen to depend on."""
        paths = set(self.hashed)
        for module in {plugins.split_kind(kind)[0] for kind in _kinds(self.tables) if isinstance(kind, str)}:
            if file := getattr(sys.modules.get(module), "__file__", None):  # as in "my_package.agents:Mine"
                paths.update([Path(file)], *dependencies.of_module(module))
        hashes = sorted(_hash(path, path.stat().st_mtime_ns) + path.name for path in paths)
        text = json.dumps(self.tables, sort_keys=True, default=plugins.title) + self.files_hash + "".join(hashes)
        return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()

    def own_code(self) -> list[str]:
        """The kinds that are not built in."""
        given = [*_kinds(self.tables), *_objects(self.tables)]
        return sorted({plugins.title(each) for each in given if not plugins.is_built_in(each)})

    def has_objects(self) -> bool:
        return bool(_objects(self.tables))

    def write(self, folder: Path, name: str = "scenario.toml") -> None:
        self._write_files(folder)
        # No file can hold a Python object. Loading the scenario then fails with this text in its message.
        texts: dict[int, Any] = {
            id(each): f"(a {plugins.title(each)} passed from Python)" for each in _objects(self.tables)
        }
        with new_file(folder / name) as draft:
            draft.write_bytes(msgspec.toml.encode(copy.deepcopy(self.tables, texts)))

    def load(self, seed: int, tables: Mapping[str, Any] | None = None) -> Scenario:
        """A fresh scenario from these tables, or from a variation on them."""
        key = self.files_hash, tuple(self.linked.items())
        if self.files and key not in _UNPACKED:
            try:
                folder = Path(tempfile.mkdtemp(prefix="exchange-inputs-"))
                atexit.register(shutil.rmtree, folder, ignore_errors=True)
                self._write_files(folder)
            except OSError as error:
                raise WriteError.of("the scenario's files to the temporary folder", error) from None
            for name, original in self.linked.items():
                with suppress(OSError):  # it is there already, or the code will say that it is missing
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).symlink_to(original)
            _UNPACKED[key] = folder
        fresh = {**copy.deepcopy(tables or self.tables), "seed": seed}
        return Scenario(fresh, {}, {}, (self.name, _UNPACKED.get(key, Path())), checked=True)

    def _write_files(self, folder: Path) -> None:
        for name, content in self.files.items():
            refuse_links(*(folder / parent for parent in Path(name).parents[:-1]))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with new_file(folder / name) as draft:
                draft.write_bytes(content)


def inputs(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("inputs/**/*")) if path.is_file() and path.suffix != ".pyc"]


@lru_cache(1024)
def _hash(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _kinds(value: object) -> Iterator[object]:
    if isinstance(value, dict) and "kind" in value:
        yield value["kind"]
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _kinds(item)


def _objects(value: object) -> list[object]:
    """Whatever in the tables TOML cannot hold."""
    if isinstance(value, dict | list):
        return [found for item in (value.values() if isinstance(value, dict) else value) for found in _objects(item)]
    return [] if isinstance(value, str | int | float | date | time) else [value]
