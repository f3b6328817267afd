"""Reads named columns from a CSV file as people really save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..errors import InputError, suggest

SEPARATORS = ";\t|,"  # the comma comes last, so that a single column of decimal commas stays whole
ROWS_ABOVE_HEADER = 50


def plain(text: str) -> str:
    """Text with the differences of case, width and spacing taken out."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def read_column(path: Path, name: str) -> Iterator[tuple[int, str]]:
    """(line number, cell) for each row below the header that is not empty."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        separator, above, header = _find_header(path, text, plain(name))
        column = header.index(plain(name))
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        gap = 0
        for row in islice(rows, above + 1, None):
            if any(cell.strip() for cell in row[len(header) :]):
                raise InputError(f"{path}, line {rows.line_num}: {len(row)} cells under {len(header)} headings")
            if not any(cell.strip() for cell in row):
                gap = gap or rows.line_num
            elif gap and len(header) == 1:  # in a single column, an empty row is a missing value
                yield gap, ""
            else:
                yield rows.line_num, row[column].strip() if column < len(row) else ""
    except csv.Error as error:
        raise InputError(f"{path}: not readable as CSV: {error}") from None


def _find_header(path: Path, text: str, name: str) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and the header: the widest row with the name."""
    rows = [
        (separator, above, [plain(cell) for cell in row])
        for separator in SEPARATORS
        for above, row in enumerate(
            islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), ROWS_ABOVE_HEADER)
        )
    ]
    named = [row for row in rows if name in row[2]]
    if not named:
        widest = max((row[2] for row in rows), key=len, default=[])
        raise InputError(f"{path}: no column {name!r}; {suggest(name, filter(None, widest))}")
    found = max(named, key=lambda row: sum(map(bool, row[2])))
    if found[2].count(name) > 1:
        raise InputError(f"{path}: more than one column is named {name!r}")
    return found


def readings(cell: str, decimal: str | None = None) -> set[float]:
    """The numbers that a cell can mean: one for "1,5" or "1.234,5", and two for "1,234" with no `decimal`."""
    text = re.sub(r"(?<=\d)[\s'](?=\d{3})", "", plain(cell).replace("\N{MINUS SIGN}", "-"))
    found = set()
    for point, group in (".,", ",."):
        digits = rf"(\d*|[1-9]\d{{0,2}}(\{group}\d{{3}})+)"
        number = rf"[+-]?(?=\{point}?\d){digits}(\{point}\d*)?([eE][+-]?\d+)?"
        if decimal in (None, point) and re.fullmatch(number, text):
            found.add(float(text.replace(group, "").replace(point, ".")))
    return found
