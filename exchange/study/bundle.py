"""A scenario with the files that it names, complete in itself: for run folders, and for workers on other machines."""

import atexit
import copy
import hashlib
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, time
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from ..errors import WriteError
from ..folders import new_file
from . import plugins
from .builder import Table
from .scenario import Scenario

_UNPACKED: dict[str, Path] = {}  # by the files' hash, in this process


@dataclass
class Bundle:
    name: str
    tables: Table  # resolved, with each file's path pointing into `files`
    files: dict[str, bytes]

    @classmethod
    def of(cls, scenario: Scenario) -> "Bundle":
        objects = {id(each): each for each in _objects(scenario.tables)}  # a memo, so that these are not copied
        tables, references = copy.deepcopy((scenario.tables, scenario.builder.files), objects)
        files: dict[str, bytes] = {}
        folders: dict[Path, str] = {}
        for table, key, name in {(id(table), key): (table, key, table[key]) for table, key in references}.values():
            path, attribute = plugins.split_kind(name) if key == "kind" else (name, "")
            original = (scenario.builder.folder / path).resolve()
            folder = folders.setdefault(original.parent, f"inputs/{len(folders) + 1}" if folders else "inputs")
            for file in [original, *plugins.neighbours(original)] if original.is_file() else []:
                files[f"{folder}/{file.name}"] = file.read_bytes()
            place = f"{folder}/{original.name}" if original.is_file() else str(original)
            table[key] = place + f":{attribute}" * bool(attribute)
        return cls(scenario.name, tables, files)

    @classmethod
    def read(cls, folder: Path, tables: Table) -> "Bundle":
        return cls(
            str(folder), tables, {path.relative_to(folder).as_posix(): path.read_bytes() for path in inputs(folder)}
        )

    @cached_property
    def files_hash(self) -> str:
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()

    def fingerprint(self) -> str:
        text = json.dumps(self.tables, sort_keys=True, default=plugins.title) + self.files_hash
        for module in sorted(set(re.findall(r'"kind": "([\w.]+):\w+"', text))):  # as in "my_package.agents:Mine"
            if file := getattr(sys.modules.get(module), "__file__", None):
                text += hashlib.sha256(Path(file).read_bytes()).hexdigest()
        return hashlib.sha256(text.encode()).hexdigest()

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
        if self.files and self.files_hash not in _UNPACKED:
            try:
                folder = Path(tempfile.mkdtemp(prefix="exchange-inputs-"))
                atexit.register(shutil.rmtree, folder, ignore_errors=True)
                self._write_files(folder)
            except OSError as error:
                raise WriteError.of("the scenario's files to the temporary folder", error) from None
            _UNPACKED[self.files_hash] = folder
        fresh = {**copy.deepcopy(tables or self.tables), "seed": seed}
        return Scenario(fresh, {}, {}, (self.name, _UNPACKED.get(self.files_hash, Path())))

    def _write_files(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with new_file(folder / name) as draft:
                draft.write_bytes(content)


def inputs(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("inputs/**/*")) if path.is_file() and path.suffix != ".pyc"]


def _objects(value: object) -> list[object]:
    """Whatever in the tables TOML cannot hold."""
    if isinstance(value, dict | list):
        return [found for item in (value.values() if isinstance(value, dict) else value) for found in _objects(item)]
    return [] if isinstance(value, str | int | float | date | time) else [value]
