"""Sets up what a served run needs around it: the tickets, a broker, the server's connection and spawned agents."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from ..errors import InputError
from ..study.scenario import Scenario
from . import brokers, roster, tickets
from .options import Options
from .post import Post
from .spawning import Spawned


class Plant:
    def __init__(self, stack: ExitStack, scenario: Scenario, options: Options, new_broker: bool) -> None:
        """Closing the stack takes it all down. A broker that is new to the run has its rules checked."""
        kinds, folder, address = roster.kinds(scenario), Path(options.tickets), options.address()
        self.chores: list[Callable[[], None]] = []  # to be run now and then
        self.awaited = roster.awaited(scenario, options)
        if (lock := tickets.claim(folder)) is not None:
            stack.enter_context(closing(lock))
        elif self.awaited or options.broker is not None:  # spawned agents are handed their tickets
            raise InputError(f"another server is using the tickets in {folder}; give --tickets another folder")
        if options.broker is None:
            embedded = stack.enter_context(closing(brokers.Embedded(address, folder, kinds)))
            issued = embedded.tickets
            self.chores.append(embedded.revive)
        else:
            issued = tickets.draw_up(folder, kinds, address)
        if lock is not None:
            tickets.save(folder, issued)
        if options.broker is not None and new_broker and not options.trust_agents:
            brokers.check_rules(issued)
        self.post = Post(issued)
        stack.enter_context(closing(self.post.link)).open()
        if options.spawn:
            self.chores.append(stack.enter_context(closing(Spawned(scenario, issued))).check)
