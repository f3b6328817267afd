"""The requests that a seat can send, and the JSON that carries them. docs/protocol.md is their manual."""

import re
from collections.abc import Mapping
from datetime import date, time
from functools import cache
from math import isfinite
from numbers import Real
from typing import Annotated, Any, Union

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import astuple

from ..core.codes import NEVER
from ..core.refusals import Rejected
from .payloads import NOT_JSON

VERSION = 1
MAX_BATCH = 1000
MAX_ROWS = 1000  # of a book's levels, of trades or of fills, in one message

# Refusals that come from the protocol, and so never reach the exchange.
TURN_IS_OVER = ("too_late", "not_your_turn")
BAD_REQUEST = "bad_request"

Whole = Annotated[int, Meta(ge=-NEVER, le=NEVER)]
Contract = Whole | list[str]  # its id, or the next outcomes that it pays on
Trade = tuple[Contract, Whole, float, float | None]
Rows = Annotated[int, Meta(ge=0, le=NEVER)]


def _op_name(title: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", title).lower()


class Request(Struct, tag_field="op", tag=_op_name, kw_only=True, forbid_unknown_fields=True):
    id: Annotated[int, Meta(ge=0, le=2**53)] = 0
    v: int = VERSION
    run: str | None = None  # if given, any other run refuses the request
    step: int | None = None  # likewise
    question: str | None = None  # by default, that of the seat's latest turn


ENVELOPE = len(Request.__struct_fields__)  # the fields that every request has, which come last


class Query(Request):
    """Changes nothing, so it may come at any time and as often as wanted."""


class Command(Request):
    """Is journalled, and takes effect once."""


class ViewQuery(Query):
    """A method or property of View, with its parameters as the fields."""


class ViewCommand(Command):
    """Likewise."""


class Buy(ViewCommand):
    contract: Contract
    quantity: float
    price: float | None = None
    kind: str | None = None
    expires: float | None = None
    persist: bool | Whole | None = None


class Sell(Buy): ...


class Spend(ViewCommand):
    contract: Contract
    cash: float


class Cancel(ViewCommand):
    order: Whole | None


class Amend(ViewCommand):
    order: Whole | None
    quantity: float | None = None
    price: float | None = None


class Basket(ViewCommand):
    trades: list[Trade]
    splits: list[tuple[Contract | None, float]] = []


class Replace(ViewCommand):
    trades: list[Trade]


class MarketBundle(ViewCommand):
    side: Whole
    quantity: float
    length: Whole = 1


class BuyBundle(ViewCommand):
    quantity: float
    length: Whole = 1


class SellBundle(BuyBundle): ...


class Split(ViewCommand):
    contract: Contract
    quantity: float


class Merge(Split): ...


class Deposit(ViewCommand):
    amount: float


class Withdraw(Deposit): ...


class Quote(ViewCommand):
    bids: list[float | None]
    asks: list[float | None]
    size: float | None = None


class Batch(Command):
    commands: Annotated[list[Buy | Sell | Cancel | Amend], Meta(max_length=MAX_BATCH)]


class Target(Command):
    positions: list[float] | dict[str, list[float]]  # for one question, or for several by name
    lookahead: Whole = 1


class Announce(Command):
    probabilities: list[float] | dict[str, list[float]]


class CancelOnDisconnect(Command):
    on: bool = True


class Bid(ViewQuery):
    contract: Contract


class Ask(Bid): ...


class Position(Bid): ...


class Book(ViewQuery):
    contract: Contract
    side: Whole
    levels: Whole = 10


class Trades(ViewQuery):
    count: Whole = 10
    contract: Contract | None = None


class TakerFee(ViewQuery):
    price: float


class Prices(ViewQuery):
    forecaster: str | None = None


class Forecast(ViewQuery):
    contract: Contract
    forecaster: str | None = None


class Positions(ViewQuery): ...


class Orders(ViewQuery): ...


class Cash(ViewQuery): ...


class FreeCollateral(ViewQuery): ...


class Reserve(ViewQuery): ...


class MarginCall(ViewQuery): ...


class News(ViewQuery): ...


class LastRefusal(ViewQuery): ...


class Fills(Query):
    after: Rows = 0


class Outcomes(Query):
    after: Rows = 0


class Situation(Query):
    lookahead: Whole = 1
    questions: list[str] | None = None


class Questions(Query): ...


class Question(Query): ...


class Snapshot(Query): ...


class Hello(Query):
    client: Annotated[str, Meta(max_length=100)] = ""
    again: bool = False
    quiet: bool = False  # it reads neither the feed nor messages of fills
    ahead: bool = False  # it wants its turns to bring the answers to its usual queries
    spawned: bool = False  # it ends with the server's process


class Done(Request):
    turn: Whole
    answer: list[float] | None = None
    commands: Annotated[list[Buy | Sell | Cancel | Amend | Replace | Quote | Target], Meta(max_length=MAX_BATCH)] = []


class Bye(Request): ...


@cache
def parameters(op: type[Request]) -> tuple[str, ...]:
    """Its own fields."""
    return op.__struct_fields__[:-ENVELOPE]


def as_asked(query: Request) -> dict[str, Any]:
    """What tells one query from another, in a turn's `answers`."""
    return dict(zip(("op", *parameters(type(query))), (query.__struct_config__.tag, *astuple(query)), strict=False))


def _descendants(base: type[Request]) -> list[type[Request]]:
    return [found for child in base.__subclasses__() for found in (child, *_descendants(child))]


OPS = {
    _op_name(each.__name__): each
    for each in _descendants(Request)
    if each not in (Query, Command, ViewQuery, ViewCommand)
}
# Lax, so that "nan" and "inf" pass for numbers, which JSON lacks.
_REQUESTS: Any = msgspec.json.Decoder(Union[*OPS.values()], strict=False)


class _Envelope(Struct):
    id: Any = None
    v: Any = VERSION
    op: Any = None


class Unreadable(Rejected):
    id: int | None = None


def decode(payload: bytes) -> Request:
    """Raises Unreadable, with the request's id if it has one."""
    try:
        request: Request = _REQUESTS.decode(payload)
    except NOT_JSON as error:
        raise _explain(payload, str(error)) from None
    if request.v != VERSION or (request.id == 0 and isinstance(request, Command)):
        raise _explain(payload, "a command needs an `id` of 1 or more")
    return request


def _explain(payload: bytes, problem: str) -> Unreadable:
    try:
        envelope = msgspec.json.decode(payload, type=_Envelope)
    except NOT_JSON:
        return Unreadable("malformed", f"not a JSON object: {problem[:200]}")
    if envelope.v != VERSION:
        refusal = Unreadable("bad_version", f"this exchange speaks version {VERSION} of the protocol")
    elif not isinstance(envelope.op, str) or envelope.op not in OPS:
        refusal = Unreadable("unknown_op", f"`op` must be one of {', '.join(sorted(OPS))}")
    else:
        refusal = Unreadable("malformed", problem[:200])
    refusal.id = envelope.id if type(envelope.id) is int and 0 <= envelope.id <= 2**53 else None
    return refusal


_AS_THEY_ARE, _NUMPYS = {int, str, bool, type(None)}, (np.ndarray, np.generic)


def plain(value: Any) -> Any:
    """The same in JSON's types. Encoders write null for NaN, which as a price would mean a market order."""
    kind = type(value)
    if kind in _AS_THEY_ARE:
        return value
    if kind is float:
        return value if isfinite(value) else str(value)
    if kind is list or kind is tuple:
        return [item if type(item) is float and isfinite(item) else plain(item) for item in value]
    if kind is dict:
        return {key if type(key) is str else plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, plain(list(value)), strict=True))
    if isinstance(value, _NUMPYS):
        return plain(value.tolist())
    if isinstance(value, Rejected):
        lacking = {"shortfall_units": value.shortfall_units} if value.shortfall_units else {}
        return {"reason": value.reason, "message": value.message[:1000], **lacking}
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if hasattr(value, "__index__"):
        return value.__index__()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Real) or not hasattr(value, "__iter__"):
        return plain(float(value))
    return str(value) if isinstance(value, str) else [plain(item) for item in value]


def encode(message: Mapping[str, Any]) -> bytes:
    return msgspec.json.encode(message)
