"""Wakes many agents in a row."""

from typing import Any, Final, final

from mypy_extensions import i64

from ..core.state import CACHED_ACCOUNTS, PREFETCHED
from .views.trading import View


@final
class Cohort:
    def __init__(self, acts: list[Any], views: list[Any]) -> None:
        self.acts: Final = acts
        self.views: Final = views
        self.agents: Final = [getattr(act, "__self__", None) for act in acts]
        self.acting: i64 = 0  # the index of the agent whose turn it is, or was last
        self.touched: i64 = 0  # meaningless; it keeps the compiler from dropping the reads in `_touch`

    def wake(self) -> None:
        count: i64 = len(self.acts)
        for index in range(count):
            if count > CACHED_ACCOUNTS and index % PREFETCHED == 0:
                self._prefetch(index, min(index + PREFETCHED, count))
            self.acting = index
            self.acts[index](self.views[index])

    def _prefetch(self, start: i64, end: i64) -> None:
        """Thousands of agents do not stay in the processor's cache. Read together, their misses overlap."""
        for index in range(start, end):
            view = self.views[index]
            if isinstance(view, View):
                self._touch(self.acts[index])
                self._touch(self.agents[index])
                self._touch(view._random)
                view._exchange._state.prefetch(view._account)

    def _touch(self, thing: object) -> None:
        if isinstance(thing, Cohort):
            self.touched += 1
