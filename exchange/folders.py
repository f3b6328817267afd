"""Output folders and files. They appear whole or not at all, have one writer, and are never written through a link."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError, WriteError


@contextmanager
def claimed(target: Path) -> Iterator[None]:
    """Refuses at once if another command is writing `target`. A claim ends with its process, however that ends."""
    from filelock import FileLock, Timeout

    try:
        final = target.resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        path = final.parent / f".{final.name[:100]}.lock"
        lock = FileLock(path, blocking=False)
        lock.acquire()
    except Timeout:
        raise InputError(f"another command is writing {target}; wait for it, or choose another folder") from None
    except OSError as error:
        raise WriteError.of(target, error) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it only once it is released, and FileLock does that
            path.unlink()
        lock.release()


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `target` only if the block finishes. It is claimed before the work starts."""
    with claimed(target), draft_folder(target) as draft:
        yield draft


@contextmanager
def draft_folder(target: Path) -> Iterator[Path]:
    """The same, for a caller who has claimed `target`."""
    try:
        if _taken(target):
            raise InputError(f"{target} already exists, and a run never overwrites it; choose another folder")
        final = target.resolve()
        with tempfile.TemporaryDirectory(prefix=".unfinished-run-", dir=final.parent) as scratch:
            draft = Path(scratch, "run")  # unlike `scratch`, it has the user's usual permissions
            draft.mkdir()
            try:
                yield draft
            except WriteError as error:  # the user knows nothing of the draft
                raise WriteError(str(error).replace(str(draft), str(target))) from None
            if _taken(final):
                kept = draft.rename(f"{final}-{secrets.token_hex(3)}")
                raise InputError(f"something else has written in {target} meanwhile, so the results are in {kept}")
            if final.exists():
                final.rmdir()
            draft.rename(final)
    except OSError as error:
        raise WriteError.of(target, error) from None


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `target` only if the block finishes. A link there is replaced."""
    draft = target.parent / f".unfinished-{secrets.token_hex(8)}"  # no link can be waiting under a random name
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise WriteError.of(target, error) from None
    finally:
        with suppress(OSError):  # it is gone, or could not be made
            draft.unlink()


def refuse_links(*paths: Path) -> None:
    """Before writing to these in a folder that may have come from someone else."""
    for path in paths:
        if path.is_symlink():
            raise InputError(f"{path} is a link, and writing through it could harm another file; remove it")


def _taken(folder: Path) -> bool:
    return folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
