"""Small scenarios as dicts, and agents that tests plug into them by "scenes:Class"."""

from collections import Counter

from exchange import Agent, Forecaster, Sceptic
from exchange.sim.model import Reality


def iid(*probabilities):
    return {"kind": "iid", "probabilities": list(probabilities)}


def sticky(stay):
    return {"kind": "markov", "transitions": [[stay, 1 - stay], [1 - stay, stay]]}


def script(*outcomes):
    return {"kind": "scenes:Script", "series": list(outcomes)}


def office(model=None, **keys):
    return {"name": "office", "kind": "forecaster", "model": model or iid(0.5, 0.5), **keys}


def kelly(belief, **keys):
    return {"name": "kelly", "kind": "kelly", "belief": belief, **keys}


def scene(reality, *agents, steps=None, **market):
    return {"steps": steps, "market": {"outcomes": ["dry", "rain"], **market}, "reality": reality, "agents": agents}


def counts(result):
    return Counter(result.outcomes["outcome"])


class Script(Reality):
    def __init__(self, series):
        self.series, self.steps = series, len(series)

    def draw(self, history, arity, rng):
        return self.series[len(history)]


class Giver(Agent):
    """Sells rain cheaply, as far ahead as it can."""

    def __init__(self, price, quantity=1e6):
        self.price, self.quantity = price, quantity

    def act(self, view):
        for length in range(1, view.horizon + 1):
            view.sell(view.contract(*["rain"] * length), self.quantity, self.price**length, persist=True)


class Taker(Agent):
    """Spends a share of its free collateral on rain at the best ask."""

    def __init__(self, share):
        self.share = share

    def act(self, view):
        for length in range(1, view.horizon + 1):
            rain = view.contract(*["rain"] * length)
            if ask := view.ask(rain):
                view.buy(rain, self.share * view.free_collateral / ask, ask)


class Reviser(Forecaster):
    """Says 0.5 for the next toss and 0.7 for the one after, and then revises that to 0.5."""

    def forecast(self, view):
        return [0.5 * 0.3, 0.5 * 0.7] * 2


class Fixed(Sceptic):
    def __init__(self, positions, lookahead=1):
        self.positions, self.lookahead = positions, lookahead

    def targets(self, situation):
        return self.positions
