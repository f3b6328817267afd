"""The parts of an exchange, which every command gets."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from .account import Account, Holding
from .codes import CLOSED, NEVER, OVER_LIMIT, TOO_LARGE, UNKNOWN_ACCOUNT
from .collateral import Collateral
from .cost_basis import realise
from .directory import Directory
from .fees import Tariff, share
from .grid import Grid
from .ledger import Ledger
from .log import Log
from .order_store import OrderStore
from .refusals import Rejected, over_limit, refusal
from .rules import Rules


@final
class State:
    def __init__(self, grid: Grid, rules: Rules) -> None:
        log, collateral = Log(), Collateral(grid, rules)
        self.grid: Final = grid  # its tick is only the default
        self.log: Final = log
        self.tariff: Final = Tariff(rules.fees, grid)  # likewise, but for interest and the fee on withdrawals
        self.collateral: Final = collateral
        self.directory: Final = Directory()
        self.orders: Final = OrderStore(collateral, log, bool(rules.auction))
        self.ledger: Final = Ledger(log)
        self.accounts = vec[Account]()
        self.names: Final[set[str]] = set()
        self.time: i64 = 0
        self.implied: Final = bool(rules.implied)
        self.auction: Final = bool(rules.auction)
        self.pro_rata: Final = bool(rules.auction and rules.auction_priority == "pro_rata")
        self.cancels_incoming: Final = rules.self_trade == "cancel_incoming"
        self.limits_leftovers = True  # false only to replay a log of format 1, in which they were free of the limit
        self.shortfall: i64 = 0  # what the latest command refused for collateral lacked

    def refusal(self, code: i64, contract: i64 = 0) -> Rejected:
        question = self.directory.find(contract)
        if code == CLOSED and question is not None:
            return question.why_not_trading()
        if code == OVER_LIMIT:
            return over_limit(self.collateral.position_limit, self.collateral.cost_limit, self.grid.scale)
        ticks = self.grid.ticks if question is None else question.ticks
        return refusal(code, ticks, self.grid.max_lots, self.shortfall, self.grid.scale)

    def account(self, number: i64) -> Account:
        if not 0 <= number < len(self.accounts):
            raise self.refusal(UNKNOWN_ACCOUNT)
        return self.accounts[number]

    def make_room(self, account: Account, lots: int) -> None:
        if lots > NEVER or not self.collateral.has_room(account, lots):
            raise self.refusal(TOO_LARGE)

    def move(self, holding: Holding, lots: i64, price: i64) -> i64:
        """Add lots to a position, as costing `price` units each. Returns the fee due on any profit; moves no cash."""
        fee = self._realise(holding, lots, price) if holding.costed else i64(0)
        holding.position += lots
        holding.touch()
        return fee

    def _realise(self, holding: Holding, lots: i64, price: i64) -> i64:
        profit = realise(holding, lots, price, self.grid.payout)
        return share(profit, holding.question.tariff.profit, False) if profit > 0 else i64(0)
