"""What a run holds for a question while it is open."""

from typing import Any, Final, final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64

from ..arrays import Floats, Integers, finite_vector, is_measure, normalised, read_only
from ..core import question as core
from ..core.valuation import Forecast
from ..errors import ShortForecast
from ..theory.layout import Layout, layout
from .history import History
from .question import Question
from .signals import Heard
from .tape import QuestionTape
from .versions import Versions


def checked_forecast(given: object, tree: Layout) -> vec[float]:
    try:
        return finite_vector(given, tree.leaves, "a forecast (a probability for each path)")
    except ValueError:
        if tree.horizon == 1 or not isinstance(given, list | tuple | np.ndarray) or np.shape(given) != (tree.arity,):
            raise
    raise ShortForecast(
        f"its forecast has {tree.arity} probabilities, as for the next outcome alone, but the horizon is "
        f"{tree.horizon}, which needs one for each of the {tree.leaves} paths of that length"
    )


@final
class Announcement:
    """A forecaster's forecast for the whole horizon."""

    def __init__(self, given: vec[float], tree: Layout) -> None:
        """If it is empty, none came. Agents then see even odds, which count as no forecast and are never recorded."""
        self.missing: Final = len(given) == 0
        self.arity: Final = tree.arity
        self.coherent: Final = is_measure(given)
        if self.missing:
            given = vec[float]([1 / int(tree.leaves)] * tree.leaves)
        self.leaves: Final = normalised(given) if self.coherent else given
        self.price_vector: Final = tree.price_vector(self.leaves)

    @property
    def prices(self) -> Floats:
        return read_only(self.price_vector)

    def given(self, outcome: i64) -> Forecast | None:
        """What conditioning on an outcome makes of it, for the rolled tree; None if that leaves nothing open."""
        leaves, arity, chance = self.leaves, self.arity, self.price_vector[outcome]
        if len(leaves) == arity or not self.coherent or chance == 0.0:
            return None
        start, mass = outcome * len(leaves), chance * float(arity)
        return Forecast(vec[float]([leaves[(start + leaf) // arity] / mass for leaf in range(len(leaves))]))


@final
class Quotes:
    """A bid and an ask in ticks for every contract. A side with no quote is 0."""

    def __init__(self, bids: vec[i64], asks: vec[i64]) -> None:
        self.bids: Final = bids
        self.asks: Final = asks


@final
class OpenQuestion:
    def __init__(self, public: Question, listed: core.Question, tape: QuestionTape) -> None:
        self.public: Final = public
        self.listed: Final = listed
        self.name: Final = listed.name
        self.tree: Final = listed.tree
        self.grid: Final = listed.grid
        self.tape: Final = tape
        self._revealed: Final[History] = public._revealed
        self.forecasts: dict[str, Announcement] = {}  # by forecaster. It is replaced, and never changed
        self.unlimited_quotes: Final[dict[int, Quotes]] = {}  # by account
        self.agents: dict[str, Any] = {}  # these three are by seat
        self.views: dict[str, Any] = {}
        self.signals: dict[str, Heard] = {}
        self.terms: Any = None  # in a recording, its tick, lot and delay as they are now
        self.top = b""  # its best quotes, when those who watch the book were last woken
        self.past_books: Final[dict[int, Versions]] = {}  # these three are for agents with data latency
        self.past_forecasts: Final = Versions()
        self.past_trade_counts: Final = Versions()
        self._contracts: list[int] | None = None
        self._ranges: Final[list[range]] = []
        self._layout: Layout | None = None

    @property
    def history(self) -> Integers:
        return self._revealed.outcomes

    @property
    def layout(self) -> Layout:
        if self._layout is None:
            self._layout = layout(len(self.public.outcomes), self.public.horizon)
        return self._layout

    def layout_to(self, lookahead: int) -> Layout:
        return self.layout if lookahead == self.layout.horizon else layout(self.tree.arity, lookahead)

    @property
    def contracts(self) -> list[int]:
        """The ids of all listed contracts, in tree order."""
        if self._contracts is None:
            tree = self.tree
            self._contracts = [
                int(tree.first(depth)) + at for depth in range(1, tree.horizon + 1) for at in range(tree.widths[depth])
            ]
        return self._contracts

    def contracts_of(self, length: i64) -> range:
        """Those on the next `length` outcomes."""
        while len(self._ranges) < self.tree.check_length(length):
            self._ranges.append(self.tree.contracts(len(self._ranges) + 1))
        return self._ranges[length - 1]

    def index(self, contract: int) -> int:
        """A listed contract's place in tree order."""
        depth = self.tree.listed_depth(contract)
        return int(self.layout.levels[depth - 1].start) + contract - self.tree.first(depth)

    def note_reveal(self, outcome: int, step: int) -> None:
        self._revealed.append(outcome)
        self._contracts = None
        self._ranges.clear()
        self.unlimited_quotes.clear()
        if self.signals:
            later = {name: [each for each in heard if each.step > step] for name, heard in self.signals.items()}
            self.signals = {name: tuple(heard) for name, heard in later.items() if heard}
