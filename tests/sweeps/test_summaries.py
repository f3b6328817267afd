"""What a sweep's summary and report lead with, and that their words agree with their figures."""

import numpy as np
import pandas as pd
import pytest
from scenes import iid, office, scene
from scipy import stats

import exchange
from exchange.sweeps.columns import AGENT_COLUMNS, COLUMNS
from exchange.sweeps.plan import Plan

SIZE = "agents.me.quantity"


class Buyer(exchange.Agent):
    def __init__(self, quantity=1, fails=False):
        self.quantity, self.fails = quantity, fails

    def act(self, view):
        if self.fails:
            raise RuntimeError("broken")
        view.buy(view.contract("rain"), self.quantity)


def market(**keys):
    return scene(iid(0.3, 0.7), office(spread=0.1), {"name": "me", "kind": Buyer, **keys}, steps=6)


def swept(*arguments, **keys):
    return exchange.Sweep(exchange.sweep(*arguments, **keys, jobs=1))


def test_a_study_leads_with_what_it_is_about():
    study = {"description": "How many?", "about": ["me.volume", "trades"], "scenario": market(count=2), "seeds": 1}
    sweep = swept(study, {SIZE: [1, 3]})
    description, finding, table = sweep.summary().split("\n\n")[:3]
    assert description == "How many?" and "highest" not in sweep.summary()
    assert finding == "The volume of each me runs from 6.0 with me quantity 1, to 18.0 with me quantity 3."
    assert table.splitlines()[2].split() == ["3", "1", "18.0", "12.0"]
    assert list(sweep.figures())[:2] == ["about_me_volume", "about_trades"]


@pytest.mark.parametrize(
    ("about", "words"), [("brer", "'brier'"), ("mee.profit", "'me'"), ("profit", "NAME.profit"), (3, "about")]
)
def test_a_study_about_nothing_is_refused(about, words):
    with pytest.raises(exchange.InputError, match=words):
        exchange.sweep({"about": about, "scenario": market(), "seeds": 1})


def test_the_mean_belief_study_shows_its_price_from_its_folder(tmp_path):
    exchange.sweep("mean_belief", {"agents.trader.risk_aversion": [1]}, jobs=1, out=tmp_path)
    stored = exchange.load(tmp_path)
    assert stored.summary().startswith("Is the price the mean belief?")
    assert stored.finding() == "The last price is 0.750 in every cell."
    page = stored.report(tmp_path / "report.html").read_text()
    assert "2 cells, 1 seed each" in page and "95% intervals" not in page


@pytest.mark.parametrize("name", ["aggregation", "batching", "bayes", "manipulation"])
def test_a_classic_study_names_its_measures_and_repeats_no_cell(name):
    plan = Plan(name, {})
    assert plan.study.about and len({each.fingerprint() for each in plan.bundles}) == len(plan.cells)


def test_a_users_measure_of_agents_is_shown_with_its_interval(tmp_path):
    def seed(result):
        return {"me": result.scenario.top.seed}

    sweep = swept(market(), {SIZE: [1, 2]}, 3, measures={"mine": seed})
    low, high = stats.ttest_1samp([1, 2, 3], 0).confidence_interval()
    for text in sweep.summary(), sweep.report(tmp_path / "report.html").read_text():
        assert "mine of me" in text and f"2.00 ({low:.2f} to {high:.2f})" in text


def ranked(*leads):
    """For each tick, the first entrant's lead over the second on each seed."""
    keys = ["market.tick", SIZE, "seed"]
    rows = pd.MultiIndex.from_product([range(len(leads)), [1, 2], range(5)], names=keys).to_frame(index=False)
    rows.insert(0, "cell", rows.index // 5)
    profit = np.ravel([[each, np.zeros(5)] for each in leads])
    agents = rows.assign(**dict.fromkeys(AGENT_COLUMNS, 0) | {"agent": "me", "group": "me", "rescaled": False})
    results = rows.assign(**dict.fromkeys(["sceptic", *COLUMNS]))
    tables = [each.drop(columns=[] if leads[1:] else "market.tick") for each in (results, agents.assign(profit=profit))]
    return exchange.Sweep(tables[0], agents=tables[1])


def test_a_headline_claims_no_more_than_the_intervals_show():
    narrow, clear = np.array([0, 0, 2, 3, 4]), np.array([3, 4, 5, 6, 7])
    assert 0.05 < stats.ttest_1samp(narrow, 0).pvalue < 0.1
    assert "within chance" in ranked(narrow).finding() and "more than chance" in ranked(clear).finding()
    assert ranked(narrow, clear).finding().endswith("setting of tick. Its lead is within chance in 1 of those 2.")
    assert ranked(clear, clear).finding().endswith("every setting of tick.")


def test_a_sweep_keeps_the_warnings_of_its_runs(tmp_path):
    exchange.sweep(market(cash=5), {SIZE: [1, 1000]}, 2, jobs=1, out=tmp_path)
    sweep = exchange.load(tmp_path)
    share = "Orders were refused in 2 of the 4 runs, and most of all on seed 1 with me quantity 1000."
    assert f"{share} There, 6 orders were refused for lack of collateral. me was last told" in sweep.summary()
    assert sweep.ranking().set_index(SIZE)["refused"].to_dict() == {1: 0, 1000: 6}
    left_open = {"steps": 2, "questions": [{"name": "q", "resolves": 5, "reality": iid(0.5, 0.5)}]}
    assert "valued at their worst" in swept(left_open | {"agents": [{"kind": "noise"}]}, seeds=1).summary()


def test_failed_runs_come_before_the_ranking_with_their_seed():
    finding, failure = swept(market(), {"agents.me.fails": [False, True]}, 2).summary().split("\n\n")[:2]
    assert finding.startswith("2 of the 4 runs failed") and "with me fails True, on seed 1" in failure
