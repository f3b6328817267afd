"""The server's side of either kind of broker: starting the embedded one, or checking the user's own."""

import socket
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import msgspec

from ...errors import InputError
from .. import tickets
from ..subprocesses import Child
from ..tickets import SERVER, Broker, Ticket, Topics
from .connection import Connection

PROBE_SECONDS = 3.0


class Embedded:
    """With port 0 it takes the port of the folder's earlier tickets if it can, so that they still work."""

    def __init__(self, listen: Broker, folder: Path, kinds: dict[str, str]) -> None:
        if find_spec("amqtt") is None:
            raise InputError('the embedded broker needs amqtt: in a clone, run pip install ".[live]"; or use --broker')
        if listen.tls:
            raise InputError("--listen: the embedded broker has no TLS; use Mosquitto, with --broker")
        self.host = listen.host
        self.tickets = tickets.draw_up(folder, kinds, listen)
        earlier = tickets.previous(folder)
        self._start([listen.port] if listen.port or earlier is None else [earlier.broker.port, 0])
        host = socket.gethostname() if listen.host in ("0.0.0.0", "::") else listen.host
        address = Broker(host, self.port, topic=listen.topic)
        self.tickets = {who: msgspec.structs.replace(each, broker=address) for who, each in self.tickets.items()}

    def revive(self) -> None:
        if self.child.process.poll() is not None:
            self.close()
            self._start([self.port])

    def close(self) -> None:
        self.child.stop()

    def _start(self, ports: list[int]) -> None:
        self.child = Child("mqtt.embedded_broker")
        self.child.order({"host": self.host, "ports": ports, "tickets": msgspec.to_builtins(self.tickets)})
        answer = self.child.answer() or {"problem": "the broker's process ended"}
        if "problem" in answer:
            self.close()
            raise InputError(f"cannot listen on {self.host}:{ports[-1]}: {answer['problem']}")
        self.port: int = answer["port"]


def check_rules(issued: dict[str, Ticket]) -> None:
    """Raise unless a seat can use its own topics and no others. A broker's refusals are silent, so this tries them."""
    server = issued[SERVER]
    seat = issued[server.seats[0]]
    stranger = Topics.of(server.broker, "_nobody")
    heard: set[str] = set()

    def listen(ticket: Ticket, *topics: str) -> closing[Connection]:
        return closing(Connection(ticket, topics, lambda topic, _: heard.add(topic)))

    with (
        listen(server, server.topics.requests, server.topics.market) as ours,
        listen(seat, seat.topics.private, stranger.private) as theirs,
    ):
        ours.open()
        theirs.open()
        ours.send(stranger.private, b"{}")
        theirs.send(stranger.requests, b"{}")
        theirs.send(seat.topics.market, b"{}")
        deadline = time.monotonic() + PROBE_SECONDS
        while (unheard := {seat.topics.requests, seat.topics.private} - heard) and time.monotonic() < deadline:
            for connection, topic in (ours, seat.topics.private), (theirs, seat.topics.requests):
                connection.send(topic, b"{}")
                connection.wait(0.01)
    advice = "give it the rules that `exchange tickets` writes"
    if forbidden := heard - {seat.topics.requests, seat.topics.private}:
        raise InputError(
            f"the broker lets {seat.name} use {min(forbidden)}, so agents could act as each other or listen in; "
            f"{advice}, or pass --trust-agents"
        )
    if unheard:
        raise InputError(f"the broker passes nothing on {min(unheard)}; {advice}")
