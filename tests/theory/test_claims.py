"""Every claim holds with its own players, and fails with a broken one."""

import inspect
import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from exchange.cli.main import app
from exchange.theory import claims
from exchange.theory.diachronic import protocols, spaces
from exchange.theory.diachronic.coherence import Arbitrageur, play_incoherent
from exchange.theory.diachronic.decisions import RegretSceptic, bayes
from exchange.theory.diachronic.large_numbers import deviation_bound
from exchange.theory.layout import layout
from exchange.theory.randomised.forecasters import Randomised, on_grid, one_tick_quote
from exchange.theory.randomised.games import Mixture
from exchange.theory.randomised.sceptics import Average, FromTest, contrarian
from exchange_agents.randomised import RandomisedForecaster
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
        return evenly(super().mix(sceptic, n))


def likeliest(mixture):
    return Mixture([mixture.forecasts[np.argmax(mixture.chances)]], [1.0])


def evenly(mixture):
    return Mixture(mixture.forecasts, [1 / len(mixture.forecasts)] * len(mixture.forecasts))


class NoDraws(Stubborn):
    """Follows Sceptic as he should, but always takes the likeliest forecast."""

    def mix(self, sceptic, n):
        return likeliest(Randomised.mix(self, sceptic, n))


class NoDrawnQuotes(RandomisedForecaster):
    def forecast(self, view):
        follower = self.follow(view.history)
        quotes = one_tick_quote(lambda bid, ask: follower.position((bid + ask) / 2, bid, ask), round(1 / view.tick))
        follower.pending = len(view.history), sum(likeliest(quotes).forecasts[0]) / 2
        return [1 - follower.pending[1], follower.pending[1]]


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


def conditioning_only(forecast, revisions, values):
    """Hedges against the first revision alone."""
    return spaces.superhedge(forecast, [each[:1] for each in revisions], [each[:1] for each in values])


def cash_only(forecast, revisions, values):
    """Holds the most that each outcome could call for, and so never bets on a revision."""
    tickets = np.max(values, axis=1).repeat(len(forecast) // len(values))
    return tickets, tickets @ forecast


def convex(forecasts, outcomes):
    """A martingale if Forecaster conditions. News raises its mean."""
    rows = [(forecasts[n].reshape(2, -1)[y], forecasts[n + 1]) for n, y in enumerate(outcomes)]
    return np.prod([(new**2 / old).sum() * old.sum() for old, new in rows])


def mispriced_futures(arity, steps, forecaster, sceptic, reality):
    """Protocol B.1, except that one contract starts a tenth of a cent too dear."""

    def prices(history, depth):
        quoted = layout(arity, depth).prices(forecaster(history, depth))
        quoted[-1] += 0.001 * (depth == steps)
        return quoted

    def turn(history):
        return SimpleNamespace(history=history, depth=steps - len(history))

    gains = play_incoherent(
        arity,
        steps,
        prices,
        lambda history, *_: sceptic(turn(history)),
        lambda history, _: reality(turn(history), None),
    )
    return SimpleNamespace(capital=1 + gains)


def ramp(start, width):
    """Equation 39 has a start of 1 and a width of 1."""
    return lambda x, terms, total, alpha: np.clip((x - total / terms + start * alpha) / (width * terms * alpha), 0, 1)


def off_rate(factor):
    return lambda steps, horizon, epsilon: RegretSceptic(steps, horizon, epsilon ** (factor**2))


def sometimes_bayes(turn, losses):
    return 1 if len(turn.history) >= 8 else bayes(turn, losses)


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
    "martingale_is_capital": {"process": convex},
    "one_space_is_not_enough": {"hedge": conditioning_only},
    "upper_expectation": {"event": np.greater},
    "portfolio": {"hedge": lambda forecast, *_: (np.ones(len(forecast)), 1.0)},
    "bayes_is_best": {"strategy": lambda turn, losses: bayes(turn, 1 - losses)},
    "regret_is_evidence": {"sceptic": lambda steps, horizon, _: RegretSceptic(steps, horizon, 0.9)},
    "horizon_is_essential": {"rival": bayes},
    "regret_of_order_root": {"rival": bayes},
    "regret_in_the_tail": {"rival": bayes},
    "regret_bound_is_tight": {"constant": 1.5},
    "aggregation": {"ramp": ramp(1, 1.01)},
    "large_numbers": {"believed": (0.1, 0.05)},
    "mean_errors_vanish": {"horizon": lambda steps: steps // 100},
    "large_numbers_are_tight": {"block": 5},
    "two_pictures": {"convert": lambda shares, quote: shares * quote.capital},
    "universal": {"sceptic": lambda: lambda quote: [0.5, 0.5]},
    "strong_coherence": {"reality": lambda turn, wealth: turn.given_next(wealth).argmax()},
    "futures_are_coherent": {"protocol": mispriced_futures},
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
NEARLY_RIGHT = [
    ("martingale_is_capital", "hedges one revision", {"hedge": conditioning_only}),
    ("martingale_is_capital", "ignores revisions", {"hedge": cash_only}),
    ("upper_expectation", "is not the cheapest hedge", {"hedge": cash_only}),
    ("bayes_is_best", "ignores the forecast", {"strategy": lambda turn, losses: losses.mean(axis=1).argmin()}),
    (
        "bayes_is_best",
        "squares the forecast",
        {"strategy": lambda turn, losses: bayes(replace(turn, forecast=turn.forecast**2), losses)},
    ),
    ("regret_is_evidence", "bets a fifth too little", {"sceptic": off_rate(0.8)}),
    ("regret_is_evidence", "bets a quarter too much", {"sceptic": off_rate(1.25)}),
    ("regret_in_the_tail", "misses four blocks", {"rival": sometimes_bayes}),
    ("regret_in_the_tail", "has the power 1/2", {"power": 0.5}),
    ("regret_in_the_tail", "has no divisor", {"divisor": 1}),
    ("regret_bound_is_tight", "misses four blocks", {"rival": sometimes_bayes}),
    ("aggregation", "starts late", {"ramp": ramp(0.99, 1)}),
    ("aggregation", "is larger than it need be", {"ramp": ramp(1.01, 1)}),
    ("aggregation", "stops short of 1", {"ramp": lambda *given: np.minimum(ramp(1, 1)(*given), 0.99)}),
    ("large_numbers_are_tight", "has the constant 2", {"constant": 2}),
    ("selection_rules", "never draws", {"forecaster": NoDraws}),
    ("corollary_1", "never draws", {"mix": lambda *given: likeliest(on_grid(*given))}),
    ("corollary_1", "draws evenly", {"mix": lambda *given: evenly(on_grid(*given))}),
    ("corollary_1", "has less slack", {"gaps": 0.49}),
    ("spread_repairs_grid", "quotes wide", {"quote": lambda position, ticks: Mixture([(0.0, 1.0)], [1.0])}),
    ("randomised_agent", "never draws", {"forecaster": {"kind": f"{__name__}:NoDrawnQuotes"}}),
]
CUT = [("large_numbers", 0.6), ("large_numbers", 1.35), ("proof_gives_the_constant", 3.95)]  # F.1 has 4
NAMED = {claim.check.__name__: claim for claim in CLAIMS}
SHORT = {"rounds": 1000, "steps": 400}  # the command plays the long games in full
EVERY_CLAIM = pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.check.__name__)


def verify(claim, **players):
    sizes = {key: size for key, size in SHORT.items() if key in inspect.signature(claim.check).parameters}
    return claim.verify(2, **sizes, **players)


@EVERY_CLAIM
def test_the_claim_holds(claim):
    finding = verify(claim)
    assert finding.holds, finding


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_player_fails_it(name):
    finding = verify(NAMED[name], **BROKEN[name])
    assert not finding.holds, finding


@pytest.mark.parametrize(
    ("name", "players"), [pytest.param(name, players, id=f"{name} {fault}") for name, fault, players in NEARLY_RIGHT]
)
def test_a_nearly_right_version_fails_it(name, players):
    finding = verify(NAMED[name], **players)
    assert not finding.holds, finding


@pytest.mark.parametrize(("name", "constant"), CUT)
def test_a_smaller_constant_in_the_law_of_large_numbers_fails_it(name, constant, monkeypatch):
    module = inspect.getmodule(NAMED[name].check)
    monkeypatch.setattr(module, "deviation_bound", lambda *given: deviation_bound(*given) * constant / 4)
    finding = verify(NAMED[name])
    assert not finding.holds, finding


def test_every_claim_is_seen_to_fail():
    assert {*BROKEN, *(name for name, _ in CUT)} == set(NAMED)


@pytest.mark.parametrize(
    "result",
    [
        "4.2, Proposition 4.1",
        "Theorem 4.2",
        "Lemma A.1",
        "Lemma A.2",
        "Corollary 6.10",
        "Corollary E.2",
        "Corollary F.5",
    ],
)
def test_the_result_has_a_claim(result):
    assert any(claim.section.endswith(result) for claim in CLAIMS)


def test_the_manual_counts_the_claims():
    manual = (Path(__file__).parents[2] / "docs" / "papers.md").read_text(encoding="utf-8")
    assert re.findall(r"computes (\d+) claims", manual) == [str(len(CLAIMS))]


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
