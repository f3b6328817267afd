"""Ends the test of a forecaster whose process is replaced.

Without its memory it is another forecaster, and evidence against that one says nothing of the one under test. Only the
records are cut short. The market goes on as it would have, so a journal replays whether or not restarts are trusted.
"""

import math
from collections.abc import Callable

import numpy as np

from ...sim.evidence.keeper import COLUMNS
from ...sim.simulation import Simulation


class Restarts:
    def __init__(self, simulation: Simulation, trusted: bool, say: Callable[[str], None]) -> None:
        self.simulation = simulation
        self.trusted = trusted
        self.say = say
        self.steps: dict[str, list[int]] = {}  # by seat, those at which another process took over
        self.ended: dict[str, tuple[int, int]] = {}  # by forecaster, the rows of evidence and forecasts that stand
        self.kept: dict[str, float] = {}  # by sceptic, its log evidence when its test ended

    def note(self, name: str) -> None:
        simulation = self.simulation
        self.steps.setdefault(name, []).append(simulation.exchange.step)
        if name in simulation.forecasters and not self.trusted and name not in self.ended:
            self.ended[name] = simulation.steps_done, len(simulation.evidence.prices[name])
            tests = simulation.evidence.tests.items()
            self.kept |= {sceptic: test.traded.log_evidence for sceptic, test in tests if test.traded.against == name}
            self.say(
                f"{name} was restarted at step {simulation.exchange.step:,}, which ends its test. If it has forgotten "
                "nothing, stop the server and resume with --trust-restarts"
            )

    def cut_records(self) -> None:
        evidence = self.simulation.evidence
        for name, (rows, forecasts) in self.ended.items():
            prices = evidence.prices[name]
            prices[forecasts:] = [np.full_like(each, np.nan) for each in prices[forecasts:]]
            for sceptic, test in evidence.tests.items():
                if test.traded.against == name:
                    test.traded.lapse(f"the forecaster was restarted at step {self.steps[name][0]}")
                    test.traded.log_evidence = self.kept.get(sceptic, 0.0)
                    test.rows[rows:] = map(_profit_only, test.rows[rows:])


def _profit_only(row: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(value if column == "profit" else math.nan for column, value in zip(COLUMNS, row, strict=True))
