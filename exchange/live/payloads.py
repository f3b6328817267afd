"""What makes a payload unusable. It is apart from the protocol, so that the broker's process starts without numpy."""

import msgspec

MAX_REQUEST_BYTES = 2**20
MAX_REPLY_BYTES = 4 * 2**20
MAX_PACKET_BYTES = MAX_REPLY_BYTES + 2**16  # a broker closes the connection that sends more
NOT_JSON = msgspec.DecodeError, UnicodeError, RecursionError
