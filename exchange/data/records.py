"""Reads Parquet, JSON and JSON lines as a DataFrame."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..errors import InputError


def read_records(path: Path, name: str) -> pd.DataFrame:
    """`name` is the file's in messages."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return pd.read_parquet(path, dtype_backend="numpy_nullable")
        with path.open(encoding="utf-8-sig") as file:
            if suffix == ".json":
                return _frame(json.load(file))
            return _frame([_line(line, number) for number, line in enumerate(file, 1) if line.strip()])
    except UnicodeDecodeError:
        raise
    except (ValueError, TypeError, RecursionError, pa.ArrowException) as error:
        advice = "; if each line is a record, name the file .jsonl" if str(error).startswith("Extra data") else ""
        raise InputError(f"{name}: not readable as {'Parquet' if 'q' in suffix else 'JSON'}: {error}{advice}") from None


def _line(text: str, number: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {number}: {error.msg}") from None


def _frame(value: Any) -> pd.DataFrame:
    """A list of records; an object with such a list, whose plain values become columns; or an object of columns."""
    outer = value if isinstance(value, dict) else {"": value}
    lists = [
        each
        for each in outer.values()
        if isinstance(each, list) and each and all(isinstance(row, dict) for row in each)
    ]
    if not lists:
        if not isinstance(value, dict) or not all(isinstance(each, list | dict) for each in value.values()):
            raise ValueError("it has no list of records")
        return pd.DataFrame(value)
    frame = pd.json_normalize(max(lists, key=len))
    return frame.assign(
        **{key: each for key, each in outer.items() if key not in frame and not isinstance(each, list | dict)}
    )
