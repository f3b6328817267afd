"""Sets up what a served run needs around it: the tickets, a broker, the server's connection and spawned agents."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from ...errors import InputError
from ...scenario.scenario import Scenario
from .. import tickets
from ..mqtt import launch
from . import roster
from .inbox import Inboxes
from .options import Options
from .spawning import Spawned


class Resources:
    def __init__(self, stack: ExitStack, scenario: Scenario, options: Options, new_broker: bool) -> None:
        """Closing the stack takes it all down. A broker that is new to the run has its rules checked."""
        kinds, folder, address = roster.kinds(scenario), Path(options.tickets), options.address()
        self.chores: list[Callable[[], None]] = []  # to be run now and then
        self.awaited = roster.awaited(scenario, options)
        if (lock := tickets.claim(folder)) is not None:
            stack.enter_context(closing(lock))
        elif self.awaited or options.broker is not None:  # spawned agents are handed their tickets
            raise InputError(f"another server is using the tickets in {folder}; give --tickets another folder")
        spawned = stack.enter_context(closing(Spawned(scenario))) if options.spawn else None
        if options.broker is None:
            embedded = stack.enter_context(closing(launch.Embedded(address, folder, kinds)))
            issued = embedded.tickets
            self.chores.append(embedded.revive)
        else:
            issued = tickets.draw_up(folder, kinds, address)
        if lock is not None:
            tickets.save(folder, issued)
        if options.broker is not None and new_broker and not options.trust_agents:
            launch.check_rules(issued)
        self.inboxes = Inboxes(issued)
        stack.enter_context(closing(self.inboxes.connection)).open()
        if spawned is not None:
            spawned.seat(issued)
            self.chores.append(spawned.check)
