"""The failures that users cause, and can mend from the message alone."""

import difflib
import os
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """A scenario, data file or option cannot be used. The message names the place and the cause."""


class WriteError(InputError):
    """A file cannot be written, as on a full disk. It is no fault of the scenario, so trying again can succeed."""

    @classmethod
    def of(cls, what: object, error: OSError) -> "WriteError":
        # Arrow buries the system's words in a sentence of its own.
        return cls(f"cannot write {what}: {os.strerror(error.errno) if error.errno else error}")


class SettingError(ValueError):
    """A constructor cannot use one of its settings. The scenario loader adds the file and the full key."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class ShortForecast(ValueError):
    """A forecast is of the next outcome alone, where the horizon is longer. The run adds how to shorten that."""


class AgentError(RuntimeError):
    """An agent's own code failed. The message has its name, the step, the seed and its traceback."""

    result: Any = None  # the Result of the steps that were finished, if there were any


def check_format(where: object, found: int, latest: int) -> None:
    if found > latest:
        raise InputError(f"{where}: this version reads formats up to {latest}; upgrade prefix-exchange")


def suggest(name: object, choices: Iterable[object]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else the list."""
    names = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), names, n=1)
    if nearest:
        return f"did you mean {names[nearest[0]]!r}?"
    shown = list(names.values())
    shown = shown if len(shown) <= 30 else [*shown[:30], "..."]
    return f"choose from {', '.join(shown)}" if shown else "there are none"
