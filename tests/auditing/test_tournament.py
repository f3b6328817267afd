"""Many forecasters in one file."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import binom, false_discovery_control, norm

import exchange
from exchange.auditing import brier
from exchange.auditing.tournament import discoveries

OPTIONS = {"forecast": "p", "outcome": "y", "time": "t", "event": "e", "forecaster": "who"}


def contest(said, y, t):
    return pd.concat(
        pd.DataFrame({"who": who, "e": np.arange(len(y)), "t": t, "p": p, "y": y}) for who, p in said.items()
    )


@given(st.lists(st.floats(-3, 8), min_size=1, max_size=12))
def test_e_bh_is_benjamini_hochberg_on_the_reciprocals(logs):
    adjusted = false_discovery_control(np.exp(-np.array(logs)).clip(max=1))
    assert sorted(discoveries(np.array(logs), 0.05)) == np.flatnonzero(adjusted <= 0.05).tolist()


@given(st.floats(0, 30), st.floats(0, 50), st.floats(0.5, 5))
def test_the_mixture_is_its_integral(total, variance, rho):
    def integrand(bet, total, variance):
        psi = (-math.log1p(-2 * bet) - 2 * bet) / 4
        return math.exp(bet * total - psi * (variance + rho)) / (1 - 2 * bet)

    top, bottom = (quad(integrand, 0, 0.5, pair)[0] for pair in ((total, variance), (0, 0)))
    assert brier.log_mixture(np.array([total]), np.array([variance]), rho)[0] == pytest.approx(
        math.log(top / bottom), abs=1e-4
    )


def test_flawed_forecasters_are_rejected_and_ranked_last(tmp_path):
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 1.5, 1500)
    y = rng.random(1500) < expit(odds)
    said = {
        "<b>bold</b>": expit(3 * odds),
        "right": expit(odds),
        "=vague": np.full(1500, 0.5),
        "biased": expit(odds + 1),
    }
    found = exchange.audit(contest(said, y, np.arange(1500)), **OPTIONS, known_after="next", out=tmp_path / "out")
    scores = {who: np.mean((p - y) ** 2) for who, p in said.items()}
    assert found.rejected == {"<b>bold</b>", "biased"} and "2 of 4 forecasters are rejected" in found.summary()
    assert found.verdicts["forecaster"].tolist() == sorted(scores, key=scores.get)
    assert found.verdicts["brier"].tolist() == pytest.approx(sorted(scores.values()))
    for row in found.comparisons.itertuples():
        assert row.difference == pytest.approx(scores[row.first] - scores[row.second])
        assert found.difference(row.first, row.second).iloc[-1].tolist() == pytest.approx(row[3:])
        assert row.high < 0 or row.first != "right"
    alone = exchange.audit(contest({"right": said["right"]}, y, np.arange(1500)), forecast="p", outcome="y", time="t")
    assert found.audit("right").log_evidence == alone.log_evidence
    assert json.loads((tmp_path / "out/audit.json").read_text())["forecasters"]["biased"]["rejected"] is True
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Ranking" in page and "<b>bold" not in page


def test_a_ranking_allows_for_who_answered_the_easy_questions():
    y = np.arange(200) % 2
    easy = np.arange(200) < 100
    sharp = np.where(easy, 0.1 + 0.8 * y, 0.4 + 0.2 * y)
    table = contest({"all": sharp, "picky": np.where(easy, 0.2 + 0.6 * y, np.nan)}, y, np.arange(200))
    verdicts = exchange.audit(table, **OPTIONS, independent=True).verdicts
    assert verdicts["forecaster"].tolist() == ["all", "picky"] and verdicts["brier"][0] > verdicts["brier"][1]


def test_many_right_forecasters_are_seldom_rejected():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(15):
        clues = rng.normal(size=(12, 150))
        said = {str(who): norm.cdf(own / math.sqrt(11)) for who, own in enumerate(clues)}
        alarms += bool(
            exchange.audit(contest(said, clues.sum(axis=0) > 0, np.arange(150)), **OPTIONS, known_after="next").rejected
        )
    assert alarms <= binom.isf(0.001, 15, 0.05)


def misses(rng, together, ahead, rounds=300):
    """Whether the interval ever misses, when each outcome is one of several that overlap or come together."""
    t = np.arange(rounds).repeat(together)
    known = rng.normal(0, 1, len(t)) + np.sin(t / 40)
    noise = np.convolve(rng.normal(size=rounds + ahead), np.ones(ahead + 1), "valid")[t] / math.sqrt(ahead + 1)
    truth, first, second = norm.cdf(known), norm.cdf(known + 0.5), norm.cdf(0.5 * known - 0.4)
    table = contest({"a": first, "b": second}, known + noise > 0, t)
    path = exchange.audit(table, **OPTIONS, known_after=ahead).difference("a", "b")
    expected = (((first - truth) ** 2 - (second - truth) ** 2).cumsum() / np.arange(1, len(t) + 1))[
        path["questions"] - 1
    ]
    return bool(((expected < path["low"]) | (expected > path["high"])).any())


@pytest.mark.parametrize(("together", "ahead"), [(1, 0), (5, 0), (1, 6)])
def test_the_interval_covers_at_all_times(together, ahead):
    rng = np.random.default_rng(0)
    assert sum(misses(rng, together, ahead) for _ in range(20)) <= binom.isf(0.001, 20, 0.05)
