"""Many forecasters in one table: a verdict on each, and their scores on the questions that they share."""

import math
from functools import cached_property
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..errors import InputError, suggest
from ..theory.evidence import for_json
from ..words import printable
from . import brier, summary
from .audit import Audit, write_folder
from .forecasts import Forecasts
from .options import Options
from .schedule import slots
from .tournament_summary import of_tournament

MAX_FORECASTERS = 10_000
FEW = 0.2  # with under this share of the most that anyone answered, a score is mostly luck, and is ranked last
ALL_PAIRS = 20  # with more forecasters than this, each is compared only with the first and the next in the ranking


class Tournament:
    """`verdicts` and `comparisons` are DataFrames, and `audit(name)` gives one forecaster's own Audit."""

    def __init__(self, forecasts: Forecasts, options: Options) -> None:
        self.forecasts, self.options = forecasts, options
        order = np.argsort(forecasts.forecaster, kind="stable")
        present, firsts = np.unique(forecasts.forecaster[order], return_index=True)
        if len(present) > MAX_FORECASTERS:
            limit = f"has {len(present):,} forecasters; the most is {MAX_FORECASTERS:,}"
            raise InputError(f"{forecasts.facts.table.origin.name}: column {options.forecaster!r} {limit}")
        names = [forecasts.facts.forecasters[each] for each in present]
        self._rows = dict(zip(names, np.split(order, firsts[1:]), strict=True))
        # A test stops once it would be rejected whatever the others show. Its highest evidence is no e-value.
        enough = math.log(len(names) / options.alpha)
        self.log_evidence: dict[str, float] = {}
        self.can_reject = False
        for name in names:
            audit = self.audit(name)
            path = audit.record.log_evidence
            self.log_evidence[name] = float(path[(path >= enough).argmax()] if path.max() >= enough else path[-1])
            self.can_reject = self.can_reject or audit.could_reach(enough)
        self.rejected = frozenset(
            np.array(names)[discoveries(np.array([*self.log_evidence.values()]), options.alpha)].tolist()
        )

    def __repr__(self) -> str:
        return self.summary()

    def audit(self, name: str) -> Audit:
        """As if it were alone in the file, and so with no allowance for the number of forecasters."""
        self._check_known(name)
        return Audit(self.forecasts.take(self._rows[name]), self.options)

    def finding(self) -> str:
        return f"has {len(self.rejected):,} of {len(self._rows):,} forecasters rejected"

    def summary(self) -> str:
        return printable("\n\n".join("\n".join(lines) for lines in of_tournament(self) if lines))

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A row for each forecaster, the best first by its Brier score less the field's on the same questions."""
        scores = self._scores
        field = scores.groupby("question")["brier"].transform("mean")
        shared = scores.groupby("question")["brier"].transform("size") > 1
        by_name = scores.assign(relative=(scores["brier"] - field).where(shared)).groupby("forecaster")
        table = pd.DataFrame(
            {
                "forecasts": pd.Series({name: len(rows) for name, rows in self._rows.items()}),
                "brier": by_name["brier"].mean(),
                "relative_brier": by_name["relative"].mean(),
                "log_evidence": pd.Series(self.log_evidence),
                "rejected": pd.Series({name: name in self.rejected for name in self._rows}),
            }
        )
        table["few"] = (by_name.size() < FEW * by_name.size().max()).reindex(table.index, fill_value=True)
        ranked = table.sort_values(["few", "relative_brier", "brier"], kind="stable").drop(columns="few")
        return ranked.rename_axis("forecaster").reset_index()

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """For pairs that share settled questions: the first's mean Brier score less the second's, with its interval."""
        ranked, rows = self.verdicts["forecaster"].tolist(), []
        pairs = (
            [*combinations(ranked, 2)]
            if len(ranked) <= ALL_PAIRS
            else [*((ranked[0], each) for each in ranked[1:]), *pairwise(ranked[1:])]
        )
        for first, second in pairs:
            if len(rounds := self._rounds(first, second)):
                figures = self._intervals(rounds, last_only=True)[:, 0]
                rows.append((first, second, int(rounds["questions"].sum()), *figures))
        return pd.DataFrame(rows, columns=["first", "second", "questions", "difference", "low", "high"])

    def difference(self, first: str, second: str) -> pd.DataFrame:
        """One comparison as the questions came. The intervals all hold at once."""
        self._check_known(first, second)
        rounds = self._rounds(first, second)
        figures = self._intervals(rounds, last_only=False) if len(rounds) else np.zeros((3, 0))
        columns = dict(zip(("difference", "low", "high"), figures, strict=True))
        return pd.DataFrame({"questions": rounds["questions"].cumsum().to_numpy(), **columns})

    def why_wide(self) -> list[str]:
        """A sentence of advice, if the intervals say little."""
        if self.options.independent or (self.comparisons["high"] - self.comparisons["low"]).min() <= 1:
            return []
        option = self.forecasts.facts.table.origin.spell("independent")
        return [f"Questions that are open together may be correlated. If they are not, give {option}."]

    def to_json(self) -> dict[str, Any]:
        def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
            rows = table.to_dict("records")
            return [
                {key: for_json(each) if isinstance(each, float) else each for key, each in row.items()} for row in rows
            ]

        return {
            "forecasters": {row.pop("forecaster"): row for row in records(self.verdicts)},
            "comparisons": records(self.comparisons),
            "assumptions": summary.assumptions(self.options, self.forecasts),
            "notes": self.forecasts.facts.notes,
        }

    def write(self, folder: Path) -> None:
        from .tournament_report import tournament_page

        write_folder(folder, self.options, self.to_json(), {"verdicts": self.verdicts, "comparisons": self.comparisons})
        tournament_page(self, of_tournament(self)).save(folder / "report.html")

    def _check_known(self, *names: str) -> None:
        for name in names:
            if name not in self._rows:
                raise InputError(f"no forecaster {name!r}; {suggest(name, self._rows)}")

    @cached_property
    def _scores(self) -> pd.DataFrame:
        """Each forecaster's first forecast of each settled question, with when anyone first forecast that question."""
        forecasts, options = self.forecasts, self.options
        names = np.array(forecasts.facts.forecasters)[forecasts.forecaster]
        table = pd.DataFrame({"forecaster": names, "question": forecasts.events, "time": forecasts.times})
        if not options.event and not options.leads and not table.duplicated(["forecaster", "time"]).any():
            table["question"] = np.unique(forecasts.times, return_inverse=True)[1]
        table["brier"] = ((forecasts.middle - forecasts.payoffs) ** 2).sum(axis=0) / 2
        table["resolved"] = pd.Series(forecasts.resolved).groupby(table["question"]).transform("max")
        table["time"] = table.groupby("question")["time"].transform("min")
        if options.independent or (options.known_after == "next" and not options.time):  # one question after another
            table["time"] = table["resolved"] = pd.factorize(
                forecasts.questions if options.event else table["question"]
            )[0]
        return table.dropna(subset="brier").drop_duplicates(["forecaster", "question"])

    @cached_property
    def _by_name(self) -> dict[str, pd.DataFrame]:
        return {str(name): own.set_index("question") for name, own in self._scores.groupby("forecaster")}

    def _rounds(self, first: str, second: str) -> pd.DataFrame:
        """The shared questions of one time may be correlated, so their total difference is one observation."""
        none = self._scores.iloc[:0].set_index("question")
        one, other = (self._by_name.get(name, none) for name in (first, second))
        both = one.assign(difference=one["brier"] - other["brier"].reindex(one.index)).dropna(subset="difference")
        by_time = both.groupby("time")
        return pd.DataFrame(
            {
                "difference": by_time["difference"].sum(),
                "questions": by_time.size(),
                "resolved": by_time["resolved"].max(),
            }
        )

    def _intervals(self, rounds: pd.DataFrame, last_only: bool) -> Floats:
        known = rounds.index.to_numpy().searchsorted(rounds["resolved"].to_numpy(), side="right")
        streams = slots(np.arange(len(rounds)), known)
        totals, sizes = rounds["difference"].to_numpy(), rounds["questions"].to_numpy()
        return brier.confidence_sequence(totals, sizes, streams, self.options.alpha, last_only)


def discoveries(log_evidence: Floats, alpha: float) -> Integers:
    """The e-BH procedure (Wang and Ramdas 2022), which holds the false discovery rate under any dependence."""
    order = np.argsort(-log_evidence, kind="stable")
    passes = np.flatnonzero(log_evidence[order] >= np.log(len(order) / (alpha * np.arange(1, len(order) + 1))))
    return order[: passes[-1] + 1 if len(passes) else 0]
