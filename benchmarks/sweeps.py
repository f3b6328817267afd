"""Times sweeps: the gain from a second worker, and the overhead on tiny runs.

python benchmarks/sweeps.py
"""

import tempfile
import time

import exchange
from exchange.scenario.scenario import Scenario

ALONE = {"agents.crowd.count": 0}


def sweep(steps, seeds, jobs):
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        exchange.sweep("coin", seeds=seeds, set={**ALONE, "steps": steps}, jobs=jobs, explain=0, null=0, out=out)
        return time.perf_counter() - start


def simulating(steps, seeds):
    """The time inside the steps alone."""
    total = 0
    for seed in range(seeds):
        simulation = Scenario("coin", {**ALONE, "steps": steps, "seed": seed}, {}).simulation()
        simulation.start()
        start = time.perf_counter()
        simulation.finish()
        total += time.perf_counter() - start
    return total


if __name__ == "__main__":
    sweep(1, 1, 1)  # imports
    one, two = sweep(4000, 20, 1), sweep(4000, 20, 2)
    print(f"20 runs of 4,000 steps: {one:.1f} s on one worker, {two:.1f} s on two ({one / two:.2f}x)")
    whole, steps = sweep(20, 2000, 1), 10 * simulating(20, 200)
    print(f"2,000 runs of 20 steps: {whole:.1f} s on one worker, {steps / whole:.0%} of it in the steps")
