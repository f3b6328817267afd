"""The outcome of a run, as tables in probabilities, contracts and currency."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import words
from ..arrays import Floats, Integers
from ..core.frames import Tables, frame
from ..core.labels import labelled
from ..core.log import Columns
from ..scenario.packed import PackedScenario
from ..scenario.scenario import Scenario
from ..scenario.schema import Market
from ..sim.evidence.against_quotes import marks_by_row
from ..sim.evidence.keeper import COLUMNS
from ..sim.rounding import TIME_A_STEP, step_at
from ..sim.simulation import Simulation
from ..theory.evidence import first_rejection, for_json, log_average
from ..venue.margin import MARGIN_EVENTS
from .analysis import Analysis
from .by_question import QuestionTables
from .log_pieces import LogSoFar, Table, chosen
from .summary import Finding, Line, absences, notes, summarise

if TYPE_CHECKING:
    import pandas as pd

FROM_THE_LOG = ("orders", "trades", "charges", "events")
IN_PIECES: dict[str, tuple[list[str], ...]] = {  # with their columns of prices, quantities and money
    "orders": (["price"], ["quantity", "filled"]),
    "trades": (["price"], ["quantity"], ["taker_fee", "maker_fee"]),
    "charges": ([], [], ["amount"]),
    "quotes": (["bid", "ask"], ["bid_quantity", "ask_quantity"]),
    **dict.fromkeys(("events", "questions", "outcomes", "truth", "forecasts"), ()),
}


class Result(Analysis):
    """Each name in TABLES is a DataFrame made on first use. Printing gives the summary."""

    def __init__(self, scenario: Scenario, simulation: Simulation) -> None:
        self.scenario = scenario
        self.name = scenario.name
        self.simulation, self.calendar = simulation, simulation.world.calendar
        self.folder: Path | None = None  # where its tables were written
        self._exchange = simulation.world.exchange
        self.steps = simulation.steps_done
        self._margin_events = len(simulation.desk.events)
        self._tests = simulation.evidence.tests
        self._rows = {name: np.array(test.rows).reshape(-1, len(COLUMNS)).T for name, test in self._tests.items()}

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in IN_PIECES:
            raise AttributeError(f"a result has no attribute {name!r}")
        table: pd.DataFrame = vars(self).setdefault(name, next(self.pieces(name, whole=True)))
        return table

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *IN_PIECES})

    def table(self, name: str) -> pd.DataFrame:
        found: pd.DataFrame = getattr(self, name)
        return found

    def packed(self) -> PackedScenario:
        return self._packed

    @cached_property
    def _packed(self) -> PackedScenario:
        return PackedScenario.of(self.scenario)

    @cached_property
    def digest(self) -> str:  # type: ignore[override]
        """SHA-256 of the event log."""
        return self._log.digest()

    @cached_property
    def _log(self) -> LogSoFar:
        return LogSoFar(self._log_tables.log)

    @cached_property
    def _log_tables(self) -> Tables:
        return self._exchange.tables(False)

    def _log_parts(self) -> Iterator[Columns]:
        return self._log.columns()

    @property
    def market(self) -> Market:
        return self.scenario.market

    @property
    def many(self) -> bool:
        return self.scenario.many

    @property
    def has_private_payoffs(self) -> bool:
        return any(table.get("private_payoffs") for table in self.scenario.tables.get("agents", []))

    def listings(self) -> dict[str, Any]:
        return self._by_question.listings()

    def closing_quotes(self) -> Iterator[Table]:
        return self._by_question.closing_quotes()

    def probabilities(self, name: str) -> Iterator[Table]:
        return self._by_question.probabilities(name)

    @cached_property
    def findings(self) -> list[Finding]:
        """One for each sceptic."""
        return [
            self._finding(name, test.traded.against, self._rows[name], test.traded.lapsed)
            for name, test in self.simulation.evidence.tests.items()
        ]

    @cached_property
    def verdicts(self) -> list[Finding]:
        """One for each forecaster that was tested: the average of the e-values against it."""
        verdicts = []
        for forecaster in self.simulation.forecasters:
            rivals = [each for each in self.findings if each.against == forecaster]
            if rivals:
                traded, ideal, profit, *parts = np.stack([self._rows[each.sceptic] for each in rivals], axis=1)
                lapsed = rivals[0].lapsed if all(each.lapsed for each in rivals) else None
                # One that lapses keeps what it had then, and not what it had when the step began.
                kept = [[self._tests[each.sceptic].traded.log_evidence] for each in rivals]
                traded = np.where(np.isnan(traded), kept, traded)
                ideal = log_average(ideal) if not np.isnan(ideal).any() else np.full(self.steps, np.nan)
                rows = np.stack([log_average(traded), ideal, profit.sum(axis=0), *np.full_like(parts, np.nan)[:, 0]])
                verdicts.append(self._finding("average", forecaster, rows, lapsed))
        return verdicts

    def _finding(self, sceptic: str, against: str, rows: Floats, lapsed: str | None) -> Finding:
        traded, ideal, profit, outcomes, revisions, costs = rows if self.steps else np.zeros((len(COLUMNS), 1))
        alpha = self.scenario.top.alpha
        return Finding(
            sceptic=sceptic,
            against=against,
            log_evidence=math.nan if lapsed else float(traded[-1]),
            ideal_log_evidence=float(ideal[-1]),
            rejected_at=first_rejection(traded, alpha),
            ideal_rejected_at=first_rejection(ideal, alpha),
            profit=float(profit[-1]),
            from_outcomes=float(outcomes[-1]),
            from_revisions=float(revisions[-1]),
            from_costs=float(costs[-1]),
            lapsed=lapsed,
        )

    def summary(self) -> str:
        simulation, questions = self.simulation, words.count(len(self._by_question.listed), "question")
        title = f"{self.name}: {questions + ', ' if self.many else ''}{words.count(self.steps, 'step')}"
        owners = self.owners()
        given = any(each.holdings for each in simulation.participants)
        gains = self.traders.endowed(np.arange(len(owners))) if given else np.zeros(len(owners))
        endowed = dict(zip(simulation.seats, np.bincount(owners + 1, gains)[1:].tolist(), strict=True))
        traded = (self.accounts_by_id()["profit"] - gains).tolist()
        agents = groups = [
            Line(
                group,
                sum(len(simulation.seats[name].accounts) for name in names),
                sum(map(self._profits.__getitem__, names)),
                sum(map(endowed.__getitem__, names)),
                [traded[at] for name in names for at in simulation.seats[name].accounts],
                any(len(simulation.seats[name].accounts) > 1 for name in names),
            )
            for group, names in self.scenario.participants.groups.items()
            if names and not self.rescaled.intersection(names)
        ]
        if len(agents) == 1 and not self.rescaled:  # they have only each other to trade with
            columns = (self._accounts[key][:-1].tolist() for key in ("account", "profit", "id"))
            agents = [Line(name, 1, profit, float(gains[at])) for name, profit, at in zip(*columns, strict=True)]
        market = self.market_measures.at_closes() | ({"volume": math.nan} if self.rescaled else {})
        text = summarise(
            self.scenario,
            {name: (step, self._ruled_out(name, step)) for name, step in self._refuted.items()},
            self.findings,
            self.verdicts,
            agents,
            groups,
            market,
            self._notes + absences(self.served),
        )
        return words.printable(f"{title}, seed {self.scenario.top.seed}\n{text}")

    @cached_property
    def _refuted(self) -> dict[str, int]:
        """A forecaster of recorded quotes announces no probability."""
        recording = self.simulation.recording
        return {
            name: step
            for name, step in self.simulation.evidence.refuted.items()
            if not recording or name != recording[0]
        }

    def _ruled_out(self, forecaster: str, step: int) -> str:
        """With many questions, the first in which it gave probability 0 to that step's outcome."""
        if not self.many:
            return ""
        outcomes = self.outcomes[self.outcomes["step"] == step]
        came = set(zip(outcomes["question"], outcomes["outcome"], strict=True))
        for rows in self.pieces("forecasts"):
            rows = rows[(rows["step"] == step) & (rows["forecaster"] == forecaster) & (rows["probability"] == 0)]
            if found := came.intersection(zip(rows["question"], rows["prefix"], strict=True)):
                return str(min(found)[0])
        return ""

    @cached_property
    def _notes(self) -> list[str]:
        return notes(self.scenario, self.simulation, self.rescaled)

    def freeze(self) -> Result:
        """Take what the simulation would overwrite, so that this stays as it is while that goes on."""
        for name in (
            "_log",
            "_by_question",
            "_accounts",
            "_marks",
            "_notes",
            "_refuted",
            "verdicts",
            "findings",
            "balance_sheet",
        ):
            getattr(self, name)
        return self

    def to_json(self) -> dict[str, Any]:
        """What `exchange run --json` prints. JSON has no infinity, so no evidence left is "-inf"."""
        keys = ("log_evidence", "ideal_log_evidence", "rejected_at", "profit")
        sceptics = {each.sceptic: {key: for_json(getattr(each, key)) for key in keys} for each in self.findings}
        agents = {name: {"profit": profit} for name, profit in self._profits.items()}
        return {"steps": self.steps, "digest": self.digest, "sceptics": sceptics, "agents": agents}

    @cached_property
    def sceptics(self) -> pd.DataFrame:
        table = frame({key: [getattr(each, key) for each in self.findings] for key in Finding._fields})
        steps = dict.fromkeys(("rejected_at", "ideal_rejected_at"), "Int64")
        return table.astype({"sceptic": "str", "against": "str", "lapsed": "string", **steps}).set_index("sceptic")

    @cached_property
    def evidence(self) -> pd.DataFrame:
        names = list(self._rows)
        rows = np.concatenate([np.empty((len(COLUMNS), 0)), *self._rows.values()], axis=1)
        return frame(
            {
                "step": np.tile(np.arange(1, self.steps + 1), len(names)),
                "sceptic": labelled(np.arange(len(names)).repeat(self.steps), names),
                **dict(zip(COLUMNS, rows, strict=True)),
            }
        )

    @cached_property
    def evidence_by_row(self) -> pd.DataFrame:
        """Against recorded prices: each sceptic's log evidence as each row came."""
        return frame(self._marks)

    @cached_property
    def _marks(self) -> dict[str, Any]:
        return marks_by_row({name: test.traded for name, test in self._tests.items()})

    def pieces(self, name: str, whole: bool = False) -> Iterator[pd.DataFrame]:
        """A table a piece at a time, for a run too long to hold it in memory."""
        if name not in IN_PIECES or name in vars(self):
            yield self.sceptics.reset_index() if name == "sceptics" else self.table(name)
        elif name in FROM_THE_LOG:
            tables = copy.copy(self._log_tables)
            vars(tables).update(log=self._log, whole=whole)
            for piece in getattr(tables, name)():
                if self.scenario.many:  # the log has each question's own steps
                    piece["step"] = step_at(piece["time"].to_numpy())
                yield piece if name == "events" else self._in_user_units(piece, *IN_PIECES[name])
        else:
            for piece in getattr(self._by_question, name)(whole):
                yield self._in_user_units(piece, *IN_PIECES[name])

    @cached_property
    def _by_question(self) -> QuestionTables:
        return QuestionTables(self.simulation)

    @property
    def agents(self) -> dict[str, Any]:
        """The agents themselves, as the run left them. For one with copies, those of the last step, by question."""
        simulation = self.simulation
        questions = dict.fromkeys([*simulation.agenda.revealed, *simulation.world.questions.values()])
        return {
            each.name: {q.name: q.agents[each.name] for q in questions if each.name in q.agents}
            if each.make
            else each.agent
            for each in simulation.participants
        }

    @cached_property
    def margin(self) -> pd.DataFrame:
        time, account, event, units = (
            list(zip(*self.simulation.desk.events[: self._margin_events], strict=True)) or [()] * 4
        )
        table = frame(
            {
                "step": step_at(np.array(time, np.int64)),
                "time": np.array(time, np.int64),
                "account": labelled(np.array(account, np.int64), self._exchange.account_names()),
                "event": labelled(np.array([MARGIN_EVENTS.index(each) for each in event], np.int64), MARGIN_EVENTS),
                "amount": np.array(units, np.int64),
            }
        )
        return self._in_user_units(table, money=["amount"])

    @cached_property
    def balance_sheet(self) -> dict[str, float]:
        """Where the money is at the end. `deposited` equals the sum of the others."""
        return {key: self._exchange.grid.currency(units) for key, units in self._exchange.balance_sheet().items()}

    @cached_property
    def accounts(self) -> pd.DataFrame:
        return frame(chosen(self.accounts_by_id(), self._accounts["id"]))

    def accounts_by_id(self) -> Table:
        return chosen(self._accounts, self._accounts["id"].argsort())

    def owners(self) -> Integers:
        """For each account, the place of its agent in `agents`; -1 for the sponsor and a dealer."""
        sizes = [len(seat.accounts) for seat in self.simulation.seats.values()]
        return np.append(np.full(self.simulation.sponsor.account + 1, -1), np.arange(len(sizes)).repeat(sizes))

    @cached_property
    def _profits(self) -> dict[str, float]:
        """By agent. A population's is its members' total."""
        totals = np.bincount(self.owners() + 1, self.accounts_by_id()["profit"])[1:]
        return dict(zip(self.simulation.seats, totals.tolist(), strict=True))

    @cached_property
    def rescaled(self) -> set[str]:
        tests = [test.traded for test in self._tests.values()]
        return {name for each in tests if each.stake is not None for name in (each.seat.name, each.against)}

    @cached_property
    def _accounts(self) -> Table:
        simulation, exchange = self.simulation, self._exchange
        names = exchange.account_names()
        rows = []
        for each, seat in zip(simulation.participants, simulation.seats.values(), strict=True):
            for at in seat.accounts:
                refusals = seat.refusals.total() if at == seat.account else 0
                rows.append(
                    (names[at], each.kind, seat.margin, at, seat.in_kind.get(at, 0.0), seat.forecaster, refusals)
                )
        given = -sum(sum(seat.in_kind.values()) for seat in simulation.seats.values())
        first = next(iter(simulation.forecasters), None)
        for account in range(simulation.sponsor.account + 1):  # a dealer, if any, and the sponsor
            transferred = given if account == simulation.sponsor.account else 0.0
            rows.append((names[account], names[account].strip("()"), "full", account, transferred, first, 0))
        titles, kinds, margins, accounts, transfers, forecasters, refused = zip(*rows, strict=True)
        values = list(map(simulation.world.value, accounts, forecasters))
        paid_in = np.add([exchange.deposited(account) for account in accounts], transfers)
        return {
            "account": np.array(titles, object),
            "id": np.array(accounts),
            "kind": np.array(kinds, object),
            "margin": np.array(margins, object),
            "paid_in": paid_in,
            "cash": np.array([exchange.cash(account) for account in accounts]),
            "value": np.array(values),
            "profit": np.subtract(list(map(simulation.world.gain, accounts, forecasters)), transfers),
            "refused": np.array(refused),
        }

    def _in_user_units(
        self, table: pd.DataFrame, prices: Sequence[str] = (), quantities: Sequence[str] = (), money: Sequence[str] = ()
    ) -> pd.DataFrame:
        grid = self._exchange.grid
        times = ["time"] if "time" in table else []
        labels = self._by_question.labels
        ticks = labels.ticks[labels.numbers(table["contract"].to_numpy())] if prices else 1
        units = ticks, 1 / grid.lot, grid.scale, TIME_A_STEP
        for names, unit in zip((prices, quantities, money, times), units, strict=True):
            for column in names:
                table[column] = table[column].astype(float) / unit
        return table
