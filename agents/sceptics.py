"""Sceptics."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from exchange import Model, Sceptic, Situation
from exchange.theory.kelly import log_optimal
from exchange.theory.layout import Floats


@dataclass(kw_only=True, eq=False)
class Kelly(Sceptic):
    """Maximises expected log wealth `lookahead` steps ahead, given the books and its holdings (Kelly 1956).

    A fractional sceptic sets the rest of its capital aside, and bets `fraction` of it in this way.
    """

    belief: Model
    fraction: Annotated[float, Meta(gt=0, le=1)] = 1.0

    def targets(self, situation: Situation) -> Floats:
        if not self.belief.ready(situation.history):
            return situation.holdings
        return situation.holdings + log_optimal(
            self.belief.probabilities(situation.history, len(situation.outcomes), self.lookahead),
            situation.wealth - (1 - self.fraction),
            situation.bid_levels,
            situation.ask_levels,
            len(situation.outcomes),
            max(0.0, situation.floor - (1 - self.fraction)),
        )
