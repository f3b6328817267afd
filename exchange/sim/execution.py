"""Turns a forecaster's prices and a sceptic's targets into orders."""

import numpy as np

from ..core.codes import BUY, SELL
from ..core.refusals import Rejected
from ..theory.layout import Floats, Integers, Layout, layout
from .rounding import quote_ticks, to_lots
from .seat import Seat
from .situation import Rule, Situation

LEVELS = 32  # of each side of each book, shown to a sceptic
HALVINGS = 24

Leg = tuple[int, int, int, int]
Split = tuple[int | None, int]
Depth = list[tuple[int, int]]


def quote(seat: Seat, bids: Floats, asks: Floats, size: float | None) -> None:
    """Replace the account's orders with these quotes. A finite bankroll shrinks them to what it can back."""
    world, exchange = seat.world, seat.world.exchange
    bid_ticks, ask_ticks = quote_ticks(exchange.grid, bids, asks)
    prices = [
        (contract, side, price)
        for contract, bid, ask in zip(world.contracts, bid_ticks.tolist(), ask_ticks.tolist(), strict=True)
        for side, price in ((BUY, bid), (SELL, ask))
        if price
    ]
    lots = seat.sponsor.quote_lots if size is None else min(to_lots(exchange.grid, size), seat.sponsor.quote_lots)
    if seat.funded:
        ample = 4 * world.layout.horizon * lots * exchange.grid.payout
        if exchange.free_collateral(seat.account) > exchange.grid.currency(2 * ample):
            seat.sponsor.skim(seat.account, ample)
    while True:
        legs = [(contract, side, price, lots) for contract, side, price in prices if lots]
        try:
            exchange.replace(seat.account, legs, _stock(seat, world.layout, -lots * (ask_ticks > 0)))
            return
        except Rejected as refusal:
            if not refusal.shortfall_units or not lots:
                raise
            if seat.funded:
                seat.sponsor.fund(seat.account, refusal.shortfall_units + ample // 4)
            else:
                # Free collateral is concave in the size, so interpolating never overshoots.
                exchange.replace(seat.account, [], _stock(seat, world.layout, 0 * ask_ticks))
                free = int(max(0.0, exchange.free_collateral(seat.account)) * exchange.grid.scale)
                lots = lots * free // (free + refusal.shortfall_units)


def rebalance(seat: Seat, rule: Rule, lookahead: int) -> None:
    """Show the rule its situation, and trade to its targets in one all-or-none basket."""
    world, exchange, grid = seat.world, seat.world.exchange, seat.world.exchange.grid
    assert seat.forecaster is not None
    capital = seat.value()
    if capital <= 0:
        return
    tree = layout(exchange.tree.arity, lookahead)
    contracts = world.contracts[: tree.size]
    bids = [exchange.depth(contract, BUY, LEVELS) for contract in contracts]
    asks = [exchange.depth(contract, SELL, LEVELS) for contract in contracts]
    held = world.holdings(seat.account, tree.size)
    lot, ticks = grid.lot / capital, grid.ticks
    holdings = held.astype(np.float64) * lot
    cash = exchange.cash(seat.account) / capital
    situation = Situation(
        exchange.tree.outcomes,
        world.history,
        tree,
        world.forecasts[seat.forecaster].prices[: tree.size],
        [[(price / ticks, lots * lot) for price, lots in levels] for levels in bids],
        [[(price / ticks, lots * lot) for price, lots in levels] for levels in asks],
        holdings,
        cash,
        np.maximum(cash + tree.payoffs(holdings), 0),
        seat.rng,
    )
    wanted = (situation.ask_rule(rule) / lot - held).tolist()
    for index, lots in enumerate(wanted):
        available = sum(size for _, size in (asks if lots > 0 else bids)[index])
        wanted[index] = max(-available, min(lots, available))

    def send(share: float, dry_run: bool) -> None:
        trades = [round(share * lots) for lots in wanted]
        legs = [_leg(*each) for each in zip(contracts, trades, bids, asks, strict=True) if each[1]]
        if legs:
            exchange.basket(seat.account, legs, _stock(seat, tree, trades), dry_run)

    try:
        send(1.0, dry_run=False)
    except Rejected:
        allowed, refused = 0.0, 1.0
        for _ in range(HALVINGS):
            share = (allowed + refused) / 2
            try:
                send(share, dry_run=True)
                allowed = share
            except Rejected:
                refused = share
        send(allowed, dry_run=False)


def _leg(contract: int, lots: int, bids: Depth, asks: Depth) -> Leg:
    """An order priced at the last level that it needs."""
    left = abs(lots)
    for price, size in asks if lots > 0 else bids:  # noqa: B007
        left -= size
        if left <= 0:
            break
    return contract, BUY if lots > 0 else SELL, price, abs(lots)


def _stock(seat: Seat, tree: Layout, change: Integers | list[int]) -> list[Split]:
    """Under cash margin, the bundles and splits that cover what this change of positions would leave short."""
    if seat.margin != "cash":
        return []
    splits = tree.splits_to_long(seat.world.holdings(seat.account, tree.size) + change)
    parents = [None, *seat.world.contracts]
    return [(parent, lots) for parent, lots in zip(parents, splits.tolist(), strict=False) if lots]
