"""A slow, plain model of the market rules. It shares no code with the engine.

A contract is its whole path from step 1. Every command runs on a copy, which is kept only if it is allowed.
"""

import itertools
import pickle
from collections import Counter
from dataclasses import dataclass, field


class Refused(Exception):
    pass


@dataclass
class Account:
    margin: str
    cash: int
    positions: Counter = field(default_factory=Counter)


@dataclass
class Order:
    account: int
    contract: tuple
    side: int
    price: int
    quantity: int
    expires: int | None = None
    persist: bool = False
    id: int = 0


class Naive:
    def __init__(self, arity, horizon, ticks, tick_value):
        self.arity, self.horizon, self.ticks, self.tick_value = arity, horizon, ticks, tick_value
        self.payout = ticks * tick_value
        self.path, self.time, self.last_id = (), 0, 0
        self.accounts, self.orders, self.events = [], [], []

    def copy(self):
        return pickle.loads(pickle.dumps(self))

    def emit(self, kind, account=0, order=0, contract=None, side=0, price=0, quantity=0, amount=0):
        self.events.append((kind, account, order, contract, side, price, quantity, amount))

    def emit_order(self, kind, order, price, quantity, amount=0):
        self.emit(kind, order.account, order.id, order.contract, order.side, price, quantity, amount)

    def sequences(self, length):
        return [self.path + rest for rest in itertools.product(range(self.arity), repeat=length)]

    def listed(self, contract):
        return contract[: len(self.path)] == self.path and 0 < len(contract) - len(self.path) <= self.horizon

    # Margin

    def own(self, number):
        return [order for order in self.orders if order.account == number]

    def worst(self, number):
        """Brute force over paths, and over subsets of fills while there are few enough orders."""
        account, orders, results = self.accounts[number], self.own(number), []
        for leaf in self.sequences(self.horizon):
            pays = {leaf[:n]: self.payout for n in range(len(leaf) + 1)}
            held = account.cash + sum(lots * pays.get(each, 0) for each, lots in account.positions.items())
            gains = [o.side * o.quantity * (pays.get(o.contract, 0) - o.price * self.tick_value) for o in orders]
            if len(gains) <= 5:
                results += [held + sum(fills) for fills in itertools.product(*[(0, gain) for gain in gains])]
            else:
                results.append(held + sum(gain for gain in gains if gain < 0))
        return min(results)

    def free(self, number):
        account = self.accounts[number]
        if account.margin == "full":
            return self.worst(number)
        return account.cash - sum(o.quantity * o.price * self.tick_value for o in self.own(number) if o.side > 0)

    def check(self, number):
        account = self.accounts[number]
        if account.margin == "cash":
            left = account.positions.copy()
            for order in self.own(number):
                left[order.contract] -= order.quantity * (order.side < 0)
            if any(lots < 0 for lots in left.values()):
                raise Refused("insufficient_position")
        if self.free(number) < 0:
            raise Refused("insufficient_collateral")

    # Orders

    def queue(self, contract, side):
        found = [order for order in self.orders if (order.contract, order.side) == (contract, side)]
        return sorted(found, key=lambda order: (-side * order.price, order.id))

    def validate(self, order):
        if not self.listed(order.contract):
            raise Refused("unknown_contract")
        if not 0 < order.price < self.ticks:
            raise Refused("bad_price")
        if order.quantity < 1:
            raise Refused("bad_quantity")
        if order.expires is not None and order.expires <= self.time:
            raise Refused("bad_time")

    def remove(self, order):
        self.orders.remove(order)
        self.emit_order("remove", order, order.price, order.quantity)

    def fill(self, kind, order, price, lots):
        account = self.accounts[order.account]
        account.positions[order.contract] += order.side * lots
        account.cash -= order.side * lots * price * self.tick_value
        order.quantity -= lots
        self.emit_order(kind, order, price, lots)
        if order.quantity == 0 and order in self.orders:
            self.orders.remove(order)

    def execute(self, order, rests):
        order.id = self.last_id = self.last_id + 1
        self.emit_order("order", order, order.price, order.quantity, order.expires or 0)
        if order.persist:
            self.emit_order("persist", order, 0, 0, 2**62 - 1)
        for resting in self.queue(order.contract, -order.side):
            if order.quantity == 0 or order.side * resting.price > order.side * order.price:
                break
            if resting.account == order.account:
                self.remove(resting)
            else:
                lots = min(order.quantity, resting.quantity)
                self.fill("take", order, resting.price, lots)
                self.fill("make", resting, resting.price, lots)
        if order.quantity:
            self.orders.append(order)
            if not rests:
                self.remove(order)
        return order.id

    def check_as_open(self, number, orders):
        self.orders += orders
        self.check(number)
        del self.orders[len(self.orders) - len(orders) :]

    # Commands

    def open_account(self, margin, cash):
        self.accounts.append(Account(margin, 0))
        self.emit("open", len(self.accounts) - 1)
        self.deposit(len(self.accounts) - 1, cash)

    def deposit(self, number, units):
        self.accounts[number].cash += units
        self.emit("deposit", number, amount=units)
        self.check(number)

    def transfer(self, giver, taker, units, positions):
        self.emit("transfer", taker, price=giver, amount=units)
        for contract, lots in positions.items():
            if not self.listed(contract):
                raise Refused("unknown_contract")
            self.emit("transfer", taker, contract=contract, price=giver, quantity=lots)
        for number, sign in (giver, -1), (taker, 1):
            self.accounts[number].cash += sign * units
            self.accounts[number].positions.update({each: sign * lots for each, lots in positions.items()})
            self.check(number)

    def limit(self, number, contract, side, price, quantity, **terms):
        order = Order(number, contract, side, price, quantity, **terms)
        self.validate(order)
        self.check_as_open(number, [order])
        return self.execute(order, rests=True)

    def market(self, number, contract, side, quantity):
        order = Order(number, contract, side, self.ticks - 1 if side > 0 else 1, quantity)
        self.validate(order)
        self.execute(order, rests=False)
        self.check(number)
        return order.id

    def cancel(self, order_id):
        found = [order for order in self.orders if order.id == order_id]
        for order in found:
            self.remove(order)
        return bool(found)

    def package(self, number, legs, splits):
        orders = [Order(number, *leg) for leg in legs]
        for order in orders:
            self.validate(order)
        for contract, _ in splits:
            self.check_splittable(contract)
        return orders

    def basket(self, number, legs, splits):
        orders = self.package(number, legs, splits)
        for contract, lots in splits:
            self.convert(number, contract, lots)
        ids = [self.execute(order, rests=False) for order in orders]
        if any(order.quantity for order in orders):
            raise Refused("insufficient_liquidity")
        self.check(number)
        return ids

    def replace(self, number, legs, splits):
        orders = self.package(number, legs, splits)
        for order in self.own(number):
            self.remove(order)
        for contract, lots in splits:
            self.convert(number, contract, lots)
        self.check_as_open(number, orders)
        return [self.execute(order, rests=True) for order in orders]

    def check_splittable(self, contract):
        if contract is not None and not self.listed(contract):
            raise Refused("unknown_contract")
        if contract is not None and len(contract) == len(self.path) + self.horizon:
            raise Refused("no_children")

    def convert(self, number, contract, lots, length=1):
        account = self.accounts[number]
        if contract is None:
            account.cash -= lots * self.payout
            account.positions.update(dict.fromkeys(self.sequences(length), lots))
            self.emit("bundle", number, quantity=lots, amount=-lots * self.payout)
        else:
            account.positions[contract] -= lots
            account.positions.update({(*contract, outcome): lots for outcome in range(self.arity)})
            self.emit("split", number, contract=contract, quantity=lots)

    def bundle(self, number, lots, length):
        self.convert(number, None, lots, length)
        self.check(number)

    def split(self, number, contract, lots):
        self.check_splittable(contract)
        self.convert(number, contract, lots)
        self.check(number)

    def advance(self, time):
        if time < self.time:
            raise Refused("bad_time")
        if time > self.time:
            self.time = time
            self.emit("advance", amount=time)
        due = [order for order in self.orders if order.expires is not None and order.expires <= time]
        for order in sorted(due, key=lambda order: (order.expires, order.id)):
            self.remove(order)

    def reveal(self, outcome):
        self.path += (outcome,)
        for number, account in enumerate(self.accounts):
            for order in self.own(number):
                if not (order.persist and self.listed(order.contract)):
                    self.remove(order)
            if lots := account.positions[self.path]:
                account.cash += lots * self.payout
                self.emit("payout", number, contract=self.path, quantity=lots, amount=lots * self.payout)
            account.positions = Counter({each: n for each, n in account.positions.items() if self.listed(each)})
        self.emit("reveal", contract=self.path, quantity=outcome)
