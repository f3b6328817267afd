"""Reads a scenario's [recording], and fits its [market] and its agents' defaults to it."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from datetime import timedelta
from fractions import Fraction
from functools import partial
from math import lcm
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..errors import InputError
from ..feeds.feed import Feed
from ..feeds.options import FeedOptions
from ..feeds.reading import read_feed
from ..recording.run import LONGEST_WAIT, Recording
from ..sim.agent import Forecaster, Population, Sceptic
from ..sim.simulation import Simulation
from ..venue.presets import PRESETS, Venue
from .builder import Builder, TomlTable
from .sample import sample_feed
from .schema import RecordingKeys

SAMPLE = "sample"
USUAL_LATENCY = 0.1  # seconds
LONGEST_AGE = 10**9  # seconds: longer than any recording, and within the range of times
FINEST_LOT = 0.01
MOST_COPIED_BYTES = 50 * 10**6  # of a recording's files. Larger ones are named in a run folder, and stay where they are
OTHER_TABLES = ("reality", "news", "settlement", "close")
FIXED = {"mechanism": "book", "stake_limit": 1, "horizon": 1, "outcomes": None}
OTHER_TERMS = ("remote", "sceptic", "starting_holdings", "private_payoffs")


def read_recording(
    builder: Builder, tables: TomlTable, spelling: str, progress: bool | None, play: Callable[[TomlTable], Simulation]
) -> Recording:
    """`spelling` makes a key into the option that a message asks for. `play` runs the scenario of the sample."""
    for key in *OTHER_TABLES, "questions":
        if tables.get(key):
            raise builder.error(key, "a [recording] has its own questions, times and results, so remove this")
    table = builder.convert(tables["recording"], dict, "recording")
    own = [each.name for each in fields(RecordingKeys)]
    options = builder.build(FeedOptions, table, "recording", own)
    if isinstance(table.get("max_age"), str | timedelta):
        table["max_age"] = builder.attempt("recording.max_age", partial(_seconds, table["max_age"]))
    keys = builder.build(RecordingKeys, table, "recording", FeedOptions.__struct_fields__)
    if isinstance(options.outcomes, str):
        builder.files.append((table, "outcomes"))
        options = replace(options, outcomes=builder.folder / options.outcomes)
    paths: list[Any] = [
        sample_feed(play) if _is_sample(builder.folder, each) else _place(builder.folder, each)
        for each in (keys.path if isinstance(keys.path, list) else [keys.path])
    ]
    feed = read_feed(paths, options, progress, spelling, min(keys.max_age, LONGEST_AGE) + 2 * LONGEST_WAIT)
    if all(isinstance(each, str) for each in paths):
        _name_files(builder, table, feed.files if all(map(os.path.isfile, feed.files)) else paths)
    market = builder.convert(tables.setdefault("market", {}), dict, "market")
    if len(feed.venues) > 1 and "venue" not in market:
        problem = f"the files are from {' and '.join(feed.venues)}, and a backtest has one venue's fees"
        raise InputError(
            f"{problem}; backtest them apart, or choose one with {spelling.format('venue')}".replace(
                "recording.venue", "market.venue"
            )
        )
    if feed.venue is not None:
        market.setdefault("venue", feed.venue)
    preset = PRESETS[builder.convert(market["venue"], Venue, "market.venue")] if "venue" in market else {}
    tick, lot = (
        table.setdefault(key, builder.convert(market.get(key, preset.get(key, usual)), float, f"market.{key}"))
        for key, usual in (("tick", 0.01), ("lot", 1.0))
    )
    market["tick"], market["lot"] = _common_step(tick, feed.tick), _common_step(lot, FINEST_LOT)
    # Selling Yes is buying No, so nothing is lost by allowing it where a venue has only the second.
    market.setdefault("margin", "full")
    market["implied"] = all(len(each.outcomes) == 2 for each in feed.questions) and len(feed.books) == len(
        feed.questions
    )
    _check_market(builder, market)
    tables["questions"] = []
    return Recording(feed, tick, lot, keys.queue, keys.spread, keys.max_age, _commissions(builder, market, feed))


def _commissions(builder: Builder, market: TomlTable, feed: Feed) -> dict[str, float]:
    """The rates that the files state, unless another is set. The market has the highest, as a stored run then shows."""
    stated = {each.name: each.commission for each in feed.questions if each.commission is not None}
    if not stated or market.get("venue") != "betfair":
        return {}
    market["fees"] = fees = dict(builder.convert(market.get("fees", {}), dict, "market.fees"))
    return stated if fees.setdefault("commission", max(stated.values())) == max(stated.values()) else {}


def fit_agent(builder: Builder, table: TomlTable, factory: Any, where: str) -> None:
    """A class's own times are in a scenario's steps, so here, where a step is a second, they are not used."""
    if issubclass(factory, Forecaster | Sceptic | Population):
        problem = "a recording is traded by an `Agent`, and not by a forecaster, a sceptic or a population"
        raise builder.error(
            f"{where}.kind", f'{problem}; to test recorded prices with a sceptic, use kind = "recorded"'
        )
    for key in OTHER_TERMS:
        if table.get(key):
            raise builder.error(f"{where}.{key}", "does not go with a [recording]")
    if table.get("margin") == "leveraged":
        raise builder.error(f"{where}.margin", "a recorded venue lends nothing")
    if factory.sceptic:
        table["sceptic"] = False
    table.setdefault("latency", USUAL_LATENCY)
    for key in "latency", "data_latency", "jitter", "every":
        if isinstance(table.get(key), str | timedelta):
            table[key] = builder.attempt(f"{where}.{key}", partial(_seconds, table[key]))
    if not table.get("every") and not table.get("poisson"):
        events = [factory.wake_on] if isinstance(factory.wake_on, str) else factory.wake_on
        table["every"] = 0
        table.setdefault("wake_on", list(dict.fromkeys([*events, "book"])))


def _seconds(given: str | timedelta) -> float:
    """Text with no unit could mean seconds or milliseconds, so only 0 may have none."""
    import pandas as pd

    with suppress(ValueError, OverflowError):
        if isinstance(given, timedelta):
            return given.total_seconds()
        if re.search(r"[a-zA-Z]|^0$", given):
            return float(pd.Timedelta(re.sub(r"(?<=[\d ])d$", "D", given)).value / 1e9)
    raise ValueError(f"write a length of time with its unit, as in 100ms, 2s, 5min or 1h; got {given}")


def _is_sample(folder: Path, given: Any) -> bool:
    return isinstance(given, str) and given == SAMPLE and not (folder / SAMPLE).exists()


def _place(folder: Path, given: Any) -> Any:
    return os.path.normpath(folder / given) if isinstance(given, str) else given


def _name_files(builder: Builder, table: TomlTable, paths: list[str]) -> None:
    """The stored scenario names each file, so that it reads the same ones wherever it is."""
    table["path"] = files = [os.path.abspath(each) for each in paths]
    if sum(os.path.getsize(each) for each in files if os.path.isfile(each)) <= MOST_COPIED_BYTES:
        builder.files += [(files, index) for index in range(len(files))]  # type: ignore[misc]


def _common_step(one: float, other: float) -> float:
    """The largest step of which both are multiples, among those that divide 1."""
    return 1 / lcm(*(Fraction(str(each)).denominator for each in (one, other)))


def _check_market(builder: Builder, market: TomlTable) -> None:
    for key, value in FIXED.items():
        if market.get(key, value) != value:
            raise builder.error(f"market.{key}", "cannot be changed in a [recording]")
    if market["margin"] == "leveraged":
        raise builder.error("market.margin", "a recorded venue lends nothing")
    if isinstance(fees := market.get("fees"), dict) and fees.get("interest"):
        raise builder.error("market.fees.interest", "is paid by the step, so it does not go with a [recording]")
