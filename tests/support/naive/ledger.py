"""Accounts, fees and margin, in fractions and by walking every path."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction


class Refused(Exception):
    pass


@dataclass
class Account:
    margin: str
    cash: int = 0
    capital: int = 0
    exposed: bool = False
    positions: Counter = field(default_factory=Counter)
    basis: Counter = field(default_factory=Counter)
    flows: Counter = field(default_factory=Counter)


@dataclass(eq=False)
class Order:
    account: int
    contract: tuple
    side: int
    price: int
    quantity: int
    kind: str | None = None
    expires: int | None = None
    persist: int | bool = False
    at_market: bool = False
    id: int = 0
    fees: Fraction = 0


class Ledger:
    def __init__(self, arity, horizon, ticks, tick_value, scale, rules):
        self.arity, self.horizon, self.ticks, self.tick_value = arity, horizon, ticks, tick_value
        self.payout = ticks * tick_value
        self.rules = rules
        self.rates = Counter({key: Fraction(str(value)) for key, value in rules.get("fees", {}).items()})
        self.step = int(self.rates["round_to"] * scale) or 1
        self.cost_limit = rules.get("cost_limit", math.inf) * scale
        self.path, self.accounts, self.orders, self.events, self.marks = (), [], [], [], {}

    def emit(self, kind, account=0, order=0, contract=None, side=0, price=0, quantity=0, amount=0):
        self.events.append((kind, account, order, contract, side, price, quantity, amount))

    def sequences(self, length):
        return [self.path + rest for rest in itertools.product(range(self.arity), repeat=length)]

    def listed(self, contract):
        return contract[: len(self.path)] == self.path and 0 < len(contract) - len(self.path) <= self.horizon

    def own(self, number):
        return [order for order in self.orders if order.account == number]

    # Fees

    def fee(self, role, price):
        if not self.rates:
            return 0
        p, rates = Fraction(price, self.ticks), self.rates
        return self.payout * (
            rates[f"{role}_per_contract"] + rates[f"{role}_notional"] * p + rates[f"{role}_rate"] * p * (1 - p)
        )

    def rounded(self, fees):
        return math.ceil(Fraction(fees, self.step)) * self.step

    def charge(self, number, units, contract=None):
        if units:
            self.accounts[number].cash -= units
            self.emit("charge", number, contract=contract, amount=units)

    def move(self, number, contract, lots, price):
        """Returns the fee on the profit that this realises."""
        account, profit = self.accounts[number], 0
        held = account.positions[contract]
        each = price if lots > 0 else self.payout - price
        closed = min(abs(held), abs(lots)) if held * lots < 0 else 0
        if closed:
            cost = account.basis[contract] * closed // abs(held)
            account.basis[contract] -= cost
            profit = closed * (self.payout - each) - cost
        account.basis[contract] += (abs(lots) - closed) * each
        account.positions[contract] += lots
        account.flows[contract] -= lots * price
        return math.floor(self.rates["profit"] * max(0, profit))

    def cut(self, rate, gain):
        return math.ceil(self.rates[rate] * max(0, gain))

    # Margin

    def stake(self, order):
        return (order.price if order.side > 0 else self.ticks - order.price) * self.tick_value

    def order_loss(self, order, pays):
        """The documented allowance for an open order, on a path where its contract pays or does not."""
        wrong = pays != (order.side > 0)
        if not any(rate for key, rate in self.rates.items() if "aker" in key):
            return self.stake(order) * order.quantity * wrong
        fee = max(self.fee("taker", order.price), self.fee("maker", order.price))
        charged = self.rounded(order.fees)
        excess = order.fees + self.step - charged
        if wrong and self.tick_value % self.step == 0:
            return self.stake(order) * order.quantity + self.rounded(order.fees + fee * order.quantity) - charged
        if wrong:
            return self.stake(order) * order.quantity + math.ceil(excess + fee * order.quantity)
        gain = self.payout - self.stake(order)
        net = gain - self.cut("profit", gain) - self.cut("commission", gain) - fee
        return max(0, math.ceil(excess - min(net, net * order.quantity)))

    def contract_result(self, number, contract, pays):
        """What one contract adds to cash before commission, and its net winnings."""
        account = self.accounts[number]
        lots = account.positions[contract]
        result = lots * self.payout * pays
        winnings = result + account.flows[contract]
        if lots and pays == (lots > 0):
            result -= self.cut("profit", abs(lots) * self.payout - account.basis[contract])
        return result - sum(self.order_loss(o, pays) for o in self.own(number) if o.contract == contract), winnings

    def results(self, number):
        contracts = {*self.accounts[number].positions, *(order.contract for order in self.own(number))}
        return {each: [self.contract_result(number, each, pays) for pays in (False, True)] for each in contracts}

    def worst(self, number):
        results, totals = self.results(number), []
        for leaf in self.sequences(self.horizon):
            total, by_reveal = self.accounts[number].cash, Counter()
            for contract, both in results.items():
                result, winnings = both[leaf[: len(contract)] == contract]
                total += result
                by_reveal[next((n for n in range(len(contract)) if contract[n] != leaf[n]), len(contract) - 1)] += (
                    winnings
                )
            totals.append(total - sum(self.cut("commission", winnings) for winnings in by_reveal.values()))
        return min(totals)

    def secured(self, number):
        account = self.accounts[number]
        if self.rules.get("netting", True) and account.margin != "cash":
            return self.worst(number)
        alone = [
            [result - self.cut("commission", won) for result, won in both] for both in self.results(number).values()
        ]
        return account.cash + sum(map(min, alone))

    def equity(self, number):
        account = self.accounts[number]

        def mark(contract, direction):
            return self.marks.get(contract, 0) * self.tick_value or self.payout * (direction < 0)

        equity = account.cash + sum(lots * mark(contract, lots) for contract, lots in account.positions.items())
        overpaid = Counter()
        for o in self.own(number):
            overpaid[o.contract, o.side] += o.side * o.quantity * (o.price * self.tick_value - mark(o.contract, o.side))
        return max(equity - sum((+overpaid).values()), self.worst(number))

    def free(self, number):
        account, secured = self.accounts[number], self.secured(number)
        if account.margin == "leveraged":
            equity = self.equity(number)
            return equity - math.ceil(Fraction(str(self.rules.get("initial_margin", 0.25))) * (equity - secured))
        return secured - math.ceil((1 - Fraction(str(self.rules.get("stake_limit", 1)))) * account.capital)

    def check(self, number, before, new_orders=()):
        """Refuse unless the account, which stood as in the ledger `before`, keeps its rules."""
        account, old = self.accounts[number], before.accounts[number].positions
        grown = {(order.contract, order.side) for order in new_orders}
        grown |= {
            (each, 1 if lots > old[each] else -1) for each, lots in account.positions.items() if lots != old[each]
        }
        reasons = []
        for contract, side in grown:
            orders = [order for order in self.own(number) if (order.contract, order.side) == (contract, side)]
            size = side * account.positions[contract] + sum(order.quantity for order in orders)
            cost = account.basis[contract] * (side * account.positions[contract] > 0)
            cost += sum(self.stake(order) * order.quantity for order in orders)
            if size > 0 and account.margin == "cash" and side < 0:
                reasons.append("insufficient_position")
            elif size > 0 and (size > self.rules.get("position_limit", math.inf) or cost > self.cost_limit):
                reasons.append("position_limit")
        if reasons:
            raise Refused(min(reasons))
        if self.free(number) < 0 and self.free(number) < before.free(number):
            raise Refused("insufficient_collateral")
