"""Writes a run folder, whole or not at all."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from .analysis import TABLES
from .result import Result

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `target` only if the block finishes. It is claimed before the work starts."""
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{target} already exists, and a run never overwrites it; choose another folder")
        final = target.resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-run-", dir=final.parent) as scratch:
            draft = Path(scratch, "run")  # unlike `scratch`, it has the user's usual permissions
            draft.mkdir()
            yield draft
            if final.exists():
                final.rmdir()  # fails if anything has been put there meanwhile
            draft.rename(final)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from None


def write(result: Result, folder: Path, failure: str | None) -> None:
    for name in TABLES:
        write_parquet(result.pieces(name), folder / f"{name}.parquet")
    record = {"format": FORMAT, "version": version("prefix-exchange"), "failure": failure, **result.to_json()}
    record["summary"] = result.summary()
    (folder / "run.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def write_parquet(pieces: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for piece in pieces:
            table = pa.Table.from_pandas(piece, preserve_index=False)
            if writer is None:  # later pieces can have more categories than fit the first one's index type
                text = pa.dictionary(pa.int32(), pa.string())
                fields = [each.with_type(text) if pa.types.is_dictionary(each.type) else each for each in table.schema]
                writer = stack.enter_context(pq.ParquetWriter(path, pa.schema(fields, table.schema.metadata)))
            writer.write_table(table.cast(writer.schema))
