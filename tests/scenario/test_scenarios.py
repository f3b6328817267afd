"""Scenario files: one message for each mistake, with the file, the key and the cause."""

import re

import pytest

import exchange
from exchange import InputError

GOOD = """
steps = 5
[market]
outcomes = ["dry", "rain"]
tick = 0.001
[reality]
kind = "iid"
probabilities = [0.4, 0.6]
[[agents]]
name = "office"
kind = "forecaster"
model = { kind = "iid", probabilities = [0.5, 0.5] }
spread = 0.02
[[agents]]
name = "kelly"
kind = "kelly"
belief = { kind = "markov" }
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps", "stpes", "stpes: unknown key; did you mean 'steps'?"),
        ("steps = 5", "", "steps: this key is required"),
        ("steps = 5", "steps = 0", "steps: expected a whole number >= 1, got 0"),
        ("steps = 5", 'steps = "5"', "steps: expected a whole number, got '5'"),
        ("steps = 5", "steps = 5\nformat = 99", "format: this version reads formats up to 2"),
        ("steps = 5", "steps = ", "not valid TOML: Invalid value (at line 2"),
        ("tick", "tik", "market.tik: unknown key; did you mean 'tick'?"),
        ("0.001", "0.003", "market: tick must divide 1"),
        ("tick = 0.001", 'margin = ["full"]', "market.margin: expected text, got a list"),
        ("tick = 0.001", 'margin = "ful"', "market.margin: 'ful' is not allowed; did you mean 'full'?"),
        ("tick = 0.001", 'venue = "kalsi"', "market.venue: 'kalsi' is not allowed; did you mean 'kalshi'?"),
        ("tick = 0.001", "fees.taker_rate = 7", "market.fees.taker_rate: must be from 0 to 0.25"),
        ("tick = 0.001", "fees.taker = 0.07", "market.fees.taker: unknown key; did you mean 'taker_rate'?"),
        (
            "tick = 0.001",
            'margin = "leveraged"\nmaintenance_margin = 0.9',
            "market.maintenance_margin: must be from 0 to the initial",
        ),
        ("steps = 5", "steps = 5\nsettlement.prices = [0.5, 0.6]", "settlement.prices: the prices sum to 1.1"),
        ("tick = 0.001", "taker_rate = 0.07", "market.taker_rate: unknown key; did you mean 'fees.taker_rate'?"),
        ("tick = 0.001", "horizon = 40", "market.horizon: the tree has 2,199,023,255,550 contracts"),
        ("[0.4, 0.6]", "[0.4, 0.5]", "reality.probabilities: the probabilities sum to 0.9, and must sum to 1"),
        ("[0.4, 0.6]", "[1.0]", "reality.probabilities: needs 2 probabilities, and has 1"),
        ("[0.4, 0.6]", "[40, 60]", "reality.probabilities[0]: expected a number <= 1.0"),
        ("spread", "sprad", "agents.office.sprad: unknown key; did you mean 'spread'?"),
        ("0.02", "nan", "agents.office.spread: expected a number, got nan"),
        ("0.02", "true", "agents.office.spread: expected a number, got true"),
        ("0.02", "0.02\ncash = 0.00001", "agents.office.cash: 1e-05 is not a multiple of the money unit"),
        ('"markov" }', '"markov" }\nagainst = "ofice"', "agents.kelly.against: no such forecaster; did you mean"),
        ("0.02", "0.02\nwake_on = ['fills']", "agents.office.wake_on[0]: 'fills' is not allowed; did you mean 'fill'?"),
        ("0.02", "0.02\njitter = 0.1", "agents.office.jitter: is added to `latency`"),
        ("steps = 5", "steps = 5\nnews = [{accuracy = 1, to = ['kely']}]", "news[0].to: no agent 'kely'; did you mean"),
        ("0.02", "0.02\ncount = 0", "agents.kelly: a sceptic needs a forecaster"),
        ('kind = "kelly"', 'kind = "Kely"', "agents.kelly.kind: unknown kind 'Kely'; did you mean 'kelly'?"),
        ('kind = "kelly"', 'kind = "nowhere.py:A"', "agents.kelly.kind: there is no file"),
        ('kind = "kelly"', "", "agents.kelly: needs a `kind`"),
        ('name = "kelly"', 'name = "office"', "agents.office.name: the name 'office' is taken"),
        (
            '"markov" }',
            '"markov" }\nlookahead = 2',
            "agents.kelly.lookahead: is 2, and must be from 1 to market.horizon",
        ),
        ('"markov" }', '"markov" }\nstake = 1e13', "agents.kelly.stake: at most"),
        ('"markov" }', '"markov", ordr = 1 }', "agents.kelly.belief.ordr: unknown key; did you mean 'order'?"),
        (
            '"markov" }',
            '"markov", transitions = [[1, 0], [1, 1]] }',
            "belief.transitions[1]: the probabilities sum to 2",
        ),
        ('{ kind = "markov" }', '"markov"', "agents.kelly.belief: expected a table, got 'markov'"),
        ('"markov"', '"csv"', "agents.kelly.belief.kind: 'csv' cannot serve here: it can only be Reality"),
        ('belief = { kind = "markov" }', "", "agents.kelly.belief: this key is required"),
    ],
)
def test_mistakes(tmp_path, old, new, message):
    path = tmp_path / "test.toml"
    path.write_text(GOOD.replace(old, new, 1))
    with pytest.raises(InputError) as error:
        exchange.run(path)
    assert str(error.value).startswith(f"{path}: ")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("key", "message"), [("agents.ofice.spread", "did you mean 'office'"), ("steps.more", "steps is not a table")]
)
def test_bad_overrides(key, message):
    with pytest.raises(InputError, match=message):
        exchange.run("coin", set={key: 1})


def test_an_unknown_scenario_suggests_a_shipped_one():
    with pytest.raises(InputError, match="did you mean 'seattle'"):
        exchange.run("seatle")


MINE = """
from __future__ import annotations
from exchange import Agent

class Cheap(Agent):
    def __init__(self, below: float = 0.4, quantity=10):
        self.below, self.quantity = below, quantity

    def act(self, view):
        rain = view.contract("rain")
        if (ask := view.ask(rain)) is not None and ask < self.below:
            view.buy(rain, quantity=self.quantity, price=ask)
        1 / (view.step - 7)
"""


@pytest.fixture
def with_mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "test.toml").write_text(GOOD + '[[agents]]\nname = "me"\nkind = "mine.py:Cheap"\nbelow = 0.6')
    return tmp_path / "test.toml"


def test_a_users_class_gets_its_keys(with_mine):
    trades = exchange.run(with_mine, set={"agents.me.quantity": 3}).trades
    assert trades.loc[trades["taker"] == "me", ["price", "quantity"]].to_numpy().tolist() == [[0.51, 3]] * 5
    with pytest.raises(InputError, match=r"agents\.me\.below: expected a number, got 'x'"):
        exchange.run(with_mine, set={"agents.me.below": "x"})


def test_a_users_exception_comes_with_its_own_traceback(with_mine):
    with pytest.raises(exchange.AgentError, match=r"me failed at step 7 \(seed 3\)") as error:
        exchange.run(with_mine, seed=3, set={"steps": 9})
    assert 'mine.py", line 13' in str(error.value) and "simulation.py" not in str(error.value)


def test_a_run_folder_runs_again_without_the_original_files(with_mine, tmp_path):
    first = exchange.run(with_mine, seed=5, set={"agents.me.count": 2}, out=tmp_path / "out")
    (tmp_path / "mine.py").unlink()
    assert exchange.run(tmp_path / "out").digest == first.digest


def test_an_override_finds_files_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("mm\n0\n3\n")
    assert exchange.run("seattle", set={"reality.path": "mine.csv", "reality.column": "mm"}).steps == 2


class Persistence(exchange.Forecaster):
    def forecast(self, view):
        return [0.33, 0.67] if view.last_outcome == "rain" else [0.76, 0.24]


def test_a_forecaster_of_the_next_outcome_is_told_once_how_to_fit_a_longer_horizon():
    mine = {"steps": 30, "agents.office.kind": Persistence}
    with pytest.raises(exchange.AgentError, match="the horizon is 3") as failure:
        exchange.run("seattle", set=mine)
    mine |= dict.fromkeys(re.findall(r"--set (\S+)=1", str(failure.value)), 1)
    result = exchange.run("seattle", set=mine)
    assert result.steps == 30 and result.agents["office"].spread == 0.02
    with pytest.raises(InputError, match=r"office\.model: unknown key"):
        exchange.run("seattle", set=mine | {"agents.office.model.probabilities": [0.5, 0.5]})


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("edge", "'agents.sniper.edge'"),
        ("tick", "'market.tick'"),
        ("cash", "'agents.maker.cash' or 'agents.sniper.cash'"),
    ],
)
def test_a_key_without_its_table_is_pointed_there(key, meant):
    with pytest.raises(InputError, match=f"did you mean {meant}"):
        exchange.sweep("race", {key: [0.01, 0.1]}, 1)
