"""Chooses between the compiled and the interpreted form of the hot modules.

The compiled library is named after a hash of its sources. After any edit that name no longer exists, so the
edited sources run interpreted until the next build, and a stale module is never imported.
setup.py runs this file too, so it imports nothing from the package.
"""

import hashlib
import os
import sys
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES, SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path

PACKAGE = Path(__file__).parent
# The usual order's path and the solvers, which repay the time that heavy inlining takes to compile. Rarer features are
# left out, so that they are not inlined into that path, where they would crowd out the rest.
INLINED = (
    *(f"core/{name}.py" for name in ("account", "batch", "book", "collateral", "directory", "exchange", "fills")),
    *(f"core/{name}.py" for name in ("free_places", "id_queue", "inputs", "int_map", "listing", "log")),
    *(f"core/{name}.py" for name in ("matching", "order_store", "orders", "prefetch", "question", "resting_ids")),
    *(f"core/{name}.py" for name in ("sessions", "settlement", "state")),
    "recording/*.py",
    "auditing/account.py",
    "venue/mechanism.py",
    *(f"theory/{name}.py" for name in ("joint_kelly", "kelly", "luck")),
    *(f"sim/{name}.py" for name in ("cohort", "rounding", "views/account", "views/market", "views/trading")),
)
COMPILED = (
    *INLINED,
    "core/*.py",
    "arrays.py",
    "authoring/slots.py",
    *(f"theory/{name}.py" for name in ("chain", "distortions", "evidence", "ideal", "layout")),
    *(f"venue/{name}.py" for name in ("auction", "cost_function", "margin")),
    *(f"sim/{name}.py" for name in ("agenda", "clock", "draws", "latency", "line", "newsroom", "open_question")),
    *(f"sim/{name}.py" for name in ("posterior", "quoting", "rebalancing", "records", "scheduler", "seat")),
    *(f"sim/{name}.py" for name in ("history", "sizing", "sponsor", "tape", "targets", "versions", "world")),
    *(f"sim/evidence/{name}.py" for name in ("ideal_twin", "keeper", "traded")),
)
PROBE = "exchange.core.int_map"  # it uses librt, and imports no other compiled module
INTERPRETED = ("__init__.py", "frames.py", "labels.py", "refusals.py", "rules.py", "run.py", "recorder.py")


def compiled_sources(patterns: tuple[str, ...] = COMPILED) -> list[str]:
    """The files that mypyc compiles, relative to the package."""
    paths = (path for pattern in patterns for path in PACKAGE.glob(pattern) if path.name not in INTERPRETED)
    return sorted({path.relative_to(PACKAGE).as_posix() for path in paths})


def build_name() -> str:
    sources = b"\0".join((PACKAGE / name).read_bytes() for name in compiled_sources())
    return "_build_" + hashlib.sha256(sources).hexdigest()[:16]


def select() -> str | None:
    """Arrange for the right form to be imported. Returns why it is the interpreted one, or None."""
    suffix = "__mypyc" + EXTENSION_SUFFIXES[0]
    if os.environ.get("EXCHANGE_INTERPRETED") == "1":
        reason = "EXCHANGE_INTERPRETED is set"
    elif (PACKAGE / (build_name() + suffix)).exists():
        try:
            import_module(PROBE)
            return None
        except ValueError as conflict:  # the librt that is installed is not one that this build's mypy can use
            reason = f"it was compiled for another version of librt: {conflict}"
    elif any(PACKAGE.glob("*" + suffix)):
        reason = "its source has changed since it was compiled; install again to recompile"
    else:
        reason = "it was installed without a C compiler, or mypyc failed; pip install -v shows which"
    for folder in {str((PACKAGE / name).parent) for name in compiled_sources()}:
        sys.path_importer_cache[folder] = FileFinder(folder, (SourceFileLoader, SOURCE_SUFFIXES))
    return reason
