"""A bounded queue of requests for each seat, served in rotation, and who is present."""

import time
from collections import deque
from dataclasses import dataclass, field

from ...core.refusals import Rejected
from ..mqtt.connection import Connection
from ..payloads import MAX_REQUEST_BYTES
from ..tickets import SERVER, Ticket
from .remote_seat import refusal

MAX_WAITING = 1000
MAX_WAITING_BYTES = 4 * MAX_REQUEST_BYTES
NOTICE_SECONDS = 10.0
WAITING = Rejected("waiting", "the market is occupied; the seat's requests are kept, and will be answered")
BUSY = Rejected("busy", f"requests were dropped: at most {MAX_WAITING:,}, or {MAX_WAITING_BYTES:,} bytes, may wait")
OVERSIZED = Rejected("too_large", f"a request was dropped: it may have {MAX_REQUEST_BYTES:,} bytes at most")


@dataclass
class Inbox:
    topic: str  # the seat's private one
    waiting: deque[bytes] = field(default_factory=deque)
    size: int = 0
    dropped: Rejected | None = None
    heard_at: float | None = None
    quiet_since: float = 0.0  # when its requests began to wait, or it was last served or told to be patient


class Inboxes:
    def __init__(self, tickets: dict[str, Ticket]) -> None:
        server = tickets[SERVER]
        seats = [tickets[login] for login in server.seats]
        self.by_name = {seat.name: Inbox(seat.topics.private) for seat in seats}
        self.market = server.topics.market
        self._names = {seat.topics.requests: seat.name for seat in seats}
        self._ready: dict[str, None] = {}  # the seats with requests, in the order in which they will be served
        self.connection = Connection(server, [server.topics.requests], self._deliver)

    def send(self, name: str | None, message: bytes) -> None:
        """To one seat, or with None to all who follow the market."""
        self.connection.send(self.market if name is None else self.by_name[name].topic, message)

    def receive(self, seconds: float, only: str | None = None) -> tuple[str, bytes] | None:
        """The next seat's oldest request. It may return None before the time is up."""
        with self.connection.lock:
            self.connection.wait(seconds if self._next(only) is None else 0)
            return None if (name := self._next(only)) is None else self._take(name)

    def _take(self, name: str) -> tuple[str, bytes] | None:
        inbox = self.by_name[name]
        inbox.quiet_since = time.monotonic()
        del self._ready[name]
        payload = inbox.waiting.popleft() if inbox.waiting else None
        inbox.size -= len(payload or b"")
        if inbox.waiting:
            self._ready[name] = None
        if (why := inbox.dropped) is not None:
            inbox.dropped = None
            self.send(name, refusal(None, why))
        return None if payload is None else (name, payload)

    def _next(self, only: str | None) -> str | None:
        return next(iter(self._ready), None) if only is None else only if only in self._ready else None

    def _deliver(self, topic: str, payload: bytes) -> None:
        if (name := self._names.get(topic)) is None:
            return
        inbox = self.by_name[name]
        inbox.heard_at = now = time.monotonic()
        if name not in self._ready:
            inbox.quiet_since = now
        elif now > inbox.quiet_since + NOTICE_SECONDS:  # or another's long turn would look like the server's death
            inbox.quiet_since = now
            self.send(name, refusal(None, WAITING))
        self._ready[name] = None
        if len(payload) > MAX_REQUEST_BYTES:
            inbox.dropped = OVERSIZED
        elif len(inbox.waiting) == MAX_WAITING or inbox.size + len(payload) > MAX_WAITING_BYTES:
            inbox.dropped = BUSY
        else:
            inbox.waiting.append(payload)
            inbox.size += len(payload)
