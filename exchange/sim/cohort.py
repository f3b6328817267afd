"""Wakes many agents in a row."""

from typing import Any, Final, final

from mypy_extensions import i64

from ..core.prefetch import AT_A_TIME, CACHED_ACCOUNTS, Prefetcher
from .views.trading import View


@final
class Cohort:
    def __init__(self, acts: list[Any], views: list[Any]) -> None:
        self.acts: Final = acts
        self.views: Final = views
        self.agents: Final = [getattr(act, "__self__", None) for act in acts]
        self.acting: i64 = 0  # the index of the agent whose turn it is, or was last
        self.prefetcher: Final = Prefetcher()

    def wake(self) -> None:
        count: i64 = len(self.acts)
        for index in range(count):
            if count > CACHED_ACCOUNTS and index % AT_A_TIME == 0:
                self._prefetch(index, min(index + AT_A_TIME, count))
            self.acting = index
            self.acts[index](self.views[index])

    def _prefetch(self, start: i64, end: i64) -> None:
        for index in range(start, end):
            view = self.views[index]
            if isinstance(view, View):
                self.prefetcher.touch(self.acts[index])
                self.prefetcher.touch(self.agents[index])
                self.prefetcher.touch(view._random)
                self.prefetcher.for_order(view._exchange._state.accounts[view._account])
