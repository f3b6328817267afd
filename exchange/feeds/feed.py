"""The one table that every recording is read into. docs/feeds.md says what each kind of row means."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from ..venue.presets import Venue
from .spool import Spool

if TYPE_CHECKING:
    import pandas as pd

LEVEL: Final = 0
TRADE: Final = 1
SNAPSHOT: Final = 2
RESOLVE: Final = 3
QUOTE: Final = 4
GAP: Final = 5
HALT: Final = 6
RESUME: Final = 7
DELAY: Final = 8
TICK: Final = 9
REDUCE: Final = 10  # odds o become q + (o - q)(1 - price), where q is the quantity: 0, or 1 if only winnings are cut
KINDS: Final = ("level", "trade", "snapshot", "resolve", "quote", "gap", "halt", "resume", "delay", "tick", "reduce")

BID: Final = 0
ASK: Final = 1
UNKNOWN: Final = 2
SIDES: Final = ("bid", "ask", "")

NO_YES: Final = ("no", "yes")


class Chunk(NamedTuple):
    """Consecutive rows. The rows of one time are never split between chunks."""

    time: Integers  # nanoseconds since 1970, in UTC
    book: NDArray[np.int32]  # an index into Feed.books
    kind: NDArray[np.int8]
    side: NDArray[np.int8]
    price: Floats  # a probability
    quantity: Floats  # contracts
    last: NDArray[np.bool_]  # whether the row ends an update, which is applied whole


@dataclass
class RecordedQuestion:
    name: str
    outcomes: tuple[str, ...]
    text: str
    first: int  # the time of its first row
    last: int  # and of its last, which may be its resolution
    quotes_only: bool  # it has best prices, and no depth
    trades_only: bool  # it has neither
    sized: bool  # False if some quote has no size, or with trades only, some trade
    ladder: Floats | None  # the prices that the venue allows, rising, if its format says
    commission: float | None  # the share of net winnings that the venue takes, likewise


@dataclass
class Feed:
    questions: list[RecordedQuestion]  # in order of first row
    books: list[tuple[int, int]]  # the index of a question, and of one of its outcomes
    venues: list[Venue]  # all those whose formats it has
    tick: float  # the coarsest power of ten on which all prices lie, from 0.01 to 0.00001
    lot: float  # and all quantities, from 1 to 0.01
    has_delays: bool  # whether some row says that orders wait
    rows: int
    files: list[str]
    counts: dict[str, int]  # what was repaired or left out, by a phrase that can follow the number
    _spool: Spool = field(repr=False)

    @property
    def venue(self) -> Venue | None:
        return self.venues[0] if len(self.venues) == 1 else None

    def chunks(self) -> Iterator[Chunk]:
        """All the rows, in order of time. The arrays are not to be written to."""
        return (Chunk(*self._spool[index]) for index in range(len(self._spool)))

    def all_rows(self) -> Chunk:
        return Chunk(*map(np.concatenate, zip(*self.chunks(), strict=True)))

    def table(self) -> pd.DataFrame:
        """The rows as a table that `read_feed` reads back."""
        import pandas as pd

        rows = self.all_rows()

        def labelled(labels: list[str], codes: NDArray[np.signedinteger]) -> object:
            distinct = pd.Categorical(labels)
            return pd.Categorical.from_codes(distinct.codes[codes], distinct.categories)

        columns = {
            "time": pd.to_datetime(rows.time, unit="ns", utc=True),
            "question": labelled([self.questions[index].name for index, _ in self.books], rows.book),
            "outcome": labelled([self.questions[index].outcomes[at] for index, at in self.books], rows.book),
            "kind": labelled([*KINDS], rows.kind),
            "side": labelled([*SIDES], rows.side),
            "price": rows.price,
            "quantity": rows.quantity,
        }
        if all(question.outcomes == NO_YES for question in self.questions):
            del columns["outcome"]
        return pd.DataFrame(columns)
