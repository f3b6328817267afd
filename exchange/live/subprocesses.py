"""Helper processes, which get their orders on standard input and never outlive their parent."""

import json
import os
import subprocess
import sys
import threading
from typing import Any

BOOT = "import json, runpy, sys; sys.path[:] = json.loads(input()); runpy.run_module(sys.argv[1], run_name='__main__')"


class Child:
    def __init__(self, module: str, orders: Any) -> None:
        """Secrets may be in `orders`: unlike a command line, other users cannot see them."""
        self.process = subprocess.Popen(
            [sys.executable, "-c", BOOT, f"{__package__}.{module}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        assert self.process.stdin is not None
        self.process.stdin.write(f"{json.dumps(sys.path)}\n{json.dumps(orders)}\n".encode())
        self.process.stdin.flush()

    def answer(self) -> Any:
        """Its next line of JSON, or None if it has ended."""
        assert self.process.stdout is not None
        return json.loads(self.process.stdout.readline() or "null")

    def stop(self) -> None:
        with self.process:
            self.process.kill()


def take_orders() -> Any:
    """The pipe is then moved away from standard input, where on Windows a pending read stalls SciPy's import."""
    orders, pipe = json.loads(input()), os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def end_with_parent() -> None:
        os.read(pipe, 1)
        os._exit(3)

    threading.Thread(target=end_with_parent, daemon=True).start()
    return orders
