"""Reads a table of any length, some rows at a time, when its headings are not known beforehand."""

from __future__ import annotations

import csv
import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import msgspec
import numpy as np
import pyarrow as pa

from ..errors import InputError
from .column import Column, Origin, plain
from .table import ROWS_ABOVE_HEADER, SEPARATORS, WORKBOOKS, Table, Wanted, as_text, from_text, from_workbook, trimmed
from .workbook import read_sheets

if TYPE_CHECKING:
    import pandas as pd

ROWS_A_BATCH = 2**17
TICKER = re.compile(r"[A-Z][A-Z0-9.-]+")
RECORDS_A_BATCH = 2**13
SMALL_BYTES = 2**20  # of text; above this Arrow reads it, which is quicker and less forgiving

# Given the rows that may be the header, it says which is, and which of its headings must be there.
Chooser = Callable[[list[list[str]]], tuple[int, Sequence[str]]]


def file_batches(
    file: IO[bytes], head: bytes, suffix: str, origin: Origin, sheet: str | None, choose: Chooser
) -> Iterator[Table]:
    """`head` has been read from the file already."""
    try:
        if head.startswith(b"PAR1"):
            yield from _parquet(file, origin, choose)
        elif suffix.lower() in WORKBOOKS:
            yield _workbook(file, head, suffix, origin, sheet, choose)
        else:
            yield from _text(file, head + file.read(SMALL_BYTES) + file.readline(SMALL_BYTES), origin, choose)
    except UnicodeDecodeError:
        raise InputError(f"{origin.name}: not UTF-8 text; save it as CSV UTF-8") from None
    except (csv.Error, pa.ArrowException) as error:
        raise InputError(
            f"{origin.name}: not readable as {'Parquet' if head[:4] == b'PAR1' else 'CSV'}: {error}"
        ) from None


def frame_batches(frame: pd.DataFrame, origin: Origin, choose: Chooser) -> Iterator[Table]:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif frame.index.dtype.kind == "M" and "time" not in frame.columns:
        frame = frame.reset_index(names="time")
    header = [str(name) for name in frame.columns]
    places = _places(header, choose([header])[1], origin)
    for start in range(0, len(frame), ROWS_A_BATCH):
        part = frame.iloc[start : start + ROWS_A_BATCH]
        yield _table({header[at]: _from_series(part.iloc[:, at]) for at in places}, origin, "position", start)


def record_batches(values: Iterator[Any], origin: Origin, choose: Chooser) -> Iterator[Table]:
    """From JSON values, each a record or a list of records. A nested object's keys are joined with a point."""
    records = map(_flattened, chain.from_iterable(map(_records, values)))
    start, header = 1, []
    while batch := list(islice(records, RECORDS_A_BATCH)):
        if start == 1:
            header = [*dict.fromkeys(chain.from_iterable(batch))]
            header = [header[at] for at in _places(header, choose([header])[1], origin)]
        cells = {key: pa.array([_as_cell(record.get(key)) for record in batch], pa.string()) for key in header}
        yield _table(cells, origin, "record", start)
        start += len(batch)
    if start == 1:
        choose([[]])


def _records(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list):
        objects = (each for each in value if isinstance(each, dict))
        return [record for each in objects for record in (_records(each) if _is_keyed(each) else [each])]
    if not isinstance(value, dict):
        return []
    if _is_keyed(value):
        return [{"ticker": key} | record for key, each in value.items() for record in _records(each)]
    lists = [key for key, each in value.items() if isinstance(each, list) and each and isinstance(each[0], dict)]
    if len(lists) != 1 or {*value[lists[0]][0]} <= {"price", "size", "quantity"}:  # these are a book's levels
        return [value]
    shared = {key: each for key, each in value.items() if not isinstance(each, list | dict)}
    return [shared | each for each in _records(value[lists[0]])]


def _is_keyed(value: dict[str, Any]) -> bool:
    """Whether its keys are tickers, each with records of its own."""
    return all(isinstance(each, list | dict) and TICKER.fullmatch(key) for key, each in value.items())


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict) and value and not next(iter(value))[:1].isdigit():
            flat.update({f"{key}.{inner}": each for inner, each in value.items()})
        else:
            flat[key] = value
    return flat


def _as_cell(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _from_series(series: pd.Series[Any]) -> Any:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # its cells are of several types
        return pa.array(series.astype("string[pyarrow]"), from_pandas=True)


def _places(header: list[str], names: Sequence[str], origin: Origin) -> list[int]:
    chosen, others = Wanted(names, (), True).places(header, origin)
    return sorted(chosen + others)


def _table(arrays: dict[str, Any], origin: Origin, unit: str, first: int) -> Table:
    length = len(next(iter(arrays.values())))
    own = replace(
        origin,
        unit=unit,
        lines=np.arange(first, first + length),
        expects_points=unit != "line" or origin.expects_points,
    )
    return Table(own, {plain(name): Column(name.strip(), _cells(cells), own) for name, cells in arrays.items()})


def _cells(array: Any) -> Any:
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        return (
            array
            if pa.types.is_string(kind.value_type) or types.is_large_string(kind.value_type)
            else _cells(array.dictionary_decode())
        )
    if types.is_floating(kind) and kind != pa.float64():  # so that 0.1 stays 0.1
        return array.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    if types.is_integer(kind) or types.is_floating(kind) or types.is_timestamp(kind) or types.is_nested(kind):
        return array
    return trimmed(array.cast(pa.large_string(), safe=False))


def _parquet(file: IO[bytes], origin: Origin, choose: Chooser) -> Iterator[Table]:
    import pyarrow.parquet as pq

    schema = pq.read_schema(file)
    header = [schema.names[at] for at in _places(schema.names, choose([schema.names])[1], origin)]
    texts = [name for name in header if schema.field(name).type in (pa.string(), pa.large_string())]
    reader = pq.ParquetFile(file, read_dictionary=texts, buffer_size=2**20, pre_buffer=False)
    start, rows = 1, ROWS_A_BATCH // (16 if any(pa.types.is_nested(each.type) for each in schema) else 1)
    for batch in reader.iter_batches(rows, columns=header, use_threads=False):
        yield _table(dict(zip(header, batch.columns, strict=True)), origin, "record", start)
        start += len(batch)


def _workbook(file: IO[bytes], head: bytes, suffix: str, origin: Origin, sheet: str | None, choose: Chooser) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, Path(origin.name).stem + suffix)
        with path.open("wb") as copy:
            copy.write(head)
            shutil.copyfileobj(file, copy)
        tops = [as_text(row) for rows in read_sheets(path, sheet).values() for row in rows[:ROWS_ABOVE_HEADER]]
        at, names = choose(tops or [[]])
        return from_workbook(path, Wanted(names, _others(tops[at]), False), sheet, origin)


def _others(header: list[str]) -> list[str]:
    """The headings that stand once."""
    headings = [*map(plain, header)]
    return [heading for heading in headings if headings.count(heading) == 1 and "*" not in heading]


def _text(file: IO[bytes], head: bytes, origin: Origin, choose: Chooser) -> Iterator[Table]:
    top = [*islice(io.StringIO(head[: 2**16].decode("utf-8-sig", "replace"), None), ROWS_ABOVE_HEADER)]
    if "\0" in "".join(top) and head[:2] in (b"\xff\xfe", b"\xfe\xff"):
        head.decode()
    rows = [(mark, at, line) for at, line in enumerate(top) for mark in SEPARATORS]
    cells = [
        next(csv.reader([line.replace("\0", "")], delimiter=mark, skipinitialspace=True), []) for mark, _, line in rows
    ]
    at, names = choose(cells or [[]])
    (separator, above, _), header = rows[at], cells[at]
    if not (more := file.read(1)):
        yield from_text(io.StringIO(head.decode("utf-8-sig"), None), Wanted(names, _others(header), False), origin)
        return
    origin.expects_points = separator == ","
    places, start = _places(header, names, origin), above + 2
    block = head.split(b"\n", above + 1)[-1] + more + file.readline()
    while block:
        block += _rest_of_cell(file) if _count(block, '"') % 2 else b""
        arrays = _parse(block, separator, len(header), places, origin, start)
        if len(arrays[0]):
            yield _table(dict(zip((header[at] for at in places), arrays, strict=True)), origin, "line", start)
        start += _count(block, "\n")
        block = file.read(4 * SMALL_BYTES) + file.readline()


def _count(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _rest_of_cell(file: IO[bytes]) -> bytes:
    """The lines up to the end of a quoted cell that goes on past its own line."""
    lines = []
    for line in islice(file, 1000):
        lines.append(line)
        if line.count(b'"') % 2:
            break
    return b"".join(lines)


def _parse(block: bytes, separator: str, width: int, places: list[int], origin: Origin, start: int) -> list[Any]:
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    wrong = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(separator + " \r"):
            wrong.append(row)
        return "skip"

    names = [str(at) for at in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(block),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), include_columns=[names[at] for at in places]
        ),
    )
    for row in wrong:
        raise InputError(
            f"{origin.name}, line {start + row.number - 1}: {row.actual_columns} cells under {width} headings"
        )
    if pc.equal(table.column(0), "").combine_chunks().true_count:  # a spreadsheet's empty rows
        table = table.filter(
            pc.not_equal(pc.binary_join_element_wise(*table.columns, pa.scalar("", pa.large_string())), "")
        )
    return list(table.columns)
