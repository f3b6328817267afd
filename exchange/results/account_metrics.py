"""Each account's measures, as tables. docs/metrics.md defines them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Integers
from ..core import codes
from ..core.labels import labelled
from ..errors import suggest
from ..sim.rounding import TIME_A_STEP, step_at
from .log_pieces import joined, summed
from .shapes import Shapes
from .tables import RunTables
from .traders import PARTS, Traders, markouts

Names = str | Sequence[str] | None
ROLES = {"taker": codes.TOOK, "maker": codes.MADE}


class AccountMetrics:
    """`accounts` keeps a table to those names. By default it has them all, in the order of the table of accounts."""

    def __init__(self, run: RunTables, traders: Traders) -> None:
        self._run, self._traders, self._shapes = run, traders, Shapes(run)

    def pnl(self, lag: float | None = None, *, by_question: bool = False, accounts: Names = None) -> pd.DataFrame:
        """Each account's profit, in parts that add up to it. Adverse selection is what prices did within `lag` steps.

        With `by_question`, what belongs to no question, such as interest, is in a row whose question is missing.
        """
        owners, names = self._owners(accounts)
        rows = self._traders.split(owners, self._traders.fills(owners, lag))
        if by_question:
            keys = {"account": names[rows["owner"]], "question": np.array([*self._shapes.names, None])[rows["number"]]}
            table = pd.DataFrame(keys | {key: rows[key] for key in (*PARTS, "profit")}).astype({"question": "string"})
            return table[(rows["number"] >= 0) | table[list(PARTS)].any(axis=1)].reset_index(drop=True)
        sums = summed(rows, "owner")
        profit = self._traders.profits(owners)
        return pd.DataFrame({"account": names, **{key: sums[key] for key in PARTS}, "profit": profit})

    def agents(self, lag: float | None = None, *, every: float | None = None, accounts: Names = None) -> pd.DataFrame:
        """For each account: its profit and the parts, drawdown, largest position, volume, fill rate and markouts."""
        owners, names = self._owners(accounts)
        return pd.DataFrame({"account": names, **self._traders.measures(owners, lag, every)})

    def markouts(
        self, lags: float | Sequence[float] | None = None, role: str = "taker", *, accounts: Names = None
    ) -> pd.DataFrame:
        """For each account that was a "taker", or a "maker": its mean gain on a contract at each lag, before fees."""
        if role not in ROLES:
            raise ValueError(f"there is no role {role!r}; {suggest(role, ROLES)}")
        owners, names = self._owners(accounts)
        if lags is None:
            lags = np.multiply((0.1, 0.5, 1), self._traders.prices.lag(None, 1)).tolist()
        gains = {
            lag: markouts(self._traders.fills(owners, lag), ROLES[role], len(names))[1]
            for lag in np.atleast_1d(lags).tolist()
        }
        return pd.DataFrame(gains, pd.Index(names, name=role)).dropna()

    def wealth(self, every: float | None = None, *, accounts: Names = None) -> pd.DataFrame:
        """Each account's cash, value and profit at the end of each step, or `every` so many steps."""
        owners, names = self._owners(accounts)
        blocks = self._traders.wealth(owners, every)
        money = joined([{key: getattr(each, key).ravel() for key in ("cash", "value", "profit")} for each in blocks])
        moments, who = np.divmod(np.arange(len(money["cash"])), len(names))
        table = pd.DataFrame(
            self._when(moments, every) | {"account": labelled(who, names.tolist())} | money, copy=False
        )
        return table if self._run.steps else table.iloc[:0]

    def inventory(self, every: float | None = None, *, accounts: Names = None) -> pd.DataFrame:
        """Each position that is not 0 at a step's close, or `every` so many steps, before any is settled."""
        (owners, names), shapes = self._owners(accounts), self._shapes
        rows = self._traders.positions(owners, every)
        when, contracts = self._when(rows["moment"], every), rows["contract"]
        return pd.DataFrame(
            when
            | {
                "account": labelled(rows["owner"], names.tolist()),
                "question": labelled(shapes.numbers(contracts), shapes.names.tolist()),
                "contract": contracts,
                "prefix": shapes.prefixes(contracts, when["step"]),
                "position": rows["lots"] * self._run.grid.lot,
            }
        )

    def _when(self, moments: Integers, every: float | None) -> dict[str, np.ndarray]:
        times = self._traders.moments(every)[moments]
        return {"step": step_at(times - 1), "time": times / TIME_A_STEP}

    def _owners(self, accounts: Names) -> tuple[Integers, np.ndarray]:
        ids = self._run.table("accounts").set_index("account")["id"]
        names = ids.index.tolist() if accounts is None else [accounts] if isinstance(accounts, str) else accounts
        names = list(dict.fromkeys(names))
        if not names:
            raise ValueError("name at least one account, or leave `accounts` out")
        if unknown := [name for name in names if name not in ids.index]:
            raise ValueError(f"there is no account {unknown[0]!r}; {suggest(unknown[0], ids.index[:100])}")
        owners = np.full(len(ids), -1)
        owners[ids[names].to_numpy()] = np.arange(len(names))
        return owners, np.array(names, object)
