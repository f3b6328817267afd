"""Tickets: what a process needs in order to join a market, with its password. They never enter a run folder."""

import hashlib
import re
import secrets
import sqlite3
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ..errors import InputError, WriteError, check_format
from .payloads import NOT_JSON

FORMAT = 1
FOLDER = Path(".tickets")
SERVER = "_server"  # no seat's login starts with an underscore
STARTING_SECONDS = 10  # for a server that was started at the same moment to write its tickets
TOPIC = "exchange"
PORTS = {"mqtt": 1883, "mqtts": 8883}


class Broker(msgspec.Struct, frozen=True):
    host: str
    port: int
    tls: bool = False
    cafile: str | None = None  # by default, the system's certificates
    topic: str = TOPIC

    def __str__(self) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class Topics(msgspec.Struct, frozen=True):
    requests: str
    private: str
    market: str

    @classmethod
    def of(cls, broker: Broker, login: str) -> "Topics":
        return cls(f"{broker.topic}/in/{login}", f"{broker.topic}/out/{login}", f"{broker.topic}/market")


class Ticket(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    kind: str
    broker: Broker
    username: str
    password: str
    topics: Topics
    seats: list[str] = []  # in the server's ticket, their logins

    def __repr__(self) -> str:
        return f"Ticket({self.name!r} at {self.broker})"


def login(name: str) -> str:
    """A name that is safe as a topic level, a user and a file. Different names get different logins."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) and not re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", name):
        return name
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:30] or "seat"
    return f"{words}~{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"


def username(broker: Broker, who: str) -> str:
    """Markets that share a broker differ in their topics, and so in their accounts. No login has a dot."""
    return who if broker.topic == TOPIC else f"{login(broker.topic)}.{who}"


def parse_broker(url: str, option: str, cafile: Path | None = None) -> Broker:
    """mqtt://HOST:PORT/TOPIC, with mqtts for TLS. Only the host is needed."""
    if "@" in url:
        raise InputError(f"{option}: a command line is no place for a password; put the account in the ticket files")
    try:
        parts = urlsplit(url if "://" in url else f"mqtt://{url}")
        port, topic = parts.port, parts.path.strip("/") or TOPIC
    except ValueError as error:
        raise InputError(f"{option} {url}: {error}") from None
    if parts.scheme not in PORTS or not parts.hostname:
        raise InputError(f"{option} {url}: write mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
    if not re.fullmatch(r"[\w./-]{1,100}", topic, re.ASCII) or "#" in url or "?" in url:
        raise InputError(f"{option} {url}: the topic may hold letters, digits and . _ - / only")
    if cafile is not None and (parts.scheme != "mqtts" or not cafile.is_file()):
        raise InputError(f"--cafile {cafile}: it must be a file, and the broker's address must start with mqtts://")
    port = PORTS[parts.scheme] if port is None else port
    return Broker(parts.hostname, port, parts.scheme == "mqtts", str(cafile.resolve()) if cafile else None, topic)


def read(path: Path) -> Ticket:
    try:
        ticket = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Ticket)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; `exchange serve` writes the tickets") from None
    except NOT_JSON as error:
        raise InputError(f"{path} is not a ticket: {error}") from None
    check_format(path, ticket.format, FORMAT)
    return ticket


def previous(folder: Path, who: str = SERVER) -> Ticket | None:
    path = folder / f"{who}.json"
    return read(path) if path.exists() else None


def issued(folder: Path) -> dict[str, Ticket]:
    """The tickets of the folder's latest market, by login."""
    server = read(folder / f"{SERVER}.json")
    return {SERVER: server, **{who: read(folder / f"{who}.json") for who in server.seats}}


def draw_up(folder: Path, kinds: dict[str, str], broker: Broker) -> dict[str, Ticket]:
    """Tickets by login, for the server and for these seats. An account that is in the folder already is kept."""
    logins = {login(name): (name, kind) for name, kind in kinds.items()}
    found = {}
    for who, (name, kind) in {SERVER: ("the server", ""), **logins}.items():
        old = previous(folder, who)
        found[who] = Ticket(
            name=name,
            kind=kind,
            broker=broker,
            username=old.username if old else username(broker, who),
            password=old.password if old else secrets.token_hex(24),
            topics=Topics.of(broker, "+" if who == SERVER else who),
            seats=[*logins] if who == SERVER else [],
        )
    return found


def save(folder: Path, tickets: dict[str, Ticket]) -> None:
    for who, ticket in reversed(tickets.items()):  # the server's last, as it lists the others
        write_secret(folder / f"{who}.json", msgspec.json.format(msgspec.json.encode(ticket)).decode() + "\n")


def claim(folder: Path) -> sqlite3.Connection | None:
    """Hold a folder until this is closed or the process dies; None if another has it. SQLite's locks are portable."""
    if not (path := folder / "_lock").exists():
        write_secret(path, "")
    holder = sqlite3.connect(path, timeout=0)
    try:
        holder.execute("begin exclusive")
    except sqlite3.OperationalError:
        holder.close()
        return None
    return holder


def write_secret(path: Path, text: str) -> None:
    """Whole or not at all, and readable by its owner alone."""
    try:
        if not path.parent.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            (path.parent / ".gitignore").write_text("*\n", encoding="utf-8")
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
            draft.write(text)
        Path(draft.name).replace(path)
    except OSError as error:
        raise WriteError.of(path, error) from None


def choose(path: Path | None, kind: str) -> Ticket:
    """With no path, from the usual folder: the only seat, or else the only one for this kind of agent."""
    first, deadline = path or FOLDER / f"{SERVER}.json", time.monotonic() + STARTING_SECONDS
    while not first.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    if path is not None:
        if (ticket := read(path)).seats:
            raise InputError(f"{path} is the server's own ticket; use a seat's")
        return ticket
    seats = {FOLDER / f"{who}.json": each for who, each in issued(FOLDER).items() if who != SERVER}
    alike = [each for each in seats.values() if each.kind.rpartition(":")[2] == kind.rpartition(":")[2]]
    if len(found := alike or [*seats.values()]) != 1:
        raise InputError(f"choose a seat with --ticket: {', '.join(map(str, seats))}")
    return found[0]
