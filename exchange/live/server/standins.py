"""Agents that take remote ones' places in the simulation, and pass each call on as a turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ...sim.agent import Agent, Forecaster, NoForecast, Sceptic
from ...sim.situation import Situation
from ...sim.views.account import Outlook
from ...sim.views.trading import View
from .. import situations

if TYPE_CHECKING:
    from ...arrays import Floats

# Takes the turn's kind, how many numbers must come back, and further fields. Returns them, or None if none came.
Ask = Callable[[str, int, dict[str, Any]], "Floats | None"]


class RemoteTrader(Agent):
    role = "trader"

    def __init__(self, ask: Ask, model: Any) -> None:
        """`model` is the agent that the scenario names. It gives the settings that the simulator reads."""
        self.ask = ask

    def __deepcopy__(self, memo: object) -> RemoteTrader:
        """The ideal twin is a copy in the remote process."""
        return self

    def act(self, view: View) -> None:
        self.ask("act", 0, {})

    def on_margin_call(self, view: View) -> None:
        self.ask("margin_call", 0, {})


class RemoteForecaster(RemoteTrader, Forecaster):
    role = "forecaster"

    def __init__(self, ask: Ask, model: Forecaster) -> None:
        super().__init__(ask, model)
        self.size = model.size
        self.announced: Floats | None = None  # a forecast that came unasked

    def act(self, view: View) -> None:
        if not view._seat.forecasts[view.name].missing:  # or it would quote around odds that are not its own
            super().act(view)

    def forecast(self, view: Outlook) -> ArrayLike:
        given, self.announced = self.announced, None
        if given is None and (given := self.ask("forecast", view.layout.leaves, {})) is None:
            raise NoForecast
        return given


class RemoteSceptic(RemoteTrader, Sceptic):
    role = "sceptic"

    def __init__(self, ask: Ask, model: Sceptic) -> None:
        super().__init__(ask, model)
        self.lookahead = model.lookahead

    def targets(self, situation: Situation) -> ArrayLike:
        """Only the ideal twin calls this. With no answer, it keeps what it holds."""
        given = self.ask("ideal", situation.layout.size, {"situation": situations.describe(situation)})
        return situation.holdings if given is None else given


def stand_in(agent: Any, ask: Ask) -> RemoteTrader:
    if isinstance(agent, Forecaster):
        return RemoteForecaster(ask, agent)
    return RemoteSceptic(ask, agent) if isinstance(agent, Sceptic) else RemoteTrader(ask, agent)
