"""The commands. Each imports what it needs when it runs, so that `exchange --help` is quick."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import INTERPRETED_BECAUSE
from ..errors import AgentError, InputError
from ..words import printable
from . import live, studies
from .audit import audit
from .backtest import backtest
from .memory import spare_address_space
from .options import AsJson, Seed, Settings, overrides
from .outcome import print_run
from .reproduce import reproduce
from .stopping import NO_MEMORY, printing, stopping, whole_or_nothing

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"prefix-exchange {version('prefix-exchange')} ({'interpreted' if INTERPRETED_BECAUSE else 'compiled'})")
        raise typer.Exit


@app.callback()
def commands(
    version: Annotated[bool, typer.Option("--version", callback=show_version, help="Show the version.")] = False,
) -> None:
    """Prefix Exchange: test forecasters, study markets and backtest agents on a prediction-market order book."""


@app.command()
def run(
    scenario: Annotated[str, typer.Argument(help="A TOML file, a run folder, or a shipped name such as seattle.")],
    seed: Seed = None,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the tables to this new folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario, and report the evidence against any forecaster, and who gained and lost."""
    with stopping(whole_or_nothing(out, "run.json")):
        from ..results import running

        print_run(lambda: running.run(scenario, seed=seed, set=overrides(settings), out=out), as_json)


for command in (
    backtest,
    audit,
    studies.sweep,
    studies.rank,
    studies.report,
    studies.replay,
    live.serve,
    live.connect,
    live.tickets,
):
    app.command()(command)


@app.command()
def new(folder: Annotated[Path, typer.Argument(help="Where to put the files.")] = Path()) -> None:
    """Write a working scenario and an agent of your own, to start from."""
    from ..scenario.starter import write_starter

    scenario, agent = write_starter(folder)
    print(f"Wrote {scenario} and {agent}. Now try:\n\n  exchange run {scenario}\n  exchange check {agent}:Cheap")


@app.command()
def check(
    kind: Annotated[
        str, typer.Argument(metavar="AGENT", help="An agent or a model: file.py:Class, module:Class or a name.")
    ],
    settings: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One of its keys.")] = None,
    outcomes: Annotated[str, typer.Option(help="The outcomes that it expects, or how many.")] = "dry,rain",
    horizons: Annotated[str, typer.Option(help="The horizons that it supports.")] = "1,2",
) -> None:
    """Test that an agent keeps the rules: it survives odd markets, sends sound orders, and is reproducible."""
    from ..authoring.check import MOST_NUMBERED, check_agent

    if not all(each.strip().isdecimal() for each in horizons.split(",")):
        raise InputError(f"--horizons {horizons}: write whole numbers, as in 1,2")
    labels = [label.strip() for label in outcomes.split(",")]
    if outcomes.strip().isdecimal() and int(outcomes) <= MOST_NUMBERED:
        labels = [str(index) for index in range(int(outcomes))]
    if len(set(labels)) < max(2, len(labels)) or "" in labels:
        wanted = f"two or more different labels, as in dry,rain, or a number of them from 2 to {MOST_NUMBERED:,}"
        raise InputError(f"--outcomes {outcomes}: write {wanted}")
    passed = check_agent({"kind": kind, **overrides(settings)}, labels, [int(each) for each in horizons.split(",")])
    print(f"{kind} passed in {len(passed)} markets.")


@app.command("list")
def list_names() -> None:
    """Show the shipped scenarios, and the kinds of agent and model with their keys."""
    from ..scenario.catalogue import catalogue

    print(catalogue())


app.command()(reproduce)


def main() -> None:
    spare_address_space()
    if isinstance(sys.stdout, io.TextIOWrapper):  # as standard error does, where the locale lacks a character
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with printing():
            app(prog_name="exchange")
    except (InputError, AgentError) as error:
        print(f"Error: {printable(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        print(NO_MEMORY, file=sys.stderr)
        sys.exit(2)
