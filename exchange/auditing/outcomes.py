"""Reads what happened as the payoff of each outcome's contract: a row for each outcome, and NaN while it is open."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..data.column import MISSING, Column, find_label, plain, readings
from ..data.prices import mirrored
from ..data.reality import check_thresholds, outcome_index
from ..data.table import Table
from ..errors import InputError, SettingError
from .options import Options

WORDS = {
    **dict.fromkeys(("true", "yes", "y", "t", "won", "win", "winner"), 1.0),
    **dict.fromkeys(("false", "no", "n", "f", "lost", "loss", "loser"), 0.0),
}
VOID = {
    "void",
    "voided",
    "ambiguous",
    "annulled",
    "cancel",
    "cancelled",
    "canceled",
    "invalid",
    "abandoned",
    "removed",
    "scratched",
}
TIES = (1 / 2, 1 / 3, 1 / 4)
SHARES_ADD_UP_WITHIN = 0.011  # a three-way tie may be written 0.33


class Outcomes(NamedTuple):
    payoffs: Floats
    void: NDArray[np.bool_]


def read_outcomes(table: Table, options: Options, names: list[str]) -> Outcomes:
    columns = [table[name] for name in options.outcome]
    void = np.any([void_rows(column, options, names + options.labels) for column in columns], axis=0)
    payoffs = _payoffs([column.emptied(void) for column in columns], options, names)
    tied = (payoffs[0] > 0) & (payoffs[0] < 1)
    if options.ties == "loss":
        payoffs[:, tied] = [[0], [1]]
    elif options.ties == "void":
        payoffs[:, tied], void = np.nan, void | tied
    return Outcomes(payoffs, void)


def void_rows(column: Column, options: Options, labels: list[str]) -> NDArray[np.bool_]:
    words = VOID - set(map(plain, labels))

    def is_void(cell: str) -> bool:
        return plain(cell) in words or find_label(cell, options.void, column.origin.decimal) is not None

    return np.asarray(column.map(is_void)) if column.is_text or options.void else np.zeros(len(column.cells), bool)


def _payoffs(columns: list[Column], options: Options, names: list[str]) -> Floats:
    column, width, origin = columns[0], options.width, columns[0].origin
    if len(options.outcome) > 1:
        parts = np.array([shares(each, any_share=True) for each in columns])
        given = ~np.isnan(parts).all(axis=0)
        totals = np.where(given, np.nansum(parts, axis=0), np.nan)
        column.refuse(abs(totals - 1) > SHARES_ADD_UP_WITHIN, "is in a row whose outcomes do not sum to 1")
        return np.asarray(np.nan_to_num(parts) / totals)
    if options.threshold:
        try:
            check_thresholds(options.threshold, max(2, width))
        except SettingError as error:
            raise InputError(f"{origin.spell(error.key)}: {error.problem}") from None
        index = column.bands(options.threshold)
        if width == 1:
            return mirrored(index[None])
    elif options.labels or width > 1:
        labels = options.labels or names
        among = f"{', '.join(labels)} (which {origin.spell('labels')} sets)"
        known = set(map(plain, labels))

        def interpret(cell: str) -> float:
            return np.nan if plain(cell) in {*MISSING} - known else outcome_index(cell, labels, column, among)

        index = column.map(interpret)
    else:
        return mirrored(shares(column, options.fractions)[None])
    payoffs = np.where(np.isnan(index), np.nan, index == np.arange(width)[:, None])
    return payoffs if width > 1 else mirrored(payoffs)


def shares(column: Column, any_share: bool) -> Floats:
    """1 or 0, or a tie's fraction."""
    origin = column.origin

    def interpret(cell: str) -> float:
        if plain(cell) in MISSING or plain(cell) in WORDS:
            return WORDS.get(plain(cell), np.nan)
        numbers = readings(cell, origin.decimal)
        if not numbers:
            raise ValueError(
                f"{cell!r} is not 0 or 1, true or false; set {origin.spell('labels')} to the outcome that is forecast "
                f"and then the others, or name it with {origin.spell('void')}, or empty the cell if it is not yet known"
            )
        if not 0 <= min(numbers) <= 1 or len(numbers) > 1:
            raise ValueError(
                f"{cell!r} is not from 0 to 1; for amounts, set {origin.spell('threshold')}, "
                f"and if it marks a question that was called off, name it with {origin.spell('void')}"
            )
        # Amounts below 1, such as inches of rain, would pass for ties and convict a forecaster who is right.
        if (
            not any_share
            and not any(abs(min(numbers) - share) < 0.005 for share in TIES)
            and min(numbers) not in (0, 1)
        ):
            raise ValueError(
                f"{cell!r} is not 0, 1 or a tie's share; for amounts, set {origin.spell('threshold')}, "
                f"and if such shares are what was forecast, set {origin.spell('fractions')}"
            )
        return numbers.pop()

    return np.asarray(column.map(interpret), np.float64)
