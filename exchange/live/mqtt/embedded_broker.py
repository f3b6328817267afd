"""The embedded broker's process: amqtt, behind a gate.

By itself amqtt evicts a session before it checks the newcomer's password, applies no topic rules to wills or retained
messages, and bounds no queue. So each connection passes through the gate, which sees to all of that.

All replies share the server's one connection. The gate therefore takes a seat's next request only when the server's
messages have been passed on, so that a flood waits in its sender's own socket, and not in front of others' replies.
"""

import asyncio
import hmac
import json
import logging
import socket
import time
import warnings
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec
from amqtt.adapters import BufferReader, StreamWriterAdapter
from amqtt.broker import Broker
from amqtt.errors import AMQTTError, CodecError, MQTTError, NoDataError
from amqtt.mqtt.connack import NOT_AUTHORIZED, UNACCEPTABLE_PROTOCOL_VERSION, ConnackPacket
from amqtt.mqtt.connect import ConnectPacket

from ..protocol import MAX_PACKET_BYTES
from ..subprocesses import take_orders
from ..tickets import SERVER, Ticket

PUBLISH, RETAIN, QOS_2, REFUSED_SUBSCRIPTION, MQTT_3_1_1 = 3, 1, 4, 0x80, 4
MAX_CONNECT_BYTES = 4096
MAX_STRANGERS = 256  # connections that have not logged in yet
LOGIN_SECONDS = 5
MAX_BACKLOG = 1  # messages in each of amqtt's queues; any more would stand in the way of the next reply
MAX_UNREAD_BYTES = 4 * MAX_PACKET_BYTES  # a client that falls further behind is dropped
PAUSE_SECONDS = 0.001
MOST_HOLD_SECONDS = 0.05  # of a request, so that a server that never pauses still hears from its seats
BROKEN = (OSError, EOFError, TimeoutError, ValueError, AMQTTError, CodecError, MQTTError, NoDataError)


async def read_packet(stream: asyncio.StreamReader, most_bytes: int) -> tuple[bytearray, bytes]:
    """The fixed header and the rest."""
    header, size = bytearray(await stream.readexactly(1)), 0
    for shift in 0, 7, 14, 21:
        header += await stream.readexactly(1)
        size |= (header[-1] & 127) << shift
        if header[-1] < 128:
            break
    if size > most_bytes or header[-1] > 127:
        raise ValueError("too large")
    return header, await stream.readexactly(size)


class GatedStream(StreamWriterAdapter):  # type: ignore[misc]
    """amqtt reads from this and writes to it."""

    def __init__(self, gate: "Gate", ticket: Ticket, connect: Any, streams: tuple[Any, asyncio.StreamWriter]) -> None:
        self.stream, self.writer = streams
        super().__init__(self.writer)
        self.gate, self.ticket, self.client_id = gate, ticket, connect.client_id
        self.packet = BufferReader(connect.to_bytes())
        self.task = asyncio.current_task()
        self.sending = False  # whether it has sent packets that amqtt has not taken yet

    async def read(self, size: int = -1) -> bytes:
        data: bytes = await self.packet.read(size)
        if data or size == 0:
            return data
        try:
            self.sending = False  # others see this only if the read has to wait
            header, body = await read_packet(self.stream, MAX_PACKET_BYTES)
            self.sending = True
            await self._admit(header, body)
        except BROKEN:
            self.writer.transport.abort()
            self.stream.set_exception(ConnectionResetError())
            raise ConnectionResetError from None
        self.packet = BufferReader(header + body)
        return await self.read(size)

    async def _admit(self, header: bytearray, body: bytes) -> None:
        if header[0] >> 4 != PUBLISH:
            while self.gate.backlog(self.client_id) > 0:  # so that a disconnection overtakes no message
                await asyncio.sleep(PAUSE_SECONDS)
            return await asyncio.sleep(PAUSE_SECONDS)
        header[0] &= ~RETAIN
        topic = body[2 : 2 + int.from_bytes(body[:2])].decode()
        if header[0] & QOS_2 or not self.gate.may_publish(self.ticket, topic):
            raise ValueError("not allowed")
        await asyncio.sleep(0)
        if self.ticket is not self.gate.server:
            await self.gate.wait_for_server()
        while self.gate.backlog(self.client_id) > MAX_BACKLOG or self.gate.is_busy():
            await asyncio.sleep(0)
        return None

    async def drain(self) -> None:
        if self.writer.transport.get_write_buffer_size() > MAX_UNREAD_BYTES:
            self.writer.transport.abort()

    def write(self, data: bytes) -> None:
        if not self.writer.is_closing():
            super().write(data)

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

    def backlog(self, client_id: str) -> int:
        return self.sessions[client_id][0].delivered_message_queue.qsize() if client_id in self.sessions else 0

    def is_busy(self) -> bool:
        return bool(self._broadcast_queue.qsize() > MAX_BACKLOG)

    async def wait_for_server(self) -> None:
        """Until its messages have been read, and it has read what was sent to it."""
        deadline = time.monotonic() + MOST_HOLD_SECONDS
        while (server := self.connections.get(self.server.username)) and not server.writer.is_closing():
            if server.writer.transport.get_write_buffer_size():
                await asyncio.sleep(PAUSE_SECONDS)
            elif server.sending and time.monotonic() < deadline:
                await asyncio.sleep(0)
            else:
                break

    async def accept(self, stream: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.strangers[writer] = None
        if len(self.strangers) > MAX_STRANGERS:
            next(each for each in self.strangers if not each.is_closing()).transport.abort()
        with suppress(*BROKEN):
            async with asyncio.timeout(LOGIN_SECONDS):
                header, body = await read_packet(stream, MAX_CONNECT_BYTES)
            connect = await ConnectPacket.from_stream(BufferReader(header + body))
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
        connect.clean_session_flag, connect.will_retain_flag, connect.will_qos = True, False, 0
        connect.keep_alive = 0  # amqtt drops the bytes that it has read of a packet when its wait times out
        old = self.connections.get(ticket.username)
        self.connections[ticket.username] = new = GatedStream(self, ticket, connect, streams)
        if old is not None and old.task is not None:
            old.writer.transport.abort()
            await asyncio.wait([old.task], timeout=1)
        await self.external_connected(new, new, "default")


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
        server = await asyncio.start_server(gate.accept, sock=listener)
        print(json.dumps({"port": listener.getsockname()[1]}), flush=True)
        await server.serve_forever()
    print(json.dumps({"problem": problem}), flush=True)


if __name__ == "__main__":
    logging.disable()  # amqtt logs clients' packets, passwords and all
    warnings.simplefilter("ignore")
    asyncio.run(main(take_orders()))
