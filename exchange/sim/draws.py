"""Draws outcomes and news. It alone knows the future, and no view leads to it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .history import History
from .model import Reality
from .rounding import TIME_A_STEP
from .seat import Seat
from .setup import News
from .signals import Signal
from .world import World


class Draws:
    def __init__(self, world: World, reality: Reality) -> None:
        self.world = world
        self.reality = reality
        self._arity = int(world.exchange.tree.arity)
        self._rng = np.random.default_rng(world.stream("reality"))
        self._drawn = History()

    def outcome(self, step: int) -> int:
        """Outcomes are drawn in order from one stream, so drawing ahead for news does not change them."""
        while len(self._drawn.outcomes) < step:
            outcome = self.reality.draw(self._drawn.outcomes, self._arity, self._rng)
            if outcome not in range(self._arity):
                raise ValueError(f"an outcome must be an index into the market's outcomes; got {outcome!r}")
            self._drawn.append(outcome)
        return int(self._drawn.outcomes[step - 1])

    def tell(self, number: int, news: News, seats: Iterable[Seat]) -> bool:
        """Give each seat this step's signal. False if Reality's outcomes have run out before the one in question."""
        exchange = self.world.exchange
        about = exchange.step + news.ahead - 1
        if about > (self.reality.steps or about):
            return False
        truth = self.outcome(about)
        for seat in seats:
            # A hash in place of a stream: the draw depends on nothing but the seed, the step and who hears it.
            draw = self.world.stream(f"news {number} {exchange.step}", seat.name if news.private else "")
            right = draw % 2**53 < news.accuracy * 2**53
            named: Any = truth if right else (truth + 1 + (draw >> 53) % (self._arity - 1)) % self._arity
            if news.private and (members := len(seat.accounts)) > 1:
                rng = np.random.default_rng(draw)
                wrong = (truth + rng.integers(1, self._arity, members)) % self._arity
                named = np.where(rng.random(members) < news.accuracy, truth, wrong)
            seat.hear(Signal(exchange.time / TIME_A_STEP, about, named, news.accuracy))
        return True
