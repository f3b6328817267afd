"""Sends an exchange seeded random commands, and checks its money against a tally kept here.

python benchmarks/soak.py [--commands 50000000] [--seed 1]
"""

import argparse
import itertools
import random
import time
from collections import Counter
from fractions import Fraction

import numpy as np

from exchange import BUY, CANCEL, LIMIT, MARKET, SELL, Exchange, Rejected
from exchange.core import codes
from exchange.core.log import Words, columns
from exchange.core.question import Question

OUTCOMES, HORIZON, TICKS, ACCOUNTS = ("a", "b", "c"), 2, 100, 24
SCALE = 10_000  # money units in 1 of currency, which is also what a winning lot pays
FEES = {"taker_rate": 0.07, "maker_notional": -0.002, "profit": 0.1, "commission": 0.02, "interest": 0.0001}
WITHDRAWAL_FEE = Fraction(1, 20)
MARKETS = list(itertools.product(codes.MARGINS, *[(False, True)] * 3))  # margin, fees, implied matching, many questions
OPEN_QUESTIONS = 4
BATCH, SINGLES, ROUNDS_A_STEP = 970, 30, 10
SINGLE = ("limit", "amend", "buy_bundle", "sell_bundle", "split", "merge", "basket", "deposit", "withdraw", "set_mark")


class Till:
    """Adds up the fees in the log. It is also the log's archive, and forgets the blocks that it has read."""

    def __init__(self) -> None:
        self.fees = self.fills = self.events = self.archived = 0
        self.blocks: dict[int, Words] = {}

    def append(self, block: Words) -> None:
        self.blocks[self.archived] = block
        self.archived += 1

    def __getitem__(self, index: int) -> Words:
        return self.blocks[index]

    def catch_up(self, exchange: Exchange) -> None:
        for log in map(columns, exchange._state.log.parts(self.events)):
            self.fees += int(log["amount"][np.isin(log["kind"], (codes.TOOK, codes.MADE, codes.CHARGED))].sum())
            self.fills += int((log["kind"] == codes.MADE).sum())
        self.events = exchange.event_count
        self.blocks.clear()


class Soak:
    def __init__(self, margin: str, fees: bool, implied: bool, many: bool, seed: int) -> None:
        tariff = {**FEES, "withdrawal": float(WITHDRAWAL_FEE)} if fees else None
        self.exchange = Exchange(
            *((None, 1) if many else (OUTCOMES, HORIZON)), 1 / TICKS, 1, margin, fees=tariff, implied=implied
        )
        self.many, self.listed = many, 0
        self.till = Till()
        self.exchange.keep_log_in(self.till)
        self.rng, self.random = np.random.default_rng(seed), random.Random(seed)
        self.withdrawal_fee = WITHDRAWAL_FEE * fees
        self.paid_in = 0  # deposits less withdrawals, in money units
        self.sent = self.checks = 0
        self.accepted: Counter[str] = Counter()
        self.recent = np.zeros(1, np.int64)  # the ids of the latest batch's orders
        for number in range(ACCOUNTS):
            cash = 10 ** (1 + number % 4)  # the poor run into their margin
            self.exchange.open_account(str(number), cash)
            self.paid_in += cash * SCALE

    def run(self, commands: int) -> None:
        while self.sent < commands:
            while self.many and len(self.exchange.questions) < OPEN_QUESTIONS:
                self._add_question()
            questions = [self.exchange.question(name) for name in self.exchange.questions]
            levels = [(q, q.tree.contracts(length + 1)) for q in questions for length in range(q.tree.horizon)]
            fair = {contract: q.ticks // len(level) for q, level in levels for contract in level}
            for _ in range(ROUNDS_A_STEP):
                self._batch(fair)
                for name in self.random.choices(SINGLE, k=SINGLES):
                    try:
                        self._single(name, fair)
                        self.accepted[name] += 1
                    except Rejected:
                        pass
            self.check()
            self._end(self.random.choice(questions))
            self.sent += ROUNDS_A_STEP * (BATCH + SINGLES) + 1
        self.check()

    def _add_question(self) -> None:
        pick, self.listed = self.random.choice, self.listed + 1
        shape = OUTCOMES[: pick((2, 3))], pick((1, HORIZON)), pick((False, False, True))
        self.exchange.add_question(str(self.listed), *shape, pick((None, 0.001)), pick((None, {"taker_rate": 0.02})))
        self.accepted["add_question"] += 1

    def _end(self, question: Question) -> None:
        exchange, tree = self.exchange, question.tree
        if self.many and self.random.random() < 0.2:  # one path is worth everything
            path = self.random.choices(tree.outcomes, k=tree.horizon)
            contracts = [each for length in range(tree.horizon) for each in tree.contracts(length + 1)]
            won = {tree.contract(tuple(path[: length + 1])) for length in range(tree.horizon)}
            exchange.settle({each: question.ticks * (each in won) for each in contracts})
            self.accepted["settle"] += 1
        else:
            exchange.reveal(self.random.choice(tree.outcomes), question)
            self.accepted["reveal"] += 1
        if self.many:
            exchange.pay_interest()

    def check(self) -> None:
        """What was paid in, less cash and fees, is the escrow. On every path the positions must pay just that."""
        exchange, trees = self.exchange, [self.exchange.question(name).tree for name in self.exchange.questions]
        cash = np.array([exchange.cash_units(account) for account in range(ACCOUNTS)])
        held = [exchange.positions(account) for account in range(ACCOUNTS)]
        payoffs = np.zeros((1, ACCOUNTS), np.int64)  # a row for each joint outcome of the open questions
        for tree in trees:
            paths = itertools.product(tree.outcomes, repeat=tree.horizon)
            winners = [[tree.contract(path[: length + 1]) for length in range(tree.horizon)] for path in paths]
            own = SCALE * np.array([[sum(own.get(each, 0) for each in won) for own in held] for won in winners])
            payoffs = (payoffs[:, None] + own).reshape(-1, ACCOUNTS)
        self.till.catch_up(exchange)
        fees = self.till.fees
        escrow = self.paid_in - int(cash.sum()) - fees
        where = f"at check {self.checks}"
        assert (payoffs.sum(axis=1) == escrow).all(), f"{where}, paths pay {payoffs.sum(axis=1)} from {escrow}"
        ours = {"deposited": self.paid_in, "cash": cash.sum(), "escrow": escrow, "fees": fees}
        assert exchange.balance_sheet() == {**ours, "insurance": 0, "deficit": 0}, f"{where}, the tally is {ours}"
        assert exchange.margin == "leveraged" or (cash + payoffs).min() >= 0, f"{where}, an account is insolvent"
        self.checks += 1

    def _batch(self, fair: dict[int, int]) -> None:
        rng = self.rng
        action = rng.choice([LIMIT, MARKET, CANCEL], BATCH, p=[0.6, 0.1, 0.3])
        which, side = rng.integers(len(fair), size=BATCH), rng.choice([BUY, SELL], BATCH)
        result = self.exchange.batch(
            action=action,
            account=rng.integers(ACCOUNTS, size=BATCH),
            contract=np.array([*fair])[which],
            side=side,
            price=np.array([*fair.values()])[which] - side * rng.integers(-5, 13, BATCH),
            quantity=rng.integers(1, 40, BATCH),
            order=rng.choice(self.recent, BATCH),
        )
        for name, code in ("limit", LIMIT), ("market", MARKET), ("cancel", CANCEL):
            self.accepted[name] += int(np.count_nonzero(result.orders[action == code]))
        self.recent = result.orders[action == LIMIT]

    def _single(self, name: str, fair: dict[int, int]) -> None:
        exchange, pick, draw = self.exchange, self.random.choice, self.random.randrange
        account, lots, units = draw(ACCOUNTS), draw(1, 40), draw(1, 100 * SCALE)
        contract, side = pick([*fair]), pick((BUY, SELL))
        price, question = fair[contract] + draw(-8, 9), exchange.question_of(contract)
        if name == "limit":
            kind = pick((None, "ioc", "fok", "post_only", "reduce_only"))
            exchange.limit(account, contract, side, price, lots, kind, persist=kind is None)
        elif name == "amend":
            exchange.amend(pick(self.recent), pick((None, price)), lots)
        elif name in ("buy_bundle", "sell_bundle"):
            getattr(exchange, name)(account, lots, draw(1, HORIZON + 1), question)
        elif name in ("split", "merge"):
            getattr(exchange, name)(account, pick(exchange.contracts(1, question)), lots)
        elif name == "basket":
            legs = [(each, side, fair[each] + 10 * side, lots) for each in self.random.sample([*fair], 2)]
            exchange.basket(account, legs, pick(([], [(None, lots)])))
        elif name == "set_mark":
            exchange.set_mark(contract, price)
        elif name == "deposit":
            exchange.deposit(account, Fraction(units, SCALE))
            self.paid_in += units
        else:
            exchange.withdraw(account, Fraction(units // 2, SCALE))
            self.paid_in -= int(units // 2 * (1 - self.withdrawal_fee))  # the fee rounds up, and stays behind


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=50_000_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    start, sent, checks, accepted = time.perf_counter(), 0, 0, Counter[str]()
    for number, (margin, fees, implied, many) in enumerate(MARKETS):
        soak = Soak(margin, fees, implied, many, options.seed * len(MARKETS) + number)
        soak.run(options.commands // len(MARKETS))
        sent, checks, accepted = sent + soak.sent, checks + soak.checks, accepted + soak.accepted
        fills = soak.till.fills
        print(
            f"{margin:9} {fees=!s:5} {implied=!s:5} {many=!s:5} {soak.sent:>10,} commands {fills:>10,} fills",
            flush=True,
        )
    print("Accepted:", ", ".join(f"{count:,} {name}" for name, count in accepted.most_common()))
    print(f"Money was exact at all {checks:,} checks of {sent:,} commands, in {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
