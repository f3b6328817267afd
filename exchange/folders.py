"""Output folders and files, which appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError, WriteError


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
            try:
                yield draft
            except WriteError as error:  # the user knows nothing of the draft
                raise WriteError(str(error).replace(str(draft), str(target))) from None
            if final.exists():
                final.rmdir()  # fails if anything has been put there meanwhile
            draft.rename(final)
    except OSError as error:
        raise WriteError.of(target, error) from None


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `target` only if the block finishes."""
    draft = target.parent / f".{target.name}.unfinished"
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise WriteError.of(target, error) from None
    finally:
        with suppress(OSError):  # it is gone, or could not be made
            draft.unlink()
