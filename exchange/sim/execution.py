"""Turns a forecaster's prices and a sceptic's targets into orders."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats, Integers
from ..core.codes import BUY, SELL
from ..core.refusals import Rejected
from ..theory.layout import Layout, layout
from ..venue.mechanism import Leg, Split
from .rounding import quote_ticks, to_lots
from .seat import Seat
from .situation import Rule, Situation

LEVELS = 64  # of each side of each book, shown to a sceptic
NEARLY_ALL = 1 - 1e-5  # tried first, since rounding to lots is the usual cause of a refusal
PRECISION = 1e-4
MOST_HALVINGS = 80

Offers = list[tuple[int, int, float, float]]  # price in ticks, lots, and the price and weight after fees


def quote(seat: Seat, bids: Floats, asks: Floats, size: float | None) -> None:
    """Replace the account's orders with these quotes. A finite bankroll shrinks them to what it can back."""
    world, exchange = seat.world, seat.world.exchange
    bid_ticks, ask_ticks = quote_ticks(exchange.grid, bids, asks)
    if seat.forecaster == seat.name and not _holds_a_measure(
        world.layout, bid_ticks, ask_ticks, int(exchange.grid.ticks)
    ):
        world.incoherent_quotes.setdefault(seat.name, exchange.step)
    prices = [
        (contract, side, price)
        for contract, bid, ask in zip(world.contracts, bid_ticks.tolist(), ask_ticks.tolist(), strict=True)
        for side, price in ((BUY, bid), (SELL, ask))
        if price
    ]

    def send(lots: int) -> None:
        legs = [(contract, side, price, lots) for contract, side, price in prices if lots]
        stock = _stock(seat, world.layout, -lots * (ask_ticks > 0)) if seat.margin == "cash" else []
        world.mechanism.requote(seat.account, legs, stock)

    lots = seat.sponsor.quote_lots if size is None else min(to_lots(exchange.grid, size), seat.sponsor.quote_lots)
    if seat.funded and size is None:
        _displace_rivals(seat, bid_ticks, ask_ticks)
    if seat.funded:
        seat.sponsor.back(seat.account, 4 * world.layout.horizon * lots * exchange.grid.payout, lambda: send(lots))
        return None
    interpolate = True
    while True:
        try:
            return send(lots)
        except Rejected as refusal:
            if refusal.reason not in ("insufficient_collateral", "position_limit"):
                raise
            send(0)
            # Free collateral is concave in the size, so but for fees and rounding one interpolation is enough.
            free, lacking = max(0, exchange.standing(seat.account).free), refusal.shortfall_units
            lots = lots * free // (free + lacking) if lacking and interpolate else lots * 3 // 4
            interpolate = False


def _holds_a_measure(tree: Layout, bid_ticks: Integers, ask_ticks: Integers, one: int) -> bool:
    """Whether some probability measure lies inside the quotes. Each node's range is narrowed by its children's."""
    low, high = [one, *bid_ticks.tolist()], [one, *(ask or one for ask in ask_ticks.tolist())]
    for node in range(tree.size - tree.leaves, -1, -1):
        children = slice(node * tree.arity + 1, (node + 1) * tree.arity + 1)
        low[node], high[node] = max(low[node], sum(low[children])), min(high[node], sum(high[children]))
        if low[node] > high[node]:
            return False
    return True


def _displace_rivals(seat: Seat, bid_ticks: Integers, ask_ticks: Integers) -> None:
    """Two unlimited quotes that cross would trade without limit and leave nothing, so the older set gives way."""
    world = seat.world
    for rival, (bids, asks) in list(world.unlimited_quotes.items()):
        if (
            rival != seat.account
            and (((bids >= ask_ticks) & (ask_ticks > 0)) | ((bid_ticks >= asks) & (asks > 0))).any()
        ):
            world.mechanism.requote(rival, [])
            del world.unlimited_quotes[rival]
    world.unlimited_quotes[seat.account] = bid_ticks, ask_ticks


def rebalance(seat: Seat, rule: Rule, lookahead: int) -> None:
    """Where one contract's trade moves the others' prices, the rule is asked again, and closes in on its aim."""
    for _ in range(rounds(seat)):
        if not rebalance_once(seat, rule, lookahead):
            break


def rounds(seat: Seat) -> int:
    return 1 if seat.seen else seat.world.mechanism.rounds


def rebalance_once(seat: Seat, rule: Rule, lookahead: int) -> bool:
    """Show the rule its situation, and trade to its targets: all at once, or else scaled down together.

    Returns whether that changed anything on the exchange.
    """
    world, exchange = seat.world, seat.world.exchange
    assert seat.forecaster is not None
    capital = seat.value()
    if capital <= 0 or (seat.line is not None and seat.line.in_flight):  # it would trade the same gap twice
        return False
    tree = layout(exchange.tree.arity, lookahead)
    contracts = world.contracts[: tree.size]
    bids = [_offers(seat, contract, BUY) for contract in contracts]
    asks = [_offers(seat, contract, SELL) for contract in contracts]
    lot = exchange.grid.lot / capital
    holdings = world.holdings(seat.account, tree.size).astype(np.float64) * lot
    cash = exchange.cash(seat.account) / capital
    kept_back = 1 - exchange.rules.stake_limit
    situation = Situation(
        exchange.tree.outcomes,
        world.history,
        tree,
        seat.forecasts[seat.forecaster].prices[: tree.size],
        [[(price, lots * weight * lot) for _, lots, price, weight in offers] for offers in bids],
        [[(price, lots * weight * lot) for _, lots, price, weight in offers] for offers in asks],
        holdings.copy(),
        cash,
        np.maximum(cash + tree.payoffs(holdings), 0),
        kept_back and kept_back + 2 * lookahead * lot,  # with room for rounding to lots
        seat.signals,
        seat.rng,
    )
    wanted = ((situation.ask_rule(rule) - holdings) / lot).tolist()
    trades = [
        (index, BUY, asks[index]) if lots > 0 else (index, SELL, bids[index])
        for index, lots in enumerate(wanted)
        if abs(lots) > 0.25
    ]
    depths = [sum(lots * weight for _, lots, _, weight in offers) for _, _, offers in trades]
    sizes = [min(abs(wanted[index]), depth) for (index, _, _), depth in zip(trades, depths, strict=True)]
    seat.trading_turns += bool(trades)
    seat.shallow_turns += any(0 < depth < size + 1 for depth, size in zip(depths, sizes, strict=True))
    limits = [_walk(offers, size)[0] for (_, _, offers), size in zip(trades, sizes, strict=True)]

    def send(share: float, dry_run: bool) -> None:
        legs: list[Leg] = []
        change = [0] * tree.size
        for (index, side, offers), size, price in zip(trades, sizes, limits, strict=True):
            lots = _walk(offers, share * size)[1]
            if lots:
                legs.append((contracts[index], side, price, lots))
                change[index] = side * lots if side == SELL or world.mechanism.fills_at_once else 0
        if legs:
            stock = _stock(seat, tree, change) if seat.margin == "cash" else []
            world.mechanism.rebalance(seat.account, legs, stock, dry_run)

    before = exchange.event_count
    if trades:
        seat.submit(lambda: _send_what_is_allowed(send))
    return exchange.event_count != before


def _send_what_is_allowed(send: Callable[[float, bool], None]) -> None:
    """`send` takes a share of the trades, and whether this is a dry run."""
    try:
        return send(1.0, False)
    except Rejected:
        allowed, refused = 0.0, 1.0
    for halving in range(MOST_HALVINGS):
        if refused - allowed < PRECISION * refused:
            break
        share = (allowed + refused) / 2 if halving else NEARLY_ALL
        try:
            send(share, True)
            allowed = share
        except Rejected:
            refused = share
    return send(allowed, False)


def _offers(seat: Seat, contract: int, side: int) -> Offers:
    """Direct orders only: implied prices reuse them, and a rule would count the same lots twice."""
    world = seat.world
    offers = []
    for ticks, lots in seat.books.depth(contract, side, LEVELS, True):
        price, weight = world.after_fees(-side, ticks)
        if 0 < price < 1:
            offers.append((ticks, lots, price, weight))
    return offers


def _walk(offers: Offers, size: float) -> tuple[int, int]:
    """The lots that make up a size after fees, and the last price that they need."""
    total = limit = 0
    for price, lots, _, weight in offers:
        taken = min(lots, round(size / weight))
        if taken <= 0:
            break
        total += taken
        size -= taken * weight
        limit = price
        if taken < lots:
            break
    return limit, total


def _stock(seat: Seat, tree: Layout, change: Integers | list[int]) -> list[Split]:
    """The bundles and splits that cover what a change of positions would leave short, as cash margin requires."""
    splits = tree.splits_to_long(seat.world.holdings(seat.account, tree.size) + change)
    parents = [None, *seat.world.contracts]
    return [(parent, lots) for parent, lots in zip(parents, splits.tolist(), strict=False) if lots]
