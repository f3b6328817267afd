"""The exchange's own totals of money. Nothing else writes them, and `deposited` equals the rest plus all cash."""

from typing import Final, final

from mypy_extensions import i64

from .account import Account
from .codes import CHARGED, DEFICIT, DEPOSITED, INSURANCE, INSURED
from .log import Log


@final
class Ledger:
    """Sums over all accounts can pass 64 bits, so they are Python integers."""

    def __init__(self, log: Log) -> None:
        self.log: Final = log
        self._deposited = 0
        self._escrow = 0  # what pays the contracts in issue
        self._fees = 0  # less rebates and interest
        self._insurance = 0
        self._deficit = 0  # negative: defaults that nobody covered

    def totals(self, cash: int) -> dict[str, int]:
        names = "deposited", "cash", "escrow", "fees", "insurance", "deficit"
        return dict(
            zip(names, (self._deposited, cash, self._escrow, self._fees, self._insurance, self._deficit), strict=True)
        )

    def supply(self) -> int:
        """All the money that accounts can hold between them."""
        return self._deposited - min(0, self._fees) - self._deficit

    def insurable(self, debt: i64) -> i64:
        return min(int(debt), self._insurance)

    def note_deposit(self, account: Account, units: i64) -> None:
        account.deposited += int(units)
        self._deposited += int(units)
        self.log.add(DEPOSITED, account.number, amount=units)

    def note_escrow(self, units: i64) -> None:
        """Money that accounts have paid for new contracts or, if negative, been paid for settled ones."""
        self._escrow += int(units)

    def note_fee(self, units: i64) -> None:
        self._fees += int(units)

    def charge(self, account: Account, units: i64, why: i64, contract: i64 = 0) -> None:
        """Move money from an account to the exchange's fees."""
        if units != 0:
            account.cash -= units
            self.note_fee(units)
            self.log.add(CHARGED, account.number, contract=contract, amount=units, detail=why)

    def insure(self, units: i64) -> None:
        self._insurance += int(units)
        self._deposited += int(units)
        self.log.add(INSURED, amount=units)

    def pay_toward_default(self, account: Account, units: i64, why: i64) -> None:
        if units != 0:
            account.cash -= units
            account.slack = 0
            if why == INSURANCE:
                self._insurance += int(units)
            elif why == DEFICIT:
                self._deficit += int(units)
            self.log.add(CHARGED, account.number, amount=units, detail=why)
