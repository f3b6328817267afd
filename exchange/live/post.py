"""The server's mail: a bounded queue of requests for each seat, served in rotation, and who is present."""

import time
from collections import deque
from dataclasses import dataclass, field

from ..core.refusals import Rejected
from .link import Link
from .protocol import MAX_REQUEST_BYTES
from .teller import refusal
from .tickets import SERVER, Ticket

MAX_WAITING = 1000
MAX_WAITING_BYTES = 4 * MAX_REQUEST_BYTES
NOTICE_SECONDS = 10.0
WAITING = Rejected("waiting", "the market is occupied; the seat's requests are kept, and will be answered")
BUSY = Rejected("busy", f"requests were dropped: at most {MAX_WAITING:,}, or {MAX_WAITING_BYTES:,} bytes, may wait")
OVERSIZED = Rejected("too_large", f"a request was dropped: it may have {MAX_REQUEST_BYTES:,} bytes at most")


@dataclass
class Box:
    topic: str  # the seat's private one
    waiting: deque[bytes] = field(default_factory=deque)
    size: int = 0
    dropped: Rejected | None = None
    heard_at: float | None = None
    quiet_since: float = 0.0  # when its mail began to wait, or it was last served or told to be patient


class Post:
    def __init__(self, tickets: dict[str, Ticket]) -> None:
        server = tickets[SERVER]
        seats = [tickets[login] for login in server.seats]
        self.boxes = {seat.name: Box(seat.topics.private) for seat in seats}
        self.market = server.topics.market
        self._names = {seat.topics.requests: seat.name for seat in seats}
        self._ready: dict[str, None] = {}  # the seats with mail, in the order in which they will be served
        self.link = Link(server, [server.topics.requests], self._deliver)

    def send(self, name: str | None, message: bytes) -> None:
        """To one seat, or with None to all who follow the market."""
        self.link.send(self.market if name is None else self.boxes[name].topic, message)

    def receive(self, seconds: float, only: str | None = None) -> tuple[str, bytes] | None:
        """The next seat's oldest request. It may return None before the time is up."""
        with self.link.lock:
            self.link.wait(seconds if self._next(only) is None else 0)
            return None if (name := self._next(only)) is None else self._take(name)

    def _take(self, name: str) -> tuple[str, bytes] | None:
        box = self.boxes[name]
        box.quiet_since = time.monotonic()
        del self._ready[name]
        payload = box.waiting.popleft() if box.waiting else None
        box.size -= len(payload or b"")
        if box.waiting:
            self._ready[name] = None
        if (why := box.dropped) is not None:
            box.dropped = None
            self.send(name, refusal(None, why))
        return None if payload is None else (name, payload)

    def _next(self, only: str | None) -> str | None:
        return next(iter(self._ready), None) if only is None else only if only in self._ready else None

    def _deliver(self, topic: str, payload: bytes) -> None:
        if (name := self._names.get(topic)) is None:
            return
        box = self.boxes[name]
        box.heard_at = now = time.monotonic()
        if name not in self._ready:
            box.quiet_since = now
        elif now > box.quiet_since + NOTICE_SECONDS:  # or another's long turn would look like the server's death
            box.quiet_since = now
            self.send(name, refusal(None, WAITING))
        self._ready[name] = None
        if len(payload) > MAX_REQUEST_BYTES:
            box.dropped = OVERSIZED
        elif len(box.waiting) == MAX_WAITING or box.size + len(payload) > MAX_WAITING_BYTES:
            box.dropped = BUSY
        else:
            box.waiting.append(payload)
            box.size += len(payload)
