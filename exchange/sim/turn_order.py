"""What goes first among the things that happen at one time."""

from collections import defaultdict
from itertools import count

from .agent import Forecaster
from .setup import Participant


class TurnOrder:
    """Auctions, news, the forecasters, the margin desk, the traders, and then the sceptics, who so see all.

    With several forecasters, each one's sceptics bet, and an auction clears, before the next can displace its quotes.
    A lower rank goes first.
    """

    def __init__(self, participants: list[Participant]) -> None:
        forecasters, traders, sceptics = [], [], defaultdict(list)
        for each in participants:
            if each.sceptic:
                sceptics[each.against].append(each.name)
            elif isinstance(each.agent, Forecaster):
                forecasters.append(each.name)
            else:
                traders.append(each.name)
        ranks, waiting = count(), list[str]()
        self.auction, self.news = next(ranks), next(ranks)
        self.agents: dict[str, int] = {}
        self.between_forecasters: list[int] = []
        for name in forecasters:
            if self.agents:
                self.agents |= dict.fromkeys(waiting, next(ranks))
                self.between_forecasters.append(next(ranks))
            self.agents[name], waiting = next(ranks), sceptics[name]
        self.margin_desk = next(ranks)
        self.agents |= dict.fromkeys(traders, next(ranks))
        self.agents |= dict.fromkeys(waiting, next(ranks))
