"""Opens a workbook's sheets. A small file can stand for a vast one, so its size is worked out first."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from ..errors import InputError, suggest
from .column import plain

MAX_UNPACKED_BYTES = 10**9
MAX_CELLS = 30_000_000  # from A1 to the last row and column that hold anything
FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,18})["'][^<>]*(?<!/)>""")


def read_sheets(path: Path, sheet: str | None) -> dict[str, list[list[Any]]]:
    """The rows of each sheet, or of the one that is named."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            _check_archive(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            titles = [title for title in book.sheet_names if sheet is None or plain(title) == plain(sheet)]
            if not titles:
                raise InputError(f"{path}: no sheet {sheet!r}; {suggest(sheet, book.sheet_names)}")
            sheets = {}
            for title in titles:
                opened = book.get_sheet_by_name(title, load_merged_cells=False)
                row, column = opened.end or (0, 0)
                _check_extent(path, row + 1, column + 1)
                sheets[title] = opened.to_python(skip_empty_area=False)
            return sheets
    except InputError:
        raise
    # zipfile has a RuntimeError for a password or an unknown compression.
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        expat.ExpatError,
        EOFError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(f"{path}: not readable as a workbook: {error}") from None


def _check_archive(path: Path) -> None:
    """Calamine allocates a sheet's whole rectangle, and ends the process if it cannot."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path}: a workbook unpacks to {MAX_UNPACKED_BYTES // 10**9} GB at most; save it as CSV")
        for part in archive.infolist():
            if "worksheets/" in part.filename:
                with archive.open(part) as file:
                    _check_extent(path, *_xlsx_extent(file))
            elif part.filename == "content.xml":
                with archive.open(part) as file:
                    _check_ods(path, file)


def _xlsx_extent(sheet: IO[bytes]) -> tuple[int, int]:
    """Its rows and columns. The size that a sheet declares also counts cells that are only formatted."""
    rows, letters, tail = 0, set[bytes](), b""
    while piece := sheet.read(2**20):
        if cells := FILLED_CELL.findall(tail + piece):
            columns, numbers = zip(*cells, strict=True)
            rows = max(rows, *map(int, set(numbers)))
            letters.update(columns)
        tail = piece[-200:]
    last = max(letters, key=lambda name: (len(name), name.upper()), default=b"").upper()
    return rows, sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(last[::-1][:9]))


def _check_ods(path: Path, content: IO[bytes]) -> None:
    """Rows and cells have no addresses here, and each can stand for many."""
    row = column = widest = 0

    def start(tag: str, given: dict[str, str]) -> None:
        nonlocal row, column, widest
        if tag == "table:table":
            row = widest = 0
        elif tag == "table:table-row":
            row, column = row + int(given.get("table:number-rows-repeated", 1)), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(given.get("table:number-columns-repeated", 1))
            if "office:value-type" in given:
                widest = max(widest, column)
                _check_extent(path, row, widest)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(content)


def _check_extent(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        limit = f"the most is {MAX_CELLS:,} cells; delete any stray cells, or save it as CSV"
        raise InputError(f"{path}: a sheet reaches row {rows:,} and column {columns:,}, and {limit}")
