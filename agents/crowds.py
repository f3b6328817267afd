"""Populations."""

from dataclasses import dataclass

import numpy as np

from exchange import CrowdView, Population, Positive, Probability

from .traders import middle


@dataclass(kw_only=True, eq=False)
class NoiseCrowd(Population):
    """Noise traders by the thousand, acting together through numpy (Black 1986)."""

    rate: Probability = 1.0
    quantity: Positive = 10.0
    width: Probability = 0.05
    market_share: Probability = 0.1

    def act(self, view: CrowdView) -> None:
        market, rng = view.market, view.rng
        members = rng.permutation(view.size)[: rng.binomial(view.size, self.rate)]
        contracts = market.contracts(int(rng.integers(market.horizon)) + 1)
        pick, side, size, shift, hurry = rng.random((5, len(members)))
        which = (pick * len(contracts)).astype(np.int64)
        chosen, index = np.unique(which, return_inverse=True) if len(contracts) > 64 else (range(len(contracts)), which)
        middles = np.array([middle(market, contracts[each], len(contracts)) for each in chosen])
        price = (middles[index] + self.width * (2 * shift - 1)).clip(market.tick, 1 - market.tick)
        price[hurry < self.market_share] = np.nan
        view.order(
            contracts.start + which, np.where(side < 0.5, 1, -1), market.lot + size * self.quantity, price, members
        )
