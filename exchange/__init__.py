"""Prefix Exchange: a simulated prediction market for testing forecasters by betting."""

from . import native

INTERPRETED_BECAUSE = native.select()

from .core.codes import BUY, CANCEL, LIMIT, MARKET, SELL  # noqa: E402
from .core.exchange import Exchange  # noqa: E402
from .core.refusals import Rejected  # noqa: E402
