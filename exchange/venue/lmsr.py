"""Hanson's logarithmic market scoring rule (LMSR) over the leaves of the tree."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from ..core.codes import BUY, MARKET, NEVER, SELL
from ..core.exchange import Exchange
from ..core.refusals import REFUSALS, Rejected
from .mechanism import Depth, Leg, Mechanism, Split

NAME = "(lmsr)"
QUOTING_PASSES = 16  # moving one contract's price moves the others', so a set of quotes is applied repeatedly


class Lmsr:
    """The cost function b ln(sum of exp(q / b)), kept as the prices of the leaves. A contract is a slice of them."""

    def __init__(self, liquidity: float, prices: list[float]) -> None:
        self.liquidity = liquidity
        total = sum(prices)
        self.prices = [max(price / total, 1e-200) for price in prices]

    def odds(self, leaves: slice) -> tuple[float, float]:
        """A contract's price and its complement's, each summed on its own so that neither rounds to 0."""
        return sum(self.prices[leaves]), sum(self.prices[: leaves.start]) + sum(self.prices[leaves.stop :])

    def cost(self, leaves: slice, quantity: float) -> float:
        price, rest = self.odds(leaves)
        gain = price * math.expm1(quantity / self.liquidity)
        near = gain > -0.5  # log1p is exact for small trades, and the plain form for large sales
        return self.liquidity * (
            math.log1p(gain) if near else math.log(rest + price * math.exp(quantity / self.liquidity))
        )

    def quantity_to(self, leaves: slice, target: float) -> float:
        """The purchase, negative for a sale, that moves the price to `target`."""
        price, rest = self.odds(leaves)
        return self.liquidity * (math.log(target / (1 - target)) - math.log(price) + math.log(rest))

    def after(self, leaves: slice, quantity: float) -> "Lmsr":
        prices = self.prices.copy()
        factor = math.exp(quantity / self.liquidity)
        prices[leaves] = [price * factor for price in prices[leaves]]
        return Lmsr(self.liquidity, prices)


class LmsrMarket(Mechanism):
    """Every order trades with one automatic dealer, until the price reaches its limit. The rest is dropped.

    A fill is at the rule's average price, rounded to a tick in the dealer's favour. The dealer is funded as needed.
    """

    finite_depth = True
    rounds = 4

    def __init__(self, exchange: Exchange, liquidity: float) -> None:
        if not liquidity > 0:
            raise ValueError(f"liquidity must be above 0; got {liquidity}")
        super().__init__(exchange)
        self.dealer = exchange.open_account(NAME, margin="full", sponsored=True)
        self._rule = Lmsr(liquidity, [1.0] * exchange.tree.leaves)
        self._revealed = exchange.step - 1
        self._ticks = int(exchange.grid.ticks)

    def limit(
        self,
        account: int,
        contract: int,
        side: int,
        price: int,
        lots: int,
        kind: str | None = None,
        expires: int | None = None,
        persist: int | None = None,
    ) -> int | None:
        if kind not in (None, "ioc", "fok", "reduce_only"):
            raise Rejected("unsupported", f"no order rests under LMSR, so there is no kind {kind!r}")
        if kind == "reduce_only" and (lots := min(lots, -side * self.exchange.position(account, contract))) <= 0:
            raise Rejected("not_reducing", "a reduce-only order needs a position on the other side")
        return next(iter(self._trade(account, [(contract, side, price, lots)], whole=kind == "fok")), None)

    def market(self, account: int, contract: int, side: int, lots: int, kind: str | None = None) -> int | None:
        return self.limit(account, contract, side, self.exchange.grid.furthest(side), lots, kind)

    def batch(self, columns: dict[str, NDArray[np.int64]]) -> NDArray[np.int64]:
        codes = {reason: code for code, (reason, _) in REFUSALS.items()}
        results = []
        names = ("action", "account", "contract", "side", "price", "quantity")
        for action, account, contract, side, price, lots in zip(
            *(column.tolist() for column in np.broadcast_arrays(*(columns[name] for name in names))), strict=True
        ):
            try:
                limit = self.exchange.grid.furthest(side) if action == MARKET else price
                results.append(self.limit(account, contract, side, limit, lots) or 0)
            except Rejected as refusal:
                results.append(codes[refusal.reason])
        return np.array(results, np.int64)

    def spend(self, account: int, contract: int, cash: object) -> int | None:
        grid, leaves = self.exchange.grid, self._leaves(contract)

        def outlay(lots: int) -> int:
            return self.exchange.cost_to_take(self._average_price(self.rule, leaves, BUY, lots), lots)

        choices = range(1, self._lots_to(self.rule, leaves, BUY, self.exchange.grid.furthest(BUY)) + 1)
        lots = bisect_right(choices, grid.units(cash), key=outlay)
        if lots == 0:
            raise Rejected("insufficient_liquidity", "that buys less than one lot")
        return self.market(account, contract, BUY, lots)

    def basket(self, account: int, legs: Sequence[Leg], splits: Sequence[Split] = (), dry_run: bool = False) -> None:
        self._trade(account, legs, splits, whole=True, dry_run=dry_run)

    def requote(self, account: int, legs: Sequence[Leg], splits: Sequence[Split] = ()) -> None:
        self._trade(account, legs, splits, passes=QUOTING_PASSES)

    def liquidate(self, account: int, contract: int) -> None:
        lots = self.exchange.position(account, contract)
        side = SELL if lots > 0 else BUY
        self._trade(account, [(contract, side, self.exchange.grid.furthest(side), abs(lots))], forced=True)

    def best(self, contract: int, side: int) -> int | None:
        """The price at which one lot can be had."""
        leaves, rule = self._leaves(contract), self.rule
        price, rest = rule.odds(leaves)
        shift = min(max(-side * self.exchange.grid.lot / rule.liquidity, -100), 100)
        moved = self._ticks / (1 + rest / price * math.exp(-shift))
        ticks = min(math.floor(moved), self._ticks - 1) if side == BUY else max(math.ceil(moved), 1)
        return ticks if 0 < ticks < self._ticks else None

    def depth(self, contract: int, side: int, levels: int, direct: bool = False) -> Depth:
        """Levels grow wider away from the price. Each is shown at the price at which it ends."""
        found: Depth = []
        price, leaves = self.best(contract, side), slice(0, 1)
        rule = Lmsr(self.rule.liquidity, list(self.rule.odds(self._leaves(contract))))  # it, and all else
        side, reached, stride = int(side), 0, 0.01
        while price is not None and len(found) < levels:
            lots = self._lots_to(rule, leaves, -side, price)
            if lots > reached:
                found.append((price, lots - reached))
                reached = lots
            room = abs(self.exchange.grid.furthest(-side) - price)
            move = min(room, max(1, int(stride * price * (1 - price / self._ticks))))
            price, stride = price - side * move if move else None, stride * 1.1
        return found

    def quotes(self) -> NDArray[np.int64]:
        rows = []
        for length in range(1, self.exchange.tree.horizon + 1):
            for contract in self.exchange.contracts(length):
                bid, ask = (self.depth(contract, side, 1) or [(0, 0)] for side in (BUY, SELL))
                rows.append((contract, *bid[0], *ask[0]))
        return np.array(rows, np.int64)

    @property
    def rule(self) -> Lmsr:
        """After each reveal, prices are conditioned on the outcome, and the new deepest level starts even."""
        tree = self.exchange.tree
        while self._revealed < self.exchange.step - 1:
            kept = np.reshape(self._rule.prices, (int(tree.arity), -1))[tree.path[self._revealed]]
            self._rule = Lmsr(self._rule.liquidity, kept.repeat(int(tree.arity)).tolist())
            self._revealed += 1
        return self._rule

    def _trade(
        self,
        account: int,
        orders: Sequence[Leg],
        splits: Sequence[Split] = (),
        *,
        whole: bool = False,
        dry_run: bool = False,
        forced: bool = False,
        passes: int = 1,
    ) -> list[int]:
        for order in orders:
            self.exchange.check_terms(*order[1:])
        orders = [(contract, int(side), int(limit), int(lots)) for contract, side, limit, lots in orders]
        rule, left = self.rule, [order[3] for order in orders]
        legs: list[Leg] = []
        for _ in range(passes):
            before = len(legs)
            for index, (contract, side, limit, _) in enumerate(orders):
                leaves = self._leaves(contract)
                lots = min(left[index], self._lots_to(rule, leaves, side, limit))
                if lots > 0:
                    legs.append((contract, side, self._average_price(rule, leaves, side, lots), lots))
                    rule = rule.after(leaves, side * lots * self.exchange.grid.lot)
                    left[index] -= lots
            if len(legs) == before:
                break
        if whole and any(left):
            raise Rejected("insufficient_liquidity", "the price would pass the limit before the order had filled")
        self.exchange.deal(account, self.dealer, legs, splits, dry_run=True, forced=forced)
        if dry_run:
            return []
        self._fund_dealer(sum(leg[3] for leg in legs))
        self._rule = rule
        return self.exchange.deal(account, self.dealer, legs, splits, forced=forced)

    def _fund_dealer(self, lots: int) -> None:
        grid = self.exchange.grid
        lacking = 3 * lots * (grid.payout + grid.units(self.exchange.rules.fees.round_to or 0))
        lacking -= self.exchange.standing(self.dealer).free
        if lacking > 0:
            self.exchange.deposit(self.dealer, Fraction(lacking, grid.scale))

    def _lots_to(self, rule: Lmsr, leaves: slice, side: int, limit: int) -> int:
        lots = side * rule.quantity_to(leaves, limit / self._ticks) / self.exchange.grid.lot
        return min(max(0, math.floor(lots)), NEVER)

    def _average_price(self, rule: Lmsr, leaves: slice, side: int, lots: int) -> int:
        quantity = side * lots * self.exchange.grid.lot
        ticks = side * math.ceil(side * rule.cost(leaves, quantity) / quantity * self._ticks)
        return min(max(ticks, 1), self._ticks - 1)

    def _leaves(self, contract: int) -> slice:
        tree = self.exchange.tree
        depth = len(self.exchange.prefix(contract))
        span = tree.widths[tree.horizon - depth]
        start = (int(contract) - tree.first(depth)) * span
        return slice(start, start + span)
