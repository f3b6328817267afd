"""Whether a model agrees with itself over several steps."""

import copy
import math

import numpy as np

from .model import Model


def inconsistency(model: Model, arity: int, horizon: int, paths: int) -> str | None:
    """Where its forecast of a path is not the product of its forecasts of each step, on some paths that it draws.

    `model` has seen no outcomes, and is left so.
    """
    rng = np.random.default_rng(0)
    for _ in range(paths):
        fresh, history = copy.deepcopy(model), np.zeros(0, np.int64)
        for _ in range(3):
            known, whole, leaf, product = len(history), fresh.probabilities(history, arity, horizon), 0, 1.0
            for _ in range(horizon):
                chances = fresh.probabilities(history, arity, 1)
                outcome = int(rng.choice(arity, p=chances / chances.sum()))
                history, leaf, product = np.append(history, outcome), leaf * arity + outcome, product * chances[outcome]
            if not math.isclose(whole[leaf], product, rel_tol=1e-4):
                return (
                    f"{type(model).__name__} disagrees with itself: after {history[:known].tolist()} it gives "
                    f"{history[known:].tolist()} the probability {whole[leaf]:.4g}, but {product:.4g} step by step"
                )
    return None
