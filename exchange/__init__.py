"""Prefix Exchange: a simulated prediction market for testing forecasters by betting."""

import lazy_loader

from . import native

INTERPRETED_BECAUSE = native.select()  # None when the compiled core is in use

# Each name in __init__.pyi is imported on first use, so that a program pays only for the parts that it needs.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "TradingEnv"]  # it needs an extra
