"""Every claim holds with its own players, and fails with a broken one."""

import inspect
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from exchange.cli.main import app
from exchange.theory import claims
from exchange.theory.diachronic import protocols, spaces
from exchange.theory.diachronic.coherence import Arbitrageur
from exchange.theory.diachronic.decisions import RegretSceptic, bayes
from exchange.theory.randomised.forecasters import Randomised
from exchange.theory.randomised.games import Mixture
from exchange.theory.randomised.sceptics import Average, FromTest, contrarian
from exchange_scenarios.claims import CLAIMS
from exchange_scenarios.claims.common import erratic, wavy


class Stubborn(Randomised):
    """Always says that the outcomes are equally likely, and never bets on the draw."""

    def mix(self, sceptic, n):
        return Mixture([0.5 if sceptic.arity == 2 else np.full(sceptic.arity, 1 / sceptic.arity)], [1.0])

    def bet(self, factors, n):
        return [1.0]


class EvenOdds(Randomised):
    """Has the right forecasts, and the wrong chances."""

    def mix(self, sceptic, n):
        forecasts = super().mix(sceptic, n).forecasts
        return Mixture(forecasts, [1 / len(forecasts)] * len(forecasts))


class FixedWeights(Average):
    def update(self, forecast, outcome):
        for member in self.members:
            member.update(forecast, outcome)


class Timid(FromTest):
    def stake(self, forecast):
        return super().stake(forecast) / 2

    def update(self, forecast, outcome):
        self.funds *= self.factors(forecast)[outcome]
        self.past += ((forecast, outcome),)


def peeking(space, point, sceptic):
    """The sceptic knows the next outcome, which the forecaster does not."""

    def bet(turn):
        ahead = np.eye(2)[space.outcomes[point, len(turn.history)]]
        return ahead.repeat(len(turn.forecast) // 2) * turn.capital

    return space.play(point, bet)


def fickle(arity, gain):
    """Takes each step's arbitrage afresh, and so sells the last one at whatever the prices are."""
    return lambda *seen: Arbitrageur(arity, gain)(*seen)


def halved(turn):
    return wavy(turn) / 2


BROKEN = {
    "tickets": {"sceptic": lambda truth: wavy},
    "one_step_suffices": {"bayesian": lambda arity, steps, _: erratic(np.random.default_rng(0), arity, steps)},
    "split": {"forecaster": lambda history, depth: [0.15, 0.35, 0.15, 0.35] if depth == 2 else [0.3, 0.7]},
    "merged": {"sceptic": halved},
    "limited_horizon": {"sceptic": halved},
    "riskless": {"portfolio": (0, 1000, 0, 0, -1000, -999)},
    "final_futures": {"operation": lambda *move: protocols.shift(*move[:-1], move[-1] / 2)},
    "hidden_conditioning": {"embed": lambda *play: (spaces.as_conditioning(*play)[0], 0)},
    "martingale": {"play": peeking},
    "portfolio": {"hedge": lambda forecast, *_: (np.ones(len(forecast)), 1.0)},
    "bayes_is_best": {"strategy": lambda turn, losses: bayes(turn, 1 - losses)},
    "regret_is_evidence": {"sceptic": lambda steps, horizon, _: RegretSceptic(steps, horizon, 0.9)},
    "horizon_is_essential": {"rival": bayes},
    "regret_of_order_root": {"rival": bayes},
    "regret_in_the_tail": {"rival": bayes},
    "large_numbers": {"believed": (0.2, 0.3)},
    "large_numbers_are_tight": {"block": 5},
    "two_pictures": {"convert": lambda shares, quote: shares * quote.capital},
    "universal": {"sceptic": lambda: lambda quote: [0.5, 0.5]},
    "strong_coherence": {"reality": lambda turn, wealth: turn.given_next(wealth).argmax()},
    "sure_gain": {"sceptic": fickle},
    "degree": {"sceptic": lambda arity, gain: Arbitrageur(arity, gain / 2)},
    "hidden_by_spread": {"half_spread": 9},
    "marked_out": {"later_price": 600},
    "reality_can_save_forecaster": {"reality": contrarian},
    "reality_can_ruin_forecaster": {"reality": lambda *_: 1},
    "averaging": {"average": FixedWeights},
    "generator_is_tested": {"generator": lambda rng: lambda chances: int(rng.random() < 0.65)},
    "randomised": {"forecaster": EvenOdds},
    "larger_alphabet": {"forecaster": Stubborn},
    "outcome_after_draw": {"neutral": contrarian},
    "bins_beat_determinism": {"reality": lambda forecast, stake: int(stake <= 0)},
    "defensive": {"forecaster": lambda epsilon: lambda sceptic, n: 0.5},
    "selection_rules": {"forecaster": Stubborn},
    "backward_induction": {"sceptic": Timid},
    "corollary_1": {"mix": lambda sceptic, grid: Mixture([0.5], [1.0])},
    "spread_repairs_grid": {"quote": lambda position, ticks: Mixture([(0.5, 0.51)], [1.0])},
    "convergence": {"fees": 0.001},
    "randomised_agent": {"forecaster": {"kind": "forecaster", "model": {"kind": "iid", "probabilities": [0.5, 0.5]}}},
}
SHORT = {"rounds": 1000, "steps": 300}  # the command plays the long games in full
EVERY_CLAIM = pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.check.__name__)


def verify(claim, **players):
    sizes = {key: size for key, size in SHORT.items() if key in inspect.signature(claim.check).parameters}
    return claim.verify(2, **sizes, **players)


@EVERY_CLAIM
def test_the_claim_holds(claim):
    finding = verify(claim)
    assert finding.holds, finding


@EVERY_CLAIM
def test_a_broken_player_fails_it(claim):
    finding = verify(claim, **BROKEN[claim.check.__name__])
    assert not finding.holds, finding


def test_the_command_finds_the_claims():
    assert claims.registered() == CLAIMS


@pytest.mark.parametrize("holds", [True, False])
def test_the_command_reports_each_row_and_fails_if_one_does(holds, monkeypatch):
    def draw(rng):
        return claims.Finding("[any]", str(rng.integers(10**9)), np.bool_(holds))

    monkeypatch.setattr(claims, "registered", lambda: [CLAIMS[0], claims.Claim("X 1", "A draw", draw)])
    table, *listed = (
        CliRunner().invoke(app, ["reproduce", *words]) for words in ([], ["--json"], ["--json", "--seed=5"])
    )
    first, second = (json.loads(each.stdout[each.stdout.index("[{") :])[1] for each in listed)
    assert {each.exit_code for each in [table, *listed]} == {int(not holds)}
    assert first == {"claim": "X 1: A draw", "expected": "[any]", "measured": first["measured"], "holds": holds}
    assert first["measured"] in table.stdout and second["measured"] != first["measured"]
    assert f"{1 + holds} of 2 claims hold" in table.stdout and "[any]" in table.stdout
