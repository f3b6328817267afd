"""Recorded outcomes as Reality."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import InputError, SettingError, suggest
from ..sim.agent import Reality
from ..theory.layout import Integers
from .table import plain, read_column, readings


class CsvReality(Reality):
    """A column of a CSV file, in file order: outcome labels, or amounts cut at thresholds."""

    def __init__(
        self,
        outcomes: Sequence[str],
        path: Path,
        column: str,
        threshold: float | list[float] | None = None,
        decimal: Literal[".", ","] | None = None,
    ) -> None:
        self.outcomes = outcomes
        self.thresholds = threshold if threshold is None or isinstance(threshold, list) else [threshold]
        self.decimal = decimal
        if self.thresholds is not None and (
            len(self.thresholds) != len(outcomes) - 1 or not all(a < b for a, b in pairwise(self.thresholds))
        ):
            raise SettingError("threshold", f"{len(outcomes)} outcomes need {len(outcomes) - 1}, in rising order")
        interpret = cache(self._label if self.thresholds is None else self._amount)
        self.series = []
        for line, cell in read_column(path, column):
            try:
                if not cell:
                    raise ValueError("the cell is empty; fill it or delete the row")
                self.series.append(interpret(cell))
            except ValueError as error:
                raise InputError(f"{path}, line {line}, column {column!r}: {error}") from None
        if not self.series:
            raise InputError(f"{path}: no rows below the header")
        self.steps = len(self.series)

    def draw(self, history: Integers, arity: int, rng: np.random.Generator) -> int:
        return self.series[len(history)]

    def _label(self, cell: str) -> int:
        if cell in self.outcomes:
            return self.outcomes.index(cell)
        numbers = readings(cell, self.decimal)
        alike = [
            index
            for index, label in enumerate(self.outcomes)
            if plain(label) == plain(cell) or numbers & readings(label, ".")
        ]
        if len(alike) != 1:
            advice = "for amounts, set `threshold`" if numbers else suggest(cell, self.outcomes)
            raise ValueError(f"{cell!r} is not one of the market's outcomes; {advice}")
        return alike[0]

    def _amount(self, cell: str) -> int:
        """The outcome's index is the number of thresholds that the amount is above."""
        assert self.thresholds is not None
        found = {bisect_left(self.thresholds, number) for number in readings(cell, self.decimal)}
        if not found:
            raise ValueError(f"{cell!r} is not a number")
        if len(found) > 1:
            raise ValueError(f'{cell!r} can be read in two ways; set `decimal` to "." or ","')
        return found.pop()
