"""Reads what happened as the payoff of each outcome's contract: a row for each outcome, and NaN while it is open."""

import numpy as np

from ..errors import InputError, SettingError
from ..theory.layout import Floats
from .column import MISSING, Column, plain, readings
from .options import Options
from .prices import mirrored
from .series import check_thresholds, outcome_index
from .table import Table

WORDS = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
TIES = (1 / 2, 1 / 3, 1 / 4)
SHARES_ADD_UP_WITHIN = 0.011  # a three-way tie may be written 0.33


def read_payoffs(table: Table, options: Options, names: list[str]) -> Floats:
    column, width = table[options.outcome[0]], options.width
    if len(options.outcome) > 1:
        shares = np.array([_share(table[name], any_share=True) for name in options.outcome])
        given = ~np.isnan(shares).all(axis=0)
        totals = np.where(given, np.nansum(shares, axis=0), np.nan)
        column.refuse(abs(totals - 1) > SHARES_ADD_UP_WITHIN, "is in a row whose outcomes do not sum to 1")
        return np.asarray(np.nan_to_num(shares) / totals)
    if options.threshold:
        try:
            check_thresholds(options.threshold, max(2, width))
        except SettingError as error:
            raise InputError(f"{table.origin.spell(error.key)}: {error.problem}") from None
        index = column.bands(options.threshold)
        if width == 1:
            return mirrored(index[None])
    elif options.labels or width > 1:
        labels = options.labels or names
        among = f"{', '.join(labels)} (which {table.origin.spell('labels')} sets)"
        known = set(map(plain, labels))

        def interpret(cell: str) -> float:
            return np.nan if plain(cell) in {*MISSING} - known else outcome_index(cell, labels, column, among)

        index = column.map(interpret)
    else:
        return mirrored(_share(column, options.fractions)[None])
    payoffs = np.where(np.isnan(index), np.nan, index == np.arange(width)[:, None])
    return payoffs if width > 1 else mirrored(payoffs)


def _share(column: Column, any_share: bool) -> Floats:
    """1 or 0, or a tie's fraction."""
    origin = column.origin

    def interpret(cell: str) -> float:
        if plain(cell) in MISSING or plain(cell) in WORDS:
            return WORDS.get(plain(cell), np.nan)
        numbers = readings(cell, origin.decimal)
        if not numbers:
            raise ValueError(
                f"{cell!r} is not 0 or 1, true or false; set {origin.spell('labels')} to the outcome that is forecast "
                "and then the others, or empty the cell if the outcome is not yet known"
            )
        if not 0 <= min(numbers) <= 1 or len(numbers) > 1:
            raise ValueError(f"{cell!r} is not from 0 to 1; for amounts, set {origin.spell('threshold')}")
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
