"""The framing of MQTT 3.1.1, and its PUBLISH packet (sections 2.2 and 3.3).

paho and amqtt each take longer over a message than the exchange does, so they are left only the other packets.
"""

PUBLISH, DISCONNECT = 3, 14  # in the high half of a packet's first byte
QOS_1, QOS_2 = 2, 4  # in the low half
PLAIN = PUBLISH << 4  # the first byte of a message at QoS 0 that is not retained
MOST_BYTES = 2**28 - 1
READ_BYTES = 2**16  # from a socket, at one time


def extent(data: bytes | bytearray, most_bytes: int = MOST_BYTES) -> tuple[int, int] | None:
    """Where the first packet's body starts and ends; None if it has not all come."""
    size = 0
    for place, byte in enumerate(data[1:5]):
        size |= (byte & 127) << 7 * place
        if size > most_bytes or (place == 3 and byte > 127):
            raise ValueError("too large")
        if byte < 128:
            return (place + 2, end) if (end := place + 2 + size) <= len(data) else None
    return None


def take(data: bytearray, most_bytes: int = MOST_BYTES) -> tuple[bytes, int] | None:
    """Remove the first packet, if it has all come. Returns it, and where its body starts."""
    if (found := extent(data, most_bytes)) is None:
        return None
    packet = bytes(data[: found[1]])
    del data[: found[1]]
    return packet, found[0]


def topic_of(packet: bytes, start: int) -> tuple[str, int]:
    """A message's topic, and where that ends. At QoS 0 the rest is the payload."""
    end = start + 2 + int.from_bytes(packet[start : start + 2])
    if end > len(packet):
        raise ValueError("the topic is longer than its packet")
    return packet[start + 2 : end].decode(), end


def publication(topic: str, payload: bytes) -> bytes:
    name, header = topic.encode(), [PLAIN]
    size = 2 + len(name) + len(payload)
    while size > 127:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes([*header, size, *len(name).to_bytes(2)]) + name + payload
