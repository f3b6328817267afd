"""Price histories as quotes, and the shadow account's evidence against them."""

import math
import tomllib
from itertools import product

import numpy as np
import pytest
from real_files import DATA, documented, needs_files
from scipy.optimize import linprog

import exchange
from exchange.sim.shadow import most_worth

KALSHI = "timestamp,bid_close,ask_close\n2024-01-03,70,100\n2024-01-01,40,50\n2024-01-02,55,60\n"
PREDICTIT = "ContractName,Date,CloseSharePrice,TradeVolume\n" + "".join(
    f"{name},1/{day}/2020 12:00:00 AM,${price},{volume}\n"
    for name, day, price, volume in [("yes", 13, 0.6, 5), ("no", 13, 0.45, 5), ("yes", 14, 0.6, 0), ("no", 14, 0.5, 1)]
)


class Script(exchange.Agent):
    """Notes the quotes on the first outcome at each row, and does what its script says."""

    def __init__(self, *turns):
        self.turns, self.seen = list(turns), []

    def act(self, view):
        first = view.contracts()[0]
        self.seen.append((view.bid(first), view.ask(first)))
        if self.turns:
            self.turns.pop(0)(view, first)


def replay(path, agents, outcome="yes", outcomes=("yes", "no"), horizon=1, **keys):
    scenario = {
        "market": {"outcomes": list(outcomes), "horizon": horizon},
        "reality": {"kind": "known", "outcome": outcome},
        "agents": [{"name": "market", "kind": "recorded", "path": path, **keys}, *agents],
    }
    return exchange.run(scenario)


@pytest.fixture
def kalshi(tmp_path):
    def run(*agents, text=KALSHI, **keys):
        (tmp_path / "a.csv").write_text(text)
        return replay(tmp_path / "a.csv", agents, **{"format": "kalshi", "rest": "no", **keys})

    return run


def sceptic(*turns, **keys):
    return {"name": "me", "kind": Script(*turns), "sceptic": True, "cash": 100, **keys}


def test_positions_are_marked_at_the_bid_and_then_settled(kalshi):
    run = kalshi(sceptic(lambda view, yes: view.buy(yes, 100), lambda view, yes: view.sell(yes, 50)))
    assert run.agents["me"].seen == [(0.4, 0.5), (0.55, 0.6), (0.7, None)]
    assert np.exp(run.evidence_by_row["log_evidence"]).tolist() == pytest.approx([1, 0.5 + 0.55, 0.775 + 0.35])
    assert run.findings[0].log_evidence == pytest.approx(math.log(1.275))


def test_closes_above_1_are_asks_only_and_a_day_with_no_trade_has_no_quote(kalshi):
    run = kalshi(sceptic(), text=PREDICTIT, format="predictit", rest=None)
    assert run.agents["me"].seen == [(None, 0.6), (None, None)]


def test_a_bargain_is_profit_and_not_evidence(kalshi):
    careless = {"name": "careless", "kind": Script(lambda view, yes: view.sell(yes, 1000, 0.41))}
    run = kalshi(careless, sceptic(lambda view, yes: view.buy(yes, 100)))
    assert (run.findings[0].profit, math.exp(run.findings[0].log_evidence)) == pytest.approx((59, 1.5))
    careless["kind"] = Script(lambda view, yes: view.sell(yes, 1000, 0.41))
    run = kalshi(careless, sceptic(lambda view, yes: view.buy(yes, 240)))
    assert math.isnan(run.findings[0].log_evidence) and "could not have paid" in run.summary()


def test_costs_count_and_deposits_do_not(kalshi):
    run = kalshi(sceptic(lambda view, yes: (view.deposit(500), view.buy(yes, 100)), reserve=500), spread=0.1)
    assert math.exp(run.findings[0].log_evidence) == pytest.approx(1.45)


def test_the_mean_is_at_most_1_when_the_truth_hides_inside_the_quotes(kalshi):
    """The truth starts at the ask of 0.5 and moves to 0.3 or 0.7, so buying at the ask is a fair bet, and no better."""
    mean = 0
    for truth, outcome in product([30, 70], ["yes", "no"]):
        text = f"timestamp,bid_close,ask_close\n1,30,50\n2,{truth - 20},{truth}\n"
        believer = {"kind": "kelly", "belief": {"kind": "iid", "probabilities": [0.9, 0.1]}}
        evidence = math.exp(kalshi(believer, text=text, outcome=outcome).findings[0].log_evidence)
        assert abs(evidence - 1) > 0.5
        mean += evidence * (truth if outcome == "yes" else 100 - truth) / 200
    assert mean == pytest.approx(1, abs=1e-6)


def test_the_worth_of_positions_matches_a_linear_programme():
    rng = np.random.default_rng(0)
    for _ in range(30):
        truth, positions = rng.dirichlet(np.ones(4)), rng.normal(size=4)
        bids, asks = (truth - rng.random(4) / 4).clip(0), (truth + rng.random(4) / 4).clip(0, 1)
        best = linprog(-positions, A_eq=np.ones((1, 4)), b_eq=[1], bounds=np.c_[bids, asks])
        assert most_worth(positions, bids, asks) == pytest.approx(-best.fun)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rest": None}, "agents.market.rest: a Kalshi file has one contract"),
        ({"horizon": 2}, "`market.horizon` must be 1"),
        ({"outcome": "maybe"}, "reality.outcome"),
        ({"format": "iowa"}, "no column 'Date'"),
        ({"text": KALSHI.replace("55", "65")}, "line 4.*bid above its ask"),
        ({"text": KALSHI.replace("01-03", "01-02")}, "line 4.*same time"),
        ({"text": PREDICTIT.replace("yes", "yess"), "format": "predictit"}, "no contract 'yes'; did you mean 'yess'"),
        ({"text": PREDICTIT.replace("/13", "/3").replace("/14", "/4"), "format": "predictit"}, "set `dates`"),
    ],
)
def test_messages(kalshi, keys, message):
    with pytest.raises(exchange.InputError, match=message):
        kalshi(**keys)


@needs_files
@pytest.mark.parametrize(("name", "outcomes", "keys", "rows"), documented("recorded.md"))
def test_documented_files(name, outcomes, keys, rows):
    settings = tomllib.loads(f"outcomes = {outcomes}\nkeys = {{ {keys} }}")
    outcomes = settings["outcomes"]
    belief = {"kind": "iid", "probabilities": [0.9] + [0.1 / (len(outcomes) - 1)] * (len(outcomes) - 1)}
    run = replay(DATA / name, [{"kind": "kelly", "belief": belief}], outcomes[0], outcomes, **settings["keys"])
    assert len(run.evidence_by_row) == int(rows) and run.findings[0].log_evidence > 0
