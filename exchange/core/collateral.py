"""What an account can afford: the worst case over every path and every set of fills."""

from typing import Final, final

from mypy_extensions import i64

from .account import Account, Holding, Node, Portfolio
from .book import Order
from .codes import BUY, CASH, MAX_MONEY, NEVER, NO_STOCK, OVER_LIMIT
from .fees import ceiling, share
from .grid import Grid
from .rules import PARTS, Rules, parts


@final
class Collateral:
    def __init__(self, grid: Grid, rules: Rules) -> None:
        self.payout: Final = grid.payout
        self.max_lots: Final = grid.max_lots
        self.netting: Final = bool(rules.netting)
        self.kept_back: Final = PARTS - parts(rules.stake_limit)
        self.initial_margin: Final = parts(rules.initial_margin)
        self.position_limit: Final[i64] = min(int(rules.position_limit or NEVER), NEVER)
        self.cost_limit: Final[i64] = NEVER if rules.cost_limit is None else grid.units(rules.cost_limit)

    def hold(self, order: Order, lots: i64) -> None:
        """Hold collateral for `lots` of an order, in place of what was held for it.

        On each path the worst case is that the order fills if it loses there, and otherwise does not.
        A buy is wrong off its contract's paths, and a sale on them. Fees can make it lose where it is right too.
        """
        holding = order.holding
        change = lots - order.held
        order.held = lots
        cost = holding.question.cost(order.side, order.price, change)
        buys = i64(order.side == BUY)  # with no branch, as sides cannot be predicted
        holding.buying += buys * change
        holding.buying_cost += buys * cost
        holding.account.reserved += buys * cost
        holding.selling += change - buys * change
        holding.selling_cost += cost - buys * cost
        if holding.question.with_fees and not holding.account.outside:
            self._hold_fees(order)
        holding.touch()

    def _hold_fees(self, order: Order) -> None:
        wrong, right, extras = i64(0), i64(0), order.extras
        if order.held > 0:
            wrong, right = order.holding.question.tariff.worst(order.side, order.price, extras.accrued, order.held)
        outside, inside = (wrong, right) if order.side == BUY else (right, wrong)
        order.holding.account.reserved += outside - extras.fees_outside
        order.holding.order_fees += inside - outside - extras.fees_inside + extras.fees_outside
        extras.fees_outside = outside
        extras.fees_inside = inside

    def worst(self, account: Account) -> i64:
        """The least that the account can end with. Nothing nets across questions, however they are correlated."""
        self.update(account)
        return account.cash - account.reserved + account.least

    def update(self, account: Account) -> None:
        """Bring an account's sums up to date, visiting only the portfolios that have changed."""
        portfolio = account.stale
        while portfolio is not None:
            account.stale = portfolio.next_stale
            portfolio.stale, portfolio.next_stale = False, None
            account.least -= portfolio.least - portfolio.short_fees
            account.unnetted -= portfolio.unnetted
            self._sum_children(portfolio)
            account.least += portfolio.least - portfolio.short_fees
            account.unnetted += portfolio.unnetted
            if account.leveraged:
                marked, overpaid = self._at_marks(portfolio)
                account.marked += marked - portfolio.marked
                account.overpaid += overpaid - portfolio.overpaid
                portfolio.marked, portfolio.overpaid = marked, overpaid
            portfolio = account.stale

    def secured(self, account: Account) -> i64:
        """The worst case as the margin rule sees it: without netting, every contract goes wrong at once.

        Cash margin never nets. With no shorts, that leaves the cash that open bids have not reserved.
        """
        nets = account.margin != CASH and (self.netting or account.sponsored)
        return self.worst(account) if nets else self.unnetted(account)

    def unnetted(self, account: Account) -> i64:
        self.update(account)
        return account.cash - account.reserved + account.unnetted

    def free(self, account: Account) -> i64:
        """What the account has beyond its margin requirement."""
        secured = self.secured(account)
        if account.leveraged:
            return self.beyond_margin(self.equity(account), secured)
        return secured if account.sponsored else secured - share(account.capital, self.kept_back, True)

    def beyond_margin(self, equity: i64, secured: i64) -> i64:
        return equity - ceiling(int(equity - secured) * self.initial_margin, PARTS)

    def least_allowed(self, account: Account) -> i64:
        """New marks or a new stake can leave an account short. It may then do what does not make that worse."""
        return min(0, self.free(account)) if account.leveraged or self.kept_back > 0 else i64(0)

    def marked(self, account: Account) -> i64:
        """Cash and positions at the marks. A contract with no mark counts as lost."""
        return account.cash + self._all_at_marks(account)[0]

    def equity(self, account: Account) -> i64:
        """The marked value, less what open orders would lose against the marks on filling."""
        marked, overpaid = self._all_at_marks(account)
        return max(account.cash + marked - overpaid, self.worst(account))

    def _all_at_marks(self, account: Account) -> tuple[i64, i64]:
        self.update(account)
        marked, overpaid = account.marked, account.overpaid
        if not account.leveraged:  # no rule needs its sums, so they are not kept
            for portfolio in account.portfolios:
                part = self._at_marks(portfolio)
                marked, overpaid = marked + part[0], overpaid + part[1]
        return marked, overpaid

    def _at_marks(self, portfolio: Portfolio) -> tuple[i64, i64]:
        marked, overpaid = i64(0), i64(0)
        for holding in portfolio.holdings():
            marked += holding.position * self._mark(holding, holding.position)
            overpaid += max(0, holding.buying_cost - holding.buying * self._mark(holding, 1))
            overpaid += max(0, holding.selling_cost - holding.selling * (self.payout - self._mark(holding, -1)))
        return marked, overpaid

    def _mark(self, holding: Holding, direction: i64) -> i64:
        mark = holding.book.mark
        return self.payout if mark == 0 and direction < 0 else mark * holding.question.tick_value

    def note_exposure(self, account: Account) -> None:
        if account.leveraged and self.worst(account) < 0:
            account.exposed = True

    def breach(self, holding: Holding, side: i64, lots: i64, cost: i64) -> i64:
        """The refusal, or 0, if a holding had `lots` more of open orders on a side."""
        account = holding.account
        size = side * holding.position + lots + (holding.buying if side == BUY else holding.selling)
        if size <= 0:
            return 0
        if account.margin == CASH and side != BUY:
            return NO_STOCK
        cost += holding.buying_cost if side == BUY else holding.selling_cost
        if side * holding.position > 0:
            cost += holding.basis
        return OVER_LIMIT if not account.sponsored and (size > self.position_limit or cost > self.cost_limit) else 0

    def has_room(self, account: Account, lots: i64) -> bool:
        """Count `lots` toward the account's size, unless that would leave the range of exact arithmetic."""
        if lots > self.max_lots - account.turnover and not self._recount(account, lots):
            return False
        account.turnover += lots
        return True

    def _recount(self, account: Account, lots: i64) -> bool:
        total = 0
        for holding in account.all_holdings():
            total += abs(int(holding.position)) + int(holding.buying + holding.selling)
            total += abs(int(holding.flow)) // int(self.payout)
        account.turnover = min(total, NEVER)
        return lots <= self.max_lots - account.turnover and abs(int(account.cash)) <= 2 * MAX_MONEY

    def _sum_children(self, node: Node) -> None:
        """Set a node's sums to what lies below it, walking only what has changed."""
        least = i64(NEVER) if node.child_count == node.question.tree.arity else i64(0)
        unnetted: i64 = 0
        child = node.child
        while child is not None:
            if child.stale:
                self._refresh(child)
            least = min(least, child.least)
            unnetted += child.unnetted
            child = child.sibling
        node.least, node.unnetted = least, unnetted
        if node.costed and node.question.tariff.on_settlement:
            self._sum_fees(node)

    def _sum_fees(self, node: Node) -> None:
        """Take from `least` the commission that each path would bring."""
        rate = node.question.tariff.commission
        node.short_fees = node.flows_below = 0
        child = node.child
        while child is not None:
            node.short_fees += child.short_fees
            node.flows_below += child.flow + child.flows_below
            child = child.sibling
        # A reveal settles everything below this node but the winner's own descendants.
        least = i64(NEVER) if node.child_count == node.question.tree.arity else -share(node.flows_below, rate, True)
        child = node.child
        while child is not None:
            winnings = node.flows_below - child.flows_below + child.position * self.payout
            least = min(least, child.least - share(winnings, rate, True))
            child = child.sibling
        node.least = least

    def _refresh(self, holding: Holding) -> None:
        """Bring a holding's sums up to date: what lies below it, and its own value."""
        holding.stale = False
        self._sum_children(holding)
        tariff, payout = holding.question.tariff, self.payout
        value = holding.position * payout + holding.buying_cost - holding.selling_cost - holding.order_fees
        if not (holding.costed and tariff.on_settlement):
            holding.least += value
            holding.unnetted += min(0, value)
            return
        rate = tariff.commission
        fee = share(max(holding.position, -holding.position) * payout - holding.basis, tariff.profit, True)
        short_fee = fee if holding.position < 0 else i64(0)
        holding.short_fees += short_fee
        # Every short's fee is taken off at the root, so a path through a short gets it back.
        holding.least += value + (fee if holding.position < 0 else -fee)
        if_true = value - (fee - short_fee) - share(holding.flow + holding.position * payout, rate, True)
        holding.unnetted += min(if_true, -short_fee - share(holding.flow, rate, True))
