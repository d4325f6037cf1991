"""Folders of images, as people lay them out."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from runtime.io.read import SUFFIXES


def find_files(paths: Iterable[str]) -> Iterator[str]:
    """Files as given, and the images and PDFs anywhere in folders, in order of their names.

    A folder that cannot be listed comes back as if it were a file, so that it gets its error.
    """
    for path in paths:
        if not os.path.isdir(path):
            yield path
            continue
        failures: list[OSError] = []
        found = []
        for folder, subfolders, names in os.walk(path, onerror=failures.append):
            subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
            found += [
                os.path.join(folder, name)
                for name in names
                if not name.startswith(".") and Path(name).suffix.lower() in SUFFIXES
            ]
        yield from sorted(found) + [failure.filename for failure in failures] or [path]


def labelled_files(paths: Iterable[str]) -> dict[str, list[str]]:
    """Files by the seal's name: in a folder, `acme.png` and `acme/1.png` are both "acme"."""
    named: dict[str, list[str]] = {}
    for path in paths:
        for file in find_files([path]):
            parts = Path(file).relative_to(path).parts
            named.setdefault(parts[0] if len(parts) > 1 else Path(file).stem, []).append(file)
    return named
