"""Writes the files with which Mosquitto 2 keeps each seat to its own topics."""

import base64
import getpass
import hashlib
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..study.scenario import Scenario
from ..study.sources import Source
from . import roster
from .protocol import MAX_PACKET_BYTES
from .tickets import SERVER, Ticket, draw_up, parse_broker, save, write_secret

ITERATIONS = 101  # as mosquitto_passwd has it. The generated passwords are 192 random bits


def prepare(scenario: Source, overrides: Mapping[str, Any], url: str, cafile: Path | None, folder: Path) -> Path:
    """Write a scenario's tickets and the broker's files. Returns its configuration file."""
    folder = folder.resolve()
    tickets = draw_up(folder, roster.kinds(Scenario(scenario, overrides, {})), parse_broker(url, "--broker", cafile))
    save(folder, tickets)
    write_secret(folder / "mosquitto.passwd", "".join(map(_password_line, tickets.values())))
    write_secret(folder / "mosquitto.acl", "\n".join(_rules(each, who == SERVER) for who, each in tickets.items()))
    broker = tickets[SERVER].broker
    lines = [
        f"user {getpass.getuser()}",
        f"password_file {folder / 'mosquitto.passwd'}",
        f"acl_file {folder / 'mosquitto.acl'}",
        "allow_anonymous false",
        "retain_available false",
        "set_tcp_nodelay true",
        f"max_packet_size {MAX_PACKET_BYTES}",
        f"max_queued_bytes {4 * MAX_PACKET_BYTES}",
        f"listener {broker.port} {broker.host}",
        "use_username_as_clientid true",
        *(
            f"{key} {folder / f'mosquitto.{end}'}"
            for key, end in (("certfile", "crt"), ("keyfile", "key"))
            if broker.tls
        ),
    ]
    write_secret(folder / "mosquitto.conf", "\n".join(lines) + "\n")
    return folder / "mosquitto.conf"


def _password_line(ticket: Ticket) -> str:
    salt = secrets.token_bytes(12)
    key = hashlib.pbkdf2_hmac("sha512", ticket.password.encode(), salt, ITERATIONS)
    return f"{ticket.username}:$7${ITERATIONS}${base64.b64encode(salt).decode()}${base64.b64encode(key).decode()}\n"


def _rules(ticket: Ticket, serves: bool) -> str:
    sends, gets = ("read", "write") if serves else ("write", "read")
    topics = ticket.topics
    return (
        f"user {ticket.username}\ntopic {sends} {topics.requests}\n"
        f"topic {gets} {topics.private}\ntopic {gets} {topics.market}\n"
    )
