"""Our framing of messages, beside amqtt's."""

import pytest
from amqtt.mqtt.publish import PublishPacket
from hypothesis import given
from hypothesis import strategies as st

from exchange.live.mqtt import packets

SIZES = st.integers(0, 140) | st.integers(16_360, 16_390)  # around those at which the length takes another byte


@given(
    st.lists(st.tuples(st.text("ab/~é雨", min_size=1, max_size=8), SIZES), min_size=1, max_size=4), st.integers(1, 40)
)
def test_messages_are_framed_as_amqtt_frames_them_and_come_back_however_they_are_cut(shapes, pieces):
    sent = [(topic, bytes(size)) for topic, size in shapes]
    stream = b"".join(PublishPacket.build(*each, None, False, 0, False).to_bytes() for each in sent)
    assert b"".join(packets.publication(*each) for each in sent) == stream
    unread, found, piece = bytearray(), [], len(stream) // pieces + 1
    for start in range(0, len(stream), piece):
        unread += stream[start : start + piece]
        while taken := packets.take(unread):
            topic, end = packets.topic_of(*taken)
            found.append((topic, taken[0][end:]))
    assert found == sent and not unread


def test_a_packet_that_is_too_large_is_refused_before_its_body_comes():
    assert packets.extent(b"\x30\x80\x01", 128) is None
    for header in b"\x30\x81\x01", b"\x30\x80\x80\x80\x80":
        with pytest.raises(ValueError, match="too large"):
            packets.extent(header, 128)
    with pytest.raises(ValueError, match="longer than its packet"):
        packets.topic_of(b"\x30\x03\x00\x02a", 2)
