"""Makes the most of a cap on memory, such as `ulimit -v` sets."""

import os
import sys


def spare_address_space() -> None:
    """Arrow's own allocator reserves 1 GB that it may never use, and that counts against the cap."""
    if sys.platform != "win32":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
