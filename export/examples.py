"""Inputs for each network, made from the bundled samples: to trace, to quantise and to check."""

from random import Random

import cv2
import numpy as np

from runtime.canvas import make_canvas
from runtime.detect import overview
from runtime.geometry import similarity
from runtime.register import view
from runtime.samples import SAMPLES
from train.lessons.views import retoned, small_view
from train.networks.detector import SHEET

PLATE = 192  # a multiple of 24: whole cells for both registration and the verifier
VIEWS = 4


def examples() -> dict[str, dict[str, np.ndarray]]:
    random = Random(0)
    images = [np.asarray(cv2.imread(str(path))) for path in sorted(SAMPLES.glob("*/*.??g"))]
    inks = [make_canvas(image).ink for image in images] * VIEWS
    small = np.stack([small_view(random, ink, mirror=False)[0] for ink in inks])
    circles = np.array([[0, 0, random.uniform(0.7, 1)] for _ in inks], np.float32)
    plates = [view(ink, similarity(1, random.uniform(0, 360)), PLATE) for ink in inks]
    others = [
        retoned(random, plate if place % 2 else random.choice(plates)) for place, plate in enumerate(plates)
    ]
    page = np.asarray(cv2.imread(str(SAMPLES / "scans" / "page.jpg")))
    pages = [page, page[::-1], page.transpose(1, 0, 2), page[:900], page[900:, 300:], *images[:3]]
    return {
        "locator": {"small": small},
        "tower": {"small": small, "circle": circles},
        "verifier": {"query": np.stack(plates), "template": np.stack(others)},
        "detector": {"sheet": np.stack([retoned(random, overview(one, *SHEET).ink) for one in pages])},
    }
