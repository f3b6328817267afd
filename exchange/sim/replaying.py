"""Spreads the rows of a recorded price history over a run's one step."""

from dataclasses import replace
from functools import partial

from ..errors import InputError
from .agent import Replay
from .examiner import Examiner
from .rounding import TIME_A_STEP
from .scheduler import Actor
from .setup import Setup


def find_replay(setup: Setup) -> tuple[str, Replay] | None:
    replays = [(each.name, each.agent) for each in setup.participants if isinstance(each.agent, Replay)]
    if len(replays) > 1:
        raise InputError(f"agents.{replays[1][0]}: a run replays one price history, since two would not keep time")
    if replays and (setup.steps != 1 or setup.desk.exchange.tree.horizon != 1):
        problem = "a price history is of one event, so `steps` and `market.horizon` must be 1"
        raise InputError(f"agents.{replays[0][0]}: {problem}")
    return replays[0] if replays else None


def pace(name: str, replay: Replay, examiner: Examiner, actors: dict[str, Actor], rank: int) -> None:
    """Each row is news to the forecaster, and agents that would act once a step act once a row."""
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
