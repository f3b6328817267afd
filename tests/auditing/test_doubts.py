"""A forecaster who is right is not convicted, whatever the table leaves unsaid."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import right_forecasters
from real_files import shared_cases
from scipy.special import expit, logit
from scipy.stats import binom
from typer.testing import CliRunner

import exchange
from exchange.cli.main import app

BARE = {"forecast": "p", "outcome": "y", "time": "date"}
RIGHT = right_forecasters.MORE | {name: make for name, (make, _) in shared_cases().get("RIGHT", {}).items()}
FLAWED = {name: make for name, (make, _) in shared_cases().get("FLAWED", {}).items()}
FILES = 12  # benchmarks/audit_rates.py has many more


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_forecaster_is_not_convicted_before_or_after_a_question(name):
    audits = (right_forecasters.answered(RIGHT[name](np.random.default_rng(seed)))[0] for seed in range(FILES))
    assert sum(bool(each.rejected) for each in audits) <= binom.isf(0.001, FILES, 0.05)


@pytest.mark.parametrize("name", FLAWED)
def test_each_flaw_is_found_and_the_diagnosis_is_true_of_its_rows(name):
    tables = [FLAWED[name](np.random.default_rng(seed)) for seed in range(6)]
    audits = [exchange.audit(table, **BARE, known_after="next", by="region") for table in tables]
    assert sum(bool(each.rejected) for each in audits) >= 5
    for table, found in zip(tables, audits, strict=True):
        for rows in found.diagnosis.rows if found.diagnosis else []:
            own = named_rows(table, rows.which)
            assert (len(own), own["p"].mean(), own["y"].mean()) == pytest.approx(rows[1:])


def named_rows(table, words):
    """Reads the diagnosis as a person would."""
    months = pd.date_range("2021-01-01", periods=12, freq="MS").month_name().tolist()
    which, _, first = words.partition("among the first ")
    table = table.assign(month=table["date"].dt.month_name(), day=table["date"].dt.day_name())
    table = table.assign(**{f"back{lag}": table["y"].shift(lag) for lag in (1, 2, 3)})
    table = table.head(int(first.replace(",", "") or len(table)))
    readings = {
        "": lambda: "p == p",
        "(below|above) 0.5": lambda side: "p < 0.5" if side == "below" else "p > 0.5",
        r"from ([\d.]+) to (?:under )?([\d.]+)": lambda low, high: f"{low} <= p < {high}",
        r"made from ([\d-]+) to ([\d-]+)": lambda low, high: f"'{low}' <= date <= '{high}'",
        r"made from ([A-Z]\w+) to (\w+)": lambda low, high: (
            f"month in {months[months.index(low) : months.index(high) + 1]}"
        ),
        r"made in (\w+)": lambda month: f"month == '{month}'",
        r"made on a (\w+)": lambda day: f"day == '{day}'",
        r"with region '(.)'": lambda region: f"region == {region}",
        r"made when the (|second |third )latest known outcome was (not |)'yes'": lambda lag, no: (
            f"back{['', 'second ', 'third '].index(lag) + 1} == {int(not no)}"
        ),
    }
    (query,) = [
        read(*found.groups()) for form, read in readings.items() if (found := re.fullmatch(form, which.strip()))
    ]
    return table.query(query)


def test_one_failed_certainty_is_not_called_a_bias():
    table = pd.DataFrame({"p": [1.0] + [0.3] * 999, "y": [False, *(np.random.default_rng(0).random(999) < 0.3)]})
    found = exchange.audit(table, forecast="p", outcome="y", in_order=True, rounding=0).diagnosis
    assert (found.flaw, found.rows) == ("certainty", [("stated as 1", 1, 1, 0)])


def biased(rng, rows=800):
    p = rng.uniform(0.1, 0.9, rows)
    return right_forecasters.table(np.arange(rows) // 4, p, rng.random(rows) < expit(logit(p) + 0.8))


def test_columns_that_were_filled_in_afterwards_draw_no_question():
    rng = np.random.default_rng(0)
    table = biased(rng)
    won, margin = table["y"] > 0, rng.integers(1, 9, len(table))
    table = table.assign(
        result=np.where(won, "W", "L"),
        ours=20 + margin * (2 * won - 1),
        theirs=20,
        tip=table["p"] > 0.5,
        hit=(table["p"] > 0.5) == won,
        error=(table["y"] - table["p"]).round(1),
        team=rng.integers(30, size=len(table)),
        founded=pd.Timestamp("1990-01-01"),
    )
    found = exchange.audit(table, **BARE)
    assert found.rejected and not found.to_json()["notes"]
    with pytest.raises(exchange.InputError, match="always have the same outcome"):
        exchange.audit(table, **BARE, by="result")


def test_a_doubt_that_leaves_the_verdict_is_a_sentence_and_the_figures_allow_for_it():
    table = biased(np.random.default_rng(0))
    table["settled on"] = (table["date"] + pd.Timedelta(days=2)).dt.strftime("%d/%m/%Y")
    found = exchange.audit(table, **BARE)
    assert found.rejected and "allow for that, as resolved='settled on' does" in found.summary()
    assert found.log_evidence == exchange.audit(table, **BARE, known_after="2d").log_evidence


def test_the_command_asks_for_two_columns_and_takes_its_own_answer(tmp_path):
    season, team, day = np.indices((3, 8, 20)).reshape(3, -1)
    won = (np.arange(24) % 5 < 3).reshape(3, 8)
    table = right_forecasters.table(365 * season + day, 0.4, won[season, team], season=season, **{"the team": team})
    table.to_csv(tmp_path / "a.csv", index=False)
    words = ["audit", str(tmp_path / "a.csv"), *(f"--{key}={value}" for key, value in BARE.items())]
    offer = str(CliRunner().invoke(app, words).exception).splitlines()[1].strip().partition("   ")[0]
    assert offer == "--event 'season,the team'"
    printed = CliRunner().invoke(app, [*words, *shlex.split(offer)]).output
    assert "480 forecasts of 24 events" in printed and "not rejected" in printed and "cannot reject" in printed


def test_a_file_of_resolved_questions_needs_their_deadlines():
    rng = np.random.default_rng(0)
    made, wait = np.sort(rng.integers(0, 200, 900)), rng.exponential(100 / -np.log(0.7), 900)
    table = right_forecasters.table(made, 0.3, wait < 100)
    table = table.assign(end=table["date"] + pd.to_timedelta(wait.clip(max=100).astype(int), "D"))[
        made + wait.clip(max=100) < 200
    ]
    options = BARE | {"resolved": "end", "independent": True}
    with pytest.raises(
        exchange.InputError, match=r"slow ones may be missing(.|\n)*deadline='101d'(.|\n)*deadline='none'"
    ):
        exchange.audit(table, **options)
    found = exchange.audit(table, **options, deadline="100d", as_of="2021-09-16")
    assert not found.rejected and found.rows == (made < 100).sum()
    assert exchange.audit(table, **options, deadline="none").rejected


def test_independent_questions_win_back_their_power():
    table = biased(np.random.default_rng(0)).assign(id=np.arange(800))
    slow, independent = (exchange.audit(table, **BARE, event="id", independent=each) for each in (False, True))
    assert not slow.can_reject and "`independent` lets their bets compound" in slow.summary() and independent.rejected


def test_a_hedge_saves_an_overconfident_rival_who_is_never_said_to_have_done_better():
    rng = np.random.default_rng(0)
    table = biased(rng, 2000).assign(date=np.arange(2000))
    table["q"] = expit(logit(table["p"]) + 3)
    plain, hedged = (exchange.audit(table, **BARE, belief="q", hedge=each) for each in (False, True))
    assert plain.log_evidence < -100 and hedged.log_evidence > 50
    assert "did worse" in hedged.summary() and "did better" not in plain.summary() + hedged.summary()


def test_a_file_that_ends_in_a_run_of_one_outcome_draws_a_question_though_its_events_are_independent():
    table = right_forecasters.resolved_in_time(np.random.default_rng(0))
    table["due"] = table["date"] + pd.Timedelta(days=180)
    with pytest.raises(exchange.InputError, match="slow ones may be missing"):
        exchange.audit(table, **BARE, independent=True, resolved="due")


def test_swapped_labels_are_not_called_overconfidence():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.1, 0.9, 300)
    table = pd.DataFrame({"p": p, "y": rng.random(300) > p})
    assert exchange.audit(table, forecast="p", outcome="y", in_order=True).diagnosis.flaw == "reversal"


def test_a_named_void_is_no_bet_and_the_outcome_cannot_name_the_event():
    table, options = pd.DataFrame({"p": [0.2, 0.7, 0.4], "y": [0, -1, 1]}), {"forecast": "p", "outcome": "y"}
    kept = exchange.audit(table.drop(1), **options, in_order=True)
    assert exchange.audit(table, **options, in_order=True, void="-1").log_evidence == kept.log_evidence
    with pytest.raises(exchange.InputError, match="called off, name it with"):
        exchange.audit(table, **options, in_order=True)
    with pytest.raises(exchange.InputError, match="would void the test"):
        exchange.audit(table, **options, in_order=True, event="y")


def test_repeated_forecasts_of_an_event_are_pointed_out_and_their_outcomes_dates_still_count():
    """Only four columns together name a race, and two models forecast it each day."""
    rng = np.random.default_rng(1)
    races = pd.MultiIndex.from_product([range(3)] * 4, names=["year", "state", "office", "seat"]).to_frame(index=False)
    races["p"] = rng.uniform(0.2, 0.8, len(races))
    races["y"] = rng.random(len(races)) < races["p"]
    rows = races.merge(pd.DataFrame({"day": range(6)}), "cross").merge(pd.DataFrame({"shift": [0, 0.01]}), "cross")
    rows["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows["year"] * 365 + rows.pop("day"), "D")
    rows["election"] = pd.Timestamp("2020-01-09") + pd.to_timedelta(rows["year"] * 365, "D")
    rows["p"] += rows.pop("shift")
    for said in {}, {"resolved": "election"}:
        summary = str(exchange.audit(rows, **BARE, **said))
        assert "event=['year', 'state', 'office', 'seat'] tests their revisions" in summary
        assert "An outcome was known after 'election'" in summary
