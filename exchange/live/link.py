"""A connection to a broker that mends itself, for code that is not asynchronous. Only this module uses aiomqtt."""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from ..errors import InputError
from .tickets import Ticket

RETRY_SECONDS = 0.1
SOCKET_SECONDS = 5.0
KEEPALIVE_SECONDS = 30
_SILENT = logging.Logger("mqtt", logging.CRITICAL)


class Link:
    """Everything is QoS 0: mixed levels reorder, and the protocol's own ids and retries outlive any broker.

    It runs only within `wait` and `send`, on the caller's thread, and calls `deliver` from there.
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
        self._client: aiomqtt.Client | None = None
        self._loop = asyncio.SelectorEventLoop()  # Windows' default loop lacks what aiomqtt needs
        self._loop.set_exception_handler(lambda loop, context: None)  # aiomqtt leaves failed futures behind
        self._news: asyncio.Future[None] = self._loop.create_future()
        self._task = self._loop.create_task(self._stay_connected())

    def wait(self, seconds: float) -> None:
        """Until a message has been delivered or the connection has changed, since the last wait."""
        timer = self._loop.call_later(seconds, self._wake)
        self._loop.run_until_complete(self._news)
        timer.cancel()
        self._news = self._loop.create_future()
        if self._task.done():
            self._task.result()

    def open(self) -> None:
        """Wait for the first attempt to connect, and raise if it fails."""
        while self.down_since is not None and self.trouble is None:
            self.wait(SOCKET_SECONDS)
        if self.down_since is not None:
            raise self.failure()

    def failure(self) -> InputError:
        if self.denied:
            return InputError(f"the broker at {self.ticket.broker} refused the account {self.ticket.username!r}")
        return InputError(f"cannot reach the broker at {self.ticket.broker}: {self.trouble}")

    def send(self, topic: str, payload: bytes) -> None:
        """With no connection the message is dropped, so nothing queues here."""
        if self._client is not None:
            self._loop.run_until_complete(self._publish(self._client, topic, payload))

    def close(self) -> None:
        async def finish() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.wait(others or [self._task], timeout=1)

        self._loop.run_until_complete(finish())
        self._loop.close()

    async def _publish(self, client: aiomqtt.Client, topic: str, payload: bytes) -> None:
        try:
            await client.publish(topic, payload)
        except aiomqtt.MqttError:
            if self._client is client:  # the broker has stopped reading
                self._task.cancel()
                self._task = self._loop.create_task(self._stay_connected())
                self._lose("it stopped reading")

    async def _stay_connected(self) -> None:
        while True:
            client = self._new_client()
            try:
                async with client:
                    await client.subscribe([(topic, 0) for topic in self.topics])
                    self._client, self.down_since, self.denied = client, None, False
                    self.connections += 1
                    self._wake()
                    await anext(client.messages)  # only ever raises, as messages go straight to `deliver`
            except (aiomqtt.MqttError, ValueError) as error:
                if (task := asyncio.current_task()) is not None and task.cancelling():
                    return
                self.denied = isinstance(error, MqttConnectError)
                self._lose(str(error))
            finally:
                with suppress(AttributeError):  # aiomqtt leaves it open after a refusal
                    client._client.socket().close()  # type: ignore[union-attr]
            await asyncio.sleep(RETRY_SECONDS)

    def _new_client(self) -> aiomqtt.Client:
        link, ticket = self, self.ticket

        class Handover(asyncio.Queue[aiomqtt.Message]):
            def put_nowait(self, message: aiomqtt.Message) -> None:
                if not message.retain:  # a retained message may be from any earlier run
                    link.deliver(message.topic.value, bytes(message.payload))
                    link._wake()

        return aiomqtt.Client(
            ticket.broker.host,
            ticket.broker.port,
            username=ticket.username,
            password=ticket.password,
            tls_context=self._tls,
            will=None if self.will is None else aiomqtt.Will(ticket.topics.requests, self.will),
            queue_type=Handover,
            timeout=SOCKET_SECONDS,
            keepalive=KEEPALIVE_SECONDS,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],  # or a round trip takes 90 ms
            logger=_SILENT,
        )

    def _lose(self, why: str) -> None:
        self._client, self.trouble = None, why
        self.down_since = self.down_since or time.monotonic()
        self._wake()

    def _wake(self) -> None:
        if not self._news.done():
            self._news.set_result(None)
