"""Inputs for each network, made from the bundled samples: to trace, to quantize and to check."""

from random import Random

import cv2
import numpy as np

from runtime.detect.config import DetectionConfig
from runtime.detect.sheets import overview
from runtime.detect.tiles import tile_of
from runtime.imaging.geometry import similarity
from runtime.imaging.ink import make_ink_image
from runtime.imaging.warp import view
from runtime.retrieve.unwrap import unwrap
from runtime.samples import SAMPLES
from runtime.verify.arbitrate import STEPS
from runtime.verify.patches import cut_patches
from train.networks.arbiter import VIEW
from train.networks.patch_verifier import PATCH
from train.networks.verifier import TEMPLATE_SIDE
from train.tasks.views import retoned, small_view

VIEWS = 4


def sample_images() -> list[np.ndarray]:
    return [np.asarray(cv2.imread(str(path))) for path in sorted(SAMPLES.glob("*/*.??g"))]


def examples() -> dict[str, dict[str, np.ndarray]]:
    random, images = Random(0), sample_images()
    inks = [make_ink_image(image).full for image in images] * VIEWS
    small = np.stack([small_view(random, ink, mirror=False)[0] for ink in inks])
    circles = np.array([[0, 0, random.uniform(0.7, 1)] for _ in inks], np.float32)
    templates = [view(ink, similarity(1, random.uniform(0, 360)), TEMPLATE_SIDE) for ink in inks]
    # Pairs of one seal, of two, and of one with a part gone or turned: each reaches other layers' extremes.
    others = [
        retoned(random, one if place % 4 else random.choice(templates)).copy()
        for place, one in enumerate(templates)
    ]
    for place, other in enumerate(others):
        top, left = (random.randrange(20, TEMPLATE_SIDE - 80) for _ in "yx")
        part = other[top : top + 50, left : left + 60]
        part[:] = (part, part, 0, part[::-1, ::-1])[place % 4]
    page = np.asarray(cv2.imread(str(SAMPLES / "scans" / "page.jpg")))
    pages = [page, page[::-1], page.transpose(1, 0, 2), page[:900], page[900:, 300:], *images[:3]]
    patches = np.array(
        [
            [random.uniform(30, TEMPLATE_SIDE - 30), random.uniform(30, TEMPLATE_SIDE - 30), 0.8, 0]
            for _ in range(8)
        ]
    )
    close = [
        np.concatenate([cut_patches(one, np.eye(3), patches, PATCH) for one in side])
        for side in (templates, others)
    ]
    corners = [np.array([random.uniform(0, 1000), random.uniform(100, 1500)] * 2) for _ in range(24)]
    tiles = [
        tile_of(page, corner + np.array([0, 0, 200, random.choice([30, 200])]), 0.36, DetectionConfig())
        for corner in corners
    ]
    tiles += [tile_of(one, np.array([0, 0, *one.shape[1::-1]]), 1, DetectionConfig()) for one in images]
    pairs = {"query": np.stack(templates), "template": np.stack(others)}
    zoomed = [
        np.stack(
            [
                np.concatenate(
                    [
                        cut_patches(one, np.eye(3), patches[:3] * [1, 1, 0, 0] + [0, 0, step, 0], VIEW)
                        for one in side
                    ]
                )
                for step in STEPS
            ],
            1,
        )
        for side in (templates, others)
    ]
    return {
        "locator": {"small": small},
        "encoder": {"unwrapped": np.array(list(map(unwrap, small, circles)))},
        "verifier": pairs,
        "arbiter": {"query": zoomed[0], "template": zoomed[1]},
        "patch_verifier": {"query": close[0], "template": close[1]},
        "box_classifier": {"tile": np.stack([retoned(random, tile) for tile in tiles])},
        "detector": {
            "sheet": np.stack([retoned(random, overview(one, DetectionConfig()).ink) for one in pages])
        },
    }
