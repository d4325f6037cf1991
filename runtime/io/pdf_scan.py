"""A scanner's PDF page is one JPEG. Decoding that is three times as quick as drawing the page."""

import io
from contextlib import suppress
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from runtime.io.jpeg import jpeg_page
from runtime.io.page import Page, scanner_dpi
from runtime.io.pdf_damage import SMALLEST_IMAGE
from runtime.io.pdf_objects import Objects

# Any other entry, such as a mask or a layer, can make a viewer show something else than the JPEG.
PLAIN = {"/Type", "/Subtype", "/Name", "/Width", "/Height", "/ColorSpace", "/BitsPerComponent", "/Filter"}
TRANSFERS = {"/TR", "/TR2"}  # of a graphics state: they change its colours
CHANNELS = {"/DeviceGray": 1, "/DeviceRGB": 3}
SLACK = 0.25  # points


def scanned_page(
    page: pdfium.PdfPage, image: pdfium.PdfImage, objects: Objects, index: int, drafts: bool
) -> Page | None:
    """The image's pixels, if they are just what a viewer shows of the page."""
    width, height = image.get_px_size()
    is_scan = (
        image.get_filters() == ["DCTDecode"] and not image.level and min(width, height) >= SMALLEST_IMAGE
    )
    if not (is_scan and _fills(page, image) and _shows_alone(page, image)):
        return None
    data = bytes(image.get_data())
    with suppress(Exception):  # pypdf raises errors of every kind. The page is then drawn.
        if channels := _plain_channels(objects.page(index), data):
            header = Image.open(
                io.BytesIO(data), formats=("JPEG",)
            )  # Only the dictionary's size was checked.
            if (header.size, len(header.getbands())) == ((width, height), channels):
                dpi = scanner_dpi(72 * height / page.get_height())
                return jpeg_page(data, header, index + 1, dpi, drafts, turned=None)
    return None


def _fills(page: pdfium.PdfPage, image: pdfium.PdfImage) -> bool:
    """Upright, with square pixels, from edge to edge."""
    (left, bottom, right, top), (width, height) = page.get_bbox(), image.get_px_size()
    across = right - left
    exact = np.allclose(image.get_matrix().get(), (across, 0, 0, top - bottom, left, bottom), 0, SLACK)
    return exact and not page.get_rotation() and abs(across * height / width / (top - bottom) - 1) < 0.005


def _shows_alone(page: pdfium.PdfPage, image: pdfium.PdfImage) -> bool:
    """The text that OCR adds is invisible."""
    if raw.FPDFPage_GetAnnotCount(page) or raw.FPDFPageObj_HasTransparency(image):
        return False
    if (
        raw.FPDFPageObj_CountMarks(image)
        or raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(image)) > 0
    ):
        return False
    parts = (raw.FPDFPage_GetObject(page, place) for place in range(raw.FPDFPage_CountObjects(page)))
    return (
        sum(raw.FPDFTextObj_GetTextRenderMode(part) != raw.FPDF_TEXTRENDERMODE_INVISIBLE for part in parts)
        == 1
    )


def _plain_channels(page: Any, data: bytes) -> int | None:
    """PDFium does not tell what else an image's dictionary holds."""
    resources = page["/Resources"]
    (image,) = (one.get_object() for one in resources["/XObject"].values())
    states = (one.get_object() for one in resources.get("/ExtGState", {}).values())
    plain = set(image) <= PLAIN and image._data == data and not any(TRANSFERS & set(one) for one in states)
    return CHANNELS.get(image["/ColorSpace"]) if plain else None
