"""Traders that test nobody."""

from collections.abc import Sequence
from dataclasses import dataclass

from exchange import Agent, View
from exchange.errors import SettingError, suggest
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


@dataclass(kw_only=True, eq=False)
class Punter(Agent):
    """Whenever it holds nothing, stakes `leverage` times its cash on `outcome` at the far end of the horizon."""

    outcomes: Sequence[str]
    outcome: str
    leverage: Positive = 1.0

    def __post_init__(self) -> None:
        if self.outcome not in self.outcomes:
            raise SettingError("outcome", f"unknown outcome; {suggest(self.outcome, self.outcomes)}")

    def act(self, view: View) -> None:
        backed = [contract for contract in view.contracts(view.horizon) if view.prefix(contract)[-1] == self.outcome]
        asks = [view.ask(contract) or 1.0 for contract in backed]
        quantity = self.leverage * view.cash / sum(asks)
        if quantity >= view.lot and not view.positions():
            for contract, ask in zip(backed, asks, strict=True):
                view.buy(contract, quantity, ask, kind="ioc")
