"""The training set of the detector and the box classifier on disk: generated scenes of every kind."""

from pathlib import Path
from random import Random

import numpy as np

from runtime.detect.boxes import marks_on
from runtime.detect.config import DetectionConfig
from runtime.detect.light import has_surroundings
from runtime.detect.sheets import SHEET, overview
from runtime.detect.tiles import TILE, tile_of
from train.datasets.patches import cpu_backend
from train.generator.pages import Mark, StampedPage
from train.generator.scenes import scene

MOST_MARKS = 600  # a sheet of specimens, and its thumbnail
MOST_TILES, MOST_TRUE_TILES = 10, 5
LARGEST = 260  # pixels of a sheet; a larger mark is the thumbnail's to find
FAINTEST_GUESS = 0.02
CONFIG = DetectionConfig()
MARK = np.dtype(
    [
        ("box", np.float32, 4),
        ("printed", bool),
        ("counted", bool),  # The others are too small to be asked for, and no mistake if found.
    ]
)
RECORD = np.dtype(
    [
        ("ink", np.uint8, (*SHEET, 2)),
        ("views", np.float32, (2, 4)),  # the boxes of the overview and of the thumbnail
        ("marks", MARK, MOST_MARKS),
        ("count", np.int32),
        # For the box classifier: the true boxes, and the detector's false ones.
        ("tiles", np.uint8, (MOST_TILES, *TILE, 2)),
        ("marked", bool, MOST_TILES),
        ("tile_count", np.int32),
    ]
)


def _touches(box: np.ndarray, others: np.ndarray) -> bool:
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(axis=1)
    return bool(shared.sum() > 0.03 * np.prod(box[2:] - box[:2]))


def _closer(random: Random, page: StampedPage) -> StampedPage:
    """A part of a photo, as the finer scale shows it. One that would cut a mark is not taken."""
    size = (np.array(page.image.shape[1::-1]) / CONFIG.photo_zoom).astype(int)
    for _ in range(10):
        corner = np.array([random.randint(0, whole) for whole in page.image.shape[1::-1] - size])
        inside = [mark for mark in page.marks if _touches(mark.box, np.array([[*corner, *corner + size]]))]
        if all((mark.box[:2] >= corner).all() and (mark.box[2:] <= corner + size).all() for mark in inside):
            image = page.image[corner[1] :, corner[0] :][: size[1], : size[0]].copy()
            return StampedPage(image, [Mark(mark.outline - corner, mark.printed) for mark in inside])
    return page


def fill(record: np.ndarray, number: int, icons: Path | None, model: Path | None, mine: bool = True) -> None:
    """With `mine`, the false boxes of `model`'s detector become tiles too."""
    random, page = Random(f"training tiles {number}"), scene(number, held_out=False, icons=icons)
    if (
        has_surroundings(page.image, CONFIG.most_shading)
        and len(page.image) > SHEET[0]
        and random.random() < 0.5
    ):
        page = _closer(random, page)
    sheet, boxes, printed = overview(page.image, CONFIG), page.boxes, [mark.printed for mark in page.marks]
    marks = [
        (
            box,
            is_printed,
            max(box[2:] - box[:2]) >= (0.8 * CONFIG.least_on_thumbnail if view.is_thumbnail else 8),
        )
        for view in sheet.views
        for box, is_printed in zip(view.on_sheet(boxes), printed, strict=True)
        if 0 < min(box[2:] - box[:2]) <= max(box[2:] - box[:2]) < 1.2 * LARGEST
    ]
    record["ink"], record["views"], record["count"] = (
        sheet.ink,
        [view.place for view in sheet.views],
        len(marks),
    )
    record["marks"][: len(marks)] = np.array(marks, MARK)

    near, far = (view.scale for view in sheet.views)
    tiles: list[np.ndarray] = []
    for place in random.sample(range(len(boxes)), min(len(boxes), MOST_TRUE_TILES)):
        size = boxes[place, 2:] - boxes[place, :2]
        box = boxes[place] + np.tile(size, 2) * [random.gauss(0, 0.04) for _ in range(4)]
        record["marked"][len(tiles)] = True
        tiles.append(tile_of(page.image, box, near if max(size) * near < LARGEST else far, CONFIG))
    if mine:
        maps = cpu_backend(model).run("detector", sheet.ink[None])[0][0]
        guesses = sorted(
            marks_on(sheet, maps, page.image.shape, FAINTEST_GUESS, CONFIG), key=lambda mark: -mark.confidence
        )
        false = [mark for mark in guesses if not _touches(np.array(mark.box), boxes)][
            : MOST_TILES - len(tiles)
        ]
        tiles += [tile_of(page.image, np.array(mark.box), mark.scale, CONFIG) for mark in false]
    record["tile_count"], record["tiles"][: len(tiles)] = len(tiles), np.reshape(tiles, (-1, *TILE, 2))
