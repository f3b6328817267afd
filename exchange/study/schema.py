"""The keys of a scenario file, other than those of agents' and models' own constructors."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from ..core.exchange import Exchange
from ..sim.agent import Count, Positive

FORMAT = 1
MAX_AGENTS = 1_000_000
MAX_QUOTED_CONTRACTS = 200_000

Margin = Literal["cash", "full"]
Cash = Annotated[float, Meta(ge=0, le=1e18)]


@dataclass(kw_only=True)
class Top:
    format: Count = FORMAT
    description: str = ""
    seed: Annotated[int, Meta(ge=0)] = 1
    steps: Count | None = None
    alpha: Annotated[float, Meta(gt=0, lt=1)] = 0.05
    market: dict[str, Any]
    reality: dict[str, Any]
    agents: list[dict[str, Any]] = field(default_factory=list)


@dataclass(kw_only=True)
class Market:
    outcomes: list[str | int]
    horizon: Count = 1
    tick: Positive = 0.001
    lot: Positive = 1.0
    margin: Margin = "full"

    def open(self) -> Exchange:
        return Exchange([str(label) for label in self.outcomes], self.horizon, self.tick, self.lot, self.margin)


@dataclass(kw_only=True)
class Terms:
    """What every agent's table may hold."""

    name: Annotated[str, Meta(min_length=1, max_length=200)]
    kind: str
    count: Annotated[int, Meta(ge=0, le=MAX_AGENTS)] = 1
    cash: Cash | None = None
    margin: Margin | None = None
    sceptic: bool | None = None
    against: str | None = None
    stake: Positive | None = None
