"""Writes a run folder, whole or not at all."""

from __future__ import annotations

import copy
import json
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import date, time
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from .plugins import split_kind, title
from .result import TABLES, Result
from .scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1


def write(result: Result, folder: Path, failure: str | None) -> None:
    for name in TABLES:
        write_parquet(result.pieces(name), folder / f"{name}.parquet")
    record = {"format": FORMAT, "version": version("prefix-exchange"), "failure": failure, **result.to_json()}
    (folder / "run.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def write_scenario(scenario: Scenario, folder: Path) -> None:
    """The resolved scenario, with copies of the files that it names, so that the folder can be run again."""
    tables, references = copy.deepcopy((scenario.tables, scenario.builder.files), _objects_in(scenario.tables))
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
    (folder / "scenario.toml").write_bytes(msgspec.toml.encode(tables))


def _objects_in(value: object) -> dict[int, object]:
    """A memo that makes deepcopy put text in place of each Python object."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return {key: text for item in items for key, text in _objects_in(item).items()}
    return {} if isinstance(value, str | int | float | date | time) else {id(value): _stand_in(value)}


def _stand_in(value: object) -> str:
    """For a Python object, which no file can hold. Loading the scenario then fails with this text in its message."""
    return f"(a {title(value)} passed from Python)"


def write_parquet(pieces: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for piece in pieces:
            table = pa.Table.from_pandas(piece, preserve_index=False)
            if writer is None:  # later pieces can have more categories than fit the first one's index type
                text = pa.dictionary(pa.int32(), pa.string())
                fields = [each.with_type(text) if pa.types.is_dictionary(each.type) else each for each in table.schema]
                writer = stack.enter_context(pq.ParquetWriter(path, pa.schema(fields, table.schema.metadata)))
            writer.write_table(table.cast(writer.schema))
