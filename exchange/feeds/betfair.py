"""Reads Betfair's market stream. Each runner is a question, and odds o with a stake s are s * o contracts at 1 / o.

Backing a runner buys Yes. So the offers that are available to back are asks, and those available to lay are bids.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Final

import msgspec
import numpy as np

from ..arrays import Floats
from ..errors import InputError
from .catalogue import REPEATS, Catalogue, Result
from .feed import ASK, BID, DELAY, HALT, LEVEL, REDUCE, RESUME, SNAPSHOT, TRADE, UNKNOWN
from .rows import NAN
from .stream import Message, Stream, Wrapping, code

Pairs = list[tuple[float, float]]  # odds and stakes
BANDS: Final = (101, 200, 300, 400, 600, 1000, 2000, 3000, 5000, 10000, 100001)  # odds in hundredths
STEPS: Final = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
LADDER: Final = 100 / np.concatenate([*map(np.arange, BANDS, BANDS[1:], STEPS)])[::-1]
LEAST_REDUCTION: Final = 2.5  # per cent, in a win market; in a place market every reduction applies
ASK_LEVEL, BID_LEVEL, A_TRADE = code(0, LEVEL, ASK), code(0, LEVEL, BID), code(0, TRADE, 0)


class RunnerChange(msgspec.Struct, gc=False):
    id: int
    hc: float | None = None
    atb: Pairs | None = None
    atl: Pairs | None = None
    trd: Pairs | None = None
    batb: list[tuple[int, float, float]] | None = None  # the best few only, each with its rank
    batl: list[tuple[int, float, float]] | None = None
    ltp: float | None = None


class RunnerDefinition(msgspec.Struct, gc=False, rename="camel"):
    id: int
    status: str = "ACTIVE"
    hc: float | None = None
    name: str | None = None
    adjustment_factor: float | None = None


class Definition(msgspec.Struct, gc=False, rename="camel"):
    status: str = "OPEN"
    runners: list[RunnerDefinition] = []
    bet_delay: float = 0
    number_of_winners: int = 1
    market_type: str | None = None
    betting_type: str | None = None
    name: str | None = None
    event_name: str | None = None
    price_ladder_definition: Any = None
    market_base_rate: Annotated[float, msgspec.Meta(ge=0, le=25)] | None = None  # of commission, in per cent


class MarketChange(msgspec.Struct, gc=False, rename="camel"):
    id: str
    img: bool | None = None
    market_definition: Definition | None = None
    rc: list[RunnerChange] | None = None


class Change(msgspec.Struct, gc=False):
    op: str
    pt: int = 0
    mc: list[MarketChange] | None = None


@dataclass(slots=True)
class Runner:
    name: str
    code: int
    asks: dict[float, float] = field(default_factory=dict)  # stakes by odds
    bids: dict[float, float] = field(default_factory=dict)
    traded: dict[float, float] = field(default_factory=dict)
    ranks: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)  # by side and rank
    status: str = "ACTIVE"
    halted: bool = False
    delay: float = 0


@dataclass(slots=True)
class Market:
    id: str
    file: str
    runners: dict[object, Runner] = field(default_factory=dict)
    time: int = 0
    whole_ladders: bool = False
    has_sizes: bool = False  # without them, only the last price shows that there was a trade
    is_read: bool = True
    is_closed: bool = False


class Betfair(Stream):
    venue = "betfair"
    decoder: Final = msgspec.json.Decoder(Change)

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue)
        self.markets: dict[str, Market] = {}
        self.results: dict[str, Result] = {}  # a runner can be put back, and a market settled again
        self.settled: set[str] = set()

    def read(self, message: Message, wrapping: Wrapping) -> bool:
        if message.get("op") != "mcm":
            return False
        self.read_changes([msgspec.convert(message, Change, strict=False)], self.line)
        return True

    def end_file(self) -> None:
        self.catalogue.results += self.results.values()
        self.settled.update(self.results)
        self.results = {}

    def read_changes(self, changes: list[Change], first_line: int) -> None:
        cells, marks, markets = self.cells, self.marks, self.markets
        for line, change in enumerate(changes, first_line):
            time = change.pt * 10**6
            if not change.mc:  # a heartbeat
                continue
            if not 0 < change.pt < 9_000_000_000_000:
                raise InputError(f"{self.file}, line {line}: a message of Betfair's has no time `pt` in milliseconds")
            for each in change.mc:
                market = markets.get(each.id) or markets.setdefault(each.id, Market(each.id, self.file))
                # The first message only says what was traded before.
                trading = 0 < market.time <= time and not market.is_closed
                if time >= market.time:
                    market.time = time
                elif market.file != self.file:
                    self.counts[REPEATS] += 1
                    continue
                definition, runners = each.market_definition, market.runners
                if definition:
                    self.line = line
                    self._define(market, definition, time)
                if not market.is_read:
                    continue
                if each.img:
                    trading = False
                    self._clear(market, each.rc or [])
                for rc in each.rc or ():
                    runner = (not rc.hc and runners.get(rc.id)) or self._runner(market, rc.id, rc.hc)
                    asks, bids = rc.atb, rc.atl
                    if asks or bids:
                        market.whole_ladders = market.has_sizes = True
                    elif (rc.batb or rc.batl) and not market.whole_ladders:
                        market.has_sizes = True
                        asks, bids = _from_ranks(runner, ASK, rc.batb), _from_ranks(runner, BID, rc.batl)
                    if rc.trd:
                        market.has_sizes = True
                        if trading:
                            self._trades(runner, rc.trd, asks, bids)
                        elif time == market.time:
                            runner.traded.update(rc.trd)
                    elif rc.ltp and not market.has_sizes:
                        cells += (runner.code | A_TRADE | UNKNOWN, rc.ltp, NAN)
                    if asks:
                        for odds, stake in asks:
                            runner.asks[odds] = stake
                            cells += (runner.code | ASK_LEVEL, odds, stake)
                    if bids:
                        for odds, stake in bids:
                            runner.bids[odds] = stake
                            cells += (runner.code | BID_LEVEL, odds, stake)
                if definition and definition.status != "OPEN":
                    self._halt(market, True)
                    if market.is_closed:  # an archive has thousands of markets
                        _forget_ladders(market)
            marks += (time, len(cells), line)

    def convert(self, kind: Any, price: Floats, quantity: Floats) -> tuple[Floats, Floats]:
        odds = np.where(kind <= TRADE, price, 1)
        return np.where(kind <= TRADE, 1 / odds.clip(min=1e-9), price), (quantity * odds).round(6)

    def _runner(self, market: Market, number: int, handicap: float | None) -> Runner:
        key = (number, handicap) if handicap else number
        if key not in market.runners:
            name = f"{market.id}/{number}" + (f"{handicap:+g}" if handicap else "")
            market.runners[key] = Runner(name, code(self.catalogue.book(name), 0, 0))
        return market.runners[key]

    def _trades(self, runner: Runner, totals: Pairs, asks: Pairs | None, bids: Pairs | None) -> None:
        """A total counts a stake for the backer and again for the layer, so a trade is half of its rise.

        But a bet that is matched with one on another runner counts once, and then its level falls by the whole rise.
        A new exchange rate moves many totals a little, and no level with them.
        """
        for odds, total in totals:
            before = runner.traded.get(odds, 0.0)
            runner.traded[odds] = total
            if (rise := total - before) <= 0:
                continue
            if resting := runner.asks.get(odds):
                side, changes = ASK, asks
            elif resting := runner.bids.get(odds):
                side, changes = BID, bids
            else:
                side, changes, resting = UNKNOWN, None, 0.0
            fall, is_listed = 0.0, False
            for changed, stake in changes or ():
                if changed == odds:
                    fall, is_listed = resting - stake, True
            if len(totals) > 3 and rise <= 0.01 + before / 100 and fall < rise / 4:
                continue
            whole = -0.015 < fall - rise < 0.015 and fall > 0.75 * rise
            self.cells += (runner.code | A_TRADE | side, odds, rise if whole else rise / 2)
            if resting and not is_listed:  # it was made up again at once, so say that the level stands
                self.cells += (runner.code | code(0, LEVEL, side), odds, resting)

    def _clear(self, market: Market, changes: list[RunnerChange]) -> None:
        for change in changes:
            self._runner(market, change.id, change.hc)
        if market.has_sizes or any(each.atb or each.atl or each.batb or each.batl for each in changes):
            _forget_ladders(market)
            for runner in market.runners.values():
                if runner.status == "ACTIVE":
                    self.cells += (runner.code | code(0, SNAPSHOT, UNKNOWN), NAN, NAN)

    def _halt(self, market: Market, halted: bool) -> None:
        for runner in market.runners.values():
            if runner.halted != halted and runner.status != "REMOVED":
                runner.halted = halted
                self.cells += (runner.code | code(0, HALT if halted else RESUME, UNKNOWN), NAN, NAN)

    def _define(self, market: Market, definition: Definition, time: int) -> None:
        if definition.betting_type in ("LINE", "RANGE") or definition.market_type == "EACH_WAY":
            self.counts["line and each-way markets left out"] += market.is_read
            market.is_read = False
            return
        is_new, market.is_closed = not market.runners, definition.status == "CLOSED"
        listed = [(self._runner(market, each.id, each.hc), each) for each in definition.runners]
        removed = [each for runner, each in listed if each.status == "REMOVED" != runner.status and not is_new]
        is_place = definition.number_of_winners > 1 or "PLACE" in (definition.market_type or "")
        factors = [each.adjustment_factor or 0 for each in removed]
        factors = [factor for factor in factors if factor > 0 and (is_place or factor >= LEAST_REDUCTION)]
        for runner, each in listed:
            if each.name:
                names = definition.event_name, definition.name, each.name
                self.catalogue.texts[runner.name] = ": ".join(filter(None, names))
            if definition.market_base_rate is not None:
                self.catalogue.commissions.setdefault(runner.name, round(definition.market_base_rate / 100, 6))
            if "FINEST" not in str(definition.price_ladder_definition):
                self.catalogue.ladders[runner.name] = LADDER
            if each.status != "REMOVED":
                for factor in factors:
                    self.cells += (runner.code | code(0, REDUCE, UNKNOWN), round(factor / 100, 9), is_place)
                if runner.delay != definition.bet_delay:
                    runner.delay = definition.bet_delay
                    self.cells += (runner.code | code(0, DELAY, UNKNOWN), NAN, runner.delay)
            if runner.status != each.status and runner.name not in self.settled:
                self._settle(runner.name, each.status, definition, time)
            runner.status = each.status
        if definition.status == "OPEN":
            self._halt(market, False)

    def _settle(self, name: str, status: str, definition: Definition, time: int) -> None:
        """Runners in a dead heat for one place share it. For several places, the stream does not say who tied."""
        self.results.pop(name, None)
        winners, places = sum(each.status == "WINNER" for each in definition.runners), definition.number_of_winners
        if status == "WINNER" and winners > places > 1:
            self.counts["winners left open after a dead heat for a place"] += 1
        elif status in ("WINNER", "LOSER", "REMOVED"):
            pays = {"WINNER": 1 / winners if places == 1 <= winners else 1.0, "LOSER": 0.0, "REMOVED": NAN}[status]
            self.results[name] = Result(name, "", pays, time, self.place)


def _forget_ladders(market: Market) -> None:
    for runner in market.runners.values():
        runner.asks, runner.bids, runner.traded, runner.ranks = {}, {}, {}, {}


def _from_ranks(runner: Runner, side: int, changes: list[tuple[int, float, float]] | None) -> Pairs:
    """The changes of level that follow from changes among the best few."""
    for rank, odds, stake in changes or ():
        runner.ranks[side, rank] = odds, stake
    now = {odds: stake for (own, _), (odds, stake) in runner.ranks.items() if own == side and stake}
    before = runner.asks if side == ASK else runner.bids
    gone = [(odds, 0.0) for odds, stake in before.items() if stake and odds not in now]
    return gone + [(odds, stake) for odds, stake in now.items() if before.get(odds) != stake]
