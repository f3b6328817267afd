"""Reads the table to audit: the chosen rows, with their outcomes from a second file if there is one."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Integers
from ..data.column import Column, find_label, plain
from ..data.table import Table, read_table
from ..errors import InputError, suggest
from .options import Options

Source = Path | pd.DataFrame


def as_source(given: object) -> Source:
    source = Path(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(source, Path | pd.DataFrame):
        raise InputError(f"an audit needs a path or a DataFrame; got a {type(source).__name__}")
    return source


def load(source: Source, outcomes: Source | None, options: Options, option: str) -> Table:
    """`option` spells a setting in messages."""
    if outcomes is None:
        table = read_table(source, options.columns(), options.decimal, options.sheet, option, spare=True)
        return _filtered(table, options.where)
    either = [*options.where, *filter(None, [options.resolved, options.deadline])]
    own = [name for name in options.columns() if name not in [*options.outcome, *either] or name in options.event]
    table = read_table(source, own, options.decimal, options.sheet, option, optional=either, spare=True)
    rest = [*options.outcome, *(name for name in options.columns() if name in either and name not in table)]
    maybe = [*filter(None, [options.runner, options.deadline])]
    results = read_table(outcomes, [*options.event, *rest], options.decimal, None, option, optional=maybe)
    table = _filtered(table, {name: value for name, value in options.where.items() if name in table})
    results = _filtered(results, {name: value for name, value in options.where.items() if name not in table})
    keys = [name for name in [*options.event, options.runner] if name and name in results]
    wanted = [*rest, *(name for name in maybe if name in results and name not in table)]
    return _joined(table, results, keys, [results[name] for name in wanted])


def codes(columns: list[Column]) -> Integers:
    """A number for each different row of these columns, whatever its case and spacing, in order of appearance."""
    combined = np.zeros(len(columns[0].cells), np.int64)
    for column in columns:
        own, texts = column.labels()
        combined = pd.factorize(combined * len(texts) + own)[0].astype(np.int64)
    return combined


def _filtered(table: Table, where: dict[str, str]) -> Table:
    for name, value in where.items():
        own, texts = table[name].distinct()

        def fitting(wanted: str, texts: list[str] = texts, decimal: str | None = table.origin.decimal) -> list[bool]:
            return [find_label(text, [wanted], decimal) is not None for text in texts]

        fits = {value: fitting(value)}
        if not any(fits[value]):
            fits = {wanted.strip(): fitting(wanted.strip()) for wanted in value.split(",")}
        for wanted, found in fits.items():
            if not any(found):
                problem = f"no row has {wanted!r} in column {name!r}; {suggest(wanted, texts)}"
                raise InputError(f"{table.origin.name}: {problem}")
        table = table.take(np.flatnonzero(np.any([*fits.values()], axis=0)[own]))
    return table


def _joined(table: Table, results: Table, keys: list[str], columns: list[Column]) -> Table:
    """A forecast with no row among the results gets empty cells, and so is open."""
    both = [
        Column(
            key, pa.concat_arrays([each[key].cells.cast(pa.large_string()) for each in (table, results)]), table.origin
        )
        for key in keys
    ]
    own, theirs = np.split(codes(both), [len(table.origin.lines)])
    first = np.full(max(own.max(), theirs.max()) + 1, -1)
    first[theirs[::-1]] = np.arange(len(theirs))[::-1]
    rows = first[own]
    if (rows < 0).all():
        example = ", ".join(repr(table[key].text(0)) for key in keys)
        raise InputError(f"{results.origin.name}: no row matches a forecast by {', '.join(keys)}, such as {example}")
    origin, joined = results.origin.take(rows), dict(table.columns)
    for column in columns:
        values = codes([column])
        differs = (values != values[first[theirs]]) & (theirs <= own.max())
        column.refuse(differs, f"differs from an earlier row with the same {', '.join(keys)}")
        cells = column.cells.take(pa.array(rows, mask=rows < 0))
        joined[plain(column.name)] = Column(column.name, cells.fill_null("") if column.is_text else cells, origin)
    return Table(table.origin, joined, table.spare)
