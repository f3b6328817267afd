"""Fits a recorded price history to a run: its rows to the one step, and its quotes to the market."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ..core.exchange import Exchange
from ..errors import InputError
from ..theory.layout import Floats
from .agent import Replay
from .examiner import Examiner
from .rounding import TIME_A_STEP, quote_ticks
from .scheduler import Actor
from .setup import Participant, Setup

FINER_TICKS = (0.001, 0.0001)  # the last is the finest that a venue has


def find_replay(setup: Setup) -> tuple[str, Replay] | None:
    replays = [(each.name, each.agent) for each in setup.participants if isinstance(each.agent, Replay)]
    if len(replays) > 1:
        raise InputError(f"agents.{replays[1][0]}: a run replays one price history, since two would not keep time")
    if replays and (setup.steps != 1 or setup.desk.exchange.tree.horizon != 1):
        problem = "a price history is of one event, so `steps` and `market.horizon` must be 1"
        raise InputError(f"agents.{replays[0][0]}: {problem}")
    return replays[0] if replays else None


def market_keys(participants: Iterable[Participant], exchange: Exchange, mechanism: str) -> dict[str, object]:
    """What must change in the market for it to show a history's prices and sizes as they were."""
    keys: dict[str, object] = {}
    for replay in (each.agent for each in participants if isinstance(each.agent, Replay)):
        prices, tick = np.stack([replay.bids, replay.asks]), exchange.grid.tick
        for finer in FINER_TICKS:
            if finer < tick and not np.allclose(prices, (prices / tick).round() * tick, rtol=0, atol=1e-9):
                keys["tick"] = tick = finer
        one_contract = replay.rest is not None and exchange.tree.arity == 2
        if one_contract and replay.size is not None and mechanism == "book" and not exchange.rules.implied:
            keys["implied"] = True  # two separate books would each have the whole size
    return keys


def _orders(replay: Replay, exchange: Exchange) -> tuple[Floats, Floats]:
    """The quotes of every row, such that implied matching neither shows an offer twice nor crosses them."""
    bids, asks = replay.recorded(slice(None))
    if not exchange.rules.implied:
        return bids, asks
    if exchange.tree.arity == 2:  # an offer on one outcome is the opposite offer on the other
        no = 1 if replay.rest is None else replay.rest
        bids, asks = np.maximum(bids, 1 - asks[:, ::-1]), np.minimum(asks, 1 - bids[:, ::-1])
        bids[:, no], asks[:, no] = 0, 1
        return bids, asks
    ticks = quote_ticks(exchange.grid, bids.ravel(), asks.ravel())[1].reshape(asks.shape)
    merging = ticks.all(axis=1) & (ticks.sum(axis=1) <= exchange.grid.ticks)  # these asks would trade with each other
    asks[merging, -1] += exchange.grid.tick
    return bids, asks


def pace(name: str, replay: Replay, examiner: Examiner, actors: dict[str, Actor], rank: int) -> None:
    """Each row is news to the forecaster, and agents that would act once a step act once a row."""
    replay.orders = _orders(replay, examiner.world.exchange)
    period = -(-TIME_A_STEP // len(replay.times))
    period -= period * (len(replay.times) - 1) >= TIME_A_STEP

    def move_on(row: int) -> None:
        replay.row = row
        examiner.revise(name)

    for row in range(1, len(replay.times)):
        examiner.world.clock.at(TIME_A_STEP + row * period, rank, partial(move_on, row))
    for actor in actors.values():
        if actor.timing.every == 1:
            actor.timing = replace(actor.timing, every=period / TIME_A_STEP)
