"""The output folder: templates as `enroll` takes them, the table, and the page."""

import io
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from PIL import Image

from runtime.gallery.index import Progress
from runtime.grouping.groups import Grouping
from runtime.grouping.page import page_of
from runtime.grouping.work import Stamp, Work
from runtime.io.private import private_file
from runtime.io.spreadsheet import row_writer

CORNERS = ("x0", "y0", "x1", "y1")
COLUMNS = ("file", "page", *CORNERS, "group", "status", "die", "image", "known", "resembles", "text", "error")


def write_folder(
    folder: Path, grouping: Grouping, pictures: Mapping[str, Stamp], work: Work, progress: Progress
) -> None:
    for path in work.written():  # Only its own: the user may have renamed folders, or added to them.
        (folder / path).unlink(missing_ok=True)
        with suppress(OSError):
            (folder / path).parent.rmdir()
    work.will_write(path for path in pictures if not (folder / path).exists())
    for kind in ("seals", "apart"):
        (folder / kind).mkdir(0o700, exist_ok=True)
    for path, stamp in progress(list(pictures.items()), "writing"):
        (folder / path).parent.mkdir(0o700, exist_ok=True)
        with open(folder / path, "xb", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
            file.write(_with_resolution(work.png(stamp.id), stamp.facts.dpi))
    with private_file(folder / "groups.csv", newline="") as table:
        write = row_writer(table, COLUMNS)
        for group in grouping.groups:
            for one in group.occurrences:
                box = dict(zip(CORNERS, one.box, strict=True))
                write(
                    vars(group)
                    | vars(one)
                    | box
                    | {"group": group.name, "error": grouping.errors.get(one.file)}
                )
        listed = {one.file for group in grouping.groups for one in group.occurrences}
        for failed, error in grouping.errors.items():
            if failed not in listed:
                write({"file": failed, "error": error})
    with private_file(folder / "index.html") as page:
        page.writelines(page_of(grouping))


def _with_resolution(png: bytes, dpi: float | None) -> bytes:
    """So that the enrolled template has a size to check."""
    if dpi is None:
        return png
    Image.open(io.BytesIO(png)).save(file := io.BytesIO(), "PNG", dpi=(dpi, dpi), compress_level=1)
    return file.getvalue()
