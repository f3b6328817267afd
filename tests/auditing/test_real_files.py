"""Published figures, and the commands that the manual gives for real files."""

import math
import shlex

import numpy as np
import pandas as pd
import pytest
from real_files import DATA, documented, needs_files
from scipy.stats import binom
from typer.testing import CliRunner

import exchange
from exchange.cli.main import app

pytestmark = needs_files
GAMES = {"forecast": "prob1", "outcome": "prob1_outcome", "time": "date"}


def test_zurich_matches_henzi_and_ziegel():
    table = pd.read_csv(DATA / "eprob_Zurich_1.csv", usecols=["date", "obs", "pop_hclr", "pop_hclr_noscale"])
    p, q = table["pop_hclr_noscale"], table["pop_hclr"]
    table = table.assign(price=(p + q) / 2, belief=0.75 * q + 0.25 * p)
    result = exchange.audit(table, forecast="price", belief="belief", outcome="obs", threshold=0, time="date")
    assert math.exp(result.log_evidence) == pytest.approx(61.747, abs=0.0005)


def test_home_teams_are_overrated_in_the_nba_and_not_in_the_nfl():
    nba = exchange.audit(DATA / "538_nba_games.csv", **GAMES)
    assert nba.log_evidence >= 40 and "'yes' are too high" in nba.summary()
    assert exchange.audit(DATA / "538_nfl_games.csv", **GAMES).rejected_at is None


@pytest.mark.parametrize(("name", "options", "verdict"), documented("audit.md"))
def test_documented_commands(name, options, verdict, monkeypatch):
    monkeypatch.chdir(DATA)
    run = CliRunner().invoke(app, ["audit", name, *shlex.split(options)], catch_exceptions=False)
    words = verdict.partition(":")[0].lower()
    assert (words if "--forecaster" in options else f"forecaster is {words}") in run.output


def test_every_file_is_documented():
    names = {row[0] for page in ("audit.md", "recorded.md") for row in documented(page)}
    assert names == {path.name for path in [*DATA.glob("*.csv"), *DATA.glob("*-llm.json")]}


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("538_nba_games.csv", ["prob1", "prob2"]),
        ("538_nfl_games.csv", ["prob1", "prob2"]),
        ("538_world_cup_matches_men.csv", ["prob1", "probtie", "prob2"]),
    ],
)
def test_outcomes_redrawn_from_the_forecasts_raise_few_alarms(name, columns):
    table, rng, runs = pd.read_csv(DATA / name), np.random.default_rng(0), 60
    edges, alarms = table[columns].cumsum(axis=1).to_numpy()[:, :-1], 0
    for _ in range(runs):
        table["drawn"] = np.array(columns)[(rng.random((len(table), 1)) > edges).sum(axis=1)]
        alarms += exchange.audit(table, forecast=columns, outcome="drawn", time="date").rejected_at is not None
    assert alarms <= binom.isf(0.01, runs, 0.05)
