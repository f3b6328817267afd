"""Text that is safe to print."""

import re

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """With each character that would command a terminal, or reverse what it shows, written as an escape."""
    return CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))
