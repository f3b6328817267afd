"""The options of `exchange serve`."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ...errors import InputError
from ..tickets import FOLDER, Broker, parse_broker

PATHS = ("cafile", "tickets")


class Options(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    spawn: bool = False
    step_seconds: float | None = None  # None for lockstep
    timeout: float = 10.0
    wait: bool = True  # for every seat, at the start and on resuming
    listen: str | None = None
    broker: str | None = None
    cafile: str | None = None
    tickets: str = str(FOLDER)
    trust_agents: bool = False
    trust_restarts: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any], earlier: Mapping[str, Any] | None) -> "Options":
        """`earlier` are those of a run that is being resumed. In `given`, None means not given."""
        chosen = {k: os.fspath(v) if k in PATHS else v for k, v in given.items() if v is not None}
        if earlier is not None and earlier["step_seconds"] is None and "step_seconds" in chosen:
            raise InputError("--step-seconds: the run began in lockstep, so it cannot go on in real time")
        no_address = {"listen": None, "broker": None, "cafile": None} if chosen.keys() & {"listen", "broker"} else {}
        try:
            options = msgspec.convert({**(earlier or {}), **no_address, **chosen}, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"cannot serve with these options: {error}") from None
        for option, seconds in ("--timeout", options.timeout), ("--step-seconds", options.step_seconds):
            if seconds is not None and not 0 < seconds < math.inf:
                raise InputError(f"{option} must be a finite number of seconds, above 0; got {seconds}")
        if options.broker is not None and options.listen is not None:
            raise InputError("--listen is for the embedded broker, so it cannot go with --broker")
        return options

    def address(self) -> Broker:
        option = "--listen" if self.broker is None else "--broker"
        cafile = None if self.cafile is None else Path(self.cafile)
        return parse_broker(self.broker or self.listen or "127.0.0.1:0", option, cafile)

    def stored(self) -> dict[str, Any]:
        """For a journal, which may be resumed from another folder."""
        values = msgspec.structs.asdict(self)
        return values | {key: os.path.abspath(values[key]) for key in PATHS if values[key] is not None}
