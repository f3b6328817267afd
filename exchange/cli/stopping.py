"""Ends a command that is cut short with one line: why, and what was kept."""

import errno
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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


@contextmanager
def printing() -> Iterator[None]:
    """What a command prints may go to a file on a full disk. Its other files have their own handling."""
    try:
        try:
            yield
        finally:
            print(end="", flush=True)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE):
            raise
        with suppress(OSError):  # or Python would try again at exit, and print the failure
            sys.stdout.close()
        if error.errno == errno.EPIPE:  # a reader such as `head` has had enough
            sys.exit(1)
        raise WriteError.of("the output", error) from None


def whole_or_nothing(out: Path | None, last: str) -> Callable[[], str]:
    """What is kept of a new folder, which has the file `last` once it is finished."""
    return lambda: f"The results in {out} are whole." if out and (out / last).is_file() else "Nothing was written."
