"""Opens the folders that runs and sweeps write."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ..core.refusals import Rejected
from ..errors import InputError, check_format
from ..sim.agent import Count
from ..terminal import printable
from . import checksums, sources
from .analysis import TABLES, Analysis
from .builder import Table
from .bundle import Bundle
from .folder import FORMAT, JOURNAL
from .migration import migrate

if TYPE_CHECKING:
    import pandas as pd

    from .sweeps.stored import StoredSweep


class Versioned(msgspec.Struct):
    format: int


class RunRecord(msgspec.Struct):
    steps: Count
    digest: str
    summary: str
    served: dict[str, Any] | None = None
    checksums: dict[str, int] = {}  # the earliest folders have none


def load(folder: str | os.PathLike[str]) -> StoredRun | StoredSweep:
    """Open what `--out` wrote. Nothing in the folder is executed until you ask for an attribution."""
    path = Path(folder)
    if os.path.isfile(path / "sweep.json"):
        from .sweeps.stored import StoredSweep

        return StoredSweep(path)
    if not os.path.isfile(path / "run.json"):
        if os.path.isfile(path / JOURNAL):
            raise InputError(f"{path} holds a served run that has not finished; resume it with exchange serve {path}")
        raise InputError(f"{path} is not a folder written by `exchange run --out` or `exchange sweep`")
    return StoredRun(path)


def read_record(path: Path, latest: int, shape: type) -> dict[str, Any]:
    """`shape` has the keys that must be there, with their types."""
    try:
        record: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        check_format(path, msgspec.convert(record, Versioned).format, latest)
        msgspec.convert(record, shape)
    except InputError:
        raise
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return record


def read_table(path: Path) -> pd.DataFrame:
    import pandas as pd

    try:
        return pd.read_parquet(path, page_checksum_verification=True)
    except (OSError, ValueError, KeyError, TypeError, NotImplementedError) as error:  # the last three from its footer
        raise InputError(f"{path} is missing or damaged: {error}") from None


class StoredRun(Analysis):
    """Has the same tables as the Result that wrote it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = read_record(folder / "run.json", FORMAT, RunRecord)
        self.steps, self.digest = self.record["steps"], self.record["digest"]
        self.limits_leftovers = self.record["format"] > 1
        self.served = self.record.get("served")
        self._bundle = Bundle.read(folder, sources.read(folder / "scenario.toml")[0])
        self._tables: dict[str, pd.DataFrame] = {}
        self._checksums: dict[str, int] = self.record.get("checksums", {})
        self._values = checksums.of_values(self.record, self._bundle.tables)
        self._check("run.json")
        migrate(self._bundle.tables)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in TABLES:
            raise AttributeError(name)
        return self.table(name)

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            self._check(f"{name}.parquet")
            table = read_table(self.folder / f"{name}.parquet")
            self._tables[name] = table.set_index("sceptic") if name == "sceptics" else table
        return self._tables[name]

    def summary(self) -> str:
        return printable(self.record["summary"])

    def bundle(self) -> Bundle:
        return self._bundle

    @property
    def settings(self) -> Table:
        self._check("market")
        return super().settings

    def attribution(self) -> pd.DataFrame:
        for name in self._checksums:
            if name == "scenario.toml" or name.startswith("inputs/"):
                self._check(name)
        return super().attribution()

    def replay(self) -> int:
        """Rebuild the run from its log, and raise unless the digest is the same. Returns the number of events."""
        try:  # the log is not checked first, because the replay can say which event is wrong
            return self._replay(read_table(self.folder / "events.parquet"))
        except InputError:
            raise
        except Exception:
            self._check("events.parquet")
            raise

    def _replay(self, stored: pd.DataFrame) -> int:
        replay = self._replayer(stored)
        try:
            while replay.to_next_close():
                pass
        except (Rejected, IndexError) as error:
            raise InputError(f"{self.folder}: the log cannot be replayed: {error}") from None
        rebuilt = replay.exchange.events()
        numbers = [name for name in rebuilt if name != "kind"]
        differs = (rebuilt[numbers] != stored[numbers]).any(axis=1) | (
            rebuilt["kind"].astype(str) != stored["kind"].astype(str)
        )
        if differs.any():
            raise InputError(f"{self.folder}: event {int(differs.argmax()):,} does not follow from those before it")
        if replay.exchange.digest() != self.digest:
            raise InputError(f"{self.folder}: the log replays, but its digest is not the one in run.json")
        return len(stored)

    def _check(self, name: str) -> None:
        if name not in self._checksums:
            return
        path = self.folder / name
        try:
            found = self._values[name] if name in self._values else checksums.of_file(path)
        except OSError as error:
            raise InputError(f"{path} is missing or damaged: {error.strerror}") from None
        if found != self._checksums[name]:
            what = f"[market] or alpha in {self.folder / 'scenario.toml'}" if name == "market" else path
            raise InputError(f"{what} is damaged, or has been changed since the run")
