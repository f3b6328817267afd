"""Traders that test nobody."""

from dataclasses import dataclass

from exchange import Agent, View
from exchange.sim.agent import Positive, Probability


@dataclass(kw_only=True, eq=False)
class Noise(Agent):
    """Trades a random contract on a random side, for no reason (Black 1986).

    A limit price is drawn evenly within `width` of the middle of the book, so about half are too generous.
    """

    rate: Probability = 1.0  # the chance of an order in each turn
    quantity: Positive = 10.0  # the largest order, in contracts
    width: Probability = 0.05
    market_share: Probability = 0.1  # the share of market orders

    def act(self, view: View) -> None:
        draw = view.random.random
        if draw() >= self.rate:
            return
        contracts = view.contracts(1 + int(draw() * view.horizon))
        contract = contracts[int(draw() * len(contracts))]
        quantity = view.lot * (1 + int(draw() * self.quantity / view.lot))
        order = view.buy if draw() < 0.5 else view.sell
        shift = self.width * (2 * draw() - 1)
        if draw() < self.market_share:
            order(contract, quantity)
            return
        quotes = [price for price in (view.bid(contract), view.ask(contract)) if price is not None]
        middle = sum(quotes) / len(quotes) if quotes else 1 / len(contracts)
        order(contract, quantity, min(max(middle + shift, view.tick), 1 - view.tick))
