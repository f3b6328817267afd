"""What a refused command raises, and the words for it."""

from typing import Final

from . import codes


class Rejected(Exception):
    """The exchange refused a command and changed nothing.

    `reason` is a short fixed name for programs. With "insufficient_collateral", `shortfall_units` is the
    money that the account lacked.
    """

    def __init__(self, reason: str, message: str, shortfall_units: int = 0) -> None:
        super().__init__(reason, message, shortfall_units)
        self.reason = reason
        self.message = message
        self.shortfall_units = shortfall_units

    def __str__(self) -> str:
        return self.message


REFUSALS: Final[dict[int, tuple[str, str]]] = {
    codes.UNKNOWN_ACCOUNT: ("unknown_account", "no such account: use an id from open_account"),
    codes.UNKNOWN_CONTRACT: ("unknown_contract", "the contract is not listed: it has settled or never existed"),
    codes.BAD_SIDE: ("bad_side", "the side must be BUY (1) or SELL (-1)"),
    codes.BAD_PRICE: ("bad_price", "a price must be from 1 to {top} ticks"),
    codes.BAD_QUANTITY: ("bad_quantity", "a quantity must be at least 1 lot"),
    codes.BAD_ACTION: ("bad_action", "an action must be LIMIT, MARKET or CANCEL"),
    codes.BAD_TIME: ("bad_time", "the order would have expired already"),
    codes.TOO_LARGE: ("too_large", "an account's positions and orders may total {lots:,} lots at most"),
    codes.NO_COLLATERAL: ("insufficient_collateral", "the account is {shortfall:,} short of the collateral needed"),
    codes.NO_STOCK: ("insufficient_position", "under cash margin an account can part only with contracts it holds"),
    codes.NO_LIQUIDITY: ("insufficient_liquidity", "the book cannot fill the whole quantity at that price"),
    codes.OVER_LIMIT: ("position_limit", "the position and its open orders would pass the market's limit"),
    codes.CROSSING: ("would_trade", "a post-only order must not trade on arrival"),
    codes.NOT_REDUCING: ("not_reducing", "a reduce-only order needs a position on the other side"),
    codes.CLOSED: ("closed", "trading is halted, or the market has ended"),
    codes.NEEDS_MATCHING: ("unsupported", "an auction cannot promise fills, so it does not take this order"),
}


def refusal(code: int, ticks: int, max_lots: int, shortfall_units: int, scale: int) -> Rejected:
    reason, message = REFUSALS[code]
    lacking = shortfall_units if code == codes.NO_COLLATERAL else 0
    return Rejected(reason, message.format(top=ticks - 1, lots=max_lots, shortfall=lacking / scale), lacking)


def over_limit(lots: int, cost_units: int, scale: int) -> Rejected:
    limits = {f"{lots:,} lots": lots, f"a cost of {cost_units / scale:,}": cost_units}
    given = " and ".join(words for words, limit in limits.items() if limit < codes.NEVER)
    return Rejected("position_limit", f"a position with its open orders is limited to {given}")
