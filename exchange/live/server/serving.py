"""exchange.serve."""

import os
import secrets
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from ...arrays import Floats
from ...errors import InputError, WriteError
from ...folders import new_folder
from ...results import run_folder
from ...results.result import Result
from ...results.run_folder import JOURNAL
from ...results.running import play, with_seed
from ...scenario import sources
from ...scenario.migration import migrate
from ...scenario.modes import idle_keys
from ...scenario.packed import PackedScenario
from ...scenario.scenario import Scenario
from ...scenario.sources import Source
from ..tickets import login
from . import roster, seeds
from .dispatch import Dispatcher
from .journal import Journal
from .options import Options
from .pacing import Pacer
from .recorder import Recorder
from .remote_seat import RemoteSeat
from .restarts import Restarts
from .standins import stand_in
from .startup import Resources

PathLike = str | os.PathLike[str]


def serve(
    scenario: Source,
    *,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    say: Callable[[str], None] = lambda text: None,
    **options: Any,
) -> Result:
    """Run a scenario whose `remote` agents join over MQTT. The keywords are the options of `exchange serve`.

    If `scenario` or `out` is the folder of a served run that has not finished, that run is resumed, with the options
    that it had unless others are given. A new run's seed is a secret, unless you give one or every seat is spawned.
    """
    overrides = with_seed(set, seed)
    loaded = Scenario(scenario, overrides, {})
    own_folder = out is None and not isinstance(scenario, Mapping) and Path(scenario, JOURNAL).is_file()
    folder = Path(str(scenario) if own_folder else out or _fresh_name(loaded))
    if own_folder and not _unfinished(folder):
        raise InputError(f"the run in {folder} has ended; to serve its scenario again, give --out a new folder")
    with ExitStack() as stack:
        journal = stack.enter_context(closing(Journal(folder / JOURNAL))) if _unfinished(folder) else None
        earlier = None if journal is None else journal.header["options"]
        chosen = Options.of(options, earlier)
        strangers = bool(roster.awaited(loaded, chosen))
        secret = seeds.settle(loaded, scenario, overrides, None if journal is None else folder, strangers)
        packed = PackedScenario.of(loaded)
        if journal and (overrides or not own_folder) and not _is_same_run(packed, journal):
            raise InputError(f"{folder} holds another run, unfinished. Resume it with exchange serve {folder}")
        if Path(chosen.tickets).resolve().is_relative_to(folder.resolve()):
            raise InputError(f"--tickets {chosen.tickets}: passwords must stay out of the run folder, {folder}")
        if journal is None:
            roster.check_data_latency(loaded, chosen)
        resources = Resources(stack, loaded, chosen, new_broker=earlier is None or earlier["broker"] != chosen.broker)
        if journal is None:
            header = {"run": secrets.token_hex(8), "scenario": packed.fingerprint(), "options": chosen.stored()}
            with new_folder(folder) as draft:
                seeds.hide(draft)
                packed.write(draft)
                Journal.create(draft / JOURNAL, header | {"secret_seed": secret})
            journal = stack.enter_context(closing(Journal(folder / JOURNAL)))
        else:
            seeds.hide(folder)
        try:
            say(f"{'Resuming' if journal.next else 'Serving'} {folder} at {resources.inboxes.connection.ticket.broker}")
            for name in resources.awaited:
                say(f"Waiting for {name}, whose ticket is {Path(chosen.tickets, login(name))}.json")
            if strangers and not journal.header.get("secret_seed"):
                say("The server did not draw this run's seed. A seat that knows or guesses it knows every outcome")
            return _play(loaded, resources, journal, chosen, stack, say)
        except BaseException:
            stack.close()
            if _unfinished(folder):
                say(f"Every acknowledged command is kept. To go on: exchange serve {folder}")
            raise


def _play(
    scenario: Scenario,
    resources: Resources,
    journal: Journal,
    options: Options,
    stack: ExitStack,
    say: Callable[[str], None],
) -> Result:
    def ask(*turn: Any) -> Floats | None:
        return pacer.ask(*turn)

    agents = {}
    for name in resources.inboxes.by_name:
        each = scenario.participants.by_name[name]
        each.agent = agents[name] = stand_in(each.agent, partial(ask, name))
        each.make = None  # its copies are in its own process
        each.across_questions = roster.table_of(scenario, name).get("across_questions", each.across_questions)
    simulation = scenario.simulation()
    remotes = {name: RemoteSeat(simulation.seats[name], agent) for name, agent in agents.items()}
    welcomes = {name: roster.welcome(scenario, remote, options) for name, remote in remotes.items()}
    recorder = Recorder(simulation, journal, remotes, Restarts(simulation, options.trust_restarts, say))
    pacer = Pacer(Dispatcher(resources.inboxes, recorder, welcomes), options, resources.chores)
    pacer.dispatcher.onlookers = options.broker is not None
    recorder.may_group = not (resources.awaited or options.broker or options.step_seconds)
    for module in "pandas", "pyarrow.parquet":  # for the run folder, while the seats are still on their way
        import_module(module)
    pacer.open()
    simulation.start()
    if options.step_seconds is not None:  # the clock cannot stop for a remote sceptic's ideal twin
        for name in agents.keys() & simulation.evidence.tests.keys():
            simulation.evidence.tests[name].twin = None
    if sys.stderr.isatty():
        from .screen import Screen

        screen = Screen(pacer, scenario.name)
        stack.enter_context(screen.live)
        pacer.chores.append(screen.refresh)
    result, failure = play(scenario, simulation, progress=False)
    if pacer.recorder.replaying:
        raise failure or pacer.recorder.divergence()
    pacer.dispatcher.tell_fills()
    pacer.recorder.mark()
    if (restarts := pacer.recorder.restarts).ended:
        restarts.cut_records()
        result = Result(scenario, simulation)
        if failure is not None:
            failure.result = result
    result.served = {
        "step_seconds": options.step_seconds,
        "missed_turns": dict(pacer.missed),
        "restarts": restarts.steps,
    }
    result.folder = journal.path.parent
    try:
        run_folder.write(result, result.folder, failure)
    except OSError as error:
        raise WriteError.of(result.folder, error) from None
    last = {"last_outcome": next((each.public.outcome for each in simulation.agenda.revealed), None)}
    pacer.close({"steps": result.steps, "digest": result.digest, "failed": failure is not None, **last})
    if failure is not None:
        raise failure
    return result


def _is_same_run(packed: PackedScenario, journal: Journal) -> bool:
    """A fingerprint from format 1 is of tables that have since been migrated, so there the files are compared."""
    folder = journal.path.parent
    tables = sources.read(folder / "scenario.toml")[0]
    if tables.get("format") != 1:
        return bool(journal.header["scenario"] == packed.fingerprint())
    for key in migrate(tables) & idle_keys(tables):
        tables["market"].pop(key, None)
    return tables == packed.tables and PackedScenario.read(folder, tables).files == packed.files


def _unfinished(folder: Path) -> bool:
    return (folder / JOURNAL).is_file() and not (folder / "run.json").exists()


def _fresh_name(scenario: Scenario) -> str:
    return f"served/{Path(scenario.name).stem}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
