"""The audit's evidence: worked by hand, by a naive model, and averaged over every way that the world can go."""

import math
from itertools import product
from unittest.mock import patch

import naive_audit
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom, norm

import exchange
from exchange.auditing import audit as auditing
from exchange.auditing import futures, rounds


def audit(columns, **options):
    order = {"time": "t"} if "t" in columns else {"in_order": True}
    named = {key: name for key, name in [("forecast", "p"), ("belief", "q"), ("event", "e")] if name in columns}
    return exchange.audit(pd.DataFrame(columns), **{"outcome": "y", **order, **named, **options})


def e_value(columns, **options):
    return math.exp(audit(columns, **options).log_evidence)


def flawed(rows, truth, seed=0):
    rng = np.random.default_rng(seed)
    odds = rng.normal(0, 1, rows)
    return {"p": expit(odds), "y": rng.random(rows) < expit(truth(odds))}


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"p": [0.5, 0.5], "q": [0.6, 0.6], "y": [1, 0]}, {}, 1.2 * 0.8),
        ({"p": [0.5, 0.5], "q": [0.6, 0.6], "y": [1, 0], "t": [1, 1]}, {}, 1),  # the stakes add up
        ({"p": 0.5, "q": 0.6, "y": [1] * 10, "t": 1}, {}, 1.95),  # and stop at 0.95
        ({"p": 0.5, "q": 0.6, "y": [0] * 10, "t": 1}, {}, 0.05),
        ({"p": [0.25], "q": [0.5], "y": [0.5]}, {}, (2 + 2 / 3) / 2),  # a tie
        ({"p": 0.5, "q": 0.6, "y": [1, None, 1]}, {}, 1.2 * 0.8 * 1.2),  # a stake on an open event is lost
        ({"p": 0.5, "q": 0.6, "y": [1, None, 1]}, {"blank": "void"}, 1.44),
        ({"p": 0.5, "q": 0.6, "y": ["yes", "Annulled", "yes"]}, {}, 1.44),
        ({"p": 0.5, "q": 0.6, "y": [1, 0.5]}, {"ties": "loss"}, 1.2 * 0.8),
        ({"p": 0.25, "q": 0.5, "y": [1, 0.5]}, {"ties": "void"}, 2),
        ({"p": 0.5, "q": 0.6, "y": [1] * 4 + [0] * 6, "t": 1}, {}, 1 + 4 * 0.2 - 0.15),  # in row order, up to 0.95
        ({"p": 0.5, "q": 0.6, "y": 1, "t": [1] * 9 + [2]}, {"known_after": "next"}, 1.95 * (1 + 0.2 * 0.95 / 1.8)),
        ({"p": 0.5, "q": 0.6, "y": 1, "t": [1, 2, 4]}, {"known_after": 1}, 1.36 * 1.2),
        ({"p": 0.5, "q": 0.6, "y": 1, "t": [1, 2, 4], "r": [2, 3, 4]}, {"resolved": "r"}, 1.36 * 1.2),
        ({"p": 0.5, "q": 0.6, "y": 1, "t": 1, "e": ["a", "b", "c"]}, {"independent": True}, 1.2**3),
        ({"p": [0, 0.3], "q": 0.3, "y": 1}, {}, 0.3 / 0.05),  # a stated 0 is within half a step
        ({"p": [0, 0.37], "q": 0.37, "y": 1}, {}, 0.37 / 0.005),
        ({"p": [0.5], "q": [0.7], "y": [1]}, {"rounding": 0.1}, 0.7 / 0.55),
        ({"p": [0.5], "q": [0.9], "y": [1]}, {"hedge": True}, 1 + 0.8 * (1 + 0.75 + 0.5 + 0.3 + 0.15 + 0.05) / 6),
        ({"p": [0.5], "q": [0.6], "y": [1]}, {"spread": 0.1}, 0.6 / 0.55),
        ({"p": [0.5], "q": [0.6], "y": [1]}, {"spread": 0.2}, 1),
        ({"p": [0.495], "q": [0.6], "y": [1]}, {"venue": "kalshi"}, 0.6 / (0.5 + 0.07 * 0.25)),
        ({"p": [0.5], "q": [0.6], "y": [1]}, {"venue": "predictit"}, 0.6 * 0.95 / 0.5),
        ({"b": [40], "a": [50], "q": [30], "y": [0]}, {"bid": "b", "ask": "a", "scale": "cents"}, 0.7 / 0.6),
        ({"p": [2.0], "q": [0.1], "y": [0]}, {"scale": "odds", "belief_scale": "probability"}, 1),  # nothing to lay
        ({"p": [0.5, 0.8], "q": [0.6, 0.9], "y": 1, "e": "a"}, {}, (0.8 + 0.4 * 0.8) * 0.9 / 0.8),  # a revision
        ({"p": 0.5, "q": 0.6, "y": 1, "e": ["a", "b"], "t": [1, 2], "r": [1, 2]}, {"resolved": "r"}, 1.44),
        ({"p": 0.5, "q": 0.6, "y": 1, "e": ["a", "b"], "t": [1, 2]}, {}, 0.8 * 1.2 + 0.4),  # b is bet from the cash
        ({"p": 0.5, "q": 0.6, "y": [None], "e": "a"}, {}, 0.8),  # an open position counts for nothing
    ],
)
def test_by_hand(columns, options, expected):
    assert e_value(columns, **options) == pytest.approx(expected)


def test_an_overround_is_a_spread():
    columns = {"h": [1.9], "a": [1.9], "qh": [0.6], "qa": [0.4], "y": ["h"]}
    options = {"forecast": ["h", "a"], "belief": ["qh", "qa"], "scale": "odds", "belief_scale": "probability"}
    assert e_value(columns, **options) == pytest.approx(0.6 * 1.9)


@pytest.mark.parametrize("cells", [1, 1 << 16])
@pytest.mark.parametrize("times", [np.arange(260), np.sort(np.random.default_rng(1).geometric(0.01, 260)).clip(30)])
def test_the_default_sceptic_agrees_with_a_naive_model(times, cells, monkeypatch):
    monkeypatch.setattr(rounds, "CELLS_AT_ONCE", cells)
    columns = {**flawed(260, lambda odds: 2 * odds + 0.5), "t": times, "g": np.arange(260) % 3}
    expected = naive_audit.log_evidence(*(columns[name].tolist() for name in "pytg"))
    found = audit(columns, by="g", known_after="next").evidence["log_evidence"]
    assert found.tolist() == pytest.approx(expected, abs=1e-5)


@given(st.integers(0, 2**32), st.sampled_from([0, 0.1]), st.sampled_from([1, 1 << 16]))
def test_futures_that_settle_at_once_are_the_same_bets(seed, spread, cells):
    rng = np.random.default_rng(seed)
    columns = {**flawed(60, np.negative, seed), "t": np.sort(rng.integers(0, rng.choice([2, 9, 99]), 60))}
    found = audit(columns | {"q": rng.random(60)}, hedge=True, known_after="next")
    quotes = found.forecasts.quotes.widened(spread)
    with patch.object(rounds, "CELLS_AT_ONCE", cells), patch.object(futures, "CELLS_AT_ONCE", cells):
        games = rounds.settle_at_once, futures.trade_futures
        one, other = (np.hstack([*game(found.schedule, quotes, found.bettors, False)]) for game in games)
    assert one == pytest.approx(other, abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"q": 0.97}, {"known_after": 1}, {"known_after": 1, "q": 0.97}])
def test_the_mean_is_1_when_a_day_goes_on_until_she_loses(options):
    """Scaling a day's stakes by their own total would give the wins of a long day less weight than a lone loss."""
    days = [[*[1] * wins, 0] for wins in range(4)] + [[1] * 4]
    mean, options = 0, dict(options)
    rival = {"q": options.pop("q")} if "q" in options else {}
    for played in product(days, repeat=3 if options else 2):
        y, t = np.concatenate(played), np.arange(len(played)).repeat([len(day) for day in played])
        mean += np.where(y, 0.7, 0.3).prod() * e_value(
            {"p": 0.7, "y": y, "t": t, **rival}, **{"known_after": "next", **options}
        )
    assert mean == pytest.approx(1)


def test_the_mean_is_1_with_learners_who_hear_of_outcomes_late():
    """The last outcomes repeat each other, so a learner who heard too soon would gain for nothing."""
    said, mean = np.array([0.3, 0.6, 0.5, 0.8]), 0
    for outcomes in product([0, 1], repeat=4):
        columns = {"p": said.repeat(3), "y": np.repeat(outcomes, 3), "t": np.arange(12), "g": np.arange(12) // 6}
        mean += np.where(outcomes, said, 1 - said).prod() * e_value(columns, known_after=2, by="g")
    assert mean == pytest.approx(1)


@pytest.mark.parametrize("spread", [0, 0.06])
def test_the_mean_is_at_most_1_for_three_outcomes_that_always_agree(spread):
    chances = {"a": 0.2, "b": 0.3, "c": 0.5}
    mean = sum(
        chance * e_value({**chances, "y": [outcome] * 30, "t": 1}, forecast=list(chances), spread=spread)
        for outcome, chance in chances.items()
    )
    assert mean == pytest.approx(1) if spread == 0 else 0.5 < mean < 1


@pytest.mark.parametrize("spread", [0, 0.04])
@pytest.mark.parametrize("staggered", [False, True])
def test_futures_cannot_be_stopped_at_a_mean_above_1(staggered, spread):
    """Three tosses decide every event by majority, for or against. Backward induction finds the best time to stop."""
    paths = {}
    for tosses in product([0, 1], repeat=3):
        rows = []
        for time, event in product(range(3), range(6)):
            chance = 0.1 + 0.8 * binom.sf(1 - sum(tosses[:time]), 3 - time, 0.5)
            if not staggered or time == 0 or (time + event) % 2:
                rows.append((time, event, abs(event % 2 - chance), abs(event % 2 - 0.1 - 0.8 * (sum(tosses) > 1))))
        paths[tosses] = np.exp(
            audit(pd.DataFrame(rows, columns=[*"tepy"]), spread=spread, fractions=True).evidence["log_evidence"]
        )

    def best(known):
        now = paths[(*known, 0, 0, 0)[:3]][len(known) - 1] if known else 0
        return now if len(known) == 3 else max(now, (best((*known, 0)) + best((*known, 1))) / 2)

    assert best(()) == pytest.approx(1) if spread == 0 else 0.5 < best(()) < 1


def revised(rng, events, steps, correlated, stretch=1.0):
    """Each event is that a random walk ends above 0, and is forecast at every step."""
    walks = rng.normal(size=(1 if correlated else events, steps)).cumsum(axis=1) * np.ones((events, 1))
    known = np.pad(walks[:, :-1], ((0, 0), (1, 0)))
    forecasts = norm.cdf(stretch * known / np.sqrt(steps - np.arange(steps))).clip(1e-9, 1 - 1e-9)
    event, time = np.indices(forecasts.shape).reshape(2, -1)
    return {"p": forecasts.ravel(), "y": (walks[:, -1] > 0)[event], "e": event, "t": time}


def test_perfectly_correlated_revisions_raise_few_alarms_and_do_as_separate_rows():
    rng = np.random.default_rng(0)
    worlds = [revised(rng, 20, 10, correlated=True) for _ in range(200)]
    assert sum(audit(world).rejected_at is not None for world in worlds) <= 0.05 * 200
    assert sum(audit(world, event=None, known_after="next").rejected_at is not None for world in worlds) > 0.2 * 200


def test_revisions_that_are_undone_are_found_before_any_outcome():
    rng = np.random.default_rng(0)
    event, time = np.indices((5, 80)).reshape(2, -1)
    result = audit({"p": expit(rng.normal(0, 0.5, 400)), "y": None, "e": event, "t": time})
    assert result.rejected_at < 400 and result.open_rows == 400 and "revisions overshoot" in result.summary()


def test_a_column_for_each_lead_is_the_same_as_a_row_for_each_revision():
    long = pd.DataFrame(revised(np.random.default_rng(0), 30, 3, correlated=False, stretch=2))
    day = pd.Timestamp("2024-01-10") + pd.to_timedelta(long["e"], "D")
    wide = long.assign(lead=[f"{2 - t} days" for t in long["t"]], day=day)
    wide = wide.pivot(index=["day", "y"], columns="lead", values="p")
    long = long.assign(t=day + pd.to_timedelta(long["t"] - 2, "D"), r=day)
    expected = audit(long, resolved="r").log_evidence
    assert exchange.audit(wide, leads="* days", outcome="y", time="day").log_evidence == pytest.approx(expected)


def test_a_date_of_resolution_means_the_end_of_that_day():
    columns = {"p": 0.5, "q": 0.6, "y": 1, "e": ["a", "b"], "t": ["2024-01-01 09:00", "2024-01-01 15:00"]}
    assert e_value({**columns, "r": "2024-01-01"}, resolved="r") == pytest.approx(0.8 * 1.2 + 0.4)
    assert e_value({**columns, "r": ["2024-01-01 12:00", None]}, resolved="r") == pytest.approx(1.44)


@pytest.mark.parametrize(
    ("truth", "words"),
    [
        (lambda odds: odds + 0.8, "(bias): forecasts of 'yes' are too low, by about 0.8"),
        (lambda odds: odds / 2, "(overconfidence)"),
        (lambda odds: odds * 2, "(underconfidence)"),
        (lambda odds: odds - 0.8 * (np.arange(len(odds)) > 3400), "too high"),
    ],
)
def test_the_flaw_is_named(truth, words):
    assert words in audit(flawed(4000, truth)).summary()


def test_no_evidence_is_not_called_correct():
    summary = audit({"p": 0.5, "y": [0, 1, None]}).summary()
    assert "not rejected" in summary and "does not show" in summary and "1 forecast still open" in summary


@pytest.mark.parametrize("events", [{}, {"e": np.arange(600), "t": np.arange(600) // 20, "r": np.arange(600) // 20}])
def test_the_break_even_spread_is_where_the_verdict_changes(events, monkeypatch):
    columns, options = {**flawed(600, lambda odds: odds + 0.8), **events}, {"resolved": "r"} if events else {}
    spread = audit(columns, **options).break_even_spread
    assert audit(columns, spread=spread - 0.001, **options).rejected_at is not None
    assert audit(columns, spread=spread, **options).rejected_at is None
    monkeypatch.setattr(auditing, "FULL_SEARCH", 0)
    assert audit(columns, **options).break_even_spread == spread


def test_a_forecast_of_0_that_comes_true():
    result = audit({"p": [0.25, 0.0, 0.0, 0.75], "q": 0.25, "y": [0, 0, 1, 1]}, rounding=0)
    assert (result.log_evidence, result.rejected_at, result.to_json()["log_evidence"]) == (math.inf, 3, "inf")
    assert "refuted outright: at position 2" in result.summary() and "rounding to 0.05" in result.summary()
    by_hand = (0.75 / 0.975) * (0.25 / 0.025) * (0.25 / 0.725)
    assert result.to_json()["log_evidence_with_rounding"] == pytest.approx(math.log(by_hand))


def test_a_forecast_of_0_that_is_only_revised_gives_no_windfall():
    assert e_value({"p": [0.0, 0.01, 0.01], "y": 0, "e": "a"}) < 1.1


def test_neither_the_order_of_leads_nor_a_spreadsheets_numbers_for_dates_change_the_evidence():
    rng = np.random.default_rng(3)
    leads = [f"{lead}_days_out" for lead in (0, 2, 10)]
    table = pd.DataFrame(rng.uniform(0.2, 0.8, (200, 3)), columns=leads)
    table = table.assign(date=pd.date_range("2024-01-01", periods=200), y=rng.random(200) < 0.5)
    options = {"leads": "*_days_out", "outcome": "y", "time": "date"}
    clean = exchange.audit(table, **options).log_evidence
    assert exchange.audit(table[table.columns[::-1]], **options).log_evidence == clean
    options = {"forecast": leads[0], "outcome": "y", "time": "date", "known_after": "next"}
    serial = table.assign(date=45292 + np.arange(200))  # Excel's number for 2024-01-01
    assert exchange.audit(serial, **options).log_evidence == exchange.audit(table, **options).log_evidence
