"""Betfair charges commission on the net winnings of a market, and each of its runners is a question here."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Final, final

from ..core import corrections
from ..core.fees import share
from ..core.question import Question
from ..core.state import State

RUNNER: Final = re.compile(r"(\d\.\d+)/\d+([+-][\d.]+)?")  # its market, its own id and any handicap


@final
class MarketCommission:
    """The engine charges on each runner. Whatever that takes above what the market owes so far is refunded at once."""

    def __init__(self, state: State) -> None:
        self.state: Final = state
        self.won: Final = Counter[tuple[str, int]]()  # money units, by market and account
        self.paid: Final = Counter[tuple[str, int]]()

    def settle(self, question: Question, close: Callable[[], None]) -> None:
        """`close` settles the question."""
        runner, rate = RUNNER.fullmatch(question.name), question.tariff.commission
        if runner is None or rate == 0:
            close()
            return
        before = [  # each account, and its cash as if it had never traded the question or paid a fee on settlement
            (each.account, each.account.cash + each.account.settlement_fees - sum([h.flow for h in each.holdings()]))
            for each in self.state.directory.listing(question).portfolios()
            if not each.account.outside
        ]
        close()
        for account, cash in before:
            key, won = (runner[1], int(account.number)), account.cash + account.settlement_fees - cash
            self.won[key] += won
            self.paid[key] += share(won, rate, False)
            refund = self.paid[key] - share(self.won[key], rate, False)
            if refund > 0:
                corrections.refund_commission(self.state, account, question.tree.base, refund)
                self.paid[key] -= refund
