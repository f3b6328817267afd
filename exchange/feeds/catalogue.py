"""What readers learn apart from rows: the books' names, the questions' texts and results, and the faults met."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..arrays import Floats
from ..data.settings import plain
from ..venue.presets import Venue

REPEATS = "repeats dropped"
CROSSED = "crossed rows dropped"
UNKNOWN_BOOK = "changes dropped while their book was unknown"
IDS_REMEMBERED = 300_000  # at least; twice as many at most


class Result(NamedTuple):
    question: str
    outcome: str  # a label or a token; empty for Yes
    pays: float  # NaN if the question is void
    time: int | None
    place: str  # for messages
    given: bool = False  # by the user's table of outcomes, which overrules a venue's
    cell: str = ""  # as written there, since 1 may be a label and not a payout


@dataclass
class Catalogue:
    books: dict[tuple[str, str], int] = field(default_factory=dict)  # by question and outcome, as a file names them
    texts: dict[str, str] = field(default_factory=dict)
    ladders: dict[str, Floats] = field(default_factory=dict)
    commissions: dict[str, float] = field(default_factory=dict)
    closes: dict[str, int] = field(default_factory=dict)  # when trading ended
    results: list[Result] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)  # a better name for a question
    tokens: dict[str, tuple[str, str]] = field(default_factory=dict)  # each one's question, and yes or no
    labels: dict[tuple[str, str], str] = field(default_factory=dict)  # yes or no, by question and plain label
    paired: set[str] = field(default_factory=set)  # questions whose books are two tokens, each the other's No
    contracts: dict[str, set[str]] = field(default_factory=dict)  # by a contract's own name, those with its file's
    need_snapshot: set[int] = field(default_factory=set)  # books whose levels mean nothing before a snapshot
    venues: set[Venue] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)
    _ids: tuple[set[int], set[int]] = field(default_factory=lambda: (set(), set()))
    _spellings: dict[str, str] = field(default_factory=dict)

    def book(self, question: str, outcome: str = "") -> int:
        return self.books.setdefault((question, outcome), len(self.books))

    def first_spelling(self, name: str) -> str:
        """In a table, names that differ only in case, width and spacing are one."""
        return self._spellings.setdefault(plain(name), name)

    def is_repeat(self, trade_id: Hashable) -> bool:
        """Counts it if it is. A trade with no id never is."""
        if not trade_id:
            return False
        key, (newer, older) = hash(trade_id), self._ids
        if key in newer or key in older:
            self.counts[REPEATS] += 1
            return True
        newer.add(key)
        if len(newer) >= IDS_REMEMBERED:
            self._ids = set(), newer
        return False
