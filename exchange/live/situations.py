"""A sceptic's Situation as JSON, and back."""

from typing import Any

import numpy as np

from ..arrays import Integers
from ..core.tree import Label
from ..sim.signals import Signal
from ..sim.situation import Situation
from ..theory.layout import layout
from .protocol import plain

ARRAYS = ("forecast", "holdings", "wealth")
LADDERS = ("bid_levels", "ask_levels")


def describe(situation: Situation) -> dict[str, Any]:
    fields = {key: plain(getattr(situation, key)) for key in (*ARRAYS, *LADDERS, "cash", "floor", "news")}
    return {"lookahead": situation.layout.horizon, **fields}


def rebuild(
    fields: dict[str, Any], outcomes: tuple[Label, ...], history: Integers, rng: np.random.Generator
) -> Situation:
    arrays: Any = {key: np.array(fields[key], np.float64) for key in ARRAYS}
    ladders: Any = {key: [[(price, float(size)) for price, size in each] for each in fields[key]] for key in LADDERS}
    return Situation(
        outcomes=outcomes,
        history=history,
        layout=layout(len(outcomes), fields["lookahead"]),
        cash=float(fields["cash"]),
        floor=fields["floor"],
        news=tuple(Signal(**signal) for signal in fields["news"]),
        rng=rng,
        **arrays,
        **ladders,
    )
