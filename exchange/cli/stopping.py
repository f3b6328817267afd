"""Ends a command that is cut short with one line: why, and what was kept."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from ..errors import WriteError

NO_MEMORY = "Error: out of memory."


@contextmanager
def stopping(kept: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        why, status = "Stopped.", 130
    except MemoryError:
        why, status = NO_MEMORY, 2
    except WriteError as error:
        why, status = f"Error: {error}.", 2
    else:
        return
    print(why, kept(), file=sys.stderr)
    raise typer.Exit(status)


def whole_or_nothing(out: Path | None, last: str) -> Callable[[], str]:
    """What is kept of a new folder, which has the file `last` once it is finished."""
    return lambda: f"The results in {out} are whole." if out and (out / last).is_file() else "Nothing was written."
