"""Applies what comes from outside to the run, and keeps the journal in step with it."""

from collections.abc import Iterator

from ...errors import InputError
from ...sim.simulation import Simulation
from .. import protocol as ops
from .journal import Entry, Journal
from .remote_seat import RemoteSeat
from .restarts import Restarts

MOST_GROUPED_WAITS = 100


class Recorder:
    """A run stops at numbered waits for the outside. Resuming feeds each wait what it got the first time."""

    def __init__(
        self, simulation: Simulation, journal: Journal, remotes: dict[str, RemoteSeat], restarts: Restarts
    ) -> None:
        self.simulation = simulation
        self.exchange = simulation.exchange
        self.journal = journal
        self.remotes = remotes
        self.restarts = restarts
        self.wait = 0
        self.may_group = False  # whether the run is in lockstep, and nobody but spawned agents is meant to hear of it
        self._flushed = (0, 0), 0  # the stage and the wait of the latest mark
        self._marked = 0  # the last wait that the journal has an entry for
        self._events = 0  # how many its checksums cover

    @property
    def replaying(self) -> bool:
        return self.journal.next is not None

    def next_wait(self) -> Iterator[ops.Request]:
        """Begin a wait, and apply the requests that the journal has for it."""
        self.wait += 1
        while self.journal.next is not None and self.journal.next.wait <= self.wait:
            entry, request = self.journal.take(), None
            if entry.seat is not None and entry.request is not None and entry.time >= self.exchange.time:
                request = ops.decode(entry.request)
                self._apply(entry.seat, request, entry.request, entry.time)
            if self._entry(entry.seat, entry.request) != entry:
                raise self.divergence()
            if request is not None:
                yield request

    def divergence(self) -> InputError:
        step = self.simulation.world.step
        return InputError(
            f"{self.journal.path}: at step {step} the run no longer follows its journal, which is "
            "untouched. Agents in the server's process must be as they were, and draw only from view.random or view.rng"
        )

    def record(self, name: str, request: ops.Request, payload: bytes, time: int) -> bytes | None:
        """Apply a request at a time. Returns a command's reply, once the command is on disk.

        A `done` that gets no reply is written with the next mark, as nobody can know of it until then.
        """
        reply = self._apply(name, request, payload, time)
        self.journal.append(self._entry(name, payload))
        if request.id or not isinstance(request, ops.Done):
            self.journal.flush()
        return reply

    def mark(self, always: bool = False) -> None:
        """Call this before telling anyone anything, or a resumed run could ask for bets on an outcome that is known."""
        if self._events != self.exchange.event_count or (always and self._marked != self.wait):
            self.journal.append(self._entry(None, None))
        self.journal.flush()
        self._flushed = self._stage(), self.wait

    def mark_for_seat(self, always: bool = False) -> None:
        """Spawned agents end with the server, so after a crash none is left that remembers a turn.

        Among them a mark can wait until there is an outcome or news to hear. A resumed run plays the later turns again.
        """
        stage, wait = self._flushed
        grouped = self.may_group and stage == self._stage() and self.wait < wait + MOST_GROUPED_WAITS
        if not (grouped and all([remote.spawned for remote in self.remotes.values()])):
            self.mark(always)

    def _stage(self) -> tuple[int, int]:
        """It changes with each outcome, and with any news, which comes before all agents' acts at its time."""
        return self.simulation.world.step, self.exchange.time if self.simulation.setup.news else 0

    def _apply(self, name: str, request: ops.Request, payload: bytes, time: int) -> bytes | None:
        self.exchange.advance(time)
        if isinstance(request, ops.Command):
            self.simulation.scheduler.current = name
            return self.remotes[name].execute(request, payload)
        if isinstance(request, ops.Done) and request.commands:
            self.simulation.scheduler.current = name
            self.remotes[name].execute_all(request.commands, request.question)
        if isinstance(request, ops.Bye):
            self.simulation.desk.cancel_orders(self.remotes[name].seat.account)
        if isinstance(request, ops.Hello):
            if self.remotes[name].client and self.wait > 1:
                self.restarts.note(name)
            self.remotes[name].client = request.client
        return None

    def _entry(self, name: str | None, payload: bytes | None) -> Entry:
        checksum = self.exchange.checksum(self._events)
        self._marked, self._events = self.wait, self.exchange.event_count
        return Entry(self.wait, self.exchange.time, name, payload, checksum)
