"""A reveal: pay the contract that came true, kill the other branches, and roll the tree forward."""

from mypy_extensions import i64

from .account import Account, Holding, subtree
from .book import Book
from .codes import AT_REVEAL, PAID, REVEALED
from .refusals import Rejected
from .state import State


def reveal(state: State, outcome: i64) -> None:
    tree = state.tree
    if state.step > tree.most_steps():
        raise Rejected("too_large", f"a tree of this size can roll for {tree.most_steps():,} steps at most")
    winner = tree.first(1) + outcome
    tree.roll(outcome)
    for account in state.accounts:
        if account.order_count > 0:
            for order in account.open_orders():
                if order.last_step == state.step or tree.depth(order.holding.key) == 0:
                    state.cancel(order, AT_REVEAL)
        root = account.root
        if root is not None:
            _settle(state, account, root, winner)
    survivor = state.books.pop(winner, None) or Book(winner, None, state.shelf)
    for book in state.root.children:
        if book is not survivor:
            _delist(state, book)
    state.root.children.clear()
    survivor.parent = None
    state.root = survivor
    state.expiries = sorted([entry for entry in state.expiries if state.find_order(entry[1]) is not None])
    state.log.add(REVEALED, contract=winner, quantity=outcome)
    state.step += 1


def _settle(state: State, account: Account, root: Holding, winner: i64) -> None:
    account.root = None
    account.recent = None
    for holding in root.children:
        if holding.key != winner:
            for dead in subtree(holding):
                account.holdings.remove(dead)
                dead.children.clear()  # breaks the cycle, so that it is freed at once
            continue
        account.holdings.remove(holding)
        lots = holding.position
        if lots != 0:
            payout = lots * state.grid.payout
            state.move(holding, -lots, -payout)
            state.escrow -= int(payout)
            state.log.add(PAID, account.number, contract=winner, quantity=lots, amount=payout)
        if holding.children:
            holding.parent = None
            account.root = holding
    root.children.clear()


def _delist(state: State, book: Book) -> None:
    del state.books[book.contract]
    for child in book.children:
        _delist(state, child)
    book.children.clear()
