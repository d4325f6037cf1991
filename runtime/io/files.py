"""Folders of scans, as people lay them out."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from runtime.io.formats import HEAD_BYTES, looks_like_document, named_as_document, suffix_of

HIDDEN = (".", "__MACOSX")
LISTED_SUFFIXES = 5


def find_files(paths: Iterable[str], skipped: list[str] | None = None) -> Iterator[str]:
    """Files as given, and whatever could hold a seal anywhere in folders, in order of their names.

    The other files, and hidden folders, are appended to `skipped`. A document that cannot be read and a
    folder that cannot be listed come back like any file, so that each gets its error.
    """
    for path in paths:
        yield from _in_folder(path, [] if skipped is None else skipped) if os.path.isdir(path) else [path]


def _in_folder(path: str, skipped: list[str]) -> list[str]:
    failures: list[OSError] = []
    found, visited = list[str](), set()
    for folder, subfolders, names in os.walk(path, onerror=failures.append, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:  # Links may run in a circle.
            subfolders.clear()
            continue
        visited.add(real)
        skipped += [os.path.join(folder, name) for name in subfolders if name.startswith(HIDDEN)]
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(HIDDEN))
        for name in names:
            file = os.path.join(folder, name)
            (found if not name.startswith(HIDDEN) and _may_hold_a_seal(file) else skipped).append(file)
    return sorted(found) + [failure.filename for failure in failures] or [path]


def _may_hold_a_seal(path: str) -> bool:
    if named_as_document(path):
        return True
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        return False
    try:
        with open(path, "rb") as file:
            return looks_like_document(file.read(HEAD_BYTES), path)
    except OSError:
        return True


def skipped_line(skipped: Sequence[str]) -> str:
    """One line that counts the files by their endings."""
    kinds = Counter(
        "hidden" if os.path.basename(path).startswith(HIDDEN) else suffix_of(path) or "without an ending"
        for path in skipped
    )
    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(LISTED_SUFFIXES))
    more = ", ..." * (len(kinds) > LISTED_SUFFIXES)
    return f"skipped {len(skipped)} other file{'s' * (len(skipped) != 1)} ({counts}{more})"


def labelled_files(paths: Iterable[str], skipped: list[str] | None = None) -> dict[str, list[str]]:
    """Files by the seal's name: in a folder, `acme.png` and `acme/1.png` are both "acme"."""
    named: dict[str, list[str]] = {}
    for path in paths:
        for file in find_files([path], skipped):
            parts = Path(file).relative_to(path).parts
            named.setdefault(parts[0] if len(parts) > 1 else Path(file).stem, []).append(file)
    return named
