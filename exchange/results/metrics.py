"""Measures of market quality, from a run's tables. docs/metrics.md defines each."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..core.codes import BUY, SELL
from ..figures.style import thinned
from ..sim.rounding import TIME_A_STEP
from .tables import RunTables

SAMPLED_STEPS = 200
LEVELS = 15


class Metrics:
    def __init__(self, run: RunTables) -> None:
        self._run = run
        market = run.settings["market"]
        self._arity, self._horizon = len(market["outcomes"]), market["horizon"]
        self._outcomes = (
            run.table("outcomes")["outcome"]
            .astype(pd.CategoricalDtype([*map(str, market["outcomes"])]))
            .cat.codes.to_numpy()
        )

    def quoted(self) -> pd.DataFrame:
        """At each step's close: the mid, the quoted spread, and the mean of the two best quantities."""
        quotes = self._run.table("quotes")
        return quotes[["step", "contract", "prefix"]].assign(
            mid=(quotes["bid"] + quotes["ask"]) / 2,
            spread=quotes["ask"] - quotes["bid"],
            depth=(quotes["bid_quantity"] + quotes["ask_quantity"]) / 2,
        )

    def spreads(self, lag: float = 0.5) -> pd.DataFrame:
        """For each trade: the quoted and effective spreads, and the spread realised `lag` steps later."""
        trades = self._trades
        return trades[
            ["step", "time", "prefix", "side", "price", "quantity", "taker", "maker", "mid", "quoted"]
        ].assign(
            effective=2 * trades["side"] * (trades["price"] - trades["mid"]),
            realised=2 * trades["side"] * (trades["price"] - self._later(lag)),
        )

    def markouts(self, lags: float | Sequence[float] = (0.1, 0.5, 1)) -> pd.DataFrame:
        """For each taker, its mean gain on a contract at each lag, weighted by quantity."""
        trades = self._trades
        gains = {lag: trades["side"] * (self._later(lag) - trades["price"]) for lag in np.atleast_1d(lags).tolist()}
        return pd.DataFrame({lag: weighted(gain, trades["quantity"], trades["taker"]) for lag, gain in gains.items()})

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
        events = self._run.table("events")
        closes = np.append(np.flatnonzero(events["kind"].isin(["reveal", "settle"])), len(events))
        following = orders.groupby("contract")["event"].shift(-1, fill_value=len(events))
        orders["until"] = np.minimum(following, closes[closes.searchsorted(orders["event"])])
        tops = self._replayed[0].dropna().rename(columns={"event": "seen", "mid": "later"})
        orders = pd.merge_asof(orders.sort_values("until"), tops, left_on="until", right_on="seen", by="contract")
        orders = orders.assign(move=orders["later"] - orders["mid"])[orders["seen"] > orders["event"]].dropna()
        sums = orders.assign(xy=orders["flow"] * orders["move"], xx=orders["flow"] ** 2).groupby(
            "prefix", observed=True
        )
        return pd.DataFrame({"lambda": sums["xy"].sum() / sums["xx"].sum(), "orders": sums.size()})

    def activity(self) -> pd.DataFrame:
        """For each step: trades and volume; and, at the sampled steps, open interest at the close."""
        by_step = self._run.table("trades").groupby("step")["quantity"].agg(trades="size", volume="sum")
        table = by_step.reindex(pd.RangeIndex(1, self._run.steps + 1, name="step"), fill_value=0)
        return pd.DataFrame(table).assign(open_interest=self.collateral().groupby("step")["long"].sum())

    def collateral(self) -> pd.DataFrame:
        """At the sampled closes, by kind of agent: contracts held long, collateral used, and that saved by netting."""
        return self._replayed[1]

    def books(self) -> pd.DataFrame:
        """At the sampled steps' closes, the best levels of the book of the last-listed next outcome."""
        return self._replayed[2]

    def profit(self) -> pd.DataFrame:
        """By kind of agent. The `accounts` table has it by agent."""
        by_kind = self._run.table("accounts").groupby("kind")["profit"]
        return pd.DataFrame({"agents": by_kind.size(), "total": by_kind.sum(), "mean": by_kind.mean()})

    def margin(self) -> pd.DataFrame:
        """The number of calls, calls met, liquidations and defaults, by account."""
        events = self._run.table("margin")
        return pd.crosstab(events["account"].astype(str), events["event"].astype(str))

    def scores(self) -> pd.DataFrame:
        """Mean Brier and log losses on the next outcome, for each forecaster and for the market's closing mids."""
        table = self._predictions
        errors = (
            table.assign(brier=(table["probability"] - table["happened"]) ** 2)
            .groupby(["source", "step"])["brier"]
            .sum()
        )
        with np.errstate(divide="ignore"):
            losses = -table[table["happened"]].set_index("source")["probability"].map(np.log)
        by_source = errors.groupby("source")
        return pd.DataFrame(
            {"brier": by_source.mean(), "log": losses.groupby("source").mean(), "steps": by_source.size()}
        )

    def calibration(self, bins: int = 10) -> pd.DataFrame:
        """For each source, outcome and bin of probability: the mean probability, and how often the outcome happened."""
        labels = dict(enumerate(map(str, self._run.settings["market"]["outcomes"])))
        table = self._predictions.assign(outcome=self._predictions["outcome"].map(labels))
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
        quotes, leaves = self._run.table("quotes"), self._arity**self._horizon
        depth = quotes["contract"] // leaves - quotes["step"] + 1
        nodes = quotes[["step", "bid", "ask"]].assign(depth=depth, node=quotes["contract"] % self._arity**depth)
        gain = pd.Series(0.0, pd.RangeIndex(1, self._run.steps + 1, name="step"))
        below = nodes.iloc[:0]
        for level in range(self._horizon, -1, -1):
            own = nodes[nodes["depth"] == level] if level else below.assign(bid=1.0, ask=1.0)
            best = (
                pd.concat([own, below])
                .groupby(["step", "node"])
                .agg(bid=("bid", "max"), ask=("ask", "min"))
                .reset_index()
            )
            gain = gain.combine((best["bid"] - best["ask"]).groupby(best["step"]).max().dropna(), max, 0.0)
            families = best.assign(node=best["node"] // self._arity).groupby(["step", "node"])
            below = pd.DataFrame(
                {"bid": families["bid"].sum(), "ask": families["ask"].sum(min_count=self._arity)}
            ).reset_index()
        return gain.round(12).to_frame("arbitrage")

    def _closing_probabilities(self) -> pd.DataFrame:
        """The next outcomes' mids, normalised. A missing bid or ask is what the other outcomes' quotes imply."""
        quotes = self._run.table("quotes")
        quotes = quotes[quotes["contract"] // self._arity**self._horizon == quotes["step"]]
        quotes = quotes[quotes.groupby("step")["step"].transform("size") >= self._arity - 1]
        steps, row = np.unique(quotes["step"], return_inverse=True)
        sides = np.full((2, len(steps), self._arity), np.nan)
        sides[:, row, quotes["contract"] % self._arity] = quotes[["bid", "ask"]].to_numpy().T
        missing = np.isnan(sides)
        others = np.nansum(sides, axis=2, keepdims=True) - np.nan_to_num(sides)
        others[missing.sum(axis=2, keepdims=True) > missing] = np.nan
        mids = np.where(missing, (1 - others[::-1]).clip(0, 1), sides).mean(axis=0)
        return pd.DataFrame(
            {
                "step": steps.repeat(self._arity),
                "outcome": np.tile(np.arange(self._arity), len(steps)),
                "probability": np.ravel(mids / mids.sum(axis=1, keepdims=True)),
            }
        )

    @cached_property
    def _predictions(self) -> pd.DataFrame:
        market = self._closing_probabilities().assign(source="(market)")
        forecasts = self._run.table("forecasts").rename(columns={"forecaster": "source"}).astype({"source": str})
        forecasts = forecasts.assign(outcome=forecasts.groupby(["source", "step"]).cumcount()).query(
            f"outcome < {self._arity}"
        )
        table = pd.concat([each[["source", "step", "outcome", "probability"]] for each in (market, forecasts)]).dropna()
        table = table[table["step"] <= len(self._outcomes)].reset_index(drop=True)
        return table.assign(happened=self._outcomes[table["step"].to_numpy() - 1] == table["outcome"])

    @cached_property
    def _trades(self) -> pd.DataFrame:
        """With the book before the taker's order, and the contract's payoff and when that was known."""
        events = self._run.table("events")
        trades = self._run.table("trades").assign(event=np.flatnonzero(events["kind"] == "make"))
        tops = self._replayed[0].drop(columns="time")
        before = pd.merge_asof(trades[["event", "contract"]], tops, on="event", by="contract")
        payoff, known = self._payoffs(trades)
        return trades.assign(mid=before["mid"], quoted=before["quoted"], payoff=payoff, known=known)

    def _payoffs(self, trades: pd.DataFrame) -> tuple[Floats, Floats]:
        contract, step = trades["contract"].to_numpy(), trades["step"].to_numpy()
        depth = contract // self._arity**self._horizon - step + 1
        outcomes = np.concatenate([self._outcomes, np.full(self._horizon + 1, -1)])
        payoff, known = np.full(len(trades), np.nan), np.full(len(trades), np.inf)
        for ahead in range(self._horizon):
            needed = contract // self._arity ** np.maximum(depth - 1 - ahead, 0) % self._arity
            seen = outcomes[step - 1 + ahead]
            ends = np.isnan(payoff) & (seen >= 0) & ((seen != needed) | (ahead == depth - 1))
            payoff[ends], known[ends] = (seen == needed)[ends], (step + ahead + 1)[ends]
        final = self._run.table("events").query("kind == 'settle'").set_index("contract")["price"]
        prices = trades["contract"].map(final).to_numpy(float) * self._run.settings["market"]["tick"]
        return np.where(np.isnan(prices), payoff, prices), np.where(np.isnan(prices), known, self._run.steps + 1)

    def _later(self, lag: float) -> pd.Series:
        """The last two-sided mid `lag` steps after each trade or, if the contract has settled by then, its payoff."""
        if not lag >= 0:
            raise ValueError(f"a lag must be 0 or more; got {lag}")
        trades = self._trades
        then = trades[["contract"]].assign(time=trades["time"] + lag + 1e-10)
        mids = pd.merge_asof(then, self._replayed[0].dropna(), on="time", by="contract")["mid"]
        return mids.mask(then["time"] >= trades["known"], trades["payoff"])

    @cached_property
    def _replayed(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        replay = self._run.replayer()
        exchange, grid, ticks = replay.exchange, replay.exchange.grid, int(replay.exchange.grid.ticks)
        kinds = self._run.table("accounts").sort_values("id")["kind"].tolist()
        sampled = set((thinned(self._run.steps, SAMPLED_STEPS) + 1).tolist())
        announced = self._run.table("forecasts")
        forecasts = announced[announced["step"].isin(sampled)].groupby("step")["probability"]
        held: dict[tuple[int, str], Floats] = defaultdict(lambda: np.zeros(3))
        levels: list[tuple[int, int, float, float]] = []
        while replay.to_next_close():
            if (step := exchange.step) not in sampled:
                continue
            leaves = None
            if forecasts.ngroups:
                leaves = forecasts.get_group(step).to_numpy()[: sum(exchange.tree.widths[1:])][-exchange.tree.leaves :]
            for account, kind in enumerate(kinds):
                worst = exchange.worst_case(account)
                value = np.nan if leaves is None else exchange.value(account, leaves / (leaves.sum() or 1))
                long = sum(lots for lots in exchange.positions(account).values() if lots > 0) * grid.lot
                held[step, kind] += long, value - worst, worst - exchange.worst_case(account, netting=False)
            for side in BUY, SELL:
                depth = exchange.depth(exchange.contracts()[-1], side, LEVELS, direct=True)
                levels += [(step, side, price / ticks, lots * grid.lot) for price, lots in depth]
        event, time, contract, bid, ask = replay.best_prices().T
        width = np.where((bid > 0) & (ask > bid), (ask - bid) / ticks, np.nan)
        best = {"event": event, "time": time / TIME_A_STEP, "contract": contract, "mid": bid / ticks + width / 2}
        sums = [(*key, *each) for key, each in held.items()]
        return (
            pd.DataFrame({**best, "quoted": width}),
            pd.DataFrame(sums, columns=["step", "kind", "long", "used", "saved_by_netting"]),
            pd.DataFrame(levels, columns=["step", "side", "price", "quantity"]),
        )


def weighted(values: pd.Series, weights: pd.Series, groups: pd.Series) -> pd.Series:
    weights = weights.where(values.notna())
    return (values * weights).groupby(groups, observed=True).sum() / weights.groupby(groups, observed=True).sum()


def _bin(probabilities: pd.Series, bins: int) -> pd.Series:
    if bins < 1:
        raise ValueError(f"bins must be at least 1; got {bins}")
    return ((probabilities * bins + 1e-9).astype(int).clip(0, bins - 1) / bins).rename("bin")
