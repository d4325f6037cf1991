"""A large JPEG is searched at half size, and gives what its pixels give."""

import io

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from support import scan, template, verdicts

from benchmarks.pages import overlap
from runtime import Recognizer
from runtime.io.read import read_pages

NAME = "chinese-company"


def large_page(stamp, side):
    """A4 at 300 dpi, with an odd width."""
    page = np.full((3508, 2479, 3), 255, np.uint8)
    page[2200 : 2200 + side, 1400 : 1400 + side] = cv2.resize(
        stamp, (side, side), interpolation=cv2.INTER_AREA
    )
    return page


def saved(page, kind="JPEG", mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(page[..., ::-1]).convert(mode).save(file, kind, quality=90, **options)
    return file.getvalue()


def on_its_side(page):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(cv2.rotate(page, cv2.ROTATE_90_COUNTERCLOCKWISE), exif=exif)


@pytest.mark.parametrize("side", [200, 560])
@pytest.mark.parametrize(
    "save",
    [saved, on_its_side, lambda page: saved(page, mode="L"), lambda page: saved(page, "PDF", resolution=300)],
)
def test_a_draft_gives_the_names_and_boxes_of_the_page(recognizer, save, side):
    page = large_page(scan(NAME), side)
    (expected,), result = recognizer.identify(page), recognizer.identify(save(page), evidence=True)
    assert next(read_pages(save(page), drafts=True)).pixels.shape[:2] == (1754, 1240)
    assert verdicts(result) == [("match", NAME)] and overlap(result[0].box, expected.box) > 0.85


def test_a_small_seal_is_judged_at_full_size(recognizer):
    page = large_page(scan("forged"), 260)
    (seal,), (expected,) = (recognizer.identify(one, evidence=True) for one in (saved(page), page))
    assert seal.code == expected.code == "differs"
    assert len(seal.evidence.impression) == pytest.approx(len(expected.evidence.impression), rel=0.05)


@pytest.mark.parametrize("side", [260, 560])
def test_a_draft_keeps_the_physical_size(side):
    with Recognizer(None) as recognizer:
        recognizer.enroll(NAME, saved(large_page(template(NAME), side), dpi=(300, 300)))
        same, larger = (
            recognizer.identify(saved(large_page(template(NAME), round(side * scale)), dpi=(300, 300)))[0]
            for scale in (1, 1.15)
        )
    assert (same.code, same.unchecked, larger.code) == ("agrees", (), "wrong_size")


def test_a_close_up_keeps_its_box(recognizer):
    photo = cv2.resize(scan(NAME), (3301, 3301))
    (seal,), (expected,) = recognizer.identify(saved(photo)), recognizer.identify(photo)
    assert seal.name == NAME and overlap(seal.box, expected.box) > 0.95 and max(seal.box) <= 3301
