"""A claim from a paper, with the computation that checks it."""

import zlib
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import numpy as np

from .moves import IllegalMove

GROUP = "exchange.claims"


class Finding(NamedTuple):
    expected: str
    measured: str
    holds: bool | np.bool_


class Claim(NamedTuple):
    section: str
    statement: str
    check: Callable[..., Finding]  # takes a random stream, and its players and sizes as keywords

    def verify(self, seed: int, **players: Any) -> Finding:
        """Each claim has its own random stream. One whose players break the rules does not hold."""
        rng = np.random.default_rng([seed, zlib.crc32(self.check.__name__.encode())])
        try:
            return self.check(rng, **players)
        except IllegalMove as error:
            return Finding("legal play", str(error), False)


def registered() -> list[Claim]:
    """The claims of every installed package. Each entry point names a list of them."""
    return [claim for point in sorted(entry_points(group=GROUP), key=lambda each: each.name) for claim in point.load()]
