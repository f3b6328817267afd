"""How often the audit convicts right forecasters, finds flaws, and misses a difference in score.

python benchmarks/audit_rates.py [right|flawed|mixture|interval ...]
"""

import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

sys.path.extend(str(Path(__file__).parents[1] / "tests" / name) for name in ("auditing", "support"))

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
    return bool(stated.rejected), answered(table)[1]


def mixture(name, rng):
    """The same forecasts and outcomes on the exchange, where the sceptic sees no dates or regions."""
    table = FLAWED[name](rng)
    said, happened = [*table["p"], 0.5], table["y"].tolist()

    class Office(exchange.Forecaster):
        def forecast(self, view):
            return [1 - said[view.step - 1], said[view.step - 1]]

    class Weather(exchange.Model):
        def forecast(self, history, horizon):
            return np.eye(2)[happened[len(history)]]

    scenario = {"steps": len(happened), "market": {"outcomes": ["no", "yes"]}, "reality": {"kind": Weather}}
    results = (
        exchange.run(scenario, agents={"office": Office, "it": {"kind": "mixture", "learners": each}}, progress=False)
        for each in (True, False)
    )
    return [each.findings[0].rejected_at is not None for each in results]


def interval(shape, rng):
    return [misses(rng, *shape)]


PARTS = {  # the heading, the cases, and the files for each
    right: ("Convicted with no question; asked; convicted in all", RIGHT, 300),
    flawed: ("Power with the timing stated; asked without", FLAWED, 300),
    mixture: ("The mixture's power, with learners and without", FLAWED, 40),
    interval: ("The interval ever missed, by questions a time and overlap", [(1, 0), (5, 0), (1, 6)], 300),
}


def main(names):
    for trial, (heading, cases, files) in PARTS.items():
        if trial.__name__ in names or not names:
            print(heading)
            for case in cases:
                found = Parallel(-1)(delayed(trial)(case, np.random.default_rng([2, seed])) for seed in range(files))
                print(f"  {case!s:20}", *(f"{share:7.1%}" for share in np.mean(found, axis=0)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
