"""One bettor's futures on events that stay open for a while, from one bankroll (Vovk 2024, Protocol B.1).

Each trade depends on the one before it, so this is a plain loop, and it is compiled.
"""

import math
from typing import Final, final

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i64
from numpy.typing import ArrayLike, NDArray

NEARLY_ALL: Final = 0.95  # of the bankroll: the most that a round may risk, unless its first bet alone risks more
FADING: Final = 0.95  # what is left after a round of the memory of how much earlier rounds wanted to risk
INF: Final = math.inf


@final
class Board:
    """What every bettor faces. Prices and payoffs are flat, by row and then outcome."""

    def __init__(
        self,
        starts: ArrayLike,
        slots: ArrayLike,
        due: ArrayLike,
        settling: ArrayLike,
        prices: list[NDArray[np.float64]],
    ) -> None:
        """An event has a slot while it is open. The rows `settling[due[n] : due[n + 1]]` are settled before round n.

        `prices` are the middles, bids, asks and payoffs, by outcome and row.
        """
        self.starts: Final = vec[i64](np.ascontiguousarray(starts, np.int64))
        self.slots: Final = vec[i64](np.ascontiguousarray(slots, np.int64))
        self.due: Final = vec[i64](np.ascontiguousarray(due, np.int64))
        self.settling: Final = vec[i64](np.ascontiguousarray(settling, np.int64))
        self.slot_count: Final[i64] = int(np.asarray(slots).max()) + 1
        self.outcomes: Final[i64] = len(prices[0])
        self.middles: Final = flat(prices[0])
        self.bids: Final = flat(prices[1])
        self.asks: Final = flat(prices[2])
        self.payoffs: Final = flat(prices[3])


def flat(by_outcome: NDArray[np.float64]) -> vec[float]:
    return vec[float](by_outcome.T.ravel())


@final
class Account:
    """Complete sets are turned into cash and nothing is short, so it is solvent however events turn out together."""

    def __init__(self, board: Board, always_wins: bool) -> None:
        self.board: Final = board
        self.always_wins: Final = always_wins
        self.held: Final = vec[float](np.zeros(board.slot_count * board.outcomes))
        self.beside: Final = vec[float](np.zeros(board.slot_count))  # the worth of the others last traded with each
        self.change: Final = vec[float](np.zeros(board.outcomes))
        self.cash = 1.0
        self.log_unit = 0.0
        self.floor = 1e-50  # with less cash than this, it is time for a smaller unit
        self.round: i64 = 0  # the next to begin
        self.opening = 1.0  # the cash as the present round began
        self.limit = NEARLY_ALL
        self.wanted = 0.0  # what this round's bets would risk, each at its full size
        self.load = 1.0  # the same for earlier rounds, over their limits. Stakes are divided by it

    def play(self, first: i64, beliefs: NDArray[np.float64]) -> NDArray[np.float64]:
        """Trade the rows from `first` on, with beliefs by outcome and row. Returns each ended round's log value."""
        board, believed, values = self.board, flat(beliefs), vec[float]()
        stop = first + len(believed) // board.outcomes
        for row in range(first, stop):
            opens = row == board.starts[self.round]
            if opens:
                if row > 0:
                    values = append(values, self._end_round())
                self.round += 1
                self.opening = self.cash
            self._trade(row, believed, (row - first) * board.outcomes, opens)
        if stop == len(board.slots):
            values = append(values, self._end_round())
        return np.array(values, np.float64)

    def _trade(self, row: i64, beliefs: vec[float], at: i64, opens: bool) -> None:
        """Move each position to the nearest that is right at the bid or at the ask, as far as the cash allows.

        The stake depends on earlier rows and never on later ones, whose presence may depend on this row's outcome.
        """
        board, held, change = self.board, self.held, self.change
        outcomes, slot = board.outcomes, board.slots[row]
        own, quoted = slot * outcomes, row * outcomes
        worth = self._worth(row, board.middles)
        capital = self.opening + worth + self.beside[slot]
        stake = capital / self.load
        risk, least, cost, sets = 2.0, INF, 0.0, INF
        for outcome in range(outcomes):
            belief, bid, ask = beliefs[at + outcome], board.bids[quoted + outcome], board.asks[quoted + outcome]
            exposure = held[own + outcome] - worth
            lots = 0.0
            if exposure * ask < stake * (belief - ask):
                lots = stake * (belief / ask - 1.0) - exposure
                cost += lots * ask
            elif bid > 0.0 and exposure * bid > stake * (belief - bid):
                lots = stake * (belief / bid - 1.0) - exposure
                cost += lots * bid
            change[outcome] = lots
            sets = min(sets, held[own + outcome] + lots)
            price = ask if belief > ask else bid if belief < bid else belief
            risk -= price
            least = min(least, 1.0 if price == belief else belief / price)
        risk -= least
        self.wanted += risk
        if opens:
            self.limit = NEARLY_ALL if risk < NEARLY_ALL else min(risk, 1.0)
        # Cash is concave in the share of the trade that is made, so interpolation keeps it above the reserve.
        spare = self.cash - min(self.cash, (1.0 - self.limit) * capital)
        share = spare / (cost - sets) if cost - sets > spare + 1e-12 * capital else 1.0
        sets = INF
        for outcome in range(outcomes):
            held[own + outcome] += share * change[outcome]
            sets = min(sets, held[own + outcome])
        for outcome in range(outcomes):
            held[own + outcome] -= sets
        cash = self.cash - share * cost + sets
        self.cash = max(0.0, cash)

    def _end_round(self) -> float:
        """Settle what is due, and give the log of what selling would bring at the next round's bids.

        An event with no forecast in that round counts for nothing, since its last one is stale.
        """
        board, beside, number = self.board, self.beside, self.round
        start, stop = board.starts[number - 1], board.starts[number]
        total = 0.0
        for row in range(start, stop):
            beside[board.slots[row]] = self._worth(row, board.middles) if stop - start > 1 else 0.0
            total += beside[board.slots[row]]
        for row in range(start, stop):
            beside[board.slots[row]] = total - beside[board.slots[row]]
        self.load = max(max(1.0, FADING * self.load), self.wanted / self.limit)
        self.wanted = 0.0
        for place in range(board.due[number], board.due[number + 1]):
            self._settle(board.settling[place])
        value = self.cash
        if number + 1 < len(board.starts):
            for row in range(stop, board.starts[number + 1]):
                value += self._worth(row, board.bids)
        logged = self.log_unit + math.log(value) if value > 0.0 else -INF
        if not self.floor <= self.cash < 1e50:
            self._change_unit()
        return logged

    def _worth(self, row: i64, prices: vec[float]) -> float:
        outcomes, total = self.board.outcomes, 0.0
        own = self.board.slots[row] * outcomes
        for outcome in range(outcomes):
            total += self.held[own + outcome] * prices[row * outcomes + outcome]
        return total

    def _settle(self, row: i64) -> None:
        board, held, best = self.board, self.held, 0.0
        slot, paid = board.slots[row], self._worth(row, board.payoffs)
        for place in range(slot * board.outcomes, (slot + 1) * board.outcomes):
            best = max(best, held[place])
            held[place] = 0.0
        self.beside[slot] = 0.0
        self.cash += best if self.always_wins else paid

    def _change_unit(self) -> None:
        unit = self.cash
        for lots in self.held:
            unit = max(unit, lots)
        if unit > 0.0:
            for amounts in self.held, self.beside:
                for place in range(len(amounts)):
                    amounts[place] /= unit
            self.cash /= unit
            self.log_unit += math.log(unit)
        self.floor = 1e-50 * self.cash
