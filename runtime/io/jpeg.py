"""JPEG data to a page. A large one decodes in half the time as a draft, which is enough for most seals."""

from functools import partial

import cv2
import numpy as np
from PIL import Image

from runtime.io.page import DRAFT, Original, Page

DRAFTED = 3200  # pixels long; A4 has 3,508 at 300 dpi


def jpeg_page(
    data: bytes, header: Image.Image, number: int, dpi: float | None, drafts: bool, turned: bool | None
) -> Page:
    """`turned` tells whether its EXIF lays it on its side. With None, that is ignored."""
    flags = cv2.IMREAD_IGNORE_ORIENTATION if turned is None else 0
    gray, size = header.mode == "L", header.size[::-1] if turned else header.size
    in_full = partial(_decoded, data, flags | (cv2.IMREAD_GRAYSCALE if gray else cv2.IMREAD_COLOR))
    if not drafts or max(size) < DRAFTED or min(size) < DRAFTED / 2:
        return Page(number, in_full(), dpi)
    flags |= cv2.IMREAD_REDUCED_GRAYSCALE_2 if gray else cv2.IMREAD_REDUCED_COLOR_2
    return Page(number, _decoded(data, flags), dpi and dpi / DRAFT, original=Original(size, in_full))


def _decoded(data: bytes, flags: int) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise OSError("the JPEG data ends early")
    return pixels
