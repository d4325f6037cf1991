"""The detector's training set on disk: generated pages, parts of pages, and close-ups."""

from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from runtime.detect import overview
from train.generator.designs import design
from train.generator.impression import HARSH, press
from train.generator.layouts import FAMILIES
from train.generator.pages import stamped_page
from train.networks.detector import SHEET

MOST_SEALS = 6
RECORD = np.dtype(
    [
        ("ink", np.uint8, (*SHEET, 2)),
        ("boxes", np.float32, (MOST_SEALS, 4)),
        ("count", np.int32),
        ("close_up", bool),
    ]
)


def fill(record: np.ndarray, number: int, icons: Path | None) -> None:
    random = Random(f"training page {number}")

    def pick() -> tuple[str, ...]:
        # Rimless stamps are the ones that pass for print, so pages get more of them.
        return random.choice([tuple(FAMILIES)] * 3 + [("text_lines",)] * 2 + [("form",), ("picture", "logo")])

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
    shape = (SHEET[0] * 2, SHEET[1] * 2)
    designs = designs[: round(MOST_SEALS * (across / 210) ** 2)]
    page = stamped_page(random, designs, random.choice([shape] * 6 + [shape[::-1]]), shape[1] / across)
    sheet = overview(page.image, *SHEET)
    boxes = np.reshape(page.boxes, (-1, 4)) * sheet.scale
    record["ink"], record["count"] = sheet.ink, len(boxes)
    record["boxes"][: len(boxes)] = boxes[:, [1, 0, 3, 2]] if sheet.transposed else boxes
