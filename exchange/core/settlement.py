"""Settlement: a reveal, which rolls the tree forward, or fractional prices, which end the market."""

from mypy_extensions import i64

from .account import Account, Holding
from .book import Book
from .codes import AT_REVEAL, COMMISSION, INTEREST, MAX_MONEY, PAID, PROFIT_FEE, REVEALED, SETTLED
from .fees import share
from .prefetch import CACHED_ORDERS, Prefetcher, sort_spares
from .refusals import Rejected
from .state import State


def reveal(state: State, outcome: i64) -> None:
    """Pay the contract that came true, and kill the other branches."""
    tree = state.listing.tree
    _check_can_settle(state)
    if state.listing.step > tree.most_steps():
        raise Rejected("too_large", f"a tree of this size can roll for {tree.most_steps():,} steps at most")
    winner = tree.first(1) + outcome
    tree.roll(outcome)
    resting, prefetcher = state.orders.resting.size, Prefetcher()
    for account in state.accounts:
        _pay_interest(state, account)
        if state.orders.resting.size > 0:
            orders = state.orders.of_account(account)
            if resting > CACHED_ORDERS:
                prefetcher.for_cancels(state.orders, orders)
            for order in orders:
                if order.last_step == state.listing.step or tree.depth(order.holding.key) == 0:
                    state.orders.cancel(order, AT_REVEAL)
        _roll_account(state, account, winner)
    sort_spares(state.orders, resting)
    _roll_books(state, winner)
    state.orders.forget_spent_expiries()
    state.log.add(REVEALED, contract=winner, quantity=outcome)
    state.listing.step += 1


def settle(state: State, prices: dict[int, int]) -> None:
    """Pay each contract its price in ticks, and end the market."""
    _check_can_settle(state)
    _check_prices(state, prices)
    holdings = [account.all_holdings() for account in state.accounts]
    for held in holdings:
        for holding in held:
            if holding.position != 0:
                _price(state, prices, holding.book)
    for account in state.accounts:
        _pay_interest(state, account)
        for order in state.orders.of_account(account):
            state.orders.cancel(order, AT_REVEAL)
        for holding in holdings[account.number]:
            _close(state, account, holding, _price(state, prices, holding.book) if holding.position != 0 else 0)
        _charge_fees(state, account)
        account.root = None
    for contract in sorted(prices):
        state.log.add(SETTLED, contract=contract, price=prices[contract])
    state.listing.halted = state.listing.ended = True


def _check_can_settle(state: State) -> None:
    state.listing.check_live()
    if state.tariff.interest > 0 and state.ledger.supply() > MAX_MONEY:
        raise Rejected(
            "interest", "compound interest has passed the limit on money; the rate is for each step, not each year"
        )


def _check_prices(state: State, prices: dict[int, int]) -> None:
    """Each family of contracts must share out its parent's price, or the escrow would not cover the payouts."""
    tree = state.listing.tree
    parents = {tree.first(0)} | {tree.parent(contract, state.listing.depth(contract)) for contract in prices}
    for parent in parents:
        depth = tree.depth(parent)
        first = tree.first_child(parent, depth)
        family = [prices.get(child, -1) for child in range(first, first + tree.arity)]
        total = prices.get(parent, -1) if depth > 0 else int(state.grid.ticks)
        if min(family) < 0 or sum(family) != total:
            name = f"the children of {tree.prefix(parent, depth)}" if depth > 0 else "the next outcomes"
            raise Rejected("bad_price", f"{name} each need a price of 0 or more, adding up to their parent's price")


def _price(state: State, prices: dict[int, int], book: Book) -> i64:
    node: Book | None = book
    while node is not None and node.contract not in prices:
        node = node.parent
    if node is book:
        return prices[book.contract]
    if node is None or prices[node.contract] > 0:
        prefix = state.listing.tree.prefix(book.contract, state.listing.depth(book.contract))
        raise Rejected("bad_price", f"{prefix} is held, so it needs a price too")
    return 0


def _pay_interest(state: State, account: Account) -> None:
    """Only cash that is the account's on every path earns, or selling bundles would earn without limit."""
    account.settlement_fees = 0
    if state.tariff.interest > 0 and not account.sponsored:
        earning = min(account.cash, state.collateral.worst(account))
        account.interest = share(earning, state.tariff.interest, False)
        state.ledger.charge(account, -account.interest, INTEREST)


def _roll_account(state: State, account: Account, winner: i64) -> None:
    root = account.root
    if root is not None:
        account.root = None
        for holding in root.children:
            if holding.key != winner:
                _kill(state, account, holding)
                continue
            _close(state, account, holding, state.grid.ticks)
            holding.parent = None
            account.root = holding
        account.retire(root)
        _charge_fees(state, account)
    if state.collateral.kept_back > 0:
        account.capital = max(0, state.collateral.worst(account))
        account.slack = 0


def _kill(state: State, account: Account, holding: Holding) -> None:
    for child in holding.children:
        _kill(state, account, child)
    _close(state, account, holding, 0)
    account.retire(holding)


def _close(state: State, account: Account, holding: Holding, price: i64) -> None:
    account.holdings.remove(holding)
    lots = holding.position
    units = price * state.grid.tick_value
    account.settlement_fees += state.move(holding, -lots, units)
    account.winnings += holding.flow
    holding.flow = 0
    if lots != 0 and price != 0:
        account.cash += lots * units
        state.ledger.note_escrow(-lots * units)
        state.log.add(PAID, account.number, contract=holding.key, quantity=lots, amount=lots * units)


def _charge_fees(state: State, account: Account) -> None:
    """The fee on each closed holding's profit, and the commission on them all."""
    commission = share(account.winnings, state.tariff.commission, False)
    state.ledger.charge(account, account.settlement_fees, PROFIT_FEE)
    state.ledger.charge(account, commission, COMMISSION)
    account.settlement_fees += commission
    account.winnings = 0
    account.recent = None


def _roll_books(state: State, winner: i64) -> None:
    survivor = state.listing.books.pop(winner, None) or Book(winner, None, state.listing.shelf)
    for book in state.listing.root.children:
        if book is not survivor:
            _delist(state, book)
    state.listing.root.children.clear()
    survivor.parent = None
    state.listing.root = survivor
    ticks = state.grid.ticks
    for book in state.listing.books.values():  # marks are conditioned on the outcome until there are new ones
        if book.mark > 0:
            book.mark = min(book.mark * ticks // survivor.mark, ticks - 1) if survivor.mark > 0 else 0


def _delist(state: State, book: Book) -> None:
    del state.listing.books[book.contract]
    for child in book.children:
        _delist(state, child)
    book.children.clear()
