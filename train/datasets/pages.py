"""The detector's training set on disk: generated pages, parts of pages, and close-ups."""

from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from runtime.detect.boxes import ZOOM, merge_votes, overview, tile_of
from train.datasets.patches import cpu_backend
from train.generator.designs import design
from train.generator.impression import HARSH, press
from train.generator.layouts import FAMILIES
from train.generator.pages import stamped_page
from train.networks.box_classifier import TILE
from train.networks.detector import SHEET

MOST_SEALS, MOST_TILES = 6, 13
RECORD = np.dtype(
    [
        ("ink", np.uint8, (*SHEET, 2)),
        ("boxes", np.float32, (MOST_SEALS, 4)),
        ("count", np.int32),
        ("close_up", bool),
        # For the box classifier: the true boxes, and the detector's false ones.
        ("tiles", np.uint8, (MOST_TILES, *TILE, 2)),
        ("marked", bool, MOST_TILES),
        ("tile_count", np.int32),
    ]
)


def _touches(box: np.ndarray, others: np.ndarray) -> bool:
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(axis=1)
    return bool(shared.sum() > 0.03 * np.prod(box[2:] - box[:2]))


def fill(record: np.ndarray, number: int, icons: Path | None, model: Path | None) -> None:
    random = Random(f"training page {number}")

    def pick() -> tuple[str, ...]:
        # Rimless stamps are the ones that pass for print, so pages get more of them.
        return random.choice(
            [tuple(FAMILIES)] * 3 + [("text_lines",)] * 4 + [("form",)] * 2 + [("picture", "logo")]
        )

    count = random.choice([0, 2, 3, 4, 5, 5, MOST_SEALS])
    designs = [
        design(number * MOST_SEALS + n, held_out=False, families=pick(), icons=icons) for n in range(count)
    ]
    if designs and random.random() < 0.12:
        image = press(
            random, designs[0].die, replace(HARSH, diameter=(300, 620), loose=0.25, one_bit=0.5)
        ).image
        record["ink"], record["close_up"] = overview(image, *SHEET).ink, True
        return
    across = random.choice([210] * 8 + [297, random.uniform(95, 210), random.uniform(95, 210)])  # millimetres
    shape = (round(SHEET[0] * ZOOM), round(SHEET[1] * ZOOM))
    designs = designs[: round(MOST_SEALS * (across / 210) ** 2)]
    page = stamped_page(random, designs, random.choice([shape] * 6 + [shape[::-1]]), shape[1] / across)
    sheet = overview(page.image, *SHEET)
    boxes = np.reshape(page.boxes, (-1, 4)) * sheet.scale
    record["ink"], record["count"] = sheet.ink, len(boxes)
    record["boxes"][: len(boxes)] = boxes[:, [1, 0, 3, 2]] if sheet.transposed else boxes
    maps, _ = cpu_backend(model).run("detector", sheet.ink[None])
    guesses = sheet.on_page(merge_votes(maps[0], 0.015))
    true = [
        box + np.tile(box[2:] - box[:2], 2) * [random.gauss(0, 0.04) for _ in box]
        for box in boxes / sheet.scale
    ]
    false = [box for box in guesses if not _touches(box, boxes / sheet.scale)]
    tiles = [tile_of(page.image, box, sheet.scale, *TILE) for box in (true + false)[:MOST_TILES]]
    record["tile_count"], record["marked"][: len(true)] = len(tiles), True
    record["tiles"][: len(tiles)] = np.reshape(tiles, (-1, *TILE, 2))
