"""A finished sweep, in words and pictures."""

import html
import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..results.files import read_parquet, read_record
from ..results.frictions import PARTS
from ..words import count, printable
from .columns import AGENT_COLUMNS, COLUMNS, E_VALUE, MARKET_COLUMNS, WARNING
from .plan import FOLDER_FORMAT, SweepRecord
from .standings import FORM, Standings, intervals, short
from .statistics import cell_means, measures_in, summarise, varied_keys
from .topic import Topic
from .tournament import Contest, shown

MOST_GROUPS = 4  # whose own measures are shown
CAUSES = {"other": "from other causes", "tick_and_lot": "the tick and the lot"}


class Sweep:
    """`results` has a row for each run and sceptic, `agents` one for each run and agent, and `market` one a run.

    The last two come with the table that `exchange.sweep` returns. Give them yourself if you filter or join tables.
    """

    def __init__(
        self,
        results: pd.DataFrame,
        name: str = "sweep",
        *,
        agents: pd.DataFrame | None = None,
        market: pd.DataFrame | None = None,
    ) -> None:
        self.results = results
        self.name = name
        self.keys = varied_keys(results)
        self.description: str = results.attrs.get("description", "")
        self.failures = results[results["error"].notna()]
        self.agents = self._table("agents", agents, AGENT_COLUMNS)
        self.market = self._table("market", market, MARKET_COLUMNS)

    def _table(self, name: str, given: pd.DataFrame | None, columns: dict[str, str]) -> pd.DataFrame:
        if (found := vars(self.results).get(name) if given is None else given) is not None:
            return found.reset_index(drop=True)
        empty = self.results[["cell", *self.keys, "seed"]].iloc[:0]
        return empty.assign(**{key: pd.Series(dtype=kind) for key, kind in columns.items()})

    def ranking(self, measure: str = "profit", agent: str | None = None, lowest: bool = False) -> pd.DataFrame:
        """The entrants, best first: each mean, and how far it is `behind` the best on shared seeds, with intervals.

        They are the varied keys of `agent`, by default the first with any. If none has, they are the agents.
        """
        return self.contest(measure, agent, lowest).ranking()

    def differences(self, measure: str = "profit", agent: str | None = None, lowest: bool = False) -> pd.DataFrame:
        """For each pair of entrants: the first's mean less the second's on the same seeds, with its interval."""
        return self.contest(measure, agent, lowest).differences()

    def contest(self, measure: str = "profit", agent: str | None = None, lowest: bool = False) -> Contest:
        if self.agents.empty:
            raise InputError(
                "this sweep has no agents' measures. Its runs failed, or an earlier release made them, or its table "
                "was filtered or joined, and then needs Sweep(results, agents=..., market=...)"
            )
        return Contest(self.results, self.agents, self.market, measure, agent, lowest)

    @cached_property
    def agent_means(self) -> pd.DataFrame:
        """Each measure's mean and interval, for each cell and table of agents."""
        return cell_means(self.agents)

    @cached_property
    def market_means(self) -> pd.DataFrame:
        """Each measure's mean and interval, for each cell."""
        return cell_means(self.market)

    @cached_property
    def standings(self) -> Standings | None:
        """The tournament by profit, if there is one worth showing."""
        if self.agents.empty or (contest := self.contest()).rescaled:
            return None
        found = Standings(contest)
        if E_VALUE in found.ranking:
            return found
        if found.ranking.empty or (found.ranking["profit"].abs() < 1e-6).all():  # as when one table has every trader
            return None
        return found if found.ranking["rank"].max() > 1 else None

    @cached_property
    def topics(self) -> list[Topic]:
        """What its study says that it is about, as far as any run has a value."""
        return [each for each in map(Topic.read, self.results.attrs.get("about", [])) if len(self.means_of(each))]

    @cached_property
    def own_topics(self) -> list[Topic]:
        """The user's own measures of agents: for the entrant of a tournament, or else for each that has them."""
        names = [name for name in measures_in(self.agents) if name not in (*AGENT_COLUMNS, E_VALUE)]
        entrant = self.standings.contest.agent if self.standings else None
        found = []
        for name in names:
            groups = self.agents["group"][self.agents[name].notna()].unique().tolist()
            found += [
                Topic(group, name) for group in ([entrant] if entrant and entrant in groups else groups[:MOST_GROUPS])
            ]
        return [each for each in found if each not in self.topics]

    def means_of(self, topic: Topic) -> pd.DataFrame:
        """The rows of `agent_means` or `market_means` that have a value for it."""
        table = self.agents if topic.agent else self.market
        if topic.measure not in table or table[topic.measure].isna().all():
            return pd.DataFrame()
        means = self.agent_means[self.agent_means["group"] == topic.agent] if topic.agent else self.market_means
        return means.dropna(subset=topic.measure).reset_index(drop=True)

    def topic_table(self, topics: list[Topic], form: str = FORM) -> pd.DataFrame:
        """A row for each cell, and a column of text for each topic."""
        if not topics:
            return pd.DataFrame()
        keys = self.keys or ["cell"]
        table = self.market_means[[*keys, "runs"]]
        for topic in topics:
            means = self.means_of(topic)
            texts = means[keys].assign(**{topic.title(self.agents): intervals(means, topic.measure, form)})
            table = table.merge(texts, "left", keys)
        table = table.assign(**{key: table[key].map(shown) for key in self.keys}).fillna("-")
        return table.drop(columns=[] if self.keys else keys).rename(columns={key: short(key) for key in self.keys})

    def market_overview(self, form: str = FORM, usual: bool = True) -> pd.DataFrame:
        """The user's own measures of the market and, with no sceptic, its `usual` ones, as text."""
        means, own = self.market_means, [name for name in measures_in(self.market) if name not in MARKET_COLUMNS]
        if self.market["trades"].isna().all():
            return pd.DataFrame()
        price = "last_price" if self.market["steps"].max() == 1 else "outcome_price"
        main = ["volume", "spread", price, "gap", "brier"] if usual and self.cells.empty else []
        names = [name for name in (*main, "efficiency", *own) if means[name].notna().any()]
        texts = {name: intervals(means, name, form) for name in names}
        return means[[*self.keys, "runs"]].assign(**texts) if names else pd.DataFrame()

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        parts = self._parts()
        return "".join(
            f"<p>{html.escape(each)}</p>" if isinstance(each, str) else each.to_html(index=False) for each in parts
        )

    @cached_property
    def cells(self) -> pd.DataFrame:
        return summarise(self.results)

    def finding(self) -> str:
        """The range of what the study is about; or else a sceptic's best and worst cells; or who won the tournament."""
        found = self._topic_finding(self.topics[0]) if self.topics else self._usual_finding()
        if 0 < (failed := len(self.failures)) < len(self.results):
            runs = len(self.results.drop_duplicates(["cell", "seed"]))
            return f"{failed:,} of the {runs:,} runs failed, and leaving them out can bias what follows. {found}"
        return found

    def _topic_finding(self, topic: Topic) -> str:
        means, title = self.means_of(topic), topic.title(self.agents)
        values, texts = means[topic.measure], intervals(means, topic.measure)
        least, most = int(values.argmin()), int(values.argmax())
        if texts[least] == texts[most]:
            return f"The {title} is {texts[most]}{' in every cell' * (len(means) > 1)}."
        low, high = (f"{texts[at]}{self._where(means.astype(object).iloc[at])}" for at in (least, most))
        return f"The {title} runs from {low}, to {high}."

    def _usual_finding(self) -> str:
        if self.cells.empty:
            return self.standings.finding() if self.standings else self._market_finding()
        measured = self.cells.dropna(subset="growth")
        if measured.empty:
            return "No sceptic has an e-value in any cell, so only profit can be compared."
        growth = measured["growth"].clip(lower=-1e300).groupby(measured["sceptic"], sort=False)
        own = measured[measured["sceptic"] == (growth.max() - growth.min()).idxmax()]
        best, worst = own.iloc[int(own["growth"].argmax())], own.iloc[int(own["growth"].argmin())]
        text = f"{best['sceptic']}'s log evidence grows by {best['growth']:z.4f} a step{self._where(best)}"
        if abs(best["growth"] - worst["growth"]) < 5e-5:
            text = text.removesuffix(self._where(best)) + (" in every cell" if len(own) > 1 else "")
        else:
            text += f", and by {worst['growth']:z.4f}{self._where(worst)}"
        lost = {part: worst[f"lost_to_{part}"] for part in PARTS if worst[f"lost_to_{part}"] > 0.01}
        if lost:
            largest = max(lost, key=lost.__getitem__)
            text += f"; there, the largest part of the gap to the ideal market is {CAUSES.get(largest, largest)}"
        by_chance = best["growth_low"] <= 0 < best["growth"]
        return f"{text}. That is within chance of no growth at all." if by_chance else f"{text}."

    def _market_finding(self) -> str:
        if self.market["trades"].isna().all():
            return "Every run failed." if len(self.failures) == len(self.results) else "No run had a sceptic."
        means = self.market_means
        most, least = (means.iloc[int(each)] for each in (means["volume"].argmax(), means["volume"].argmin()))
        text = f"The mean volume was {most['volume']:,.0f}"
        if most["volume"] == least["volume"]:
            return f"{text}."
        return f"{text}{self._where(most)}, and {least['volume']:,.0f}{self._where(least)}."

    def overview(self, ideal: bool = False, form: str = FORM) -> pd.DataFrame:
        """The main figures as text, each with its 95% interval."""
        cells = self.cells
        if cells.empty:
            return cells
        columns = {
            "growth a step": ("growth", "z.4f"),
            **({"ideal growth": ("ideal_growth", "z.4f")} if ideal else {}),
            "power": ("power", ".0%"),
            "false alarms": ("false_alarms", ".0%"),
            "median steps to reject": ("median_steps", ",.0f"),
        }
        table = cells[[*self.keys, "sceptic", "runs"]].copy()
        for title, (name, digits) in columns.items():
            table[title] = intervals(cells, name, form, digits)
        return table

    def failure(self) -> list[str]:
        """The first run that failed, if any did."""
        if self.failures.empty:
            return []
        first = self.failures.iloc[0]
        where = f"in cell {first['cell']}{self._where(first)}, on seed {first['seed']}"
        return [f"{count(len(self.failures), 'run')} failed. The first was {where}: {first['error']}"]

    def _warnings(self) -> list[str]:
        """Each kind that a run's own summary would give, from one run. For refusals, that is the one with the most."""
        found, market = [], self.market
        refused = self.agents.groupby(["cell", "seed"])["refused"].sum()
        for column in (name for name in market.columns if name.startswith(WARNING)):
            runs = market[market[column].notna()]
            if runs.empty:
                continue
            counts = refused.reindex(pd.MultiIndex.from_frame(runs[["cell", "seed"]])).fillna(0)
            refusals = column == f"{WARNING}refusals"
            run = runs.iloc[int(counts.argmax()) if refusals else 0]
            share = "every run" if len(runs) == len(market) else f"{len(runs):,} of the {len(market):,} runs"
            where = f"seed {run['seed']}{self._where(run)}"
            if len(runs) == len(market) and runs[column].nunique() == 1:
                found.append(f"In every run: {run[column]}")
            elif refusals:
                found.append(f"Orders were refused in {share}, and most of all on {where}. There, {run[column]}")
            else:
                found.append(f"There was a warning like this in {share}. On {where}: {run[column]}")
        return found

    def notes(self) -> list[str]:
        notes = self._warnings()
        if (noted := self.results["note"].dropna()).size:
            notes.append(f"Some reruns for the attribution or the false alarms failed. The first: {noted.iloc[0]}")
        if len(self.agents) and (old := (self.market["steps"].isna() & self.market["error"].isna()).sum()):
            notes.append(f"{old:,} runs were made by an earlier release, and have no measures of agents or markets.")
        if E_VALUE in self.agents and self.agents["seed"].nunique() > 1:
            notes.append("Every seed has the same recording, so the intervals cover only the agents' own randomness.")
        if lapsed := self.results["lapsed"].count():
            notes.append(f"{lapsed:,} results have no e-value, and are left out of the growth.")
        return notes + [f"Varying {key} changed no run." for key in self.keys if self._idle(key)]

    def _idle(self, key: str) -> bool:
        """Whether, with all else the same, each of its values gave the same runs."""
        others = [*(each for each in self.keys if each != key), "seed"]
        figures = ["sceptic", "digest", "log_evidence", "ideal_log_evidence", "rejected_at"]
        values = self.results.groupby(others + figures, dropna=False)[key].nunique()
        distinct = self.results[key].nunique()
        return distinct > 1 and self.failures.empty and bool((values == distinct).all())

    def summary(self) -> str:
        parts = (each if isinstance(each, str) else each.to_string(index=False) for each in self._parts())
        return printable("\n\n".join(parts))

    def _parts(self) -> list[str | pd.DataFrame]:
        parts: list[str | pd.DataFrame] = [self.description, self.finding(), *self.failure()]
        parts += [self.topic_table(self.topics), self.overview()]
        standings = None if self.topics else self.standings
        if standings and (self.cells.empty or standings.contest.agent):
            parts += [*([] if self.cells.empty else [standings.finding()]), standings.table(), *standings.remarks()]
        usual = not (self.topics or (standings and standings.contest.agent) or E_VALUE in self.agents)
        market = self.market_overview(usual=usual)
        market = market.drop(columns=[each.measure for each in self.topics if not each.agent], errors="ignore")
        parts += [market.rename(columns=short)] if market.shape[1] > len(self.keys) + 1 else []
        parts += [self.topic_table(self.own_topics), *self.notes()]
        return [each for each in parts if len(each)]

    def figures(self) -> dict[str, Any]:
        """The report's Plotly figures, by name."""
        from ..reports.sweep import SweepReport

        return SweepReport(self).figures

    def report(self, path: str | os.PathLike[str]) -> Path:
        from ..reports.sweep import SweepReport

        return SweepReport(self).page().save(Path(path))

    def _where(self, cell: Any) -> str:
        keys = [key for key in self.keys if not (self.topics and cell[key] == "unset")]
        return " with " + " and ".join(f"{short(key)} {shown(cell[key])}" for key in keys) if keys else ""


class StoredSweep(Sweep):
    def __init__(self, folder: Path) -> None:
        record = read_record(folder / "sweep.json", FOLDER_FORMAT, SweepRecord)
        if not (folder / "results.parquet").exists():
            raise InputError(f"the sweep in {folder} has not finished; run its command again to go on")
        results = read_parquet(folder / "results.parquet")
        tables = {"results": results.assign(bankroll=math.nan) if record["format"] == 1 else results}
        if record["format"] > 2 or (folder / "agents.parquet").exists():  # an older sweep gains them if it goes on
            tables |= {name: read_parquet(folder / f"{name}.parquet") for name in ("agents", "market")}
        kinds = {"results": {"sceptic": "string", **COLUMNS}, "agents": AGENT_COLUMNS, "market": MARKET_COLUMNS}
        for name, table in tables.items():
            for column, kind in {"cell": "int64", "seed": None, **kinds[name]}.items():
                if column not in table or (kind and table[column].dtype != kind):
                    where = f"{folder / name}.parquet is damaged, in its column {column!r}"
                    raise InputError(f"{where}; run the sweep's command to rebuild it")
        super().__init__(tables.pop("results"), record["name"], **tables)
