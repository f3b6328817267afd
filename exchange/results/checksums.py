"""What run.json keeps so that a damaged or edited folder is never reported on as if it were the run's."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def of_file(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while piece := file.read(2**20):
            total = zlib.crc32(piece, total)
    return total


def of_values(record: Mapping[str, Any], scenario: Mapping[str, Any]) -> dict[str, int]:
    """By value, so that comments and layout can change. The market has its own: the rest may be edited to run again."""
    parts = {
        "run.json": [record["steps"], record["summary"]],
        "scenario.toml": scenario,
        "market": [scenario.get("market"), scenario.get("alpha")],
    }
    return {name: zlib.crc32(json.dumps(part, sort_keys=True, default=str).encode()) for name, part in parts.items()}
