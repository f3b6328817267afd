"""Writes a run folder, whole or not at all."""

import copy
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import msgspec

from ..errors import InputError
from .plugins import split_kind
from .result import TABLES, Result
from .scenario import Scenario

FORMAT = 1


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `target` only if the block finishes. It is claimed before the work starts."""
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{target} already exists, and a run never overwrites it; choose another folder")
        final = target.resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-run-", dir=final.parent) as scratch:
            draft = Path(scratch, "run")  # unlike `scratch`, it has the user's usual permissions
            draft.mkdir()
            yield draft
            if final.exists():
                final.rmdir()  # fails if anything has been put there meanwhile
            draft.rename(final)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from None


def write(result: Result, folder: Path) -> None:
    for name in TABLES:
        getattr(result, name).to_parquet(folder / f"{name}.parquet", index=False)
    record = {"format": FORMAT, "version": version("prefix-exchange"), **result.to_json()}
    (folder / "run.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def write_scenario(scenario: Scenario, folder: Path) -> None:
    """The resolved scenario, with copies of the files that it names, so that the folder can be run again."""
    tables, references = copy.deepcopy((scenario.tables, scenario.builder.files))
    copies: dict[Path, str] = {}
    for table, key, name in {(id(table), key): (table, key, table[key]) for table, key in references}.values():
        path, attribute = split_kind(name) if key == "kind" else (name, "")
        original = (scenario.builder.folder / path).resolve()
        if original.is_file() and original not in copies:
            taken = f"inputs/{original.name}".casefold() in map(str.casefold, copies.values())
            copies[original] = f"inputs/{f'{len(copies)}-' * taken}{original.name}"
            (folder / "inputs").mkdir(exist_ok=True)
            shutil.copyfile(original, folder / copies[original])
        table[key] = copies.get(original, str(original)) + f":{attribute}" * bool(attribute)
    try:
        (folder / "scenario.toml").write_bytes(msgspec.toml.encode(tables))
    except TypeError as error:
        raise InputError(f"{scenario.name} holds a value that cannot be saved as TOML: {error}") from None
