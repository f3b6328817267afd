"""A long table: a row for each runner of an event, one of whom wins. Each row is then bet on as yes or no."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from ..data.column import plain
from ..data.prices import SLACK, Quotes, mirrored
from ..data.table import Table
from ..words import count
from .options import Options
from .outcomes import WORDS, Outcomes, shares, void_rows

Mask = NDArray[np.bool_]


def read_winners(table: Table, options: Options, races: Integers, entries: Integers, notes: list[str]) -> Outcomes:
    """The outcome column marks the winner, names it, or gives each runner's place. `entries` number the runners."""
    column = table[options.outcome[0]]
    (own, texts), (runner, runners) = column.labels(), table[str(options.runner)].labels()
    void, names = void_rows(column, options, []), {plain(name): at for at, name in enumerate(runners)}
    blank = column.blank() | void
    per_race = np.unique(races[~blank] * len(texts) + own[~blank]).size == np.unique(races[~blank]).size
    if per_race and any(plain(text) in names and plain(text) not in WORDS for text in texts):
        won = (np.array([names.get(plain(text), -1) for text in texts])[own] == runner).astype(np.float64)
    elif all(plain(text).removesuffix(".0").isdecimal() for text in {texts[at] for at in np.unique(own[~blank])}):
        won = column.map(lambda cell: float(plain(cell) in ("1", "1.0")))
    else:
        won = shares(column.emptied(void), any_share=True)
    won = np.where(blank, np.nan, won)
    firsts = np.unique(entries, return_index=True)[1]
    best = np.full(len(firsts), np.nan)
    np.fmax.at(best, entries, won)
    winners = np.bincount(races[firsts], np.nan_to_num(best))[races]
    absent = np.isnan(best[entries]) & (winners > 0) & ~void
    if not (won == 0).any():  # only the winners are marked
        won[absent] = 0
    else:  # a runner with no result in a decided event did not run
        void |= absent
    if heats := np.unique(races[winners > 1 + 0.011]).size:
        notes.append(f"In {count(heats, 'event')} with several winners, each was paid an equal share.")
    return Outcomes(mirrored((won / np.maximum(winners, 1))[None]), void)


def priced_together(quotes: Quotes, fields: Integers, running: Mask) -> tuple[Quotes, Floats, Floats]:
    """The quotes and probabilities that a field's prices imply for each of its runners, and each field's total.

    Prices that sum to more than 1 are asks. If they sum to less, any runner may be worth the shortfall more.
    """
    prices = quotes.asks[0]
    totals = np.bincount(fields, prices * running).astype(np.float64)
    excess = np.where(abs(totals - 1) < SLACK, 0, totals - 1)[fields]
    bids, asks = (prices - excess.clip(min=0)).clip(min=0)[None], (prices - excess.clip(max=0)).clip(max=1)[None]
    middle = (prices / totals[fields].clip(1e-300)).clip(bids, asks)
    return Quotes(mirrored(bids, asks), mirrored(asks, bids)), mirrored(middle), totals[np.unique(fields[running])]
