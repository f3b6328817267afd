"""The commands for markets served over MQTT."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..words import printable
from .options import AsJson, Settings, overrides
from .outcome import print_run

YOUNG_OBJECTS = 50_000  # between collections of garbage. With the usual 700, they take a tenth of the start-up

Scenario = Annotated[str, typer.Argument(help="A TOML file, a shipped name such as remote, or a run to resume.")]
Tickets = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of tickets; by default, .tickets.")]
CaFile = Annotated[Path | None, typer.Option(help="Trust these certificates for mqtts://, in place of the system's.")]


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def serve(
    scenario: Scenario,
    spawn: Annotated[bool | None, typer.Option(help="Start the remote agents as subprocesses.")] = None,
    step_seconds: Annotated[float | None, typer.Option(help="Run in real time, at this pace.")] = None,
    timeout: Annotated[
        float | None, typer.Option(help="The seconds that a seat has for a turn; 10 by default.")
    ] = None,
    wait: Annotated[
        bool | None, typer.Option(help="Wait for every seat (the default), or only for the timeout.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="By default the scenario's own or, unless every seat is spawned, a secret one.")
    ] = None,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder; by default, under served/.")] = None,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The embedded broker's address.")] = None,
    broker: Annotated[str | None, typer.Option(metavar="URL", help="Use your own, as in mqtt://host:1883.")] = None,
    cafile: CaFile = None,
    tickets: Tickets = None,
    trust_agents: Annotated[
        bool | None, typer.Option(help="Accept a broker with no topic rules, and seats with a data_latency.")
    ] = None,
    trust_restarts: Annotated[
        bool | None, typer.Option(help="Go on testing a restarted forecaster: it forgets nothing.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario whose remote agents join over MQTT."""
    given = dict(locals())
    gc.set_threshold(YOUNG_OBJECTS)
    from ..live.server import serving

    keywords = {key: value for key, value in given.items() if key not in ("settings", "as_json")}
    print_run(lambda: serving.serve(**keywords, set=overrides(settings), say=say), as_json)
    gc.freeze()  # or the exit would spend 0.1 s on collecting pandas


def connect(
    kind: Annotated[str, typer.Argument(metavar="AGENT", help="file.py:Class, module:Class or a registered name.")],
    ticket: Annotated[Path | None, typer.Option(help="The seat's ticket; by default, one from .tickets.")] = None,
    settings: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One of its keys.")] = None,
    cancel_on_disconnect: Annotated[
        bool, typer.Option("--cancel-on-disconnect", help="Have its orders cancelled if it goes away.")
    ] = False,
) -> None:
    """Run an agent in a seat of a served market."""
    from ..live.client import connect as client

    end = client.connect(kind, ticket, set=overrides(settings), cancel_on_disconnect=cancel_on_disconnect, say=say)
    print(f"The run ended after {end['steps']:,} steps. Its digest is {end['digest']}")


def tickets(
    scenario: Scenario,
    broker: Annotated[str, typer.Option(metavar="URL", help="Where Mosquitto will listen.")] = "mqtt://127.0.0.1:1883",
    settings: Settings = None,
    cafile: CaFile = None,
    tickets: Tickets = None,
    also: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Another market's tickets, for the same broker. Repeatable."),
    ] = None,
) -> None:
    """Write a scenario's tickets, and the passwords, topic rules and configuration for Mosquitto."""
    from ..live.mqtt import mosquitto
    from ..live.tickets import FOLDER

    configuration = mosquitto.prepare(scenario, overrides(settings), broker, cafile, tickets or FOLDER, also or [])
    print(f"Wrote {configuration.parent}. Start the broker with:\n\n  mosquitto -c {configuration}")
