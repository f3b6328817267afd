"""The rules that every agent should keep, as a test that users can run on their own."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import AgentError, InputError
from ..results.result import Result
from ..results.running import run
from ..scenario import plugins
from ..scenario.builder import Builder
from ..scenario.scenario import Scenario
from ..sim.agent import Forecaster
from ..sim.consistency import inconsistency
from ..sim.model import Model
from ..sim.views.account import Outlook
from ..sim.views.trading import View


class Silent(Forecaster):
    def forecast(self, view: Outlook) -> list[float]:
        return [1 / view.layout.leaves] * view.layout.leaves

    def act(self, view: View) -> None:
        """It posts nothing."""


STEPS = 12
MOST_NUMBERED = 100  # outcomes that the command makes labels for
NAME = "candidate"
MALFORMED = ("price", "quantity", "side", "leg", "kind", "amount")
UNSOUND = (*(f"bad_{each}" for each in MALFORMED), "not_an_integer", "unknown_contract")
MARKETS: dict[str, dict[str, Any]] = {
    "a plain market": {},
    "a market with no quotes": {"agents.office.kind": Silent, "agents.office.model": None, "agents.crowd.count": 0},
    "a coarse grid": {"market.tick": 0.1},
    "cash margin": {"market.margin": "cash"},
    "fees and implied matching": {"market.fees.taker_rate": 0.07, "market.implied": True},
    "an auction": {"market.mechanism": "auction"},
    "an LMSR market": {"market.mechanism": "lmsr"},
    "several questions": {"questions": [{"name": "rolling"}, {"name": "late", "count": 2, "opens": 3, "stagger": 2}]},
    "news and latency": {
        "news": [{"accuracy": 0.8}],
        **{f"agents.{NAME}.{key}": 0.05 for key in ("latency", "data_latency", "jitter")},
    },
}


def check_agent(agent: Any, outcomes: Sequence[str] = ("dry", "rain"), horizons: Sequence[int] = (1, 2)) -> list[str]:
    """Raise AgentError unless the agent keeps the rules. Returns the markets that it was tried in.

    `agent` is a kind, a class, an instance, or a table with its keys. In each market it must run without an exception,
    send no malformed order, and do the same again from the same seed. A forecaster's forecasts must be coherent.
    A model, the agent's or one given in its place, must give a path the product of its steps' probabilities.
    """
    table = dict(agent) if isinstance(agent, Mapping) else {"kind": agent}
    if _is_model(table.get("kind")):  # it is tried as a forecaster's
        table = {"kind": "forecaster", "model": table}
    tried = []
    for horizon in horizons:
        for title, settings in MARKETS.items():
            where = f"{title} at horizon {horizon}"
            try:
                _check_in(_scenario(table, outcomes, horizon), _closing(settings) if horizon == 1 else settings)
            except AgentError as error:
                hint = _hint(str(error), len(outcomes), horizon, horizon == horizons[0])
                raise AgentError(f"in {where}, {error}{hint}") from error
            except InputError as error:
                problem = str(error).removeprefix(f"scenario: agents.{NAME}.")
                hint = " (give the agent's keys with --set, or in a table)" if "key" in problem else ""
                raise InputError(problem + hint) from None
            tried.append(where)
    return tried


def _hint(problem: str, outcomes: int, horizon: int, is_first: bool) -> str:
    if "a probability for each path" in problem:
        return (
            f"\nWith {outcomes:,} outcomes at horizon {horizon}, there are {outcomes**horizon:,} paths. "
            "If it is meant for another market, set `outcomes` and `horizons`, as in --outcomes 3 --horizons 2."
        )
    return "" if is_first else f"\nIf it is not meant for horizon {horizon}, set `horizons` (--horizons)."


def _closing(settings: dict[str, Any]) -> dict[str, Any]:
    """Only at horizon 1 can a question be revealed once."""
    return {**settings, "questions.late.resolves": 6} if "questions" in settings else settings


def _is_model(kind: Any) -> bool:
    try:
        Builder("", Path()).find({"kind": kind}, "", plugins.MODELS, Model)
    except InputError:  # if it is no agent either, the scenario will say so
        return False
    return True


def _scenario(table: dict[str, Any], outcomes: Sequence[str], horizon: int) -> dict[str, Any]:
    weights = range(len(outcomes), 0, -1)
    even = {"kind": "iid", "probabilities": [1 / len(outcomes)] * len(outcomes)}
    skewed = {"kind": "iid", "probabilities": [weight / sum(weights) for weight in weights]}
    office = {"name": "office", "kind": "forecaster", "model": skewed, "spread": 0.02}
    agents = [office, {"name": "crowd", "kind": "noise", "count": 3}, {**table, "name": NAME}]
    market = {"outcomes": list(outcomes), "horizon": horizon}
    return {"steps": STEPS, "market": market, "reality": even, "agents": agents}


def _check_in(scenario: dict[str, Any], settings: dict[str, Any]) -> None:
    agent = Scenario(copy.deepcopy(scenario), {}, {}).participants.by_name[NAME].agent
    models = [each for each in getattr(agent, "__dict__", {}).values() if isinstance(each, Model)]
    if isinstance(agent, Forecaster):
        scenario = {**scenario, "agents": [*scenario["agents"], {"name": "judge", "sceptic": True, "against": NAME}]}
    first, again = (run(copy.deepcopy(scenario), set=settings, progress=False) for _ in range(2))
    _check_orders(first)
    if first.digest != again.digest:
        raise AgentError(
            "two runs from one seed differed; draw only from view.random or view.rng, and keep no state outside self"
        )
    group = first.scenario.questions.planned[0].group
    for model in models if group.horizon > 1 and not settings else []:
        if flaw := inconsistency(model, len(group.outcomes), group.horizon, paths=20):
            raise AgentError(flaw)
    for finding in first.findings:
        if finding.against == NAME and finding.lapsed:
            raise AgentError(finding.lapsed)


def _check_orders(result: Result) -> None:
    seat = result.simulation.seats[NAME]
    for reason in UNSOUND:
        if seat.refusals[reason]:
            example = seat.last_refusal if seat.last_refusal and seat.last_refusal.reason == reason else reason
            raise AgentError(f"{seat.refusals[reason]:,} of its orders were malformed: {example}")
