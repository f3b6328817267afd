"""The commands. Each imports what it needs when it runs, so that `exchange --help` is quick."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from .. import INTERPRETED_BECAUSE
from ..errors import AgentError, InputError
from .reproduce import reproduce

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
    """Prefix Exchange: test forecasters by betting against them on a simulated order book."""


@app.command()
def run(
    scenario: Annotated[str, typer.Argument(help="A TOML file, a run folder, or a shipped name such as seattle.")],
    seed: Annotated[int | None, typer.Option(help="Use this seed in place of the scenario's.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in market.tick=0.01. Repeatable."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the tables to this new folder.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Run a scenario, and report the evidence against its forecaster."""
    from ..study import running, sources

    overrides = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {setting}: write KEY=VALUE, as in market.tick=0.01")
        overrides[key.strip()] = sources.parse_value(value.strip())
    if INTERPRETED_BECAUSE:
        print(f"Note: the core is running interpreted, and so slower, because {INTERPRETED_BECAUSE}.", file=sys.stderr)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # agents may print
        result = running.run(scenario, seed=seed, set=overrides, out=out)
    if as_json:
        print(json.dumps(result.to_json()))
    else:
        print(result.summary() + f"\n\nTables are in {out}" * (out is not None))


@app.command("list")
def list_names() -> None:
    """Show the shipped scenarios, and the kinds of agent and model with their keys."""
    from ..study.catalogue import catalogue

    print(catalogue())


app.command()(reproduce)


def main() -> None:
    try:
        app(prog_name="exchange")
    except (InputError, AgentError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
