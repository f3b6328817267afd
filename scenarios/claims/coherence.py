"""Incoherent prices, in Appendix E of D and on the exchange."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from exchange import BUY, SELL, Exchange
from exchange.arrays import Floats, Integers
from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic import coherence
from exchange.theory.diachronic.coherence import Arbitrageur, degree_of_incoherence, play_incoherent, spoiling_outcome
from exchange.theory.diachronic.protocols import Play, Reality, Turn, conditioning, play_futures, play_tickets, scripted
from exchange.theory.layout import layout
from exchange.theory.moves import IllegalMove
from exchange.venue.margin import MarginDesk
from exchange.venue.mechanism import Mechanism

from .common import EXACT, Rng, game_value, random_measure, wavy

Trader = Callable[[int, float], coherence.Sceptic]


def strong_coherence(rng: Rng, reality: Reality = spoiling_outcome) -> Finding:
    forecaster = conditioning(3, 5, random_measure(rng, 243))
    printed = play_tickets(3, 5, forecaster, wavy, lambda turn, wealth: int(turn.given_next(wealth).argmax()))
    corrected = play_tickets(3, 5, forecaster, wavy, reality)
    least, most = np.diff(printed.capital).min(), np.diff(corrected.capital).max()
    return Finding(
        "as printed, Sceptic gains at every step; corrected, at none",
        f"least gain as printed {least:.1e}; greatest corrected {most:.1e}",
        least > 0 and most <= EXACT,
    )


def futures_are_coherent(rng: Rng, protocol: Callable[..., Play] = play_futures) -> Finding:
    """Gains are linear in positions, so every move is a multiple of a mixture of single purchases and sales."""
    forecaster, size = conditioning(3, 3, random_measure(rng, 27)), layout(3, 3).size

    def gain(positions: Floats, outcome: int) -> float:
        def sceptic(turn: Turn) -> Floats:
            return positions if turn.depth == 3 else np.zeros(layout(3, turn.depth).size)

        return float(protocol(3, 3, forecaster, sceptic, scripted([outcome, 0, 0])).capital[1] - 1)

    bought = np.array([[gain(positions, outcome) for positions in np.eye(size)] for outcome in range(3)])
    sure = -game_value(np.hstack([-bought, bought]))
    return Finding(
        f"the best of all moves in {size} contracts is sure of 0, though one contract can gain",
        f"sure of {abs(sure):.1e}; one can gain {bought.max():.2f}",
        abs(sure) <= 1e-7 and bought.max() > 0,
    )


def capitals(rng: Rng, first: Floats, sceptic: coherence.Sceptic, always_solvent: bool = False) -> Floats:
    """K_0 to K_3 on each path. After his first prices, Forecaster's are wild."""

    def play(path: tuple[int, ...]) -> Floats:
        def forecaster(history: Integers, depth: int) -> Floats:
            return first if depth == 3 else rng.uniform(-5, 5, layout(2, depth).size)

        return play_incoherent(2, 3, forecaster, sceptic, lambda history, _: path[len(history)], always_solvent)

    return np.array([play(path) for path in product(range(2), repeat=3)])


def mispriced(rng: Rng, contract: int) -> Floats:
    prices = layout(2, 3).prices(random_measure(rng, 8))
    prices[contract] += rng.choice([-0.001, 0.001])
    return prices


def sure_gain(rng: Rng, sceptic: Trader = Arbitrageur) -> Finding:
    negative = layout(2, 3).prices(np.array([-0.1, 0.35, *[0.125] * 6]))
    faults = [negative, *(mispriced(rng, contract) for contract in range(14))]
    least = min(capitals(rng, prices, sceptic(2, 1000))[:, -1].min() for prices in faults)
    return Finding("K_N >= 1000 from 0, for 15 faults on every path", f"least {least:.4f}", least >= 1000 - 1e-4)


def degree(rng: Rng, sceptic: Trader = Arbitrageur) -> Finding:
    near, far = layout(2, 3).prices(random_measure(rng, 8) * 1.001), mispriced(rng, 9)
    gain = capitals(rng, near, sceptic(2, 1000), always_solvent=True)[:, -1].min() - 1
    trough = min(capitals(rng, far, sceptic(2, 1000))[:, 1:3].min() for _ in range(20))
    try:
        capitals(rng, far, sceptic(2, 1000), always_solvent=True)
        refused = False
    except IllegalMove:
        refused = True
    degrees = [
        degree_of_incoherence(2, 3, prices, solvent) for prices, solvent in ((near, True), (far, True), (far, False))
    ]
    return Finding(
        "a fault one step ahead: D = inf, gain 1000; further ahead: D = 1, D_fin = inf, and debt on the way",
        f"D = {degrees[0]:g}, gain {gain:.1f}; D = {degrees[1]:g}, D_fin = {degrees[2]:g}, marked down to {trough:.3g}",
        degrees == [math.inf, 1, math.inf] and gain >= 1000 - 1e-4 and trough < -1 and refused,
    )


def hidden_by_spread(rng: Rng, half_spread: int = 10) -> Finding:
    """Raises a parent's price tick by tick, until selling it and buying its children is sure to gain."""

    def gains(arity: int, gap: int) -> bool:
        market = Exchange(list(range(arity)), horizon=2, tick=0.001)
        maker, taker = market.open_account("maker", 100), market.open_account("taker", 100)
        prices = rng.integers(50, 150, arity).tolist()
        legs = [(market.contract(0, child), BUY, price + half_spread, 1) for child, price in enumerate(prices)]
        legs.append((market.contract(0), SELL, sum(prices) + gap - half_spread, 1))
        market.replace(maker, [(contract, -side, price, lots) for contract, side, price, lots in legs])
        market.basket(taker, legs)
        return market.worst_case(taker) > 100 + EXACT

    found = [next(gap for gap in range(200) if gains(arity, gap + 1)) / 1000 for arity in (2, 3, 4)]
    wanted = [coherence.hidden_incoherence(arity, 0.02) for arity in (2, 3, 4)]
    expected = f"{', '.join(f'{gap:g}' for gap in wanted)} for 2, 3 and 4 outcomes, at a spread of 0.02"
    return Finding(expected, ", ".join(f"{gap:g}" for gap in found), np.allclose(found, wanted, rtol=0, atol=EXACT))


def marked_out(rng: Rng, later_price: int = 900) -> Finding:
    """A parent at 0.60 is sold against children at 0.25. Then its price moves further from theirs.

    The exchange never marks an account below its worst case, so it takes another, leveraged, bet to expose the marks.
    """

    def left(other_bet: int, later: int) -> tuple[int, float]:
        """The parents still short, and the account's worst case."""
        market = Exchange([0, 1], horizon=2, tick=0.001)
        maker, trader = market.open_account("maker", 10_000), market.open_account("trader", 10, margin="leveraged")
        desk = MarginDesk(Mechanism(market), maintenance=0.125, grace=0, mark_lots=100)
        parent, other = market.contracts(1)
        children = [market.contract(0, 0), market.contract(0, 1)]

        def quote(price: int) -> None:
            middles = {parent: price, other: 500} | dict.fromkeys(children, 250)
            sides = product(middles, (BUY, SELL))
            market.replace(maker, [(each, side, middles[each] - 10 * side, 1000) for each, side in sides])
            desk.review()

        quote(600)
        market.basket(trader, [(parent, SELL, 590, 100), *((child, BUY, 260, 100) for child in children)])
        if other_bet:
            market.market(trader, other, BUY, other_bet)
        quote(later)
        return -market.position(trader, parent), market.worst_case(trader)

    (alone, sure), (calm, _), (marked, _) = left(0, later_price), left(50, 600), left(50, later_price)
    return Finding(
        "alone, all 100 are kept, for a sure 17 from 10. Beside a leveraged bet: 100 at steady prices, 0 if they part",
        f"{alone}, for a sure {sure:g}. Beside it: {calm} and {marked}",
        (alone, calm, marked) == (100, 100, 0) and abs(sure - 17) <= EXACT,
    )


CLAIMS = [
    Claim(
        "D E.1, Proposition E.1", "No bet is sure to gain. The proof's inequality is printed reversed", strong_coherence
    ),
    Claim("D E.1, Corollary E.2", "No position in futures is sure to gain either", futures_are_coherent),
    Claim("D E.2, Proposition E.4", "Any incoherence gives as large a sure gain as Sceptic likes", sure_gain),
    Claim("D E.3, Proposition E.5", "A sceptic who must stay solvent can punish only one-step incoherence", degree),
    Claim(
        "D E.2, on the exchange", "A spread hides a gap of half itself for each leg of the arbitrage", hidden_by_spread
    ),
    Claim("D E.3, on the exchange", "Marks can liquidate a riskless arbitrage; its worst case cannot", marked_out),
]
