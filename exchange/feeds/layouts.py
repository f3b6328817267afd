"""Works out from a table's headings what it holds, and which column plays which part."""

import re
from dataclasses import dataclass, field
from typing import Literal

from ..data.column import plain, spell
from ..errors import suggest
from ..venue.presets import Venue
from .options import COLUMNS, FeedOptions, choices

Shape = Literal["feed", "quotes", "trades", "closes", "contracts", "results", "messages"]
NONE = "none"  # as the name of a column: the table has no such column

# Headings are compared without case, spaces or signs. The first that fits is taken.
USUAL = {
    "time": "time endperiodts end endtime periodend timestamp timestamputc timestampms tsms ts tsutc datetime timeutc "
    "createdtime createdat tradetime start starttime startts periodstart opentime date dateutc day t",
    "question": "marketticker ticker marketid conditionid market marketslug slug symbol question contract "
    "assetid tokenid",
    "bid": "yesbiddollars yesbid bestyesbid yesbestbid bid bestbid bidprice bidpx bids bidprices bidclose "
    "yesbidclosedollars yesbidclose yesbidcents bidcents yesbids yesdollars yeslevels",
    "ask": "yesaskdollars yesask bestyesask yesbestask ask bestask askprice askpx asks askprices askclose "
    "yesaskclosedollars yesaskclose yesaskcents askcents yesasks",
    "no_bid": "nobiddollars nobid bestnobid nobestbid nobidcents nobids nodollars nolevels",
    "bid_size": "yesbidsizefp yesbidsize bidsize bestbidsize bidsz bidsizes bidqty bidquantity",
    "ask_size": "yesasksizefp yesasksize asksize bestasksize asksz asksizes askqty askquantity nobidsize",
    "price": "yespricedollars yesprice price tradeprice pricecents p close priceclose lastprice",
    "quantity": "quantity countfp size qty count contracts shares",
    "side": "takeroutcomeside takerside side",
    "kind": "kind",
    "outcome": "outcome",
    "token": "assetid tokenid asset",
    "id": "tradeid",
    "result": "result payout payoutyes payoutup winner winningoutcome resolution",
    "value": "settlementvaluedollars",
    "resolved": "settlementts settledtime resolvedat resolved resolutiontime closetime closedtime endts",
    "text": "title text question eventtitle",
}
KALSHI = re.compile(r"marketticker|eventticker|yes(bid|ask|price)dollars|endperiodts|takeroutcomeside")
POLYMARKET = ({"conditionid"}, {"market", "assetid"}, {"dateutc", "timestamputc"})
RAW = ("rawjson", "raw", "payload", "message", "frame", "json", "rawmessage")


@dataclass
class Layout:
    shape: Shape
    parts: dict[str, str]  # the heading that plays each part
    venue: Venue | None = None
    contracts: list[str] = field(default_factory=list)  # the headings of a table with a column for each contract
    stamp: Literal["moment", "start", "day"] = "moment"  # what a row's time is of: itself, its candle's start, its day


DOWNLOADS = {  # the venues' own, with the headings that must all be there
    "iowa": [
        Layout(
            "closes",
            {"time": "Date", "contract": "Contract", "price": "LastPrice", "volume": "Units"},
            "iem",
            stamp="day",
        )
    ],
    "predictit": [
        Layout(
            "closes",
            {"time": "Date", "contract": "LongName", "price": "Close", "volume": "Volume"},
            "predictit",
            stamp="day",
        ),
        Layout(
            "closes",
            {"time": "Date", "contract": "ContractName", "price": "CloseSharePrice", "volume": "TradeVolume"},
            "predictit",
            stamp="day",
        ),
    ],
    "polymarket": [Layout("contracts", {"time": "Date (UTC)"}, "polymarket")],
    "kalshi": [Layout("quotes", {"time": "timestamp", "bid": "bid_close", "ask": "ask_close"})],
}


class NoLayout(Exception):
    def __init__(self, problem: str, fit: int = 0) -> None:
        self.problem, self.fit = problem, fit  # `fit` is how much the row looks like a header


def bare(heading: str) -> str:
    return re.sub(r"[\W_]", "", plain(heading))


def find_layout(header: list[str], title: str, options: FeedOptions, option: str, are_outcomes: bool) -> Layout:
    header = [heading.strip() for heading in header if heading.strip()]
    keys = {bare(heading.rpartition(".")[2]): heading for heading in header} | {bare(each): each for each in header}
    parts = {
        part: found[0] for part, usual in USUAL.items() if (found := [keys[k] for k in usual.split() if k in keys])
    }
    if "kind" in parts and "question" in keys:
        parts["question"] = keys["question"]
    given = {part: name for part in COLUMNS if (name := getattr(options, part)) is not None}
    headings = {plain(heading): heading for heading in header}
    named = {part: headings[plain(name)] for part, name in given.items() if plain(name) in headings}
    parts = {
        part: each for part, each in parts.items() if each not in named.values() and given.get(part) != NONE
    } | named
    is_kalshi = any(map(KALSHI.fullmatch, keys)) or ("ticker" in keys and bool({"yesbid", "yesprice"} & {*keys}))
    venue: Venue | None = (
        "kalshi" if is_kalshi else "polymarket" if any(each <= {*keys} for each in POLYMARKET) else None
    )
    has_prices = bool({"bid", "ask", "no_bid", "price"} & {*parts})
    if {"conditionid", "clobtokenids"} <= {*keys} or (
        not are_outcomes and not named and _holds_messages(keys, has_prices)
    ):
        return Layout("messages", {"any": header[0]})
    if {"marketid", "ismarketdatadelayed"} <= {*keys} and not named.keys() & {"bid", "ask", "price"}:
        raise NoLayout(
            "it has market books from Betfair's REST API, which are not read, since they have no time of their own; "
            "give Betfair's stream or historical data, or a table of times and prices"
        )
    if are_outcomes or (
        "result" in parts
        and "question" in parts
        and not (has_prices and "time" in parts and "kind" not in keys and _is_moment(parts))
    ):
        return _results(parts, has_prices, header, option, venue)
    missing = [part for part in given if part not in named and given[part] != NONE]
    if not named.keys() & {"bid", "ask", "price"} and (layout := _download(header, headings, parts, title)):
        return layout
    if missing and (
        not named.keys() & {"bid", "ask", "price"}
        or {"time", "question", "outcome"} & {*missing}
        or _same_kind(missing, named)
    ):
        name = given[missing[0]]
        raise NoLayout(f"no column {name!r} for {spell(option, missing[0])}; {suggest(name, header)}", len(parts))
    return _prices(parts, named, given, keys, title, option, venue)


def _same_kind(missing: list[str], named: dict[str, str]) -> bool:
    """Whether a missing column belongs with one that is there. Other options may be for another file."""
    kinds = {"bid", "ask", "bid_size", "ask_size"}, {"price", "quantity", "side"}
    return any(kind & {*missing} and kind & named.keys() & {"bid", "ask", "price"} for kind in kinds)


def _is_moment(parts: dict[str, str]) -> bool:
    """In a list of markets, the times are those of each market's life."""
    return not (
        "resolved" in parts and bare(parts["time"]) in ("createdtime", "createdat", "opentime", "startts", "end")
    )


def _holds_messages(keys: dict[str, str], has_prices: bool) -> bool:
    flattened = {"eventtype", "market", "assetid"} <= {*keys} or {"conditionid", "asset", "transactionhash"} <= {*keys}
    return flattened or {"type", "msg"} <= {*keys} or (not has_prices and any(key in keys for key in RAW))


def _results(parts: dict[str, str], has_prices: bool, header: list[str], option: str, venue: Venue | None) -> Layout:
    if "result" not in parts and "outcome" in parts:
        parts["result"] = parts.pop("outcome")
    if "question" not in parts and "token" not in parts:
        raise NoLayout(
            f"no column names the question; call it 'question', or set {spell(option, 'question')}", len(parts)
        )
    if "result" not in parts:
        raise NoLayout(f"no column 'result'; {suggest('result', header)}", len(parts))
    if "resolved" not in parts and "time" in parts and not has_prices and not _is_start(parts["time"]):
        parts["resolved"] = parts["time"]
    if parts.get("text") == parts["question"]:
        del parts["text"]
    return Layout("results", _only(parts, "question result value resolved text outcome"), venue)


def _download(header: list[str], headings: dict[str, str], parts: dict[str, str], title: str) -> Layout | None:
    for layout in (*DOWNLOADS["iowa"], *DOWNLOADS["predictit"], *DOWNLOADS["polymarket"]):
        if all(plain(name) in headings for name in layout.parts.values()):
            if layout.shape != "contracts":
                return layout
            if not {"bid", "ask", "price"} & {*parts}:
                return Layout("contracts", layout.parts, "polymarket", contracts_among(header))
    alone = len(header) > 1 and "timestamp" in headings and parts.keys() == {"time"}
    others = [each for each in header if plain(each) != "timestamp"]
    if alone and ("kalshi" in title.lower() or not any(re.fullmatch(r"[a-z0-9_]+", each) for each in others)):
        return Layout("contracts", {"time": headings["timestamp"]}, "kalshi", others)
    return None


def contracts_among(header: list[str]) -> list[str]:
    return [heading for heading in header if not plain(heading).endswith("(utc)")]


def _prices(
    parts: dict[str, str],
    named: dict[str, str],
    given: dict[str, str],
    keys: dict[str, str],
    title: str,
    option: str,
    venue: Venue | None,
) -> Layout:
    time, bid, ask, price, quantity = (spell(option, part) for part in ("time", "bid", "ask", "price", "quantity"))
    columns = ", ".join([*dict.fromkeys(keys.values())][:30]) or "none"
    advice = f"name its columns with {time} and either {bid} and {ask}, or {price} and {quantity}; it has {columns}"
    if "time" not in parts:
        raise NoLayout(f"no column of times is known; {advice}", len(parts))
    if "kind" in parts and "price" in parts and not named.keys() & {"bid", "ask"}:
        if lacking := [part for part in ("side", "quantity") if part not in parts]:
            raise NoLayout(f"no column {lacking[0]!r}, which a feed table has; it has {columns}", len(parts))
        return Layout("feed", _only(parts, "time question outcome kind side price quantity"))
    if {"bid", "ask", "no_bid"} & {*parts} and ("price" not in named or named.keys() & {"bid", "ask"}):
        if "ask" in parts:
            parts.pop("no_bid", None)
        elif "no_bid" not in parts or "bid" not in parts:
            raise NoLayout(f"only one side of the book is known; {advice}", len(parts))
        if "bid" not in parts:
            raise NoLayout(f"only one side of the book is known; {advice}", len(parts))
        layout = Layout(
            "quotes", _only(parts, "time question outcome token side bid ask no_bid bid_size ask_size"), venue
        )
    elif "price" not in parts:
        raise NoLayout(f"no venue's format, and no column of prices is known; {advice}", len(parts))
    elif {"delta", "deltafp"} & {*keys} and "price" not in named:
        raise NoLayout(
            "changes of size mean nothing without their snapshots; give the venue's messages as JSON lines", len(parts)
        )
    elif bare(parts["price"]) in ("close", "priceclose", "lastprice") and "quantity" not in named:
        layout = Layout("trades", _only(parts, "time question outcome token price"), venue)
    elif "side" in parts and not (
        "price" in named or "id" in parts or "taker" in bare(parts["side"]) or "trade" in title.lower()
    ):
        problem = f"its rows may be trades or levels; for trades set {price}, and for levels add a column 'kind'"
        raise NoLayout(problem, len(parts))
    else:
        layout = Layout("trades", _only(parts, "time question outcome token side price quantity id"), venue)
    if "outcome" in layout.parts and "outcome" not in given and "token" not in parts and "side" not in parts:
        heading = layout.parts["outcome"]
        advice = choices(option, "outcome", heading, NONE)
        raise NoLayout(f"column {heading!r} may name each row's contract, or be the result; set {advice}", len(parts))
    is_candle = {"open", "close"} <= {*keys} and layout.shape == "trades" and "end" not in bare(parts["time"])
    if is_candle or (_is_start(parts["time"]) and any("close" in key for key in keys)):
        layout.stamp = "start"
    return layout


def _is_start(heading: str) -> bool:
    return "start" in bare(heading) or bare(heading) == "opentime"


def _only(parts: dict[str, str], kept: str) -> dict[str, str]:
    return {part: parts[part] for part in kept.split() if part in parts}
