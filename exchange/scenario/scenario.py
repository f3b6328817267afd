"""Checks a scenario, and turns it into a simulation."""

import copy
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.refusals import Rejected
from ..core.rules import Fees
from ..errors import InputError, check_format
from ..sim.recorded import market_keys
from ..sim.setup import Setup
from ..sim.simulation import Simulation
from ..venue.mechanism import Mechanism
from ..venue.presets import PRESETS, Venue
from . import sources
from .builder import Builder, TomlTable
from .migration import migrate
from .modes import NEEDS, idle_keys
from .news import read_news
from .overrides import agent_tables, drop_old_keys, refuse_bare_keys
from .participants import Participants
from .questions import Questions
from .schema import FORMAT, Market, Settlement, Top

if TYPE_CHECKING:
    from ..recording.run import Recording


class Scenario:
    """`tables` holds the scenario as resolved: with its overrides, and with every default written in."""

    def __init__(
        self,
        source: sources.Source,
        overrides: Mapping[str, Any],
        agents: Mapping[str, Any],
        origin: tuple[str, Path] | None = None,
        checked: bool = False,
        spelling: str = "`recording.{}`",
        progress: bool | None = False,
    ) -> None:
        """A key that does nothing is refused, unless the caller has `checked` that it has a use in some variation.

        `spelling` and `progress` are for reading a recording: how a message names a key, and whether to show a bar.
        """
        self.tables, self.name, folder = sources.read(source)
        self.name, folder = origin or (self.name, folder)
        if "scenario" in self.tables and not {"market", "questions", "recording"} & self.tables.keys():
            raise InputError(f"{self.name} is a study: use exchange sweep {self.name} --out DIR")
        if not isinstance(agents, Mapping):
            raise InputError('agents must be a dict by name, as in agents={"me": MyAgent()}')
        # A key that had a use in the file is not at fault when an override switches its mode off.
        excused = migrate(self.tables) | (_market_keys(self.tables) & NEEDS.keys()) - idle_keys(self.tables)
        excused -= {key.removeprefix("market.") for key in overrides if isinstance(key, str)}
        if "market.venue" in overrides:
            _forget_preset(self.tables.get("market"))
        for name, given in agents.items():
            sources.add_agent(self.tables, name, given)
        before = [(table, dict(table)) for table in agent_tables(self.tables)]
        for key, value in overrides.items():
            sources.override(self.tables, key, value)
        self.builder = builder = Builder(self.name, folder, temporary=origin is not None)
        check_format(f"{self.name}: format", builder.convert(self.tables.get("format", FORMAT), int, "format"), FORMAT)
        refuse_bare_keys(builder, self.tables, overrides)
        for table, old in before:
            drop_old_keys(builder, table, old, overrides.keys())
        for key in "questions", "agents", "news":
            if isinstance(self.tables.get(key), dict):
                raise builder.error(key, f"expected a list of tables, so write [[{key}]] with two brackets")
        self.recording: Recording | None = None
        if "recording" in self.tables:
            from .recording import read_recording

            self.recording = read_recording(builder, self.tables, spelling, progress, _finished)
        self.many = "questions" in self.tables
        if self.many:
            self.tables.setdefault("market", {})
        self.top = builder.build(Top, self.tables, "")
        self.given_market: TomlTable = copy.deepcopy(self.tables["market"])
        self._apply_preset()
        builder.build(Market, self.tables["market"], "market")  # checks every key, and writes the defaults in
        for key in idle_keys(self.tables):
            self.tables["market"].pop(key, None)
        self.idle_keys = (idle_keys(self.tables) & self.given_market.keys()) - excused
        if not checked:
            self.refuse_idle(self.idle_keys)
        self.market = builder.build(Market, dict(self.tables["market"]), "market")
        self._open_market()
        self._in_use = False
        self.final = None
        if self.top.settlement is not None:
            if self.many:
                raise builder.error("settlement", "goes with the one question of [market], and not with [[questions]]")
            settlement = builder.build(Settlement, self.tables["settlement"], "settlement")
            self.final = builder.attempt("settlement", lambda: settlement.on(self.exchange))
        self.questions = Questions(builder, self.tables, self.market, self.exchange, self.recording)
        self.steps = self.tables["steps"] = self.questions.steps(self.top.steps, self.final is not None)
        self._make_participants()
        self.news = [
            read_news(builder, table, f"news[{number}]", self.questions, self.participants)
            for number, table in enumerate(self.tables.get("news", []))
        ]
        needed = (
            {} if self.many else market_keys(self.participants.by_name.values(), self.exchange, self.market.mechanism)
        )
        if fitted := {f"market.{key}": value for key, value in needed.items() if key not in self.given_market}:
            # A price history can be read only once there is a market, so one that does not fit it is made again.
            Scenario.__init__(self, source, {**overrides, **fitted}, agents, origin, checked)

    def refuse_idle(self, keys: set[str]) -> None:
        if key := min(keys, default=None):
            raise self.builder.error(f"market.{key}", f"does nothing without {NEEDS[key]}; set that, or remove this")

    def reseed(self, seed: int) -> None:
        """Keys that were drawn are drawn again."""
        self.top, self.tables["seed"] = dataclasses.replace(self.top, seed=seed), seed
        if self.participants.seed is not None:
            self._make_participants()

    def simulation(self) -> Simulation:
        setup = self.setup()
        try:
            simulation = Simulation(setup) if self.recording is None else self.recording.run(setup)
        except Rejected as refusal:
            raise self.builder.error("agents", str(refusal)) from None
        most = simulation.sponsor.most_capital
        for each in setup.participants:
            if each.stake is not None and each.stake > most:
                raise self.builder.error(
                    f"{self.participants.places[each.name]}.stake", f"at most {most:g} on this grid"
                )
        return simulation

    def setup(self) -> Setup:
        """The first has the market and agents that were made in checking. Each later one has new ones."""
        if self._in_use:
            self._open_market()
            self._make_participants()
        if self.participants.seed not in (None, self.top.seed):
            raise self.builder.error("agents", "keys were drawn from one seed, and the run now has another; set `seed`")
        self._in_use = True
        return Setup(
            desk=self.desk,
            questions=self.questions.planned,
            participants=list(self.participants.by_name.values()),
            seed=self.top.seed,
            steps=self.steps,
            last_trading_step=self.top.close or self.steps,
            final=self.final,
            news=self.news,
            auctions=self.market.auctions,
            calendar=self.questions.calendar,
        )

    def finished(self) -> Simulation:
        with self.builder.importing():
            simulation = self.simulation()
            simulation.finish()
        return simulation

    def _make_participants(self) -> None:
        tables = self.tables.get("agents", [])
        self.participants = Participants(self.builder, self.exchange, self.questions, tables, self.top.seed)

    def _open_market(self) -> None:
        book = Mechanism if self.recording is None else self.recording.mechanism
        self.desk = self.builder.attempt("market", lambda: self.market.open(self.many, book))
        self.exchange = self.desk.exchange

    def _apply_preset(self) -> None:
        """A venue's settings go beneath the scenario's own."""
        market = self.tables["market"]
        if "venue" in market:
            preset = copy.deepcopy(PRESETS[self.builder.convert(market["venue"], Venue, "market.venue")])
            fees = {**preset.get("fees", {}), **self.builder.convert(market.get("fees", {}), dict, "market.fees")}
            self.tables["market"] = {**preset, **market, "fees": fees}


def _finished(tables: TomlTable) -> Simulation:
    return Scenario(tables, {}, {}).finished()


def _market_keys(tables: TomlTable) -> set[str]:
    return set(market) if isinstance(market := tables.get("market"), dict) else set()


def _forget_preset(market: Any) -> None:
    """A stored market has its venue's values and the defaults written in, and they would override another venue's."""
    if not isinstance(market, dict) or not market.keys() >= {"self_trade", "netting", "stake_limit", "implied"}:
        return
    preset = next((keys for venue, keys in PRESETS.items() if venue == market.get("venue")), {})
    for table, schema, values in (market, Market, preset), (market.get("fees"), Fees, preset.get("fees", {})):
        for key in dataclasses.fields(schema):
            if isinstance(table, dict) and table.get(key.name) in (values.get(key.name), key.default):
                table.pop(key.name, None)
