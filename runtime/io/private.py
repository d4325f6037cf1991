"""Output files that only their owner can read, and that appear only once they are whole."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO


@contextmanager
def _draft_of(path: Path) -> Iterator[tuple[int, str]]:
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    try:
        yield descriptor, draft
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def private_file(path: Path, newline: str | None = None) -> Iterator[TextIO]:
    with _draft_of(path) as (descriptor, draft):
        with open(descriptor, "w", encoding="utf-8", errors="backslashreplace", newline=newline) as file:
            yield file
        os.replace(draft, path)


@contextmanager
def new_private_file(path: Path) -> Iterator[BinaryIO]:
    """It overwrites nothing, and is on disk at the end.

    Where the file system has files without a name, a kill leaves no part of it behind.
    """
    nameless = None
    with suppress(AttributeError, OSError):
        nameless = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
    if nameless is None:
        with _draft_of(path) as (descriptor, draft):
            with open(descriptor, "wb") as file:
                yield file
                _sync(file)
            if os.path.lexists(path):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
            os.rename(draft, path)
        return
    with open(nameless, "wb") as file:
        yield file
        _sync(file)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.link(f"/proc/self/fd/{nameless}", path.name, dst_dir_fd=folder, follow_symlinks=True)
            os.fsync(folder)
        finally:
            os.close(folder)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
