"""Measures of market quality, from a run's tables. docs/metrics.md defines each."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..core.codes import ACCRUED, BUY, MADE, REVEALED, SELL, SETTLED
from ..core.exchange import Exchange
from ..core.valuation import Valuation
from ..figures.style import thinned
from ..sim.rounding import step_at
from . import efficiency
from .account_metrics import AccountMetrics
from .log_pieces import Table, joined
from .market import LAG, MarketMeasures
from .prices import Prices
from .tables import RunTables
from .traders import Traders

SAMPLED_STEPS = 200
LEVELS = 15
MARKET = "(market)"


class Metrics(AccountMetrics):
    def __init__(self, run: RunTables, prices: Prices, traders: Traders, market: MarketMeasures) -> None:
        super().__init__(run, traders)
        self._prices, self._market = prices, market

    def market(self, lag: float | None = None) -> pd.DataFrame:
        """One row: volume, spreads, and how near the price came to the truth and to the outcomes."""
        return pd.DataFrame([self._market.at_closes() | self._market.at_trades(lag)])

    def efficiency(self) -> pd.DataFrame:
        """For each reveal, with private payoffs: what the winning contracts were worth, and might have been."""
        return efficiency.by_reveal(self._run)

    def earnings(self) -> pd.DataFrame:
        """For each account: its profit, with what its private payoffs add."""
        return efficiency.earnings(self._run)

    def quoted(self) -> pd.DataFrame:
        """At each step's close: the mid, the quoted spread, and the mean of the two best quantities."""
        quotes = self._run.table("quotes")
        return quotes[["step", "question", "contract", "prefix"]].assign(
            mid=(quotes["bid"] + quotes["ask"]) / 2,
            spread=quotes["ask"] - quotes["bid"],
            depth=(quotes["bid_quantity"] + quotes["ask_quantity"]) / 2,
        )

    def spreads(self, lag: float | None = None) -> pd.DataFrame:
        """For each trade: the quoted and effective spreads, and the spread realised `lag` steps later."""
        trades = self._trades
        return trades[
            ["step", "time", "question", "prefix", "side", "price", "quantity", "taker", "maker", "mid", "quoted"]
        ].assign(
            effective=2 * trades["side"] * (trades["price"] - trades["mid"]),
            realised=2 * trades["side"] * (trades["price"] - self._later(self._prices.lag(lag, LAG))),
        )

    def kyle_lambda(self) -> pd.DataFrame:
        """For each prefix, the least-squares move of the mid for each contract that an order buys, net.

        The move is to the last mid before the contract's next trade or the close, so it includes any requote.
        """
        trades = self._trades.assign(flow=lambda each: each["side"] * each["quantity"])
        orders = (
            trades.groupby(["contract", "taker_order"], sort=False)
            .agg(**{name: (name, "first") for name in ("prefix", "event", "mid")}, flow=("flow", "sum"))
            .reset_index()
        )
        reveals = joined([piece.rows(REVEALED, SETTLED) for piece in self._run.log()])
        ends, numbers = reveals["event"], self._shapes.numbers(reveals["contract"])
        closes = pd.DataFrame({"event": ends, "close": ends, "number": numbers})
        placed = orders[["event"]].assign(number=self._shapes.numbers(orders["contract"]))
        close = pd.merge_asof(placed, closes, on="event", by="number", direction="forward")["close"].fillna(2**52)
        following = orders.groupby("contract")["event"].shift(-1, fill_value=2**52)
        orders["until"] = np.minimum(following, close.astype(np.int64))
        tops = pd.DataFrame(self._prices.mid_changes()).rename(columns={"event": "seen", "mid": "later"})
        orders = pd.merge_asof(orders.sort_values("until"), tops, left_on="until", right_on="seen", by="contract")
        orders = orders.assign(move=orders["later"] - orders["mid"])[orders["seen"] > orders["event"]].dropna()
        sums = orders.assign(xy=orders["flow"] * orders["move"], xx=orders["flow"] ** 2).groupby(
            "prefix", observed=True
        )
        return pd.DataFrame({"lambda": sums["xy"].sum() / sums["xx"].sum(), "orders": sums.size()})

    def activity(self) -> pd.DataFrame:
        """For each step: trades and volume; and, at the sampled steps, open interest at the close."""
        steps = self._run.closes
        table = self._traded(len(steps), lambda rows: steps.searchsorted(step_at(rows["time"])))
        return table.set_axis(pd.Index(steps, name="step")).assign(
            open_interest=self.collateral().groupby("step")["long"].sum()
        )

    def collateral(self, by: Literal["kind", "agent"] = "kind") -> pd.DataFrame:
        """At the sampled closes: contracts held long, collateral used, and that saved by netting."""
        sums = self._replayed[0].groupby(["step", by], sort=False)[["long", "used", "saved_by_netting"]]
        return sums.sum(min_count=1).reset_index()

    def books(self) -> pd.DataFrame:
        """At the sampled closes, the best levels of the last-listed next outcome in the `busiest` question."""
        return self._replayed[1]

    def profit(self) -> pd.DataFrame:
        """By kind of agent. The `accounts` table has it by agent."""
        by_kind = self._run.table("accounts").groupby("kind")["profit"]
        return pd.DataFrame({"agents": by_kind.size(), "total": by_kind.sum(), "mean": by_kind.mean()})

    def prices(self) -> pd.DataFrame:
        """At each step's close, for each question's next outcomes: the market's probability, and the true one."""
        market, truth = self._closing_probabilities, self._run.table("truth")
        numbers = self._shapes.numbers_of(truth["question"])
        places = truth.groupby([numbers, truth["step"]]).cumcount()
        known = pd.DataFrame(
            {"step": truth["step"], "number": numbers, "outcome": places, "truth": truth["probability"]}
        )
        table = market.merge(known, "outer", ["step", "number", "outcome"]).rename(columns={"probability": "price"})
        numbers = table.pop("number").to_numpy()
        table.insert(1, "question", self._shapes.names[numbers])
        return table.assign(outcome=self._shapes.labels(numbers, table["outcome"].to_numpy()))

    def by_question(self) -> pd.DataFrame:
        """For each question: its trades and volume, and the mean gap between its price and the truth."""
        table, prices = self._traded_by_question, self.prices()
        return table.assign(gap=(prices["price"] - prices["truth"]).abs().groupby(prices["question"]).mean())

    @cached_property
    def busiest(self) -> str:
        """The question with the most trades."""
        return str(self._traded_by_question["trades"].idxmax())

    @cached_property
    def _traded_by_question(self) -> pd.DataFrame:
        table = self._traded(len(self._shapes.names), lambda rows: self._shapes.numbers(rows["contract"]))
        return table.set_axis(pd.Index(self._shapes.names, name="question"))

    def _traded(self, count: int, place: Callable[[Table], Integers]) -> pd.DataFrame:
        trades, volume = np.zeros(count + 1, np.int64), np.zeros(count + 1)
        for piece in self._run.log():
            places = place(rows := piece.rows(MADE))
            np.add.at(trades, places, 1)
            np.add.at(volume, places, rows["quantity"] * self._run.grid.lot)
        return pd.DataFrame({"trades": trades[:count], "volume": volume[:count]})

    def margin(self) -> pd.DataFrame:
        """The number of calls, calls met, liquidations and defaults, by account."""
        events = self._run.table("margin")
        return pd.crosstab(events["account"].astype(str), events["event"].astype(str))

    def scores(self, shared: bool = False) -> pd.DataFrame:
        """Mean Brier and log losses on the next outcome, for each forecaster and for the market's closing mids.

        Each outcome counts once, with its mean loss over the closes that led up to it. With `shared`, only those closes
        count at which both the market and a forecaster had a probability.
        """
        table, close = self._predictions, ["step", "number"]
        market = table["source"] == MARKET
        if shared and market.any() and not market.all():
            table = table[market.groupby([table[key] for key in close]).transform("nunique") == 2]
        with np.errstate(divide="ignore"):
            logs = -np.log(table["probability"].where(table["happened"], 1))
        losses = table.assign(brier=(table["probability"] - table["happened"]) ** 2, log=logs)
        closes = losses.groupby(["source", "reveal", *close])[["brier", "log"]].sum()
        by_source = closes.groupby(["source", "reveal", "number"]).mean().groupby("source")
        return by_source.mean().assign(steps=by_source.size())

    def calibration(self, bins: int = 10) -> pd.DataFrame:
        """For each source, outcome and bin of probability: the mean probability, and how often the outcome happened.

        A question that stays open counts once, at the first close at which it had a probability.
        """
        table = self._predictions
        table = table[table["step"] == table.groupby(["source", "number", "reveal"])["step"].transform("min")]
        table = table.assign(outcome=self._shapes.labels(table["number"].to_numpy(), table["outcome"].to_numpy()))
        groups = table.groupby(["source", "outcome", _bin(table["probability"], bins)])
        return groups.agg(
            probability=("probability", "mean"), frequency=("happened", "mean"), count=("happened", "size")
        ).reset_index()

    def longshot_bias(self, bins: int = 10) -> pd.DataFrame:
        """For each bin of trade price: the buyers' return on contracts that have settled."""
        trades = self._trades.dropna(subset="payoff")
        sums = pd.DataFrame({"paid": trades["price"], "got": trades["payoff"], "quantity": 1.0}).mul(
            trades["quantity"], axis=0
        )
        total = sums.groupby(_bin(trades["price"], bins)).sum()
        return pd.DataFrame(
            {
                "price": total["paid"] / total["quantity"],
                "return": total["got"] / total["paid"] - 1,
                "volume": total["quantity"],
            }
        )

    def resting_arbitrage(self) -> pd.DataFrame:
        """At each step's close, the largest sure gain on one set of contracts at the best prices, before fees."""
        quotes = self._shapes.placed(self._run.table("quotes"))
        gain = pd.Series(0.0, pd.Index(self._run.closes, name="step"))
        nodes, keys = (
            quotes[["step", "number", "arity", "node", "depth", "bid", "ask"]],
            ["step", "number", "arity", "node"],
        )
        below = nodes.iloc[:0]
        for level in range(int(self._shapes.horizons.max()), -1, -1):
            own = nodes[nodes["depth"] == level] if level else below.assign(bid=1.0, ask=1.0)
            best = pd.concat([own, below]).groupby(keys).agg(bid=("bid", "max"), ask=("ask", "min")).reset_index()
            gain = gain.combine((best["bid"] - best["ask"]).groupby(best["step"]).max().dropna(), max, 0.0)
            families = best.assign(node=best["node"] // best["arity"]).groupby(keys)
            below = families.agg(bid=("bid", "sum"), ask=("ask", "sum"), asks=("ask", "count")).reset_index()
            below["ask"] = below["ask"].where(below.pop("asks") == below["arity"])
        return gain.round(12).to_frame("arbitrage")

    @cached_property
    def _closing_probabilities(self) -> pd.DataFrame:
        return pd.DataFrame(self._market.closing).rename(columns={"place": "outcome"})

    @cached_property
    def _predictions(self) -> pd.DataFrame:
        shapes, market = self._shapes, self._closing_probabilities.assign(source=MARKET)
        forecasts = self._run.table("forecasts").rename(columns={"forecaster": "source"}).astype({"source": str})
        forecasts["number"] = shapes.numbers_of(forecasts["question"])
        forecasts["outcome"] = forecasts.groupby(["source", "step", "number"]).cumcount()
        forecasts = forecasts[forecasts["outcome"] < shapes.arities[forecasts["number"]]]
        columns = ["source", "step", "number", "outcome", "probability"]
        table = pd.concat([each[columns] for each in (market, forecasts)], ignore_index=True).dropna()
        happened, reveal = shapes.outcomes(table["number"].to_numpy(), table["step"].to_numpy())
        return table.assign(happened=happened == table["outcome"], reveal=reveal)[happened >= 0].reset_index(drop=True)

    @cached_property
    def _trades(self) -> pd.DataFrame:
        """With the book before the taker's order, and the contract's payoff."""
        made = joined([{key: piece.rows(MADE)[key] for key in ("event", "time")} for piece in self._run.log()])
        trades = self._run.table("trades")
        contracts = trades["contract"].to_numpy()
        (mid, quoted), (payoff, _) = (
            self._prices.books(contracts, made["event"]),
            self._prices.settlements.payoffs(contracts),
        )
        return trades.assign(event=made["event"], clock=made["time"], mid=mid, quoted=quoted, payoff=payoff)

    def _later(self, lag: float) -> Floats:
        return self._prices.later(self._trades["contract"].to_numpy(), self._trades["clock"].to_numpy(), lag)

    @cached_property
    def _replayed(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        lot, kinds = self._run.grid.lot, list(zip(self._run.accounts_by_id()["kind"], self._run.groups(), strict=True))
        sampled = self._run.closes[thinned(len(self._run.closes), SAMPLED_STEPS)]
        announced = self._run.table("forecasts")
        announced = announced[announced["step"].isin(sampled)].drop_duplicates(["step", "question", "prefix"])
        held: dict[tuple[int, str, str], Floats] = defaultdict(lambda: np.zeros(3))
        levels: list[tuple[int, int, float, float]] = []
        for step, exchange in self._at_closes(sampled.tolist()):
            valuation = _valuation(exchange, announced[announced["step"] == step])
            for account, kind in enumerate(kinds):
                worst = exchange.worst_case(account)
                value = exchange.value(account, valuation) if valuation.forecasts else np.nan
                long = sum(lots for lots in exchange.positions(account).values() if lots > 0) * lot
                held[step, *kind] += long, value - worst, worst - exchange.worst_case(account, netting=False)
            for side in (BUY, SELL) if self.busiest in exchange.questions else ():
                depth = exchange.depth(exchange.contracts(1, self.busiest)[-1], side, LEVELS, direct=True)
                ticks = int(exchange.question(self.busiest).ticks)
                levels += [(step, side, price / ticks, lots * lot) for price, lots in depth]
        sums = [(*key, *each) for key, each in held.items()]
        return (
            pd.DataFrame(sums, columns=["step", "kind", "agent", "long", "used", "saved_by_netting"]),
            pd.DataFrame(levels, columns=["step", "side", "price", "quantity"]),
        )

    def _at_closes(self, steps: list[int]) -> Iterator[tuple[int, Exchange]]:
        """The exchange, replayed to the end of each step's trading."""
        replay, left = self._run.replayer(), steps[::-1]
        for piece in self._run.log():
            replay.load(piece.log, piece.last)
            settling = np.isin(piece.log["kind"], (REVEALED, SETTLED, ACCRUED))
            phases = np.maximum.accumulate(2 * step_at(piece.times) + settling)
            while left and ((close := int(phases.searchsorted(2 * left[-1] + 1))) < len(phases) or piece.last):
                replay.play(close)
                yield left.pop(), replay.exchange
            replay.play()


def _valuation(exchange: Exchange, forecasts: pd.DataFrame) -> Valuation:
    valuation, chances = Valuation(), forecasts["probability"].to_numpy()
    for name, rows in forecasts.groupby("question", observed=True).indices.items():
        question = exchange.question(name)
        leaves = chances[rows][-question.tree.leaves :]
        valuation.set(question, leaves / (leaves.sum() or 1) if len(leaves) == question.tree.leaves else None)
    return valuation


def _bin(probabilities: pd.Series, bins: int) -> pd.Series:
    if bins < 1:
        raise ValueError(f"bins must be at least 1; got {bins}")
    return ((probabilities * bins + 1e-9).astype(int).clip(0, bins - 1) / bins).rename("bin")
