"""exchange.serve."""

import math
import os
import secrets
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..folders import new_folder
from ..sim.simulation import Simulation
from ..study import folder as run_folder
from ..study.bundle import Bundle
from ..study.folder import JOURNAL
from ..study.result import Result
from ..study.running import play
from ..study.scenario import Scenario
from ..study.sources import Source
from . import brokers, roster
from . import tickets as ticketing
from .counter import Counter
from .host import Host
from .journal import Journal
from .post import Post
from .recorder import Recorder
from .spawning import Spawned
from .standins import stand_in
from .teller import Teller

PathLike = str | os.PathLike[str]


def serve(
    scenario: Source,
    *,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    spawn: bool = False,
    step_seconds: float | None = None,
    timeout: float = 10.0,
    listen: str | None = None,
    broker: str | None = None,
    cafile: PathLike | None = None,
    tickets: PathLike = ticketing.FOLDER,
    trust_agents: bool = False,
    say: Callable[[str], None] = lambda text: None,
) -> Result:
    """Run a scenario whose `remote` agents join over MQTT. The keywords are the options of `exchange serve`.

    If `scenario` or `out` is the folder of a served run that has not finished, that run is resumed.
    """
    for option, seconds in ("--timeout", timeout), ("--step-seconds", 1 if step_seconds is None else step_seconds):
        if not 0 < seconds < math.inf:
            raise InputError(f"{option} must be above 0; got {seconds}")
    if broker is not None and listen is not None:
        raise InputError("--listen is for the embedded broker, so it cannot go with --broker")
    option = "--listen" if broker is None else "--broker"
    address = ticketing.parse_broker(
        broker or listen or "127.0.0.1:0", option, None if cafile is None else Path(cafile)
    )
    overrides = {**(set or {}), **({} if seed is None else {"seed": seed})}
    loaded = Scenario(scenario, overrides, {})
    kinds = roster.kinds(loaded)
    own_folder = out is None and not isinstance(scenario, Mapping) and _unfinished(Path(scenario))
    folder = Path(str(scenario) if own_folder else out or _fresh_name(loaded))
    if Path(tickets).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"--tickets {tickets}: passwords must stay out of the run folder, {folder}")
    with ExitStack() as stack:
        bundle, journal = Bundle.of(loaded), None
        if _unfinished(folder):
            journal = stack.enter_context(closing(Journal(folder / JOURNAL)))
            if journal.header["scenario"] != bundle.fingerprint() and (overrides or not own_folder):
                raise InputError(f"{folder} holds another run, unfinished. Resume it with exchange serve {folder}")
            if step_seconds is not None and journal.header["step_seconds"] is None:
                raise InputError(f"{folder} holds a run in lockstep, which cannot go on in real time")
            step_seconds = step_seconds or journal.header["step_seconds"]
        chores: list[Callable[[], None]] = []
        if broker is None:
            embedded = stack.enter_context(closing(brokers.Embedded(address, Path(tickets), kinds)))
            issued = embedded.tickets
            chores.append(embedded.revive)
        else:
            issued = ticketing.draw_up(Path(tickets), kinds, address)
        ticketing.save(Path(tickets), issued)
        if broker is not None and journal is None and not trust_agents:
            brokers.check_rules(issued)
        post = Post(issued)
        stack.enter_context(closing(post.link)).open()
        if spawn:
            spawned = stack.enter_context(closing(Spawned(loaded, issued)))
            chores.append(spawned.check)
        if journal is None:
            header = {"run": secrets.token_hex(8), "scenario": bundle.fingerprint(), "step_seconds": step_seconds}
            with new_folder(folder) as draft:
                bundle.write(draft)
                Journal.create(draft / JOURNAL, header)
            journal = stack.enter_context(closing(Journal(folder / JOURNAL)))
        say(f"{'Resuming' if journal.next else 'Serving'} {folder} at {issued[ticketing.SERVER].broker}")
        for name in kinds:
            if not spawn or name not in spawned.children:
                say(f"Waiting for {name}, whose ticket is {Path(tickets, ticketing.login(name))}.json")
        try:
            return _play(loaded, post, journal, timeout, step_seconds, chores, stack)
        except BaseException:
            stack.close()
            if _unfinished(folder):
                say(f"Every acknowledged command is kept. To go on: exchange serve {folder}")
            raise


def _play(
    scenario: Scenario,
    post: Post,
    journal: Journal,
    timeout: float,
    step_seconds: float | None,
    chores: list[Callable[[], None]],
    stack: ExitStack,
) -> Result:
    hosts: list[Host] = []
    agents = {}
    for name in post.boxes:
        each = scenario.cast.participants[name]
        each.agent = agents[name] = stand_in(each.agent, partial(lambda *turn: hosts[0].ask(*turn), name))

    def seated(simulation: Simulation) -> None:
        tellers = {name: Teller(simulation.actors[name].view, agent) for name, agent in agents.items()}
        welcomes = {name: roster.welcome(scenario, teller, timeout, step_seconds) for name, teller in tellers.items()}
        hosts.append(
            host := Host(Counter(post, Recorder(simulation, journal, tellers), welcomes), timeout, step_seconds)
        )
        host.chores += chores
        host.open()

    simulation = scenario.simulation(seated)
    host = hosts[0]
    if step_seconds is not None:  # the clock cannot stop for a remote sceptic's ideal twin
        for name in agents.keys() & simulation.examiner.tests.keys():
            simulation.examiner.tests[name].twin = simulation.actors[name].on_observe = None
    if sys.stderr.isatty():
        from .screen import Screen

        screen = Screen(host, scenario.name)
        stack.enter_context(screen.live)
        host.chores.append(screen.refresh)
    result, failure = play(scenario, simulation, progress=False)
    if host.recorder.replaying:
        raise failure or host.recorder.divergence()
    host.counter.tell_fills()
    host.recorder.mark()
    result.served = {"step_seconds": step_seconds, "missed_turns": dict(host.missed)}
    result.folder = journal.path.parent
    try:
        run_folder.write(result, result.folder, failure)
    except OSError as error:
        raise InputError(f"cannot write {result.folder}: {error.strerror or error}") from None
    last = {"last_outcome": (simulation.exchange.path or [None])[-1]}
    host.close({"steps": result.steps, "digest": result.digest, "failed": failure is not None, **last})
    if failure is not None:
        raise failure
    return result


def _unfinished(folder: Path) -> bool:
    return (folder / JOURNAL).is_file() and not (folder / "run.json").exists()


def _fresh_name(scenario: Scenario) -> str:
    return f"served/{Path(scenario.name).stem}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
