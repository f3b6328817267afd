"""Times whole runs through Python and the command line, at two sizes each.

python benchmarks/runs.py
"""

import subprocess
import sys
import tempfile
import time

import exchange

NO_CROWD = {"agents.crowd.count": 0}
ONE_SCEPTIC = {"agents.three-day.count": 0, "steps": 365}
CASES = [
    ("coin, no crowd, 2,000 steps", "coin", {**NO_CROWD, "steps": 2000}),
    ("coin, no crowd, 20,000 steps", "coin", {**NO_CROWD, "steps": 20_000}),
    ("coin, 100 noise traders", "coin", {"agents.crowd.count": 100, "steps": 100}),
    ("coin, 10,000 noise traders", "coin", {"agents.crowd.count": 10_000, "steps": 100}),
    ("seattle", "seattle", {}),
    ("a year at horizon 7", "seattle", {**ONE_SCEPTIC, "market.horizon": 7}),
    ("the same, lookahead 7", "seattle", {**ONE_SCEPTIC, "market.horizon": 7, "agents.one-day.lookahead": 7}),
]


def seconds(work, *arguments, **keywords):
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def command(*arguments):
    subprocess.run([sys.executable, "-m", "exchange", *arguments], check=True, stdout=subprocess.DEVNULL)


def main():
    exchange.run("coin", set={"steps": 1})  # imports
    print(f"{'exchange --help':32} {seconds(command, '--help'):.2f} s")
    print(f"{'':32} Python  command  with --out")
    for title, name, settings in CASES:
        line = ["run", name, *(f"--set={key}={value}" for key, value in settings.items())]
        with tempfile.TemporaryDirectory() as out:
            times = (
                seconds(exchange.run, name, set=settings),
                seconds(command, *line),
                seconds(command, *line, "--out", out),
            )
        print(f"{title:32}", "  ".join(f"{each:5.2f} s" for each in times), flush=True)


if __name__ == "__main__":
    main()
