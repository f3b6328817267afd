"""Settlement: a reveal, which rolls a question's tree forward, or fractional prices, which close the question."""

from mypy_extensions import i64

from .account import Account, Holding, Portfolio
from .book import Book, Order
from .codes import ACCRUED, AT_REVEAL, COMMISSION, INTEREST, MAX_MONEY, PAID, PROFIT_FEE, REVEALED, SETTLED
from .fees import share
from .id_queue import ID_BITS, ID_MASK
from .listing import Listing
from .prefetch import AT_A_TIME, CACHED_CROWD, CACHED_ORDERS, Prefetcher
from .question import Question
from .refusals import Rejected
from .state import State

Due = tuple[i64, i64]  # from holdings that have closed: the fees on their profit, and their net winnings


def reveal(state: State, question: Question, outcome: i64) -> None:
    """Pay the contract that came true, and kill the other branches."""
    tree = question.tree
    listing = _begin(state, question)
    if tree.rolling and question.step > tree.most_steps():
        raise Rejected("too_large", f"a tree of this size can roll for {tree.most_steps():,} steps at most")
    winner = tree.first(1) + outcome
    tree.roll(outcome)
    _roll_portfolios(state, listing, winner)
    _roll_books(state, listing, winner)
    state.orders.forget_spent_expiries()
    state.log.add(REVEALED, contract=winner, quantity=outcome)
    question.step += 1
    if tree.horizon == 0:
        close_question(state, listing)


def settle(state: State, question: Question, prices: dict[int, int]) -> None:
    """Pay each contract its price in ticks, and close the question."""
    listing = _begin(state, question)
    _check_prices(question, prices)
    for portfolio in listing.portfolios():
        for holding in portfolio.holdings():
            if holding.position != 0:
                _price(prices, holding.book)
    for portfolio in listing.portfolios():
        if question.main:
            _pay_interest(state, portfolio.account)
        for order in state.orders.of_portfolio(portfolio):
            state.orders.cancel(order, AT_REVEAL)
        due: Due = i64(0), i64(0)
        for holding in sorted(portfolio.holdings(), key=_contract_id):
            due = _close(state, holding, _price(prices, holding.book) if holding.position != 0 else i64(0), due)
        _charge_fees(state, portfolio, due)
    for contract in sorted(prices):
        state.log.add(SETTLED, contract=contract, price=prices[contract])
    close_question(state, listing)


def pay_interest(state: State) -> None:
    _check_interest(state)
    if state.tariff.interest > 0:
        for account in state.accounts:
            _pay_interest(state, account)
        state.log.add(ACCRUED)


def _begin(state: State, question: Question) -> Listing:
    """Interest and a stake limit concern every account, and go by the reveals of the main question."""
    question.check_open()
    listing = state.directory.listing(question)
    if question.main and (state.tariff.interest > 0 or state.collateral.kept_back > 0):
        _check_interest(state)
        for account in state.accounts:
            listing.portfolio(account)
    return listing


def _check_interest(state: State) -> None:
    if state.tariff.interest > 0 and state.ledger.supply() > MAX_MONEY:
        raise Rejected(
            "interest", "compound interest has passed the limit on money; the rate is for each step, not each year"
        )


def _check_prices(question: Question, prices: dict[int, int]) -> None:
    """Each family of contracts must share out its parent's price, or the escrow would not cover the payouts."""
    tree = question.tree
    parents = {tree.first(0)} | {tree.parent(contract, tree.listed_depth(contract)) for contract in prices}
    for parent in parents:
        depth = tree.depth(parent)
        first = tree.first_child(parent, depth)
        family = [prices.get(child, -1) for child in range(first, first + tree.arity)]
        total = prices.get(parent, -1) if depth > 0 else int(question.ticks)
        if min(family) < 0 or sum(family) != total:
            name = f"the children of {tree.prefix(parent, depth)}" if depth > 0 else "the next outcomes"
            raise Rejected("bad_price", f"{name} each need a price of 0 or more, adding up to their parent's price")


def _price(prices: dict[int, int], book: Book) -> i64:
    node: Book | None = book
    while node is not None and node.contract not in prices:
        node = node.parent
    if node is book:
        return prices[book.contract]
    if node is None or prices[node.contract] > 0:
        prefix = book.question.tree.prefix(book.contract, book.question.tree.depth(book.contract))
        raise Rejected("bad_price", f"{prefix} is held, so it needs a price too")
    return 0


def _pay_interest(state: State, account: Account) -> None:
    """Only cash that is the account's on every path earns, or selling bundles would earn without limit."""
    if state.tariff.interest > 0 and not account.sponsored:
        interest = share(min(account.cash, state.collateral.worst(account)), state.tariff.interest, False)
        account.interest += int(interest)
        state.ledger.charge(account, -interest, INTEREST)


def _roll_portfolios(state: State, listing: Listing, winner: i64) -> None:
    """Account by account: its interest, then its orders, then its holdings."""
    resting, prefetcher = state.orders.resting.size, Prefetcher()
    entries, done = state.orders.by_account(listing.books()), i64(0)
    portfolios = listing.portfolios()
    for index in range(i64(len(portfolios))):
        if len(portfolios) > CACHED_CROWD and index % AT_A_TIME == 0:
            prefetcher.for_settling(portfolios, index)
        portfolio = portfolios[index]
        if listing.question.main:
            _pay_interest(state, portfolio.account)
        while done < len(entries) and entries[done] >> ID_BITS == portfolio.key:
            if resting > CACHED_ORDERS and done % AT_A_TIME == 0:
                prefetcher.for_cancels(state.orders, entries, done)
            _cancel_if_over(state, state.orders.get(entries[done] & ID_MASK))
            done += 1
        _roll_portfolio(state, portfolio, winner)
    if resting > CACHED_ORDERS:
        state.orders.sort_spares(resting - state.orders.resting.size)


def _cancel_if_over(state: State, order: Order) -> None:
    question = order.holding.question
    if order.extras.last_step <= question.step or question.tree.depth(order.holding.key) == 0:
        state.orders.cancel(order, AT_REVEAL)


def _roll_portfolio(state: State, portfolio: Portfolio, winner: i64) -> None:
    account = portfolio.account
    assessed = state.collateral.kept_back > 0 and (
        portfolio.question.main or any([holding.position != 0 for holding in portfolio.holdings()])
    )
    if portfolio.in_use:
        due: Due = i64(0), i64(0)
        holding = portfolio.detach_holdings()
        while holding is not None:
            sibling = holding.sibling
            if holding.key == winner:
                _promote_children(holding)
                due = _close(state, holding, portfolio.question.ticks, due)
                account.retire(holding)
            else:
                due = _kill(state, holding, due)
            holding = sibling
        _charge_fees(state, portfolio, due)
    if assessed:
        account.capital = max(0, state.collateral.worst(account))
        account.slack = 0


def _promote_children(winner: Holding) -> None:
    portfolio, child = winner.portfolio, winner.child
    portfolio.in_use = True
    if child is not None:
        portfolio.child, portfolio.child_count = child, winner.child_count
        winner.child, winner.child_count = None, 0
    while child is not None:
        child.parent = None
        child = child.sibling


def _kill(state: State, holding: Holding, due: Due) -> Due:
    child = holding.child
    while child is not None:
        holding.child, holding.child_count = child.sibling, holding.child_count - 1
        due = _kill(state, child, due)
        child = holding.child
    due = _close(state, holding, 0, due)
    holding.account.retire(holding)
    return due


def _close(state: State, holding: Holding, price: i64, due: Due) -> Due:
    account, lots = holding.account, holding.position
    account.holdings.remove(holding)
    units = price * holding.question.tick_value
    fee = state.move(holding, -lots, units)
    if price != 0 and lots != 0:
        account.cash += lots * units
        state.ledger.note_escrow(-lots * units)
        state.log.add(PAID, account.number, contract=holding.key, quantity=lots, amount=lots * units)
    if not holding.costed:
        return due
    winnings, holding.flow = holding.flow, 0
    return due[0] + fee, due[1] + winnings


def _charge_fees(state: State, portfolio: Portfolio, due: Due) -> None:
    """The fee on each closed holding's profit, and the commission on them all."""
    account, question = portfolio.account, portfolio.question
    account.recent = None
    if portfolio.costed:
        commission = share(due[1], question.tariff.commission, False)
        state.ledger.charge(account, due[0], PROFIT_FEE, question.tree.base)
        state.ledger.charge(account, commission, COMMISSION, question.tree.base)
        account.settlement_fees += int(due[0] + commission)


def _roll_books(state: State, listing: Listing, winner: i64) -> None:
    state.directory.recent = None
    survivor = state.directory.books.pop(winner, None) or Book(winner, None, listing.question, listing.shelf)
    for book in listing.root.children:
        if book is not survivor:
            _delist(state, book)
    listing.root.children.clear()
    survivor.parent = None
    listing.root = survivor
    ticks = listing.question.ticks
    for book in listing.books():  # marks are conditioned on the outcome until there are new ones
        if book.mark > 0:
            book.mark = min(book.mark * ticks // survivor.mark, ticks - 1) if survivor.mark > 0 else 0
    listing.note_new_marks()


def _delist(state: State, book: Book) -> None:
    del state.directory.books[book.contract]
    for child in book.children:
        _delist(state, child)
    book.children.clear()


def close_question(state: State, listing: Listing) -> None:
    for portfolio in listing.portfolios():
        portfolio.detach_holdings()
        state.collateral.update(portfolio.account)
        portfolio.account.remove_portfolio(portfolio)
    listing.question.halted = listing.question.closed = True
    state.directory.remove(listing.question)


def _contract_id(holding: Holding) -> int:
    return holding.key
