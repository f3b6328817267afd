"""Turns a scenario's [[agents]] tables into participants."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from functools import cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from ..core.exchange import Exchange
from ..core.refusals import Rejected
from ..errors import suggest
from ..sim import sponsor
from ..sim.agent import Agent, Forecaster, Population, Sceptic, Vacant
from ..sim.model import Model, ModelByQuestion
from ..sim.recorded import RecordedQuotes
from ..sim.setup import Group, Names, Participant, Planned, most_open
from ..venue import lmsr
from . import plugins
from .builder import EMPTY, OWN_REALITY, Builder, Recipe, TomlTable, signature
from .per_copy import Place, check_spelling, dotted, is_near_rule, rules_in, tables_of_copies
from .questions import Questions
from .schema import MAX_AGENTS, MAX_COPIED_BOOKS, MAX_FOLLOWED_CONTRACTS, MAX_QUOTED_CONTRACTS, MAX_WAKE_UPS, Terms
from .sources import DEFAULT_SCEPTIC, agent_name

TERMS = [each.name for each in dataclasses.fields(Terms)]
SHARED = ("name", "kind", "count", "remote", "sceptic", "against", "questions", "across_questions")  # by all copies
OF_MEMBERS = ("cash", "starting_holdings", "private_payoffs")  # what a population's members can differ in


class Entry(NamedTuple):
    """A table of agents or, where they differ, one of its copies."""

    title: str  # the table's name
    table: TomlTable
    terms: Terms
    factory: Any
    make: Recipe[Any]
    members: Sequence[Terms] = ()  # of a population, where they differ


class Participants:
    def __init__(
        self, builder: Builder, exchange: Exchange, questions: Questions, tables: list[TomlTable], seed: int
    ) -> None:
        self.builder = builder
        self.exchange = exchange
        self.questions = questions
        self.by_name: dict[str, Participant] = {}
        self.places: dict[str, str] = {}  # each participant's table, as a message names it
        self.groups: dict[str, list[str]] = {}  # each table's participants
        self._accounts = {sponsor.NAME, lmsr.NAME}
        self.tables: dict[str, TomlTable] = {}  # each participant's, with its own values
        self.seed: int | None = None  # that which keys were drawn from, if any were
        self._examples = cache(questions.examples)
        self._room = MAX_AGENTS  # for copies that differ, which are read one by one
        read = [entry for table in tables for entry in self._read(table, seed)]
        quoting = [each.terms for each in read if issubclass(each.factory, Forecaster)]
        self.forecasters = [name for terms in quoting for name in _names(terms)]
        self._recorded = {
            name for each in read if issubclass(each.factory, RecordedQuotes) for name in _names(each.terms)
        }
        self._covered = {name: self._chosen(terms) for terms in quoting for name in _names(terms)}
        self._check_size([(each.terms, each.factory) for each in read])
        with builder.importing():
            for each in read:
                self._add(each)

    def _check_size(self, read: list[tuple[Terms, Any]]) -> None:
        """Before any agent is made."""
        error, planned = self.builder.error, self.questions.planned
        contracts, open_at_once = most_open(planned, Planned.contracts), most_open(planned)
        if self.forecasters and not self.questions.many and contracts > MAX_QUOTED_CONTRACTS:
            limit = f"a forecaster can quote {MAX_QUOTED_CONTRACTS:,} at most"
            raise error("market.horizon", f"the tree has {contracts:,} contracts, and {limit}")
        agents, followers, wake_ups = 0, len(self.forecasters), 0.0
        for terms, factory in read:
            sceptic = factory.sceptic if terms.sceptic is None else terms.sceptic
            copies = terms.count * (len(self.forecasters) if sceptic and terms.against is None else 1)
            timing = self.builder.attempt(f"agents.{terms.name}", partial(terms.timing, factory.wake_on))
            rate = timing.poisson + (timing.every and 1 / timing.every)
            if copies and timing.data_latency and self.exchange.rules.implied and contracts > MAX_COPIED_BOOKS:
                problem = f"with implied matching it copies all {contracts:,} books; the most is {MAX_COPIED_BOOKS:,}"
                raise error(f"agents.{terms.name}.data_latency", problem)
            each_question = 1 if factory.across_questions or terms.questions is not None else open_at_once
            agents += copies * (1 if issubclass(factory, Population) else each_question)
            followers += copies if sceptic and self.forecasters else 0
            wake_ups += rate * (min(copies, 1) if issubclass(factory, Population) else copies)
        if agents > MAX_AGENTS:
            copied = ", with a copy of a sceptic for each forecaster that it tests" if len(self.forecasters) > 1 else ""
            copied += ", with a copy of an agent for each open question" if open_at_once > 1 else ""
            raise error("agents", f"a run has {MAX_AGENTS:,} agents at most, and this has {agents:,}{copied}")
        if followers * contracts > MAX_FOLLOWED_CONTRACTS:
            size = f"{followers:,} forecasters and sceptics times {contracts:,} contracts"
            raise error("agents", f"{size} is more than the limit of {MAX_FOLLOWED_CONTRACTS:,}")
        if wake_ups > MAX_WAKE_UPS:
            limit = f"the most is {MAX_WAKE_UPS:,}"
            raise error("agents", f"`every` and `poisson` come to {wake_ups:,.0f} wake-ups a step; {limit}")

    def _read(self, table: TomlTable, seed: int) -> list[Entry]:
        builder = self.builder
        for key, *_ in rules_in({key: table[key] for key in SHARED if key in table}):
            raise builder.error(f"agents.{key}", "is the same for all copies; give those that differ their own table")
        vacant = table.get("remote") is True and "kind" not in table
        if vacant and "name" not in table:
            raise builder.error("agents", "a remote seat with no `kind` needs a `name`")
        if table.get("sceptic") is True and not vacant:
            table.setdefault("kind", DEFAULT_SCEPTIC)
        where = f"agents.{agent_name(table)}" if {"name", "kind"} & table.keys() else "agents"
        factory = Vacant if vacant else builder.find(table, where, plugins.AGENTS, Agent, Population)
        table.setdefault("name", agent_name(table))
        if self.questions.recording is not None:
            from .recording import fit_agent

            fit_agent(builder, table, factory, where)
        for key in () if self.questions.recording else ("every", "poisson", "latency", "data_latency", "jitter"):
            if isinstance(getattr(factory, key, None), int | float):
                table.setdefault(key, getattr(factory, key))
        for key, (hint, _) in {**signature(Terms)[0], **signature(factory)[0]}.items():
            if isinstance(value := table.get(key), dict) and key not in SHARED:
                takes_model = Model in get_args(hint) and any(map(_is_number, get_args(hint)))
                if _is_number(hint) or (takes_model and is_near_rule(value)):
                    builder.attempt(where, partial(check_spelling, key, value))
        if rules := rules_in(table, _taken_as_tables(factory)):
            return self._copies(table, rules, factory, where, seed)
        make = self._recipe(table, factory, where)
        return [Entry(table["name"], table, self._terms(table, factory, where), factory, make)]

    def _copies(
        self, table: TomlTable, rules: dict[Place, TomlTable], factory: Any, where: str, seed: int
    ) -> list[Entry]:
        builder, grid, title = self.builder, self.exchange.grid, table["name"]
        keys = {place[0] for place in rules}
        listed = max(len(rule.get("each", ())) for rule in rules.values()) or 1
        count = builder.convert(table.setdefault("count", listed), Terms.__annotations__["count"], f"{where}.count")
        self._room -= count
        if self._room < 0:
            raise builder.error("agents", f"a run has {MAX_AGENTS:,} agents at most")
        if any(not {"each", "evenly"} & rule.keys() for rule in rules.values()):
            self.seed = seed
        own_keys = keys & signature(factory)[0].keys() | keys - {*TERMS}
        if issubclass(factory, Population) and (shared := keys - {*OF_MEMBERS} | own_keys):
            problem = f"a population is one object, whose members differ only in {', '.join(OF_MEMBERS)}"
            raise builder.error(f"{where}.{min(shared)}", problem)
        steps = {**dict.fromkeys(("cash", "reserve", "stake"), 1 / grid.scale), "starting_holdings": grid.lot}
        copies = builder.attempt(where, lambda: tables_of_copies(table, rules, count or listed, seed, steps))
        entries: list[Entry] = []
        for number, own in enumerate(copies, 1):
            name, files = f"{title}-{number}" if count > 1 else title, len(builder.files)
            again = own_keys and not isinstance(table.get("kind"), Agent)
            make = self._recipe(own, factory, f"agents.{name}") if again or not entries else entries[0].make
            builder.files[files:] = self._named_files(builder.files[files:], own, table, rules, where)
            terms = dataclasses.replace(self._terms(own, factory, f"agents.{name}"), name=name, count=min(count, 1))
            entries.append(Entry(title, own, terms, factory, make))
        table |= {key: value for key, value in copies[0].items() if key not in table}  # the defaults
        if issubclass(factory, Population):
            whole = dataclasses.replace(entries[0].terms, name=title, count=count)
            return [entries[0]._replace(terms=whole, members=[each.terms for each in entries])]
        return entries

    def _named_files(
        self, files: list[tuple[TomlTable, str]], own: Any, table: Any, rules: dict[Place, TomlTable], where: str
    ) -> list[tuple[TomlTable, str]]:
        """Where a copy's own table names files, the same places in the scenario's, which is the one that is stored."""
        places = {}
        for place in rules if files else ():
            inner, outer = own, table
            for depth, key in enumerate(place):
                places[id(inner)] = outer, place[:depth]
                inner, outer = inner[key], outer[key]
        found = []
        for holder, key in files:
            stored, inside = places.get(id(holder), (holder, None))
            if inside is not None and (*inside, key) in rules:
                problem = "names a file, so it is the same for all copies; give those that differ their own table"
                raise self.builder.error(f"{where}.{dotted((*inside, key))}", problem)
            found.append((stored, key))
        return found

    def _recipe(self, table: TomlTable, factory: Any, where: str) -> Recipe[Any]:
        builder = self.builder
        if isinstance(instance := table.get("kind"), Agent | Population):
            # The first participant is the very object, so that its owner can look at it afterwards.
            unused = [] if self.questions.many and not factory.across_questions else [instance]
            return builder.prepare(lambda: unused.pop() if unused else copy.deepcopy(instance), table, where, TERMS)
        if issubclass(factory, Forecaster) and signature(factory)[0].get("model") == (Model, EMPTY):
            table.setdefault("model", dict(OWN_REALITY))
        return builder.prepare(factory, table, where, TERMS)

    def _terms(self, table: TomlTable, factory: Any, where: str) -> Terms:
        terms = self.builder.build(Terms, table, where, table)
        self._check_terms(terms, factory, where)
        return terms

    def _add(self, entry: Entry) -> None:
        title, table, terms, factory, make, differing = entry
        where = f"agents.{terms.name}"
        sceptic = factory.sceptic if terms.sceptic is None else terms.sceptic
        timing = self.builder.attempt(where, lambda: terms.timing(factory.wake_on))
        if issubclass(factory, Forecaster):
            # Latency must never delay an announcement, or the stale forecast would give false evidence.
            timing = dataclasses.replace(timing, latency=timing.latency + timing.data_latency, data_latency=0)
        members = terms.count if issubclass(factory, Population) else 0
        names = [terms.name] if members else _names(terms)
        self._claim(where, [f"{terms.name}-{member + 1}" for member in range(members)])
        rivals = self._rivals(terms, where) if sceptic and names else [terms.against]
        if terms.against is not None and terms.against not in self.forecasters:
            raise self.builder.error(
                f"{where}.against", f"no such forecaster; {suggest(terms.against, self.forecasters)}"
            )
        traded = {rival: self._traded(terms, rival if sceptic else None) for rival in rivals}
        if sceptic and terms.against is None:
            traded = {rival: questions for rival, questions in traded.items() if questions != frozenset()} or traded
        examples = {rival: self._examples(questions) for rival, questions in traded.items()}
        if not all(examples.values()):
            raise self.builder.error(f"{where}.questions", "leaves it no question to trade")
        copied = self.questions.many and not factory.across_questions
        outcomes = {label for some in examples.values() for each in some for label in each.group.outcomes}
        holdings = [self._holdings(each, outcomes, where) for each in differing or [terms]]
        if any(holdings) and sceptic and self._recorded & {*rivals}:
            problem = "recorded prices give no forecast to value them at, so they would count as evidence"
            raise self.builder.error(f"{where}.starting_holdings", problem)
        for base in names:
            for rival, questions in traded.items():
                name = base if len(traded) == 1 else f"{base} vs {rival}"
                self._claim(where, [name])
                self.places[name], self.tables[name] = f"agents.{title}", table
                self.groups.setdefault(title, []).append(name)
                self.by_name[name] = Participant(
                    name=name,
                    table=title,
                    kind="remote" if terms.kind is None else plugins.title(terms.kind),
                    remote=bool(terms.remote),
                    agent=self._made(make, factory, examples[rival], where),
                    timing=timing,
                    members=members,
                    cash=terms.cash,
                    reserve=terms.reserve,
                    stake=terms.stake,
                    margin=terms.margin,
                    sceptic=sceptic,
                    against=rival,
                    across_questions=factory.across_questions,
                    questions=questions,
                    make=make if copied else None,
                    members_cash=[each.cash for each in differing if each.cash is not None],
                    holdings=(holdings if differing else holdings * (members or 1)) if any(holdings) else (),
                    renew_holdings=bool(terms.renew_holdings),
                )
        self.groups.setdefault(title, [])

    def _holdings(self, terms: Terms, outcomes: set[str], where: str) -> dict[str, int]:
        """In lots. The outcomes that its payoffs name are checked too."""
        for key in "starting_holdings", "private_payoffs":
            if unknown := sorted((getattr(terms, key) or {}).keys() - outcomes):
                problem = f"none of its questions has this outcome; {suggest(unknown[0], sorted(outcomes))}"
                raise self.builder.error(f"{where}.{key}.{unknown[0]}", problem)
        grid, lots = self.exchange.grid, {}
        for label, contracts in (terms.starting_holdings or {}).items():
            lots[label] = round(contracts / grid.lot)
            if abs(contracts / grid.lot - lots[label]) > 1e-9 * max(1, lots[label]) or lots[label] > grid.max_lots:
                problem = (
                    f"must be a whole number of lots of {grid.lot:g}, and {int(grid.max_lots) * grid.lot:g} at most"
                )
                raise self.builder.error(f"{where}.starting_holdings.{label}", problem)
        return lots

    def _chosen(self, terms: Terms) -> Names:
        return self.questions.chosen(terms.questions, f"agents.{terms.name}.questions")

    def _traded(self, terms: Terms, rival: str | None) -> Names:
        """A sceptic keeps to its forecaster's questions, since no others have a forecast to value it at."""
        own, covered = self._chosen(terms), None if rival is None else self._covered[rival]
        if own is None or covered is None:
            return covered if own is None else own
        return frozenset(each.name for each in self.questions.planned if each.among(own) and each.among(covered))

    def _made(self, make: Recipe[Any], factory: Any, examples: list[Planned], where: str) -> Any:
        """The agent, once it has been checked against a question of each kind that it will trade."""
        if not self.questions.many:
            return self._check_agent(make(), examples[0].group, where)
        if factory.across_questions:
            agent = make(examples[0].public(), across=True)
            for model in (
                each for each in getattr(agent, "__dict__", {}).values() if isinstance(each, ModelByQuestion)
            ):
                for example in examples:
                    copy.deepcopy(model).on(example.public())
        for example in examples:
            agent = self._check_agent(
                agent if factory.across_questions else make(example.public()), example.group, where
            )
        return agent

    def _rivals(self, terms: Terms, where: str) -> list[str | None]:
        """A sceptic that names no forecaster tests each of them, with a copy of itself."""
        if not self.forecasters:
            raise self.builder.error(where, "a sceptic needs a forecaster to bet against, and there is none")
        return [terms.against] if terms.against is not None else [*self.forecasters]

    def _claim(self, where: str, names: list[str]) -> None:
        for name in names:
            if name in self._accounts:
                raise self.builder.error(f"{where}.name", f"the name {name!r} is taken")
            self._accounts.add(name)

    def _check_terms(self, terms: Terms, factory: Any, where: str) -> None:
        error = self.builder.error
        sceptic = factory.sceptic if terms.sceptic is None else terms.sceptic
        if not sceptic and issubclass(factory, Sceptic):
            raise error(f"{where}.sceptic", "this kind of agent is always a sceptic")
        if sceptic and issubclass(factory, Forecaster | Population):
            raise error(f"{where}.sceptic", "a forecaster or a population cannot be a sceptic too")
        if issubclass(factory, Population) and {"fill", "margin_call"} & {*(terms.wake_on or factory.wake_on)}:
            raise error(f"{where}.wake_on", "a population cannot wake on its members' fills or margin calls")
        if terms.remote and issubclass(factory, Population | RecordedQuotes):
            raise error(f"{where}.remote", "a population or a recorded history runs only in the exchange's process")
        if terms.across_questions is not None and not terms.remote:
            raise error(f"{where}.across_questions", "only a remote seat has this key; set it in the agent's class")
        if terms.stake is not None and (terms.cash is not None or not sceptic):
            raise error(f"{where}.stake", "only a sceptic with no fixed `cash` has a stake")
        if sceptic and terms.cash == 0:
            raise error(f"{where}.cash", "a sceptic needs some cash to bet with")
        if terms.renew_holdings and terms.starting_holdings is None:
            raise error(f"{where}.renew_holdings", "does nothing without `starting_holdings`")
        for label, payoffs in (terms.private_payoffs or {}).items():
            if isinstance(payoffs, list) and payoffs != sorted(payoffs, reverse=True):
                raise error(f"{where}.private_payoffs.{label}", "no contract may be worth more than the one before it")
        for key in "cash", "stake", "reserve":
            try:
                self.exchange.grid.units(getattr(terms, key) or 0)
            except Rejected as refusal:
                raise error(f"{where}.{key}", str(refusal)) from None

    def _check_agent(self, agent: Any, group: Group, where: str) -> Any:
        horizon, lot = group.horizon, self.exchange.grid.lot
        if isinstance(agent, Sceptic) and not 1 <= agent.lookahead <= horizon:
            key = "market.horizon" if group.main else f"the horizon of {group.name!r}"
            problem = f"is {agent.lookahead}, and must be from 1 to {key}, which is {horizon}"
            raise self.builder.error(f"{where}.lookahead", problem)
        if isinstance(agent, Forecaster) and agent.size is not None and agent.size < lot:
            raise self.builder.error(f"{where}.size", f"must be at least one lot ({lot:g})")
        if hasattr(agent, "check_tree"):
            self.builder.attempt(where, partial(agent.check_tree, len(group.outcomes), horizon))
        return agent


def _taken_as_tables(factory: Any) -> set[str]:
    """The keys whose tables go to the constructor as they are, whatever they look like."""
    hints = ((key, get_origin(hint) or hint) for key, (hint, _) in signature(factory)[0].items() if key not in TERMS)
    return {key for key, hint in hints if hint in (dict, Mapping)}


def _is_number(hint: Any) -> bool:
    if get_origin(hint) in (Union, UnionType):
        return all(_is_number(each) for each in get_args(hint) if each is not NoneType)
    return (get_args(hint)[0] if get_origin(hint) is Annotated else hint) in (int, float)


def _names(terms: Terms) -> list[str]:
    return [terms.name] if terms.count == 1 else [f"{terms.name}-{index + 1}" for index in range(terms.count)]
