"""The protocols of D, against line-by-line transcriptions that use dictionaries and no shared code."""

import math
from itertools import product

import numpy as np
import pytest
from scipy.integrate import dblquad
from scipy.optimize import linprog

from exchange.theory.diachronic import coherence, protocols, radical
from exchange.theory.diachronic.decisions import RegretSceptic, bayes, guessing_loss, play_decisions
from exchange.theory.diachronic.large_numbers import block_tail, deviation_bound, deviations
from exchange.theory.diachronic.protocols import no_bets, play_futures, play_tickets, scripted
from exchange.theory.diachronic.spaces import as_conditioning, superhedge
from exchange.theory.ideal import IdealMarket
from exchange.theory.moves import IllegalMove

SHAPES = pytest.mark.parametrize(("arity", "steps"), [(2, 1), (2, 5), (3, 4)])


def words(arity, shortest, longest=None):
    return [x for length in range(shortest, (longest or shortest) + 1) for x in product(range(arity), repeat=length)]


def mass(measure, prefix):
    return sum(chance for x, chance in measure.items() if x[: len(prefix)] == prefix)


def moves(tables):
    """A player who reads each step's move from a dictionary."""
    return lambda seen, *_: list(tables[len(getattr(seen, "history", seen))].values())


def deal(arity, steps, lengths):
    """Random outcomes, forecasts, and small bets on sequences whose lengths depend on the steps left."""
    rng = np.random.default_rng([arity, steps])
    forecasts, bets = [], []
    for left in range(steps, 0, -1):
        forecasts.append(dict(zip(words(arity, left), rng.dirichlet(np.ones(arity**left)), strict=True)))
        bets.append({x: rng.uniform(-0.03, 0.03) for x in words(arity, *lengths(left))})
    return rng.integers(arity, size=steps).tolist(), forecasts, bets


def uniform(history, depth):
    return np.full(2**depth, 0.5**depth)


@SHAPES
@pytest.mark.parametrize("horizon", [None, 1, 2])
def test_protocols_3_1_and_5_1(arity, steps, horizon):
    reach = horizon or steps
    y, P, f = deal(arity, steps, lambda left: [min(left, reach)])
    K = [1]
    for n in range(1, steps):
        sold = sum(f[n - 1][y[n - 1], *x] * mass(P[n], x) for x in words(arity, min(reach - 1, steps - n)))
        K.append(K[-1] + sold - sum(f[n - 1][x] * mass(P[n - 1], x) for x in f[n - 1]))
    K.append(K[-1] + f[-1][y[-1],] - sum(f[-1][x] * P[-1][x] for x in f[-1]))

    def forecaster(history, depth):
        return [mass(P[len(history)], x) for x in words(arity, depth)]

    assert play_tickets(arity, steps, forecaster, moves(f), scripted(y), horizon).capital == pytest.approx(K, abs=1e-12)


@SHAPES
def test_protocol_3_2(arity, steps):
    y, (P, *_), f = deal(arity, steps, lambda left: [1])
    prior, K = list(P.values()), [1]
    for n in range(steps):
        K.append(K[-1] + f[n][y[n],] - sum(f[n][x] * mass(P, x) for x in f[n]))
        P = {x[1:]: chance / mass(P, x[:1]) for x, chance in P.items() if x[0] == y[n]}
    assert protocols.play_conditioning(arity, steps, prior, moves(f), scripted(y)).capital == pytest.approx(K)


@SHAPES
def test_protocol_3_3(arity, steps):
    y, P, f = deal(arity, steps, lambda left: [left])
    line_7, line_6 = [], []
    for n in range(steps):
        rests = words(arity, steps - n - 1)
        given = {(a, x): P[n][a, *x] / mass(P[n], (a,)) for a in range(arity) for x in rests}
        short = [sum(f[n][a, *x] * given[a, x] for x in rests) for a in range(arity)]
        line_7.append(short[y[n]] - sum(short[a] * mass(P[n], (a,)) for a in range(arity)))
        line_6.append(sum(f[n][y[n], *x] * (P[n + 1][x] - given[y[n], x]) for x in rests if x))
    play = play_tickets(arity, steps, moves(P), moves(f), scripted(y))
    assert (play.from_outcomes, play.from_revisions) == (pytest.approx(line_7), pytest.approx(line_6))


@SHAPES
def test_protocols_3_4_d_1_and_d_2(arity, steps):
    y, P, _ = deal(arity, steps, lambda left: [left])
    paths, rng = words(arity, steps), np.random.default_rng(0)
    Q = [[[*P, {(): 1}][n][x[n:]] * (x[:n] == tuple(y[:n])) for x in paths] for n in range(steps + 1)]
    F = rng.uniform(-0.05, 0.05, (steps, len(paths)))

    def played(protocol, size, prices):
        return protocol(size, steps, radical.announcing(prices), lambda quote: F[quote.step - 1] / len(paths))

    def added(Q):
        return 1 + np.cumsum([0] + [sum(F[n] * np.subtract(Q[n + 1], Q[n])) / len(paths) for n in range(steps)])

    assert np.allclose(radical.merged_forecasts(arity, play_tickets(arity, steps, moves(P), no_bets, scripted(y))), Q)
    assert played(radical.play_merged, arity, Q) == pytest.approx(added(Q))
    Q, G = rng.dirichlet(np.full(len(paths), 20), steps + 1), F / len(paths)
    assert played(radical.play_additive, len(paths), Q) == pytest.approx(added(Q))
    factors = [1 - sum(G[n]) + sum(Q[n + 1] / Q[n] * G[n]) for n in range(steps)]
    assert played(radical.play_multiplicative, len(paths), Q) == pytest.approx(np.cumprod([1, *factors]))


@SHAPES
@pytest.mark.parametrize("coherent", [True, False])
def test_protocols_b_1_and_e_3(arity, steps, coherent):
    y, measures, f = deal(arity, steps, lambda left: [1, left])
    P = [{x: mass(measures[n], x) + (not coherent) * math.sin(sum(x) + n) for x in f[n]} for n in range(steps)]
    K = [int(coherent)]
    for n in range(steps):
        interim = K[-1] + f[n][y[n],] - sum(f[n][x] * P[n][x] for x in words(arity, 1))
        sold = sum(f[n][y[n], *x] * P[n + 1][x] for x in P[n + 1]) if n + 1 < steps else 0
        K.append(interim + sold - sum(f[n][x] * P[n][x] for x in f[n] if len(x) > 1))
    if coherent:
        found = play_futures(arity, steps, moves(measures), moves(f), scripted(y)).capital
    else:
        found = coherence.play_incoherent(arity, steps, moves(P), moves(f), lambda history, _: y[len(history)])
    assert found == pytest.approx(K)


def test_the_ideal_market_is_protocol_b_1_with_a_horizon():
    forecast, positions, path = [0.1, 0.2, 0.3, 0.4], np.array([0.2, -0.1, 0.3, 0, -0.2, 0.1]), [0, 1, 1, 0]
    market = IdealMarket(2, 2, forecast)
    for outcome in path:
        market.trade(positions)
        market.reveal(outcome, forecast)

    def forecaster(history, depth):
        return forecast if depth == 2 else [0.3, 0.7]

    def sceptic(turn):
        return positions * turn.capital if turn.depth == 2 else [0, 0]

    play = play_futures(2, 6, forecaster, sceptic, scripted([*path, 0, 0]), horizon=2)
    assert math.log(play.capital[4]) == pytest.approx(market.log_capital)


def test_complete_sets_of_tickets_never_turn_into_money():
    play = play_tickets(3, 1, lambda *_: [0.1, 0.2, 0.7], lambda _: [3e17] * 3, scripted([0]))
    assert play.capital.tolist() == [1, 1]


def test_a_bet_that_risks_debt_is_refused_even_if_it_would_win():
    with pytest.raises(IllegalMove, match=r"could lose 1\.005, and has only 1"):
        play_tickets(2, 1, uniform, lambda _: [0, 2.01], scripted([1]))
    assert play_tickets(2, 2, uniform, lambda t: [0, 2 * t.capital], scripted([0, 1]), 1).capital.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("play", "message"),
    [
        (lambda: play_tickets(2, 1, lambda *_: [0.5, 0.6], no_bets, scripted([0])), "Forecaster's move at step 1"),
        (lambda: play_tickets(2, 1, lambda *_: [0, 1], no_bets, scripted([0])), "positive probabilities"),
        (lambda: play_tickets(2, 1, uniform, lambda _: [0, math.nan], scripted([0])), "Sceptic's move .* finite"),
        (lambda: play_tickets(2, 1, uniform, no_bets, scripted([-1])), "Reality's move"),
        (lambda: play_tickets(2, 2, uniform, no_bets, scripted([0])), "only 1 outcomes"),
        (lambda: play_tickets(2, 99, uniform, no_bets, scripted([0])), "set a horizon"),
        (lambda: play_tickets(2, 0, uniform, no_bets, scripted([0])), "steps must be"),
        (lambda: protocols.shift(2, 2, [0] * 6, (0, 1), 1), "prefix must be 1 to 1"),
        (lambda: play_decisions(2, 1, lambda *_: [[0, 2]], uniform, bayes, scripted([0])), r"losses .* \[0, 1\]"),
        (lambda: play_decisions(2, 1, guessing_loss(1), uniform, lambda *_: 2, scripted([0])), "Decision Maker"),
        (lambda: deviation_bound(10, 2, 0.8), "between 0 and 0.7"),
    ],
)
def test_bad_moves_name_their_cause(play, message):
    with pytest.raises(ValueError, match=message):
        play()


@pytest.mark.parametrize(("factor", "step"), [(0.5, 997), (1.5, 1704)])
def test_a_capital_that_floats_cannot_hold_stops_the_play(factor, step):
    """Half of the least float would round back up to it, and a later recovery would start from too much."""
    message = f"capital after step {step} .*exchange.theory.ideal"
    with pytest.raises(ValueError, match=message):
        play_tickets(2, 2000, uniform, lambda turn: [0, turn.capital], scripted([int(factor > 1)] * 2000), 1)

    def sceptic(quote):
        return [(factor - 1) * quote.capital / (1 - 2 * quote.prices[0]), 0]

    with pytest.raises(ValueError, match=message):
        radical.play_additive(2, 2000, lambda n, _: [0.25, 0.75] if n % 2 else [0.75, 0.25], sceptic)


def test_the_merged_forecaster_cannot_take_an_outcome_back():
    forecaster = radical.announcing([[0.25] * 4, [0.5, 0.5, 0, 0], [0, 0, 1, 0]])
    with pytest.raises(IllegalMove, match="forecast 3 must keep the outcomes"):
        radical.play_merged(2, 2, forecaster, lambda _: [0, 0, 100, 0] if _.step == 2 else [0] * 4)


@SHAPES
def test_any_play_is_conditioning_in_the_larger_space(arity, steps):
    y, P, _ = deal(arity, steps, lambda left: [1])
    space, point = as_conditioning(arity, [list(each.values()) for each in P], y)
    rows = list(zip(space.probabilities, space.outcomes.tolist(), space.signals.tolist(), strict=True))
    assert rows[point][1] == y
    for n in range(steps):
        atom = [(p, tuple(path[n:])) for p, path, news in rows if (path[:n], news[:n]) == (y[:n], rows[point][2][:n])]
        given = {x: sum(p for p, rest in atom if rest == x) / sum(p for p, _ in atom) for x in P[n]}
        assert given == pytest.approx(P[n])


def test_the_portfolio_costs_the_value_of_the_primal_programme():
    rng = np.random.default_rng(0)
    joint, Q, S = rng.dirichlet(np.ones(6)).reshape(2, 3), rng.dirichlet(np.ones(3), (2, 7)), rng.random((2, 7))
    # Equations 30 and 31. What the listed revisions leave of the forecast goes to others, which are worth 0.
    primal = sum(-linprog(-S[y], A_ub=Q[y].T, b_ub=joint[y]).fun for y in range(2))
    tickets, price = superhedge(joint.ravel(), Q, S)
    assert price == pytest.approx(primal)
    assert tickets.min() >= 0 and (np.einsum("yrx,yx->yr", Q, tickets.reshape(2, 3)) >= S - 1e-7).all()


@pytest.mark.parametrize(("arity", "steps", "horizon"), [(2, 40, 1), (2, 41, 3), (3, 30, 2), (2, 4, 4)])
def test_the_regret_sceptic_meets_his_bound_for_any_losses(arity, steps, horizon):
    rng = np.random.default_rng(steps)
    y, tables = rng.integers(arity, size=steps), rng.random((steps, 3, *[arity] * horizon))
    realised = [tables[n][(slice(None), *y[n : n + horizon])] for n in range(steps - horizon + 1)]
    found = play_decisions(
        arity,
        steps,
        lambda history, depth: tables[len(history)].reshape(3, -1)[:, : arity**depth],
        lambda history, depth: rng.dirichlet(np.ones(arity**depth)),
        lambda turn, _: realised[min(len(turn.history), len(realised) - 1)].argmin(),  # she knows the future
        scripted(y),
        RegretSceptic(steps, horizon, 0.05),
        horizon,
    )
    chosen = [(tables[n].reshape(3, -1) @ found.play.forecasts[n]).argmin() for n in range(len(realised))]
    regret = sum(losses[decision] - losses.min() for losses, decision in zip(realised, chosen, strict=True))
    rate = math.sqrt(2 * math.log(20) / (steps // horizon))
    assert found.regret == pytest.approx(regret)
    assert math.log(found.play.capital[-1]) >= rate * regret / horizon - math.log(20)


@pytest.mark.parametrize(("terms", "block", "threshold"), [(7, 2, 3), (8, 2, 4), (9, 4, -9), (5, 1, 6), (2, 3, 1)])
def test_block_tails_match_enumeration(terms, block, threshold):
    sums = [np.repeat(signs, block)[:terms].sum() for signs in product((-1, 1), repeat=terms)]
    assert block_tail(terms, block, threshold) == pytest.approx(np.mean(np.array(sums) >= threshold))


def test_deviations_are_centred_on_the_forecast_made_k_steps_before():
    # Two steps after state 0 the mean is -0.68, and after state 1 it is 0.04.
    found = deviations(np.array([0, 1, 1, 0]), [[0.9, 0.1], [0.3, 0.7]], [-1, 1], 2)
    assert found == pytest.approx((1 + 0.68) + (-1 - 0.04))


def test_the_universal_portfolio_is_the_integral_over_the_simplex():
    prices = np.random.default_rng(0).dirichlet(np.ones(3), 7)
    integral = dblquad(lambda a, b: (prices[1:] / prices[:-1] @ [a, b, 1 - a - b]).prod(), 0, 1, 0, lambda b: 1 - b)
    capital = radical.play_multiplicative(3, 6, radical.announcing(prices), radical.UniversalPortfolio())
    assert capital[-1] == pytest.approx(2 * integral[0])


def test_coherent_prices_offer_no_arbitrage():
    prices = [0.3, 0.7, 0.1, 0.2, 0.3, 0.4]
    assert coherence.arbitrage(2, 2, prices) is None
    assert coherence.degree_of_incoherence(2, 2, prices, always_solvent=False) == 1
    assert coherence.degree_of_incoherence(2, 1, [-0.1, 1.1]) == math.inf
