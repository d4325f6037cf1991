"""An enrolled crop as it is stored: a PNG, whose text names the fields that are left out of comparisons."""

import io
import json
from dataclasses import dataclass, field

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from runtime.errors import GalleryError
from runtime.gallery.store import Stored

Boxes = tuple[tuple[int, int, int, int], ...]
IGNORED = "sealmatch:ignored"


@dataclass(frozen=True)
class EnrolledImpression:
    id: int
    png: bytes = field(repr=False)
    dpi: float | None
    size: tuple[int, int]  # width and height
    ignored: Boxes  # in the PNG's pixels


def encode(pixels: np.ndarray, ignored: Boxes = ()) -> bytes:
    if not ignored:
        return cv2.imencode(".png", pixels)[1].tobytes()
    text, file = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_text(IGNORED, json.dumps(ignored))
    Image.fromarray(pixels if pixels.ndim == 2 else pixels[..., ::-1]).save(file, "PNG", pnginfo=text)
    return file.getvalue()


def decode(png: bytes) -> tuple[np.ndarray, Boxes]:
    pixels = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise _damaged()
    return pixels, _ignored(_opened(png))


def enrolled_impression(stored: Stored) -> EnrolledImpression:
    image = _opened(stored.png)
    return EnrolledImpression(stored.impression, stored.png, stored.dpi, image.size, _ignored(image))


def _opened(png: bytes) -> Image.Image:
    try:
        return PngImagePlugin.PngImageFile(io.BytesIO(png))
    except (OSError, SyntaxError) as error:
        raise _damaged() from error


def _ignored(image: Image.Image) -> Boxes:
    return tuple(map(tuple, json.loads(image.info.get(IGNORED, "[]"))))


def _damaged() -> GalleryError:
    return GalleryError("a crop in the gallery is damaged; restore a backup")
