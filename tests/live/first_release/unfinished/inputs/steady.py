from exchange import Agent


class Steady(Agent):
    def act(self, view):
        view.buy(view.contract("rain"), view.step)
