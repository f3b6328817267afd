from exchange import Agent, View


class Cheap(Agent):
    """Buys rain whenever it is cheap."""

    def __init__(self, below: float = 0.4) -> None:
        self.below = below

    def act(self, view: View) -> None:
        rain = view.contract("rain")
        ask = view.ask(rain)  # None if nobody is selling
        if ask is not None and ask < self.below:
            view.buy(rain, quantity=10, price=ask)
