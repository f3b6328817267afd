"""Output folders, which appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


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
