"""Replacing a file all at once or not at all, and by one process at a time."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from naively.errors import NaivelyError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block succeeds. Permissions and symbolic links are kept."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device has nothing to protect, and must not be replaced.
        with Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def exclusively(path: str | os.PathLike[str] | None, waits: bool = True) -> Iterator[None]:
    """Hold the lock that goes with a file. The system frees it if the process dies."""
    from filelock import FileLock, Timeout

    target = Path(path or "").resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"), timeout=-1 if waits else 0) if path else nullcontext()
    try:
        with lock:
            yield
    except Timeout:
        raise NaivelyError("Another naively is at this work already.") from None
