import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange_agents.models import IID, Beta, HiddenMarkov, Markov, RegimeChange


@given(st.integers(2, 3), st.integers(0, 3), st.integers(1, 4), st.integers(0, 12), st.booleans(), st.integers(0, 99))
def test_a_markov_forecast_is_the_product_of_its_steps(arity, order, horizon, length, learnt, seed):
    rng = np.random.default_rng(seed)
    history = tuple(rng.integers(arity, size=length).tolist())
    contexts = list(itertools.product(range(arity), repeat=order))
    rows = dict(zip(contexts, rng.dirichlet(np.ones(arity), len(contexts)).tolist(), strict=True))
    if learnt:
        seen = [history[i - order : i + 1] for i in range(order, length)]
        counts = {c: [0.5 + seen.count((*c, y)) for y in range(arity)] for c in contexts}
        rows = {c: [count / sum(row) for count in row] for c, row in counts.items()}
    model = Markov("abc"[:arity], None if learnt else list(rows.values()), order)

    def chance(path):
        steps = range(length, len(path))
        return math.prod(rows[path[i - order : i]][path[i]] if i >= order else 1 / arity for i in steps)

    expected = [chance(history + rest) for rest in itertools.product(range(arity), repeat=horizon)]
    model.forecast(np.array(history[: length // 2], int), 1)
    assert model.forecast(np.array(history, int), horizon) == pytest.approx(expected)


def test_a_start_gives_the_first_context():
    model = Markov(["dry", "rain"], [[0.9, 0.1], [0.2, 0.8]], start=["rain"])
    assert model.forecast(np.array([], int), 2) == pytest.approx([0.18, 0.02, 0.16, 0.64])


def test_draws_follow_the_probabilities_and_never_give_an_impossible_outcome():
    model, rng = IID("abcd", [0.2, 0, 0.8, 0]), np.random.default_rng(1)
    counts = np.bincount([model.draw(np.array([]), 4, rng) for _ in range(10_000)], minlength=4)
    assert counts[[1, 3]].tolist() == [0, 0]
    assert counts[0] == pytest.approx(2000, abs=4 * 40)


def paths(arity, length):
    return list(itertools.product(range(arity), repeat=length))


def test_beta_forecasts_are_ratios_of_dirichlet_integrals():
    def integral(path):
        counts = np.bincount(path, minlength=3) + np.array([0.5, 1, 2])
        return math.prod(map(math.gamma, counts)) / math.gamma(counts.sum())

    history = (0, 2, 2)
    expected = [integral(history + rest) / integral(history) for rest in paths(3, 3)]
    assert Beta("abc", [0.5, 1, 2]).forecast(np.array(history), 3) == pytest.approx(expected)


def test_hidden_markov_forecasts_sum_over_the_hidden_paths():
    moves, emits, start = [[0.9, 0.1], [0.3, 0.7]], [[0.6, 0.3, 0.1], [0.1, 0.1, 0.8]], [0.2, 0.8]

    def chance(path):
        return sum(
            start[states[0]]
            * math.prod(moves[a][b] for a, b in itertools.pairwise(states))
            * math.prod(emits[state][outcome] for state, outcome in zip(states, path, strict=True))
            for states in paths(2, len(path))
        )

    history = (0, 2, 1)
    expected = [chance(history + rest) / chance(history) for rest in paths(3, 2)]
    assert HiddenMarkov("abc", moves, emits, start).forecast(np.array(history), 2) == pytest.approx(expected)


def test_a_regime_change_inside_the_horizon():
    model = RegimeChange("ab", IID("ab", [0.9, 0.1]), Markov("ab", [[0.7, 0.3], [0.2, 0.8]]), at=3)
    assert model.forecast(np.array([1]), 2) == pytest.approx([0.63, 0.27, 0.02, 0.08])
    assert model.forecast(np.array([1, 1]), 1) == pytest.approx([0.2, 0.8])
