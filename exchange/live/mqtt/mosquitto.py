"""Writes the files with which Mosquitto 2 keeps each seat to its own topics."""

import base64
import getpass
import hashlib
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ...errors import InputError
from ...scenario.scenario import Scenario
from ...scenario.sources import Source
from ..payloads import MAX_PACKET_BYTES
from ..server import roster
from ..tickets import SERVER, Ticket, draw_up, issued, parse_broker, previous, save, username, write_secret

ITERATIONS = 101  # as mosquitto_passwd has it. The generated passwords are 192 random bits


def prepare(
    scenario: Source,
    overrides: Mapping[str, Any],
    url: str,
    cafile: Path | None,
    folder: Path,
    also: Sequence[Path] = (),
) -> Path:
    """Write a scenario's tickets and the broker's files. Returns its configuration file.

    `also` are the ticket folders of other markets, whose accounts the broker is to have too.
    """
    folder = folder.resolve()
    tickets = draw_up(folder, roster.kinds(Scenario(scenario, overrides, {})), parse_broker(url, "--broker", cafile))
    tickets = {who: _renamed(each, who, previous(folder, who)) for who, each in tickets.items()}
    markets = {other.resolve(): issued(other) for other in also} | {folder: tickets}
    _check_apart(markets)
    accounts = [account for market in markets.values() for account in market.items()]
    save(folder, tickets)
    write_secret(folder / "mosquitto.passwd", "".join(_password_line(each) for _, each in accounts))
    write_secret(folder / "mosquitto.acl", "\n".join(_rules(each, who == SERVER) for who, each in accounts))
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


def _renamed(ticket: Ticket, who: str, old: Ticket | None) -> Ticket:
    """A user name follows its market to a new topic, unless it was edited."""
    if old is None or old.broker.topic == ticket.broker.topic or old.username not in (who, username(old.broker, who)):
        return ticket
    return msgspec.structs.replace(ticket, username=username(ticket.broker, who))


def _check_apart(markets: dict[Path, dict[str, Ticket]]) -> None:
    owners: dict[str, Path] = {}
    for folder, market in markets.items():
        topic = f"the topic {market[SERVER].broker.topic}"
        for what in topic, *(f"the user {each.username}" for each in market.values()):
            if owners.setdefault(what, folder) != folder:
                raise InputError(
                    f"{owners[what]} and {folder} both have {what}; "
                    "write the tickets of one with a new topic, as in --broker mqtt://HOST:PORT/lab/two"
                )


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
