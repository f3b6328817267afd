"""The games and strategies of R."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import scene, script

import exchange
from exchange.theory.moves import IllegalMove
from exchange.theory.randomised import games, sceptics
from exchange.theory.randomised.forecasters import Defensive, Randomised, on_grid
from exchange.theory.randomised.games import BinarySceptic, FiniteSceptic, Mixture, game_one, game_two, honest
from exchange.theory.randomised.sceptics import Average, Doubler, FromTest, LargeNumbers, bins, calibration, contrarian
from exchange_agents.randomised import Binned, RandomisedForecaster


class Steps(BinarySceptic):
    def __init__(self, *stakes):
        self.stakes, self.asked = stakes, 0

    def stake(self, forecast):
        self.asked += 1
        return self.stakes[min(int(forecast * len(self.stakes)), len(self.stakes) - 1)]


class Patchwork(FiniteSceptic):
    """Unrelated bets on each cell of a grid."""

    def __init__(self, arity, rng):
        self.arity, self.table = arity, rng.random((97, arity))

    def tickets(self, forecast):
        return self.table[(7 * forecast).astype(int) @ np.arange(1, self.arity + 1) ** 2 % 97]


@pytest.mark.parametrize("game", [game_two, games.outcome_last])
def test_both_capitals_follow_the_printed_protocol(game):
    rng, sceptic, forecaster = np.random.default_rng(0), Steps(0.5, 0.9, -0.3), Randomised(0.5)
    record = game(sceptic, forecaster, lambda _: rng.integers(2), honest(rng), 200)
    K, F = [1], [1]
    for n, (p, x) in enumerate(zip(record.forecasts, record.outcomes, strict=True), 1):
        P = list(zip(*forecaster.mix(sceptic, n), strict=True))
        bet = forecaster.bet([1 + sceptic.stake(q) * (x - q) for q, _ in P], n)
        f = {q: F[-1] * (factor - 1) for (q, _), factor in zip(P, bet, strict=True)}
        assert sum(chance * f[q] for q, chance in P) <= 0
        K.append(K[-1] + K[-1] * sceptic.stake(p) * (x - p))
        F.append(F[-1] + f[p])
        assert K[-1] <= 1.5 * F[-1]
    assert (record.log_sceptic, record.log_forecaster) == (pytest.approx(np.log(K)), pytest.approx(np.log(F)))


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=30), st.integers(1, 10**8))
def test_equation_3_holds_for_any_step_function_at_a_bounded_cost(stakes, n):
    sceptic, forecaster = Steps(*stakes), Randomised()
    mixture = list(zip(*forecaster.mix(sceptic, n), strict=True))
    assert sceptic.asked <= 45
    for x in (0, 1):
        assert sum(chance * sceptic.stake(p) * (x - p) for p, chance in mixture) <= forecaster.slack(n)


@pytest.mark.parametrize(("arity", "n"), list(product([2, 3, 4, 6], [1, 1000, 100_000])))
def test_equation_3_holds_for_larger_alphabets(arity, n):
    rng, forecaster = np.random.default_rng(arity), Randomised()
    for _ in range(5):
        sceptic = Patchwork(arity, rng)
        mixture = list(zip(*forecaster.mix(sceptic, n), strict=True))
        gains = sum(chance * (sceptic.tickets(p) - sceptic.tickets(p) @ p) for p, chance in mixture)
        assert gains.max() <= forecaster.slack(n)


def test_the_slack_compounds_to_no_more_than_epsilon():
    assert 1.2 < math.prod(1 + Randomised(0.3).slack(n) for n in range(1, 10_000)) < 1.3


def test_honest_draws_follow_the_chances():
    draw = honest(np.random.default_rng(0))
    shares = np.bincount([draw([0.2, 0, 0.5, 0.3]) for _ in range(10_000)]) / 10_000
    assert shares == pytest.approx([0.2, 0, 0.5, 0.3], abs=0.025)  # five standard errors


def test_the_law_of_large_numbers_is_an_average_of_fixed_stakes():
    outcomes = np.random.default_rng(0).random(300) < 0.6
    path = iter(outcomes)
    record = game_one(lambda _: 0.4, LargeNumbers(lambda past, _: len(past.outcomes) % 2), lambda *_: next(path), 300)
    capitals = [np.prod(1 + sign / 2**k * (outcomes[1::2] - 0.4)) for sign in (-1, 1) for k in range(1, 13)]
    assert record.log_sceptic[-1] == pytest.approx(math.log(np.mean(capitals)))


def test_an_average_outlives_a_ruined_member_and_recovers_one_far_behind():
    path = iter([0] * 2000 + [1] * 6000)
    record = game_one(lambda _: 0.5, Average([Steps(2), Steps(1), Steps(0)]), lambda *_: next(path), 8000)
    assert record.log_sceptic[-1] == pytest.approx(2000 * math.log(0.5) + 6000 * math.log(1.5) - math.log(3))


def test_each_forecast_is_in_just_one_bin():
    selected = [[rule(None, p) for rule in bins(4)].index(True) for p in (0, 0.249, 0.25, 0.5, 0.75, 1)]
    assert selected == [0, 0, 1, 2, 3, 3]


def bet_on_draws(chances, bet, draw=0):
    return games.randomisation_subgame(lambda _: (Mixture([0.2, 0.8], chances), bet), lambda _: draw, 1)


@pytest.mark.parametrize(
    ("play", "message"),
    [
        (lambda: game_one(lambda _: 0.5, Steps(2.01), lambda *_: 1, 1), "capital below 0"),
        (lambda: game_one(lambda _: 0.5, Steps(math.nan), contrarian, 1), "capital below 0"),
        (lambda: game_one(lambda _: 0.5, Average([Steps(3), Steps(-3)]), contrarian, 1), "capital below 0"),
        (lambda: game_one(lambda _: 1.5, Doubler(), contrarian, 1), "from 0 to 1"),
        (lambda: game_one(lambda _: 0.5, Doubler(), lambda *_: 0.5, 1), "Reality's move"),
        (lambda: game_one(lambda _: 0.5, LargeNumbers(lambda *_: 9), contrarian, 1), "selection rule"),
        (lambda: game_one(lambda _: 0.3, FromTest(lambda _: True, [0.5], 1), contrarian, 1), "not on the test's grid"),
        (lambda: games.forecasting_subgame(Doubler(), Defensive(), contrarian, 1), r"jumps at 0\.5"),
        (lambda: bet_on_draws([0.5, 0.5], [1.2, 0.81]), "must not favour him"),
        (lambda: bet_on_draws([0.5, 0.5], [2.1, -0.1]), "0 or more"),
        (lambda: bet_on_draws([0.5, 0.4], [1, 1]), "sum of 1"),
        (lambda: bet_on_draws([0.5, 0.5], [1, 1], draw=2), "Random Number Generator"),
    ],
)
def test_illegal_moves_name_their_cause(play, message):
    with pytest.raises(IllegalMove, match=message):
        play()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Randomised(0), "epsilon"),
        (lambda: Average([Doubler()] * 2), "listed twice"),
        (lambda: on_grid(Doubler(), [0.2, 0.8]), "rise from 0 to 1"),
        (lambda: FromTest(lambda _: False, [0.5], 2), "never rejects"),
        (lambda: FromTest(lambda _: True, [0.4, 0.5], 30), "5,000,000"),
        (lambda: sceptics.tents(1), "at least 2"),
    ],
)
def test_bad_settings_name_their_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


class Stepped(Binned):
    def strategy(self):
        return Steps(0.9, -0.3)


class Defender(RandomisedForecaster):
    def strategy(self):
        return Steps(0.9, -0.3)


@pytest.mark.parametrize("outcome", [0, 1])
def test_on_the_exchange_the_declared_sceptic_expects_no_gain(outcome):
    """He buys 0.9 at the quote below 0.5 and sells 0.3 at the one above, so they come a quarter and three quarters."""
    agents = {"kind": f"{__name__}:Defender"}, {"kind": f"{__name__}:Stepped"}
    run = exchange.run(scene(script(*[outcome] * 400), *agents, tick=0.1))
    factors = np.exp(np.diff(run.evidence["log_evidence"], prepend=0))
    announced = run.forecasts.loc[run.forecasts["prefix"] == "rain", "probability"].to_numpy()[:400]
    bought = announced < 0.5
    assert announced == pytest.approx(np.where(bought, 0.45, 0.55))
    assert factors == pytest.approx(1 + np.where(bought, 0.9, -0.3) * (outcome - 0.5), abs=1e-5)
    assert bought.mean() == pytest.approx(0.25, abs=5 * math.sqrt(0.25 * 0.75 / 400))


def test_the_agents_follow_the_strategy_that_they_declare():
    path = (np.random.default_rng(0).random(200) < 0.7).astype(int).tolist()
    run = exchange.run(scene(script(*path), {"kind": "randomised", "bins": 3}, {"kind": "binned", "bins": 3}))
    announced = run.forecasts.loc[run.forecasts["prefix"] == "rain", "probability"].tolist()
    outcomes = iter(path)
    record = game_one(lambda past: announced[len(past.outcomes)], calibration(bins(3)), lambda *_: next(outcomes), 200)
    assert run.evidence["ideal_log_evidence"].tolist() == pytest.approx(record.log_sceptic[1:], abs=1e-9)
    assert np.mean(announced) == pytest.approx(np.mean(path), abs=0.05)


@pytest.mark.parametrize(
    ("keys", "market", "message"), [({}, {"horizon": 2}, "one step"), ({"spread": 0.1}, {}, "tick")]
)
def test_the_randomised_agent_refuses_what_would_void_its_guarantee(keys, market, message):
    with pytest.raises((exchange.AgentError, exchange.InputError), match=message):
        exchange.run(scene(script(0), {"kind": "randomised", **keys}, **market))
