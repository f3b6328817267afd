"""How often the audit convicts right forecasters, finds flaws, and misses a difference in score.

python benchmarks/audit_rates.py [FILES]
"""

import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/audit"))

from right_forecasters import answered
from test_doubts import BARE, FLAWED, RIGHT
from test_tournament import misses

import exchange


def right(name, rng):
    result, asked = answered(RIGHT[name](rng))
    return bool(result.rejected) and not asked, asked, bool(result.rejected)


def flawed(name, rng):
    table = FLAWED[name](rng)
    stated = exchange.audit(table, **BARE, known_after="next", by="region")
    return bool(stated.rejected), answered(table)[1], mixture_rejects(table)


def mixture_rejects(table):
    """The same forecasts and outcomes in the ideal market, where the sceptic sees no dates or regions."""
    said, happened = [*table["p"], 0.5], table["y"].tolist()

    class Office(exchange.Forecaster):
        def forecast(self, view):
            return [1 - said[view.step - 1], said[view.step - 1]]

    class Weather(exchange.Model):
        def forecast(self, history, horizon):
            return np.eye(2)[happened[len(history)]]

    scenario = {"steps": len(happened), "market": {"outcomes": ["no", "yes"]}, "reality": {"kind": Weather}}
    result = exchange.run(scenario, agents={"office": Office, "mixture": {"kind": "mixture"}}, progress=False)
    return result.findings[0].rejected_at is not None


def interval(shape, rng):
    return [misses(rng, *shape)]


def main(files):
    for heading, trial, cases in [
        ("Right: convicted with no question, asked, convicted in all", right, RIGHT),
        ("Flawed: power with the timing stated, asked without, the mixture's power", flawed, FLAWED),
        (
            "The interval for a Brier difference ever missed (questions a time, overlap)",
            interval,
            [(1, 0), (5, 0), (1, 6)],
        ),
    ]:
        print(heading)
        for case in cases:
            found = Parallel(-1)(delayed(trial)(case, np.random.default_rng([2, seed])) for seed in range(files))
            print(f"  {case!s:20}", *(f"{share:7.1%}" for share in np.mean(found, axis=0)), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
