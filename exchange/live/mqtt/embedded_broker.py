"""The embedded broker's process: amqtt, behind a gate.

By itself amqtt evicts a session before it checks the newcomer's password, applies no topic rules to wills or retained
messages, bounds no queue, and takes several times longer over a message than the exchange does. So each connection
passes through the gate, which sees to all of that: it delivers messages and wills, and leaves the rest to amqtt.

All replies share the server's one connection. The gate therefore lets a seat get only a little ahead of its replies, so
that a flood waits in its sender's own socket, and not in front of others' requests.
"""

import asyncio
import hmac
import json
import logging
import socket
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec
from amqtt.adapters import BufferReader, StreamWriterAdapter
from amqtt.broker import Broker
from amqtt.errors import AMQTTError, CodecError, MQTTError, NoDataError
from amqtt.mqtt.connack import NOT_AUTHORIZED, UNACCEPTABLE_PROTOCOL_VERSION, ConnackPacket
from amqtt.mqtt.connect import ConnectPacket
from amqtt.mqtt.puback import PubackPacket

from ..payloads import MAX_PACKET_BYTES
from ..subprocesses import take_orders
from ..tickets import SERVER, Ticket
from .packets import DISCONNECT, PLAIN, PUBLISH, QOS_1, QOS_2, READ_BYTES, extent, publication, take, topic_of

REFUSED_SUBSCRIPTION, MQTT_3_1_1 = 0x80, 4
MAX_CONNECT_BYTES = 4096
MAX_STRANGERS = 256  # connections that have not logged in yet
LOGIN_SECONDS = 5
MOST_AHEAD = 32  # a seat's requests, beyond the messages that it has had
MAX_UNREAD_BYTES = 4 * MAX_PACKET_BYTES  # a client that falls further behind is dropped
PAUSE_SECONDS = 0.001
MOST_HOLD_SECONDS = 0.05  # of a request, since some get no reply
BROKEN = (OSError, EOFError, TimeoutError, ValueError, AMQTTError, CodecError, MQTTError, NoDataError)


class PacketReader(asyncio.StreamReader):
    def __init__(self) -> None:
        super().__init__()
        self._unread = bytearray()
        self._shortcut: Callable[[bytes], bool] | None = None

    async def packet(self, most_bytes: int, shortcut: Callable[[bytes], bool] | None = None) -> tuple[bytes, int]:
        """The next one, and where its body starts.

        While nothing is waiting, what comes is first offered to `shortcut`. If that takes it, no task has to wake.
        """
        while (found := take(self._unread, most_bytes)) is None:
            self._shortcut = None if self._unread else shortcut
            try:
                data = await self.read(READ_BYTES)
            finally:
                self._shortcut = None
            if not data:
                raise EOFError
            self._unread += data
        return found

    def feed_data(self, data: Any) -> None:
        if self._shortcut is None or not self._shortcut(data):
            self._shortcut = None
            super().feed_data(data)


class Receiver(asyncio.StreamReaderProtocol, asyncio.BufferedProtocol):
    """Connections share a buffer, since asyncio would allocate 256 KiB for each read."""

    buffer = memoryview(bytearray(READ_BYTES))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self.buffer

    def buffer_updated(self, nbytes: int) -> None:
        self.data_received(bytes(self.buffer[:nbytes]))


class GatedStream(StreamWriterAdapter):  # type: ignore[misc]
    """amqtt reads from this and writes to it."""

    def __init__(self, gate: "Gate", ticket: Ticket, connect: Any, streams: tuple[Any, asyncio.StreamWriter]) -> None:
        self.stream, self.writer = streams
        super().__init__(self.writer)
        self.gate, self.ticket, self.client_id = gate, ticket, connect.client_id
        self.will = (connect.will_topic, bytes(connect.will_message or b"")) if connect.will_flag else None
        connect.will_flag, connect.will_retain_flag, connect.will_qos = False, False, 0
        self.packet = BufferReader(connect.to_bytes())
        self.task = asyncio.current_task()
        self.ahead = 0

    async def read(self, size: int = -1) -> bytes:
        data: bytes = await self.packet.read(size)
        if data or size == 0:
            return data
        try:
            while True:
                packet, start = await self.stream.packet(MAX_PACKET_BYTES, self._pass_on)
                if packet[0] >> 4 != PUBLISH:
                    break
                await self._publish(packet, start)
        except BROKEN:
            self.writer.transport.abort()
            self.stream.set_exception(ConnectionResetError())
            raise ConnectionResetError from None
        if packet[0] >> 4 == DISCONNECT:
            self.will = None
        await asyncio.sleep(PAUSE_SECONDS)
        self.packet = BufferReader(packet)
        return await self.read(size)

    def _pass_on(self, data: bytes) -> bool:
        """If this is just one plain message, and there is no reason to hold it."""
        if data[0] != PLAIN or self.ahead >= MOST_AHEAD or self._is_server_behind():
            return False
        try:
            if (found := extent(data)) is None or found[1] != len(data):
                return False
            topic = self._allowed_topic(data, found[0])[0]
        except ValueError:
            return False
        self.ahead += self.ticket is not self.gate.server
        self.gate.deliver(self.ticket, topic, data)
        return True

    async def _publish(self, packet: bytes, start: int) -> None:
        """It goes on at QoS 0, and is not retained."""
        topic, end = self._allowed_topic(packet, start)
        if self.ticket is not self.gate.server:
            await self._wait_for_server()
        if packet[0] & QOS_1:
            self.write(PubackPacket.build(int.from_bytes(packet[end : end + 2])).to_bytes())
            end += 2
        self.gate.deliver(self.ticket, topic, publication(topic, packet[end:]))
        await asyncio.sleep(0)

    def _allowed_topic(self, packet: bytes, start: int) -> tuple[str, int]:
        topic, end = topic_of(packet, start)
        if packet[0] & QOS_2 or not self.gate.may_publish(self.ticket, topic):
            raise ValueError("not allowed")
        return topic, end

    async def _wait_for_server(self) -> None:
        """Until it has nearly caught up with this seat, and has read what was sent to it."""
        deadline = time.monotonic() + MOST_HOLD_SECONDS
        while self.ahead >= MOST_AHEAD and time.monotonic() < deadline:
            await asyncio.sleep(PAUSE_SECONDS)
        self.ahead = self.ahead + 1 if self.ahead < MOST_AHEAD else 1
        while self._is_server_behind():
            await asyncio.sleep(PAUSE_SECONDS)

    def _is_server_behind(self) -> bool:
        server = self.gate.connections.get(self.gate.server.username)
        return server is not None and server.is_behind()

    def is_behind(self) -> bool:
        return not self.writer.is_closing() and self.writer.transport.get_write_buffer_size() > 0

    async def drain(self) -> None:
        """No client can hold up another, since `write` drops one that does not read."""

    def write(self, data: bytes) -> None:
        if not self.writer.is_closing():
            self.writer.write(data)
            if self.writer.transport.get_write_buffer_size() > MAX_UNREAD_BYTES:
                self.writer.transport.abort()

    def feed_eof(self) -> None:
        self.stream.feed_eof()


class Gate(Broker):  # type: ignore[misc]
    def __init__(self, tickets: dict[str, Ticket]) -> None:
        anyone = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}  # who passed the gate
        super().__init__({"listeners": {"default": {"type": "external"}}, "plugins": anyone})
        self.server = tickets[SERVER]
        self.tickets = {ticket.username: ticket for ticket in tickets.values()}
        self.server_topics = {self.server.topics.market, *(each.topics.private for each in tickets.values())}
        self.connections: dict[str, GatedStream] = {}
        self.strangers: dict[asyncio.StreamWriter, None] = {}  # oldest first
        self.serial = count()

    def may_publish(self, ticket: Ticket, topic: str) -> bool:
        return topic in self.server_topics if ticket is self.server else topic == ticket.topics.requests

    async def add_subscription(self, subscription: tuple[str, int], session: Any) -> Any:
        topics = (ticket := self.tickets[session.username]).topics
        if subscription[0] not in (topics.requests if ticket is self.server else topics.private, topics.market):
            return REFUSED_SUBSCRIPTION
        return await super().add_subscription((subscription[0], 0), session)

    def deliver(self, sender: Ticket, topic: str, packet: bytes) -> None:
        """Only the server subscribes with a wildcard."""
        for session, _ in self.subscriptions.get(topic if sender is self.server else self.server.topics.requests, ()):
            if (connection := self.connections[session.username]).client_id == session.client_id:
                connection.write(packet)
                if connection.ahead and topic == connection.ticket.topics.private:
                    connection.ahead -= 1

    async def accept(self, stream: Any, writer: asyncio.StreamWriter) -> None:
        self.strangers[writer] = None
        if len(self.strangers) > MAX_STRANGERS:
            next(each for each in self.strangers if not each.is_closing()).transport.abort()
        with suppress(*BROKEN):
            async with asyncio.timeout(LOGIN_SECONDS):
                packet, _ = await stream.packet(MAX_CONNECT_BYTES)
            connect = await ConnectPacket.from_stream(BufferReader(packet))
            if connect.proto_level != MQTT_3_1_1:
                writer.write(ConnackPacket.build(0, UNACCEPTABLE_PROTOCOL_VERSION).to_bytes())
            elif (ticket := self._ticket_of(connect)) is None:
                writer.write(ConnackPacket.build(0, NOT_AUTHORIZED).to_bytes())
            else:
                del self.strangers[writer]
                await self._serve(ticket, connect, (stream, writer))
        self.strangers.pop(writer, None)
        writer.close()

    def _ticket_of(self, connect: Any) -> Ticket | None:
        ticket = self.tickets.get(connect.username)
        if ticket is None or not hmac.compare_digest((connect.password or "").encode(), ticket.password.encode()):
            return None
        return ticket if not connect.will_flag or self.may_publish(ticket, connect.will_topic) else None

    async def _serve(self, ticket: Ticket, connect: Any, streams: tuple[Any, asyncio.StreamWriter]) -> None:
        """An account has one connection, the newest. The old one's will goes out before the new one can speak."""
        connect.client_id = f"connection {next(self.serial)}"
        connect.clean_session_flag = True
        connect.keep_alive = 0  # amqtt drops the bytes that it has read of a packet when its wait times out
        old = self.connections.get(ticket.username)
        self.connections[ticket.username] = new = GatedStream(self, ticket, connect, streams)
        if old is not None and old.task is not None:
            old.writer.transport.abort()
            await asyncio.wait([old.task], timeout=1)
        try:
            await self.external_connected(new, new, "default")
        finally:
            if new.will is not None:
                self.deliver(ticket, new.will[0], publication(*new.will))


async def main(orders: dict[str, Any]) -> None:
    gate = Gate(msgspec.convert(orders["tickets"], dict[str, Ticket]))
    await gate.start()
    host, problem = orders["host"], None
    for port in orders["ports"]:
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            problem = str(error.strerror).partition(" (while")[0]
            continue
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = await asyncio.get_running_loop().create_server(
            lambda: Receiver(PacketReader(), gate.accept), sock=listener
        )
        print(json.dumps({"port": listener.getsockname()[1]}), flush=True)
        await server.serve_forever()
    print(json.dumps({"problem": problem}), flush=True)


if __name__ == "__main__":
    logging.disable()  # amqtt logs clients' packets, passwords and all
    warnings.simplefilter("ignore")
    asyncio.run(main(take_orders()))
