"""Files that only save time: compiled kernels, TensorRT engines, and what `auto` has found out."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from runtime.io.private import private_file

CHECKSUM = hashlib.sha256().digest_size


def cache_folders(writing: bool = False) -> Iterator[Path]:
    """The user's cache, and then a stand-in for a user who has no home."""
    if chosen := os.environ.get("SEALMATCH_CACHE"):
        yield Path(chosen)
        return
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if cache.is_absolute() and os.path.isdir(cache.parent):
        yield cache / "sealmatch"
        nearest = next(filter(os.path.exists, (cache / "sealmatch", cache, cache.parent)))
        if os.access(nearest, os.W_OK):
            return
    yield from _temporary_folder(writing)


def _temporary_folder(writing: bool) -> Iterator[Path]:
    """It holds code that will run, so it must be this user's alone."""
    try:
        folder = Path(tempfile.gettempdir(), f"sealmatch-{os.geteuid()}")
        if writing:
            folder.mkdir(0o700, exist_ok=True)
        status = folder.lstat()
    except (OSError, AttributeError):  # Windows has no user ids, and always a home.
        return
    if status.st_uid == os.geteuid() and status.st_mode == stat.S_IFDIR | 0o700:
        yield folder


def recall(path: Path) -> bytes | None:
    """What `keep` wrote, or None if the file is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return stored[CHECKSUM:] if stored[:CHECKSUM] == hashlib.sha256(stored[CHECKSUM:]).digest() else None


def keep(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with private_file(path) as file:
        file.buffer.write(hashlib.sha256(data).digest() + data)
    path.chmod(0o644)  # It holds nothing private, and a service's user must read it.
