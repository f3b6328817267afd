"""The result of a backtest that has just been run: whether each profit is luck, and how much of it is robust."""

import copy
import io
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import words
from ..arrays import Floats, Integers
from ..core import codes
from ..core.exchange import Exchange
from ..errors import AgentError
from ..feeds.feed import TRADE
from ..progress import tracked
from ..recording.run import RecordedRun, Recording
from ..scenario.scenario import Scenario
from ..sim.agent import Agent
from ..sim.rounding import TIME_A_STEP
from ..theory.bounce import too_narrow
from .backtest import Backtested
from .backtest_summary import summarise
from .fills import FIRST_AGENT
from .log_pieces import Table, chosen
from .result import Result
from .summary import refusals
from .traders import PARTS

NOT_ON_TRADES = "round_to", "withdrawal"
SLOWER = 10  # a rerun has this many times the latency
LEAST_SLOW_LATENCY = 1.0  # in seconds


class Standing(NamedTuple):
    """The accounts at one moment. The last three have a row for each position."""

    cash: Floats
    gain: Floats  # that cash, less what was paid in
    holders: Integers
    contracts: Integers
    held: Floats

    @classmethod
    def of(cls, exchange: Exchange) -> "Standing":
        accounts, grid = range(exchange.account_count), exchange.grid
        gains = [grid.currency(exchange.cash_units(each) - exchange.deposited_units(each)) for each in accounts]
        rows = [(each, *position) for each in accounts for position in exchange.positions(each).items()]
        holders, contracts, lots = np.array(rows, np.int64).reshape(-1, 3).T
        return cls(
            np.array([*map(exchange.cash, accounts)]), np.array(gains), holders, contracts, lots * np.float64(grid.lot)
        )


class BacktestResult(Backtested, Result):
    simulation: RecordedRun

    def __init__(self, scenario: Scenario, simulation: RecordedRun, progress: bool | None = False) -> None:
        super().__init__(scenario, simulation)
        self._progress, self._keys = progress, scenario.tables["recording"]
        self._feed, self._crossed = simulation.recorded.feed, simulation.crossed_updates
        self.planned_steps, self._tried = scenario.steps, self._keys["tried"] * len(simulation.seats)
        self._names, self._standing = simulation.exchange.account_names(), Standing.of(simulation.exchange)

    def account_names(self) -> list[str]:
        return list(self._names)

    def accounts_by_id(self) -> Table:
        """With open positions at the last prices, where the engine counts them at their worst."""
        standing, worth = self._standing, self._own_worth
        return super().accounts_by_id() | {"value": standing.cash + worth, "profit": (standing.gain + worth).round(9)}

    @cached_property
    def _own_worth(self) -> Floats:
        return self._worth(self._standing)

    def _worth(self, standing: Standing) -> Floats:
        """By account, that of its positions at this run's last prices."""
        end = np.full(len(standing.contracts), (self.steps + 1) * TIME_A_STEP)
        prices = self.price_history.values(standing.contracts, end) if len(end) else end
        return np.bincount(standing.holders, standing.held * prices, len(standing.cash)).astype(np.float64)

    @cached_property
    def _notes(self) -> list[str]:
        """Its summary has its own words for the rest."""
        return refusals(self.simulation)

    def summary(self) -> str:
        return words.printable(summarise(self.outline(), self.outcomes_by_agent, self.scenario.top.alpha, self._notes))

    def to_json(self) -> dict[str, Any]:
        found = super().to_json()
        agents = {name: each | self.outcomes_by_agent[name] for name, each in found["agents"].items()}
        return found | {"agents": agents, "recording": self.outline()}

    def outline(self) -> dict[str, Any]:
        """What run.json has under "recording"."""
        feed, recorded = self._feed, self.simulation.recorded
        listed = feed.questions[: len(self.trees.names)]
        crossed = {"updates that would have crossed the book, held back until they did not": self._crossed}
        return {
            "first_second": recorded.first_second,
            "seconds": self.steps,
            "rows": feed.rows,
            "venue": self.market.venue,
            "fees": {key: rate for key, rate in asdict(self.market.fees).items() if rate and key not in NOT_ON_TRADES},
            "stated_commissions": sorted({*recorded.commissions.values()}),
            "questions": len(listed),
            "unresolved": int((~self.from_fills.resolved).sum()),
            "quotes_only": sum(each.quotes_only for each in listed),
            "trades_only": sum(each.trades_only for each in listed),
            "unsized": sum(not each.sized and (each.quotes_only or each.trades_only) for each in listed),
            "spread": recorded.spread,
            "queue": recorded.queue,
            "tried": self._tried,
            "repairs": feed.counts | (crossed if self._crossed else {}),
        }

    @cached_property
    def e_values(self) -> dict[str, float | None]:
        """By agent: the evidence that its profit is not luck, divided by the number of agents and of settings tried."""
        paid_in = super().accounts_by_id()["paid_in"]
        return {
            name: None if self._untestable[name] else self.from_fills.e_value(account, paid_in[account]) / self._tried
            for account, name in enumerate(self.agent_names, FIRST_AGENT)
        }

    @cached_property
    def outcomes_by_agent(self) -> dict[str, dict[str, Any]]:
        return {name: self._outcome(owner, name) for owner, name in enumerate(self.agent_names)}

    @cached_property
    def reruns(self) -> dict[str, dict[str, dict[str, float]]]:
        """By what was changed, and then by agent: its `latency`, and its `profit` at the last prices."""
        scenario, recorded = self.scenario, self.simulation.recorded
        given = [table.get("kind") for table in scenario.tables.get("agents", [])]
        used = any(isinstance(each, Agent) and each.across_questions for each in given)  # the run has changed it
        if used or not (self._keys["reruns"] and len(self.from_fills.rows["time"]) and self.steps == scenario.steps):
            return {}
        found = {"latency": self._rerun(recorded, True)}
        if not all(each.quotes_only or each.trades_only for each in self._feed.questions):
            other = replace(recorded, queue="proportional" if recorded.queue == "cautious" else "cautious")
            found["queue"] = self._rerun(other, False)
        return {change: each for change, each in found.items() if each}

    def _outcome(self, owner: int, name: str) -> dict[str, Any]:
        account, fills = owner + FIRST_AGENT, self.from_fills
        own = chosen(fills.rows, fills.rows["account"] == account)
        found: dict[str, Any] = {
            "latency": self.simulation.actors[name].timing.latency,
            "fills": len(own["time"]),
            "made": int((own["kind"] == codes.MADE).sum()),
            "volume": round(float(abs(own["bought"]).sum()), 9),
            "e_value": self.e_values[name],
            "untestable": self._untestable[name],
            "reruns": {change: each[name] for change, each in self.reruns.items()},
        }
        if not found["fills"]:
            return found
        rows = chosen(self.by_question, self.by_question["owner"] == owner)
        for key, which in ("resolved", rows["resolved"]), ("open", ~rows["resolved"]):
            sums = {part: round(float(rows[part][which].sum()), 9) for part in (*PARTS[:-1], "profit")}
            found[key] = {"questions": int(which.sum()), **sums}
        at_worst = float(super().accounts_by_id()["profit"][account])
        found["open"]["at_worst"] = round(at_worst - found["resolved"]["profit"], 9)
        times, tied = fills.tied_up(account)
        spans = np.diff(times, append=(self.steps + 1) * TIME_A_STEP) * (tied > 0)
        found["drawdown"] = float(self._drawdowns[owner])
        found["most_on_order"] = fills.most_on_order(account)
        return found | {"most_tied_up": tied.max(), "mean_tied_up": float(tied @ (spans / max(1, spans.sum())))}

    @cached_property
    def _drawdowns(self) -> Floats:
        return self.traders.extremes(self._owners, None)[0]

    def _rerun(self, recorded: Recording, slower: bool) -> dict[str, dict[str, float]]:
        scenario = copy.copy(self.scenario)
        with scenario.builder.importing(), redirect_stdout(io.StringIO()):
            setup = scenario.setup()
            for each in setup.participants if slower else ():
                each.timing = replace(each.timing, latency=max(SLOWER * each.timing.latency, LEAST_SLOW_LATENCY))
            run = RecordedRun(setup, recorded)
            try:
                for _ in tracked(run.closes, len(run.closes), "Checking", self._progress):
                    run.step()
            except AgentError:
                return {}
        standing = Standing.of(run.exchange)
        profits = (standing.gain + self._worth(standing)).round(9).tolist()
        return {
            name: {"profit": profits[seat.account], "latency": run.actors[name].timing.latency}
            for name, seat in run.seats.items()
        }

    @cached_property
    def _untestable(self) -> dict[str, str | None]:
        return {name: self._why_untestable(account) for account, name in enumerate(self.agent_names, FIRST_AGENT)}

    def _why_untestable(self, account: int) -> str | None:
        rows = self.from_fills.rows
        traded = np.unique(rows["number"][rows["account"] == account]).tolist()
        if not (closes := {number for number in traded if self._feed.questions[number].trades_only}):
            return None
        spread = self.simulation.recorded.spread
        histories = (prices for book, prices in self._closes.items() if self._feed.books[book][0] in closes)
        return too_narrow(spread, histories, must_check=True)

    @cached_property
    def _closes(self) -> dict[int, Floats]:
        """By book, the prices of the questions that have only trades."""
        wanted = np.array([self._feed.questions[index].trades_only for index, _ in self._feed.books])
        kept = ((chunk, (chunk.kind == TRADE) & wanted[chunk.book]) for chunk in self._feed.chunks())
        books, prices = map(np.concatenate, zip(*((each.book[at], each.price[at]) for each, at in kept), strict=True))
        order = books.argsort(kind="stable")
        distinct, starts = np.unique(books[order], return_index=True)
        return dict(zip(distinct.tolist(), np.split(prices[order], starts[1:]), strict=True))
