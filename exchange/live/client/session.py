"""A client's side of the protocol: numbered requests, repeated until they are answered."""

import secrets
import time
from contextlib import suppress
from typing import Any

import msgspec

from ...errors import InputError
from ..mqtt.connection import Connection
from ..payloads import MAX_REQUEST_BYTES, NOT_JSON
from ..protocol import VERSION, encode
from ..tickets import Ticket

REPEAT_SECONDS = 0.5
PATIENCE_SECONDS = 60.0
FATAL = ("wrong_run", "seat_taken", "bad_version")

Message = dict[str, Any]


class Ended(BaseException):
    """The run is over. It is no Exception, so that an agent's own handlers let it pass."""


class Dismissed(InputError):
    """The exchange will not deal with this client any more."""


class Session:
    def __init__(self, ticket: Ticket, patience_seconds: float = PATIENCE_SECONDS, spawned: bool = False) -> None:
        self.ticket = ticket
        self.patience_seconds = patience_seconds
        self.turns: dict[object, Message] = {}  # the newest of each kind and question that has not been played
        self.end: Message | None = None
        self._greeting = {"client": secrets.token_hex(8), "quiet": True, "ahead": True}
        if spawned:
            self._greeting["spawned"] = True
        self._done = 0, b""  # the latest turn that it has finished, and what it sent then
        self._run: str | None = None
        self._last_turn = 0
        self._id = secrets.randbelow(2**52)  # until the welcome, one that no late reply to an earlier client has
        self._reply: Message | None = None
        self._heartbeat = REPEAT_SECONDS
        self._heard_at = 0.0
        self.connection = Connection(ticket, [ticket.topics.private], self._deliver, encode({"op": "bye"}))

    def hello(self) -> Message:
        with self.connection.lock:
            welcome: Message = self.request("hello", self._greeting)["result"]
            self._run, self._id = welcome["run"], welcome["last_id"]
            self._heartbeat = min(REPEAT_SECONDS, welcome["timeout"] / 4)
            self.turns = {kind: turn for kind, turn in self.turns.items() if turn["run"] == self._run}
        return welcome

    def request(self, op: str, fields: Message) -> Message:
        """The reply, with its `result` or what was `refused`."""
        with self.connection.lock:
            return self._request(op, fields)

    def _request(self, op: str, fields: Message) -> Message:
        self._id += 1
        self._reply = None
        payload = encode({"op": op, "id": self._id, "v": VERSION, "run": self._run, **fields})
        if len(payload) > MAX_REQUEST_BYTES:
            return {
                "refused": {"reason": "too_large", "message": f"a request is limited to {MAX_REQUEST_BYTES:,} bytes"}
            }
        connection, start = self.connection, time.monotonic()
        sent_at, sent_on = 0.0, -1
        while self._reply is None:
            now = time.monotonic()
            if self.end is not None:
                raise Ended
            if connection.denied or now > max(start, self._heard_at) + self.patience_seconds:
                silence = f"the exchange at {self.ticket.broker} has not answered for {self.patience_seconds:g} seconds"
                raise InputError(silence) if connection.down_since is None else connection.failure()
            if now > sent_at + REPEAT_SECONDS or sent_on != connection.connections:
                sent_at, sent_on = now, connection.connections
                connection.send(self.ticket.topics.requests, payload)
            else:
                connection.wait(REPEAT_SECONDS)
        reason = self._reply.get("refused", {}).get("reason")
        if reason in FATAL:
            raise Dismissed(self._reply["refused"]["message"])
        if reason == "stale_id":  # the seat's previous client had a command on its way
            self._id = self._greet()["last_id"]
            return self.request(op, fields)
        return self._reply

    def finish(self, turn: int, answer: Any, commands: list[Message]) -> None:
        """This gets no reply. If it is lost the turn comes again, and it is then sent again."""
        with self.connection.lock:
            fields = {"turn": turn, "answer": answer, "commands": commands}
            self._done = turn, encode({"op": "done", "run": self._run, **fields})
            if len(self._done[1]) > MAX_REQUEST_BYTES:
                self._done = 0, b""
            else:
                self.connection.send(self.ticket.topics.requests, self._done[1])

    def next_turn(self) -> Message:
        """While none comes it keeps saying hello, which shows that it is here and gets a lost turn sent again."""
        with self.connection.lock:
            while not self.turns:
                deadline = time.monotonic() + self._heartbeat
                while not self.turns and self.end is None and (left := deadline - time.monotonic()) > 0:
                    self.connection.wait(left)
                if not self.turns:
                    self._greet()
            return self.turns.pop(min(self.turns, key=lambda kind: self.turns[kind]["turn"]))

    def close(self, say_bye: bool) -> None:
        if say_bye:
            self.connection.send(self.ticket.topics.requests, encode({"op": "bye", "run": self._run}))
        self.connection.close()

    def _greet(self) -> Message:
        progress: Message = self.request("hello", {**self._greeting, "again": True})["result"]
        return progress

    def _deliver(self, topic: str, payload: bytes) -> None:
        self._heard_at = time.monotonic()
        with suppress(*NOT_JSON, KeyError, TypeError):
            message = msgspec.json.decode(payload)
            if message["type"] == "reply":
                self._reply = message if message["id"] == self._id else self._reply
            elif self._run not in (None, message["run"]):
                return
            elif message["type"] == "end":
                self.end = message
            elif message["type"] == "turn" and message["turn"] == self._done[0]:
                self.connection.send(self.ticket.topics.requests, self._done[1])
            elif message["type"] == "turn" and message["turn"] > self._last_turn:
                self._last_turn = message["turn"]
                self.turns[message["kind"], message["question"]] = message
