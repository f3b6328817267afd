"""Helper processes, which get their orders on standard input and never outlive their parent."""

import gc
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

BOOT = (
    "import gc, json, runpy, sys; gc.disable(); sys.path[:] = json.loads(input()); "
    "runpy.run_module(sys.argv[1], run_name='__main__')"
)
FAILED, ORPHANED = 1, 3  # exit statuses
IDLE_THREADS_SLEEP = {"OPENBLAS_THREAD_TIMEOUT": "20"}  # after 2^20 cycles; by default each spins for 0.1 s


class Child:
    def __init__(self, module: str) -> None:
        """It imports what it needs, and then waits for its orders."""
        self.process = subprocess.Popen(
            [sys.executable, "-c", BOOT, f"{__package__}.{module}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=IDLE_THREADS_SLEEP | dict(os.environ),
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        self.order(sys.path)

    def order(self, orders: Any) -> None:
        """Secrets may be in `orders`: unlike a command line, other users cannot see them."""
        assert self.process.stdin is not None
        with suppress(OSError):  # it has ended, as `answer` will show
            self.process.stdin.write(f"{json.dumps(orders)}\n".encode())
            self.process.stdin.flush()

    def answer(self) -> Any:
        """Its next line of JSON, or None if it has ended."""
        assert self.process.stdout is not None
        return json.loads(self.process.stdout.readline() or "null")

    def stop(self) -> None:
        with suppress(OSError), self.process:  # orders that it never took cannot be flushed
            self.process.kill()


def take_orders() -> Any:
    """The pipe is then moved away from standard input, where on Windows a pending read stalls SciPy's import."""
    gc.freeze()  # what has been imported stays, so collections were put off until now and need never look at it
    gc.enable()
    if not (line := sys.stdin.readline()):
        sys.exit(ORPHANED)
    orders, pipe = json.loads(line), os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def end_with_parent() -> None:
        os.read(pipe, 1)
        os._exit(ORPHANED)

    threading.Thread(target=end_with_parent, daemon=True).start()
    return orders
