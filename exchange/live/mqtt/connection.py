"""A connection to a broker that mends itself, for code that is not asynchronous. Only this module uses aiomqtt."""

import asyncio
import logging
import select
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

import aiomqtt
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.client import Client

from ...errors import InputError
from ..tickets import Ticket
from . import packets

RETRY_SECONDS = 0.1
SOCKET_SECONDS = 5.0
KEEPALIVE_SECONDS = 30
TEND_SECONDS = 0.2
NOT_YET = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError
_SILENT = logging.Logger("mqtt", logging.CRITICAL)


class Connection:
    """Everything is QoS 0: mixed levels reorder, and the protocol's own ids and retries outlive any broker.

    It runs within `wait`, and calls `deliver` from there. While the owner is busy, as in a long turn, a thread calls
    `wait` now and then, so that pings go out. Hold `lock` to keep that thread away from what `deliver` changes.

    aiomqtt looks after the connection, and its event loop runs only now and then. Messages are read from its socket
    and written to it here, since going through it and paho would double the cost of a round trip.
    """

    def __init__(
        self, ticket: Ticket, topics: Sequence[str], deliver: Callable[[str, bytes], None], will: bytes | None = None
    ) -> None:
        self.ticket, self.topics, self.deliver, self.will = ticket, topics, deliver, will
        self.connections = 0  # how many have been made
        self.down_since: float | None = time.monotonic()
        self.trouble: str | None = None  # why the last attempt failed
        self.denied = False
        try:
            self._tls = ssl.create_default_context(cafile=ticket.broker.cafile) if ticket.broker.tls else None
        except OSError as error:
            raise InputError(f"{ticket.broker.cafile}: cannot be used as certificates: {error}") from None
        self._loop = asyncio.SelectorEventLoop()  # Windows' default loop lacks what aiomqtt needs
        self._loop.set_exception_handler(lambda loop, context: None)  # aiomqtt leaves failed futures behind
        self._waiting, self._ran_at = False, 0.0
        self._arrived: deque[tuple[str, bytes]] = deque()
        self._unread = bytearray()  # the start of a packet
        self._for_paho = bytearray()  # whole packets that are not messages
        self._paho: Client
        self._task = self._loop.create_task(self._stay_connected())
        self.lock = threading.RLock()
        self._closing = threading.Event()
        self._tender = threading.Thread(target=self._tend, daemon=True)
        self._tender.start()

    def wait(self, seconds: float) -> None:
        """Until a message has been delivered or the connection has changed. It may return sooner."""
        with self.lock:
            if self.down_since is not None or self._paho.socket() is None:
                self._run(seconds)
            else:
                if time.monotonic() > self._ran_at + TEND_SECONDS:
                    self._run(0)
                self._read(0 if self._arrived else min(seconds, TEND_SECONDS))
            while self._arrived:  # not from paho's callback, where a failed send would deadlock
                self.deliver(*self._arrived.popleft())

    def _tend(self) -> None:
        with suppress(Exception):  # the connection's task has failed, and the owner's next wait raises that
            while not self._closing.wait(TEND_SECONDS):
                self.wait(0)

    def _run(self, seconds: float) -> None:
        timer = self._loop.call_later(seconds, self._wake)
        self._waiting = True
        try:
            self._loop.run_forever()
        finally:
            self._waiting, self._ran_at = False, time.monotonic()
            timer.cancel()
        if self._task.done():
            self._task.result()

    def _read(self, seconds: float) -> None:
        """Only so much at a time, so that nothing waits behind a flood. That is more than a TLS record holds."""
        channel = self._paho.socket()
        if self.down_since is not None or channel is None or not select.select([channel], [], [], seconds)[0]:
            return
        if not self._receive() or self._for_paho:
            self._paho.loop_read()

    def _receive(self) -> bool:
        """Sort what has come into messages and paho's packets. Returns False if the connection has broken."""
        try:
            data = cast(socket.socket, self._paho.socket()).recv(packets.READ_BYTES)
            self._unread += data
            while self._unread and (found := packets.take(self._unread)):
                packet, start = found
                if packet[0] == packets.PLAIN:
                    topic, end = packets.topic_of(packet, start)
                    self._arrived.append((topic, packet[end:]))
                    self._wake()
                elif packet[0] >> 4 != packets.PUBLISH:  # a retained message may be from any earlier run
                    self._for_paho += packet
        except NOT_YET:
            return True
        except (OSError, ValueError):
            self._break()
            return False
        return bool(data)

    def _feed_paho(self, size: int) -> bytes:
        """It reads with this, in place of its socket."""
        if not self._for_paho and self._receive() and not self._for_paho:
            raise BlockingIOError
        data = bytes(self._for_paho[:size])
        del self._for_paho[:size]
        if self._for_paho:
            self._loop.call_soon(self._paho.loop_read)  # it takes one packet at a time
        return data

    def _break(self) -> None:
        """The next read fails, and so paho learns of it."""
        if (channel := self._paho.socket()) is not None:
            with suppress(OSError):
                socket.socket.shutdown(cast(socket.socket, channel), socket.SHUT_RDWR)

    def open(self) -> None:
        """Wait for the first attempt to connect, and raise if it fails."""
        with self.lock:
            while self.down_since is not None and self.trouble is None:
                self.wait(SOCKET_SECONDS)
            if self.down_since is not None:
                raise self.failure()

    def failure(self) -> InputError:
        if self.denied:
            advice = "the ticket may be old; for Mosquitto, run `exchange tickets` again and restart it"
            return InputError(
                f"the broker at {self.ticket.broker} refused the account {self.ticket.username!r}: {advice}"
            )
        return InputError(f"cannot reach the broker at {self.ticket.broker}: {self.trouble}")

    def send(self, topic: str, payload: bytes) -> None:
        """Returns once the message is written. With no connection it is dropped, so nothing queues here."""
        with self.lock:
            if self.down_since is None:
                self._write(packets.publication(topic, payload))

    def _write(self, packet: bytes) -> None:
        paho, rest, deadline = self._paho, memoryview(packet), time.monotonic() + SOCKET_SECONDS
        while (channel := cast(socket.socket | None, paho.socket())) is not None:
            try:
                if paho.want_write():  # a ping, of which a part may have gone
                    paho.loop_write()
                elif not (rest := rest[channel.send(rest) :]):
                    return
            except NOT_YET:
                pass
            except OSError:
                break
            if paho.socket() and not select.select([], [channel], [], max(0, deadline - time.monotonic()))[1]:
                break  # the broker has stopped reading
        self._break()

    def close(self) -> None:
        async def finish() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.wait(others or [self._task], timeout=1)

        self._closing.set()
        self._tender.join()
        self._loop.run_until_complete(finish())
        self._loop.close()

    async def _stay_connected(self) -> None:
        while True:
            client = self._new_client()
            self._paho = paho = client._client
            self._unread, self._for_paho = bytearray(), bytearray()
            paho._sock_recv = self._feed_paho  # type: ignore[method-assign, assignment]
            try:
                async with client:
                    await client.subscribe([(topic, 0) for topic in self.topics])
                    paho.on_socket_register_write = None  # so that it writes at once
                    self.down_since, self.denied = None, False
                    self.connections += 1
                    self._wake()
                    await anext(client.messages)  # only ever raises, as messages go straight to `deliver`
            except (aiomqtt.MqttError, ValueError) as error:
                if (task := asyncio.current_task()) is not None and task.cancelling():
                    return
                self.denied = isinstance(error, MqttConnectError)
                self._lose(str(error))
            finally:
                paho._sock_close()  # aiomqtt leaves it open after a refusal
                paho.on_socket_open = paho.on_socket_close = paho.on_socket_unregister_write = None
            await asyncio.sleep(RETRY_SECONDS)

    def _new_client(self) -> aiomqtt.Client:
        ticket = self.ticket
        return aiomqtt.Client(
            ticket.broker.host,
            ticket.broker.port,
            username=ticket.username,
            password=ticket.password,
            tls_context=self._tls,
            will=None if self.will is None else aiomqtt.Will(ticket.topics.requests, self.will),
            timeout=SOCKET_SECONDS,
            keepalive=KEEPALIVE_SECONDS,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],  # or a round trip takes 90 ms
            logger=_SILENT,
        )

    def _lose(self, why: str) -> None:
        self.trouble = why
        self.down_since = self.down_since or time.monotonic()
        self._wake()

    def _wake(self) -> None:
        if self._waiting:
            self._loop.stop()
