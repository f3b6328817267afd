"""The default sceptic for yes-or-no rows that settle at once, one bet at a time."""

import math
from collections import defaultdict
from itertools import groupby, product

from scipy.special import expit, logit

SHIFTS = [0, 0.2, 0.4, 0.8, 1.6, -0.2, -0.4, -0.8, -1.6]
FIXED = [
    *(lambda p, a=a, b=b: expit(a * logit(p) + b) for a, b in product([0.25, 0.5, 0.75, 1, 1.35, 2, 4], SHIFTS)),
    *(lambda p, least=least: max(p, least) / (max(p, least) + max(1 - p, least)) for least in (0.001, 0.02)),
]
ISOTONIC = 5


def cells(p, group, past):
    bins = [min(int(p * count), count - 1) for count in (2, 4, 7, 10, 20, 50)]
    lags = [past[-lag][1] if len(past) >= lag else None for lag in (1, 2, 3)]
    lately = sum(y - said for said, y, _ in past[-30:])
    return [*bins, *lags, (lately >= 1.5) - (lately <= -1.5), group]


def errors(past, learner):
    rows, found = defaultdict(list), {}
    for p, y, own in past:
        rows[own[learner]].append((p, y))
    sums = {cell: [len(own), *map(sum, zip(*own, strict=True))] for cell, own in rows.items()}
    for cell, (count, total, happened) in sums.items():
        mean, variance = total / count, sum(p * (1 - p) for p, _ in rows[cell]) / count
        frequency = mean + (happened - total) / (count + 4 / variance)
        if learner == ISOTONIC:  # the largest, over starts, of the least mean over ends

            def pooled(low, high):
                inside = [each for key, each in sums.items() if low <= key <= high]
                return sum(y + 2 * p / n for n, p, y in inside) / sum(n + 2 for n, _, _ in inside)

            frequency = max(min(pooled(low, high) for high in sums if high >= cell) for low in sums if low <= cell)
        found[cell] = min(4, max(-4, (logit(frequency) - logit(mean)) * mean * (1 - mean) / variance))
    return found


def log_evidence(forecasts, outcomes, times, groups):
    shares = [0.5 / len(FIXED)] * len(FIXED) + [0.5 / 11] * 11
    capitals, loads, past, path, fitted, tables = list(shares), [1] * len(shares), [], [], 0, [{}] * 11
    for _, rows in groupby(zip(times, forecasts, outcomes, groups, strict=True), lambda row: row[0]):
        rows = [(p, int(y), cells(p, group, past)) for _, p, y, group in rows]
        refit = max(count for count in (0, *(math.ceil(1.05**power) for power in range(200))) if count <= len(past))
        if refit > fitted:
            fitted, tables = refit, [errors(past[:refit], learner) for learner in range(11)]
        for number in range(len(shares)):
            gain = spent = wanted = 0
            for place, (p, y, own) in enumerate(rows):
                learner = number - len(FIXED)
                q = FIXED[number](p) if learner < 0 else expit(logit(p) + tables[learner].get(own[learner], 0))
                risk = 1 - min(q / p, (1 - q) / (1 - p))
                if place == 0:
                    limit = max(0.95, risk)
                share = min(1 / loads[number], (limit - spent) / risk) if risk > 0 else 0
                gain, spent, wanted = (
                    gain + share * (q - p) * (y - p) / (p * (1 - p)),
                    spent + share * risk,
                    wanted + risk,
                )
            capitals[number] *= 1 + gain
            loads[number] = max(1, 0.95 * loads[number], wanted / limit)
        past += rows
        path.append(math.log(total := sum(capitals)))
        if len(path) in (100, 115, 132, 152, 175, 201, 231):
            capitals = [
                0.995 * capital + 0.005 * total * share for capital, share in zip(capitals, shares, strict=True)
            ]
    return path
