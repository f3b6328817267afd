"""Times the audit at two sizes, and sets it beside online-cp's SimpleJumper (BSD licence) on speed and evidence.

python benchmarks/audit.py
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from online_cp.martingale import SimpleJumper

import exchange

SEEDS = 10
TRUTHS = {  # the true log odds, from the forecast's and from how far the series has got
    "right": lambda odds, progress: odds,
    "biased by 0.3": lambda odds, progress: odds + 0.3,
    "overconfident (slope 0.7)": lambda odds, progress: 0.7 * odds,
    "bias of 0.5 that flips midway": lambda odds, progress: odds + np.where(progress < 0.5, 0.5, -0.5),
}


def sample(rows, truth, seed):
    rng = np.random.default_rng(seed)
    odds = rng.normal(0, 1.2, rows)
    happened = rng.random(rows) < 1 / (1 + np.exp(-TRUTHS[truth](odds, np.arange(rows) / rows)))
    return pd.DataFrame({"p": 1 / (1 + np.exp(-odds)), "y": happened.astype(int)})


def ours(table):
    return exchange.audit(table, forecast="p", outcome="y", in_order=True).log_evidence


def theirs(table):
    """SimpleJumper bets on the randomised probability integral transform, which is uniform if forecasts are right."""
    p, noise = table["p"].to_numpy(), np.random.default_rng(2**31).random(len(table))
    jumper = SimpleJumper(store_p_values=False)
    for value in np.where(table["y"] == 1, 1 - p + noise * p, noise * (1 - p)).tolist():
        jumper.update(value)
    return jumper.logM


def seconds(work, table):
    start = time.perf_counter()
    work(table)
    return time.perf_counter() - start


def command(path, *options):
    """Seconds and peak megabytes of the whole command."""
    words = [sys.executable, "-m", "exchange", "audit", str(path), "--forecast", "p", "--outcome", "y", *options]
    start = time.perf_counter()
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, words, os.environ, file_actions=silence), 0)
    if status:
        sys.exit("the audit failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{time.perf_counter() - start:5.1f} s {megabytes:5.0f} MB"


def main():
    with tempfile.TemporaryDirectory() as folder:
        for rows in 100_000, 1_000_000:
            path, numbers = Path(folder, "forecasts.csv"), np.arange(rows)
            table = sample(rows, "biased by 0.3", 0)
            table.assign(day=np.datetime64("2000-01-01") + numbers // 200).to_csv(path, index=False)
            print(f"{rows:>9,} rows, in order          ", command(path, "--in-order"), flush=True)
            print(f"{rows:>9,} rows, 200 a day         ", command(path, "--time", "day"), flush=True)
            table = table.iloc[numbers // 10].assign(event=numbers // 10, day=numbers // 2000 + numbers % 10)
            table.assign(end=numbers // 2000 + 9).to_csv(path, index=False)
            revised = command(path, "--time", "day", "--event", "event", "--resolved", "end")
            print(f"{rows:>9,} rows, 10 for each event ", revised, flush=True)
        numbers = np.arange(100_000)
        table = sample(len(numbers), "right", 0).iloc[numbers // 10]
        table.assign(event=numbers // 10, day=numbers, end=numbers // 10 * 10 + 9).to_csv(path, index=False)
        print(
            "  100,000 distinct times, revised ",
            command(path, "--time", "day", "--event", "event", "--resolved", "end"),
        )
    table = sample(100_000, "biased by 0.3", 0)
    ours(table[:10]), theirs(table[:10])  # imports
    mine, peer = seconds(ours, table), seconds(theirs, table)
    print(f"100,000 forecasts: {mine:.2f} s, and SimpleJumper {peer:.2f} s, which is {peer / mine:.0f} times as long")
    print(f"Median final log evidence on 2,000 forecasts, over {SEEDS} seeds: ours, and SimpleJumper's")
    for truth in TRUTHS:
        tables = [sample(2000, truth, seed) for seed in range(SEEDS)]
        print(f"{truth:32}", *(f"{np.median([test(each) for each in tables]):7.1f}" for test in (ours, theirs)))


if __name__ == "__main__":
    main()
