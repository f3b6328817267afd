"""Checks a scenario, and turns it into a simulation."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

from ..core.refusals import Rejected
from ..errors import suggest
from ..sim import sponsor
from ..sim.agent import Agent, Forecaster, Reality, Sceptic
from ..sim.setup import Participant, Setup
from ..sim.simulation import Simulation
from ..venue import lmsr
from ..venue.presets import PRESETS, Venue
from . import plugins, sources
from .builder import Builder, Table, signature
from .schema import FORMAT, MAX_AGENTS, MAX_QUOTED_CONTRACTS, Market, Settlement, Terms, Top

TERMS = [each.name for each in dataclasses.fields(Terms)]


class Scenario:
    """`tables` holds the scenario as resolved: with its overrides, and with every default written in."""

    def __init__(self, source: sources.Source, overrides: Mapping[str, Any]) -> None:
        self.tables, self.name, folder = sources.read(source)
        for key, value in overrides.items():
            sources.override(self.tables, key, value)
        self.builder = builder = Builder(self.name, folder)
        if builder.convert(self.tables.get("format", FORMAT), int, "format") > FORMAT:
            raise builder.error("format", f"this version reads formats up to {FORMAT}; upgrade prefix-exchange")
        self.top = builder.build(Top, self.tables, "")
        self._apply_preset()
        self.market = builder.build(Market, self.tables["market"], "market")
        self.desk = builder.attempt("market", self.market.open)
        self.exchange = self.desk.exchange
        self.final = None
        if self.top.settlement is not None:
            settlement = builder.build(Settlement, self.tables["settlement"], "settlement")
            self.final = builder.attempt("settlement", lambda: settlement.on(self.exchange))
        builder.outcomes = self.exchange.tree.outcomes
        self.reality: Reality = builder.model(self.tables["reality"], "reality", Reality)
        self.steps = self.tables["steps"] = self._steps()
        self.participants: dict[str, Participant] = {}
        self._places: dict[str, str] = {}
        for number, table in enumerate(self.tables.get("agents", [])):
            self._add_agents(number, table)
        self._check_roles()

    def simulation(self) -> Simulation:
        participants, close = list(self.participants.values()), self.top.close or self.steps
        try:
            simulation = Simulation(
                Setup(self.desk, self.reality, participants, self.top.seed, self.steps, close, self.final)
            )
        except Rejected as refusal:
            raise self.builder.error("agents", str(refusal)) from None
        most = simulation.sponsor.most_capital
        for each in self.participants.values():
            if each.stake is not None and each.stake > most:
                raise self.builder.error(f"{self._places[each.name]}.stake", f"at most {most:g} on this grid")
        return simulation

    def _apply_preset(self) -> None:
        """A venue's settings go beneath the scenario's own."""
        market = self.tables["market"]
        if "venue" in market:
            preset = copy.deepcopy(PRESETS[self.builder.convert(market["venue"], Venue, "market.venue")])
            fees = {**preset.get("fees", {}), **self.builder.convert(market.get("fees", {}), dict, "market.fees")}
            self.tables["market"] = {**preset, **market, "fees": fees}

    def _steps(self) -> int:
        available = self.reality.steps and self.reality.steps + (self.final is not None)
        steps = self.top.steps or available
        if steps is None:
            raise self.builder.error("steps", "this key is required, unless Reality is a file")
        if available is not None and steps > available:
            raise self.builder.error("steps", f"{steps:,} is more than Reality's {available:,} outcomes")
        if steps > self.exchange.tree.most_steps():
            raise self.builder.error("steps", f"at most {self.exchange.tree.most_steps():,} for a tree of this size")
        return steps

    def _add_agents(self, number: int, table: Table) -> None:
        builder = self.builder
        name = table.get("name", table.get("kind"))
        where = f"agents.{name}" if isinstance(name, str) and name else f"agents[{number}]"
        factory = builder.find(table, where, plugins.AGENTS, Agent)  # type: ignore[type-abstract]
        table.setdefault("name", name)
        make = builder.prepare(factory, table, where, TERMS)
        terms = builder.build(Terms, table, where, [*signature(factory)[0], *table])
        self._check_terms(terms, factory, where)
        if len(self.participants) + terms.count > MAX_AGENTS:
            raise builder.error(f"{where}.count", f"a run has {MAX_AGENTS:,} agents at most")
        sceptic = issubclass(factory, Sceptic) or bool(terms.sceptic)
        for index in range(1, terms.count + 1):
            name = terms.name if terms.count == 1 else f"{terms.name}-{index}"
            if name in self.participants or name in (sponsor.NAME, lmsr.NAME):
                raise builder.error(f"{where}.name", f"the name {name!r} is taken")
            self._places[name] = where
            self.participants[name] = Participant(
                name, terms.kind, make(), terms.cash, terms.reserve, terms.stake, terms.margin, sceptic, terms.against
            )

    def _check_terms(self, terms: Terms, factory: type, where: str) -> None:
        error = self.builder.error
        sceptic = issubclass(factory, Sceptic) or terms.sceptic
        if terms.sceptic is False and sceptic:
            raise error(f"{where}.sceptic", "this kind of agent is always a sceptic")
        if sceptic and issubclass(factory, Forecaster):
            raise error(f"{where}.sceptic", "a forecaster cannot be a sceptic too")
        if terms.stake is not None and (terms.cash is not None or not sceptic):
            raise error(f"{where}.stake", "only a sceptic with no fixed `cash` has a stake")
        if sceptic and terms.cash == 0:
            raise error(f"{where}.cash", "a sceptic needs some cash to bet with")
        for key, amount in (("cash", terms.cash), ("stake", terms.stake), ("reserve", terms.reserve)):
            try:
                self.exchange.grid.units(amount or 0)
            except Rejected as refusal:
                raise error(f"{where}.{key}", str(refusal)) from None

    def _check_roles(self) -> None:
        error, tree = self.builder.error, self.exchange.tree
        forecasters = [name for name, each in self.participants.items() if isinstance(each.agent, Forecaster)]
        if forecasters and (contracts := sum(tree.widths[1:])) > MAX_QUOTED_CONTRACTS:
            limit = f"a forecaster can quote {MAX_QUOTED_CONTRACTS:,} at most"
            raise error("market.horizon", f"the tree has {contracts:,} contracts, and {limit}")
        for each in self.participants.values():
            where, agent = self._places[each.name], each.agent
            if each.against is not None and each.against not in forecasters:
                raise error(f"{where}.against", f"no such forecaster; {suggest(each.against, forecasters)}")
            if each.sceptic and each.against is None:
                if not forecasters:
                    raise error(where, "a sceptic needs a forecaster to bet against, and there is none")
                if len(forecasters) > 1:
                    raise error(f"{where}.against", f"name the forecaster to test; {suggest('', forecasters)}")
                each.against = forecasters[0]
            if isinstance(agent, Sceptic) and not 1 <= agent.lookahead <= tree.horizon:
                raise error(f"{where}.lookahead", f"must be from 1 to market.horizon, which is {tree.horizon}")
            if isinstance(agent, Forecaster) and agent.size is not None and agent.size < self.market.lot:
                raise error(f"{where}.size", f"must be at least one lot ({self.market.lot:g})")
