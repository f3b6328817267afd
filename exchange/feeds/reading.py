"""Reads recordings of any kind into one feed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..data.settings import spell
from ..errors import InputError, WriteError
from ..progress import tracked
from .assembly import Assembly, Survey
from .catalogue import CROSSED, Catalogue
from .feed import Feed
from .messages import BYTES_A_BLOCK, Lines, Messages, is_json
from .naming import Names
from .options import FeedOptions, choices
from .rows import Rows
from .sources import Data, Source, Unrecognised, find_sources

if TYPE_CHECKING:
    from .tables import Tables

MOST_CAUSES = 4
READING_SHARE = 70  # per cent of the work, before the rows are merged


def read_feed(
    data: Data,
    options: FeedOptions | None = None,
    progress: bool | None = None,
    option: str = "`{}`",
    grace: float = 60,
) -> Feed:
    """`data` is a path, a folder, a pattern or a DataFrame, or several. `option` spells a setting in messages.

    A question whose result has no time trades for `grace` seconds after its last row.
    """
    with ExitStack() as archives:
        reading = Reading(find_sources(data, archives), options or FeedOptions(), option, archives)
        for _ in tracked(_each_per_cent(reading.work(round(grace * 1e9))), 100, "Reading", progress):
            pass
    return reading.feed


def _each_per_cent(done: Iterator[float]) -> Iterator[None]:
    shown = 0
    for per_cent in done:
        while shown < min(int(per_cent), 100):
            shown += 1
            yield


def _as_table(outcomes: Any) -> Any:
    if not isinstance(outcomes, dict):
        return outcomes
    import pandas as pd

    return pd.DataFrame({"question": list(outcomes), "result": list(map(str, outcomes.values()))})


class Reading:
    feed: Feed

    def __init__(self, sources: list[Source], options: FeedOptions, option: str, archives: ExitStack) -> None:
        self.options, self.option, self.catalogue = options, option, Catalogue()
        self.outcomes = [] if options.outcomes is None else find_sources(_as_table(options.outcomes), archives)
        apart = {os.path.realpath(source.name) for source in self.outcomes}
        self.sources = [each for each in sources if each.named or os.path.realpath(each.name) not in apart]
        advice = f"set {choices(option, 'no_levels', 'yes', 'no')}"
        self.messages = Messages(self.catalogue, options.no_levels and options.no_levels == "yes", advice)
        self.files: list[str] = []
        self.passed_over: list[Unrecognised] = []
        self._first_passed_over = ""

    @cached_property
    def tables(self) -> Tables:
        from .tables import Tables  # with pandas, which a venue's stream does not need

        return Tables(self.options, self.option, self.catalogue, self.messages)

    def work(self, grace: int) -> Iterator[float]:
        """Yields the per cent that is done."""
        assembly, before, total = Assembly(self.catalogue), 0, sum(source.size for source in self.sources) or 1
        for source in self.sources:
            assembly.start_file()
            done = 0
            try:
                for rows in self._rows(source, False):
                    assembly.add(rows)
                    done = source.bytes_read if source.frame is None else done + rows.size
                    yield READING_SHARE * (before + min(done, source.size)) / total
                self.files.append(source.name)
            except Unrecognised as error:
                if source.named:
                    raise
                self.passed_over.append(error)
                self._first_passed_over = self._first_passed_over or os.path.basename(source.name)
            except InputError as error:
                if source.named or len(self.sources) == 1 or isinstance(error, WriteError):
                    raise
                advice = "move it elsewhere, or give a pattern that fits only the other files"
                raise InputError(
                    f"{error}\nIt may be a recording, so it stops the rest. To go without it, {advice}."
                ) from None
            before += source.size
        self._read_outcomes()
        names = Names(self.catalogue)
        self._apply_where(names)
        survey = Survey(names)
        for chunk in assembly.chunks(names, grace):
            survey.add(chunk)
            yield READING_SHARE + (100 - READING_SHARE) * survey.rows / max(assembly.rows, 1)
        self._check_sides(assembly.rows)
        if not survey.rows:
            raise self._no_prices()
        passed_over = f"files passed over as no recording, such as {self._first_passed_over}"
        self.catalogue.counts[passed_over] += len(self.passed_over)
        self.feed = survey.feed(self.files)

    def _check_sides(self, read: int) -> None:
        bid, ask, price = (spell(self.option, key) for key in ("bid", "ask", "price"))
        if self.options.bid is not None and self.options.bid == self.options.ask:
            raise InputError(f"{bid} and {ask} are one column; if it has traded prices or closes, give it as {price}")
        if self.catalogue.counts[CROSSED] > max(3, read / 4):  # a row of the file is two here
            odds = "With odds, the bid is the price to lay"
            raise InputError(f"in most rows the bid is above the ask, so {bid} and {ask} may be swapped. {odds}")

    def _apply_where(self, names: Names) -> None:
        """Tables have kept their rows already. `question` stands for a question's name, whatever its file calls it."""
        setting = spell(self.option, "where")
        for heading, wanted in self.options.where.items():
            values = [wanted] if isinstance(wanted, str) else wanted
            lacking = [value for value in values if (heading, value) not in self.tables.found]
            if heading == "question" and lacking:
                names.keep_only(values, setting)
            elif lacking:
                raise InputError(f"{setting}: no table has a row whose {heading} is {lacking[0]!r}")

    def _read_outcomes(self) -> None:
        results, venues = self.catalogue.results, set(self.catalogue.venues)
        known = len(results)
        for source in self.outcomes:
            for _ in self._rows(source, True):  # a venue's list of markets has prices too
                pass
        results[known:] = [result._replace(given=True) for result in results[known:]]
        self.catalogue.venues = venues or self.catalogue.venues

    def _rows(self, source: Source, are_outcomes: bool) -> Iterator[Rows]:
        if source.frame is not None:
            yield from self.tables.read_frame(source, are_outcomes)
            return
        with source.open() as file:
            head = file.read(BYTES_A_BLOCK)
            if not is_json(head):
                yield from self.tables.read_file(source, file, head, are_outcomes)
                return
            others: list[Iterator[Any]] = []
            yield from self.messages.read_json(Lines(file, head, source.name, self.catalogue), source, others)
            for values in others:
                yield from self.tables.read_records(source, values, are_outcomes)

    def _no_prices(self) -> InputError:
        if len(self.passed_over) == 1:
            return self.passed_over[0]
        if self.passed_over:
            by_cause = {str(each).partition(": ")[2].partition(";")[0]: str(each) for each in self.passed_over[::-1]}
            lines = "".join(f"\n  {each}" for each in [*by_cause.values()][:MOST_CAUSES])
            return InputError(
                f"no prices to replay, and {len(self.passed_over):,} files are no recording, such as:{lines}"
            )
        where = self.files[0] if len(self.files) == 1 else f"the {len(self.files)} files"
        why = "".join(f"; {count:,} {phrase}" for phrase, count in (+self.catalogue.counts).items())
        return InputError(f"{where}: no prices to replay{why}")
