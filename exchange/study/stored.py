"""Opens the folders that runs and sweeps write."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.refusals import Rejected
from ..errors import InputError
from . import sources
from .analysis import TABLES, Analysis
from .bundle import Bundle
from .folder import FORMAT, JOURNAL

if TYPE_CHECKING:
    import pandas as pd

    from .sweeps.stored import StoredSweep


def load(folder: str | os.PathLike[str]) -> StoredRun | StoredSweep:
    """Open what `--out` wrote. Nothing in the folder is executed until you ask for an attribution."""
    path = Path(folder)
    if (path / "sweep.json").is_file():
        from .sweeps.stored import StoredSweep

        return StoredSweep(path)
    if not (path / "run.json").is_file():
        if (path / JOURNAL).is_file():
            raise InputError(f"{path} holds a served run that has not finished; resume it with exchange serve {path}")
        raise InputError(f"{path} is not a folder written by `exchange run --out` or `exchange sweep`")
    return StoredRun(path)


def read_record(path: Path, latest: int) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        if record["format"] > latest:
            raise InputError(f"{path}: this version reads formats up to {latest}; upgrade prefix-exchange")
    except (OSError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return record


def read_table(path: Path) -> pd.DataFrame:
    import pandas as pd

    try:
        return pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from None


class StoredRun(Analysis):
    """Has the same tables as the Result that wrote it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = read_record(folder / "run.json", FORMAT)
        self.steps, self.digest = self.record["steps"], self.record["digest"]
        self.served = self.record.get("served")
        self._bundle = Bundle.read(folder, sources.read(folder / "scenario.toml")[0])
        self._tables: dict[str, pd.DataFrame] = {}

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in TABLES:
            raise AttributeError(name)
        return self.table(name)

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            table = read_table(self.folder / f"{name}.parquet")
            self._tables[name] = table.set_index("sceptic") if name == "sceptics" else table
        return self._tables[name]

    def summary(self) -> str:
        return str(self.record["summary"])

    def bundle(self) -> Bundle:
        return self._bundle

    def replay(self) -> int:
        """Rebuild the run from its log, and raise unless the digest is the same. Returns the number of events."""
        replay = self.replayer()
        try:
            while replay.to_next_close():
                pass
        except (Rejected, IndexError) as error:
            raise InputError(f"{self.folder}: the log cannot be replayed: {error}") from None
        rebuilt, stored = replay.exchange.events(), self.table("events")
        numbers = [name for name in rebuilt if name != "kind"]
        differs = (rebuilt[numbers] != stored[numbers]).any(axis=1) | (
            rebuilt["kind"].astype(str) != stored["kind"].astype(str)
        )
        if differs.any():
            raise InputError(f"{self.folder}: event {int(differs.argmax()):,} does not follow from those before it")
        if replay.exchange.digest() != self.digest:
            raise InputError(f"{self.folder}: the log replays, but its digest is not the one in run.json")
        return len(stored)
