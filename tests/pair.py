"""Gives the engine and the naive model the same random commands, and compares everything after each."""

from collections import Counter
from fractions import Fraction

from naive import Naive, Refused

from exchange import BUY, SELL, Exchange, Rejected
from exchange.core.codes import EVENTS

FIELDS = ("kind", "account", "order", "contract", "side", "price", "quantity", "amount")
WEIGHTS = {
    "limit": 40,
    "market": 10,
    "cancel": 8,
    "bundle": 6,
    "split": 5,
    "basket": 8,
    "replace": 4,
    "transfer": 2,
    "deposit": 3,
    "advance": 3,
    "reveal": 2,
}


class Pair:
    def __init__(self, rng):
        arity, horizon = rng.choice([(2, 1), (2, 2), (2, 3), (3, 1), (3, 2)])
        ticks, lot = rng.choice([(10, 1), (100, 1), (100, 0.5), (2000, 10), (10**6, 1)])
        self.ex = Exchange(range(arity), horizon, 1 / ticks, lot)
        self.scale = self.ex.grid.scale
        self.model = Naive(arity, horizon, ticks, int(Fraction(lot) / ticks * self.scale))
        self.ids = {None: 0}
        self.seen = 0
        self.tally = Counter()
        self.list_contracts()
        for number in range(4):
            margin, cash = rng.choice(["full", "full", "cash"]), rng.choice([3, 10, 40, 1000]) * lot
            self.ex.open_account(str(number), cash, margin)
            self.model.open_account(margin, int(cash * self.scale))

    def list_contracts(self):
        self.listed = [c for length in range(1, self.model.horizon + 1) for c in self.model.sequences(length)]
        for contract in self.listed:
            found = self.ex.contract(*contract[len(self.model.path) :])
            assert self.ids.setdefault(contract, found) == found, "a contract keeps its id"
        assert len(set(self.ids.values())) == len(self.ids), "no id is used twice"

    def play(self, rng, command=None):
        command = command or rng.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
        on_engine, on_model = getattr(self, command)(rng)
        draft = self.model.copy()
        try:
            expected = on_model(draft)
            self.model = draft
        except Refused as refusal:
            expected = refusal.args[0]
        try:
            got = on_engine(self.ex)
        except Rejected as refusal:
            got = refusal.reason
        assert got == expected
        self.tally[command, expected if isinstance(expected, str) else "accepted"] += 1
        self.list_contracts()
        self.compare_events()
        self.compare_state()
        self.check_conservation()

    def compare_events(self):
        log = self.ex.log()
        rows = list(zip(*(log[name][self.seen :].tolist() for name in FIELDS), strict=True))
        assert [(EVENTS[kind], *rest) for kind, *rest in rows] == [
            (*event[:3], self.ids[event[3]], *event[4:]) for event in self.model.events
        ]
        self.tally.update(event[0] for event in self.model.events)
        self.seen += len(rows)
        self.model.events.clear()

    def compare_state(self):
        ex, model = self.ex, self.model
        for number, account in enumerate(model.accounts):
            assert ex.cash_units(number) == account.cash
            assert ex.positions(number) == {self.ids[each]: lots for each, lots in account.positions.items() if lots}
            assert [tuple(order) for order in ex.open_orders(number)] == [
                (o.id, number, self.ids[o.contract], o.side, o.price, o.quantity) for o in model.own(number)
            ]
        number = self.seen % len(model.accounts)  # one at a time, so that the engine's caches are often stale
        assert ex.worst_case(number) == model.worst(number) / self.scale >= 0
        assert ex.free_collateral(number) == model.free(number) / self.scale >= 0
        for contract in self.listed:
            for side in BUY, SELL:
                levels = Counter()
                for order in model.queue(contract, side):
                    levels[order.price] += order.quantity
                assert ex.depth(self.ids[contract], side) == list(levels.items())

    def check_conservation(self):
        """Money adds up, and the escrow is exactly what the positions will be paid on every path."""
        sheet = self.ex.balance_sheet()
        assert sheet.pop("deposited") == sum(sheet.values())
        total = Counter()
        for number in range(len(self.model.accounts)):
            total.update(self.ex.positions(number))
        for leaf in self.model.sequences(self.model.horizon):
            lots = sum(total[self.ids[leaf[: n + 1]]] for n in range(len(self.model.path), len(leaf)))
            assert lots * self.model.payout == sheet["escrow"]

    # Random arguments

    def account(self, rng):
        return rng.randrange(len(self.model.accounts))

    def contract(self, rng):
        if rng.random() < 0.02:
            return rng.choice([each for each in self.ids if each])  # perhaps one that has settled
        return rng.choice(self.listed[: rng.choice([2, 6, 99])])

    def leg(self, rng):
        contract, ticks = self.contract(rng), self.model.ticks
        price = rng.randint(0, 10) * ticks // 10 if rng.random() < 0.7 else rng.randint(1, ticks - 1)
        return contract, rng.choice([BUY, SELL]), price, rng.randint(0, 12)

    def hit(self, rng):
        """A leg aimed at a resting order."""
        if not self.model.orders:
            return self.leg(rng)
        order = rng.choice(self.model.orders)
        return order.contract, -order.side, order.price, rng.randint(1, order.quantity + 1)

    def package(self, rng, name, draw):
        number = self.account(rng)
        legs = [draw(rng) for _ in range(rng.randint(0, 3))]
        splits = [(rng.choice([None, self.contract(rng)]), rng.randint(-3, 6)) for _ in range(rng.choice([0, 0, 1, 2]))]
        by_id = [(self.ids[c], *rest) for c, *rest in legs], [(c and self.ids[c], lots) for c, lots in splits]
        return lambda ex: getattr(ex, name)(number, *by_id), lambda m: getattr(m, name)(number, legs, splits)

    # Commands: each returns a function for the engine and one for the model.

    def limit(self, rng):
        number, (contract, *rest) = self.account(rng), self.leg(rng)
        terms = {"persist": rng.random() < 0.4}
        if rng.random() < 0.3:
            terms["expires"] = self.model.time + rng.randint(0, 6)
        return (
            lambda ex: ex.limit(number, self.ids[contract], *rest, **terms),
            lambda m: m.limit(number, contract, *rest, **terms),
        )

    def market(self, rng):
        number, (contract, side, _, _), lots = self.account(rng), self.hit(rng), rng.randint(0, 25)
        return lambda ex: ex.market(number, self.ids[contract], side, lots), lambda m: m.market(
            number, contract, side, lots
        )

    def cancel(self, rng):
        order = self.model.last_id - rng.randint(-1, 12)
        return lambda ex: ex.cancel(order), lambda m: m.cancel(order)

    def basket(self, rng):
        return self.package(rng, "basket", self.hit)

    def replace(self, rng):
        return self.package(rng, "replace", self.leg)

    def bundle(self, rng):
        number, lots, length = self.account(rng), rng.randint(1, 8), rng.randint(1, self.model.horizon)
        sign, name = rng.choice([(1, "buy_bundle"), (1, "buy_bundle"), (-1, "sell_bundle")])
        return lambda ex: getattr(ex, name)(number, lots, length), lambda m: m.bundle(number, sign * lots, length)

    def split(self, rng):
        number, contract, lots = self.account(rng), self.contract(rng), rng.randint(1, 5)
        sign, name = rng.choice([(1, "split"), (-1, "merge")])
        return lambda ex: getattr(ex, name)(number, self.ids[contract], lots), lambda m: m.split(
            number, contract, sign * lots
        )

    def transfer(self, rng):
        giver, taker = rng.sample(range(len(self.model.accounts)), 2)
        units = rng.randint(-3, 3) * self.model.payout
        positions = {self.contract(rng): rng.randint(-4, 4) for _ in range(rng.randint(0, 2))}
        by_id = {self.ids[each]: lots for each, lots in positions.items()}
        return lambda ex: ex.transfer(giver, taker, units, by_id), lambda m: m.transfer(giver, taker, units, positions)

    def deposit(self, rng):
        number = self.account(rng)
        free = max(0, self.model.free(number))
        units = rng.choice([5 * self.model.payout, 20 * self.model.payout, -free, -free - 1])
        name = "deposit" if units >= 0 else "withdraw"
        return lambda ex: getattr(ex, name)(number, Fraction(abs(units), self.scale)), lambda m: m.deposit(
            number, units
        )

    def advance(self, rng):
        time = self.model.time + rng.randint(-1, 3)
        return lambda ex: ex.advance(time), lambda m: m.advance(time)

    def reveal(self, rng):
        outcome = rng.randrange(self.model.arity)
        return lambda ex: ex.reveal(outcome), lambda m: m.reveal(outcome)
