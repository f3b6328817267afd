"""Turns callers' numbers into bounded integers."""

import operator
from typing import SupportsIndex

from mypy_extensions import i64

from .codes import NEVER
from .refusals import Rejected


def whole(value: object, what: str) -> i64:
    """Any integer, numpy's included. `what` names it in the refusal."""
    if isinstance(value, int):
        number: int = value  # unboxed once
        if -NEVER <= number <= NEVER:
            return number
    return _unusual(value, what)


def _unusual(value: object, what: str) -> i64:
    if not hasattr(value, "__index__"):
        raise Rejected("not_an_integer", f"expected {what}, as an integer, and got {value!r}")
    indexable: SupportsIndex = value
    number = operator.index(indexable)
    if abs(number) > NEVER:
        raise Rejected("too_large", f"expected {what}, and got a number beyond 2**62")
    return number
