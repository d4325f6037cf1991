"""The bundled samples, and contact sheets to hold against real scans."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from random import Random

import cv2
import numpy as np

from train.generator.artwork import Die, cut
from train.generator.designs import Design, design
from train.generator.impression import CLEAN, HARSH, WORN, Conditions, press
from train.generator.pages import stamped_page
from train.generator.siblings import change_characters

FIRST_SAMPLE = 900_040  # Held out from training, and past the designs that the benchmarks use.
SAMPLES = {
    "chinese-company": "chinese_round",
    "name-chop": "square_chop",
    "office-stamp": "office_round",
    "oval-chop": "oval",
    "received": "form",
}


def write_samples(folder: Path) -> None:
    """Five templates; a worn scan of each; a forgery, a stranger and a whole page."""
    for part in ("seals", "scans"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    worn = replace(WORN, overprint=1, one_bit=0)
    designs = {
        name: design(FIRST_SAMPLE + number, held_out=True, families=(family,))
        for number, (name, family) in enumerate(SAMPLES.items())
    }
    images = {}

    def in_colour(one: Design, die: Die, conditions: Conditions) -> np.ndarray:
        """The first impression that was not scanned in gray, or on dark paper."""
        while True:
            image = press(one.random, die, conditions, one.colour).image
            if np.ptp(image, axis=2).max() > 60 and np.percentile(image, 60) > 235:
                return image

    for name, one in designs.items():
        images[f"seals/{name}.png"] = in_colour(one, one.die, CLEAN)
        images[f"scans/{name}.jpg"] = in_colour(one, one.die, worn)
    company = designs["chinese-company"]
    forged = cut(change_characters(company.random, company.artwork, 1) or [])
    images["scans/forged.jpg"] = in_colour(company, forged, worn)
    stranger = design(FIRST_SAMPLE + len(SAMPLES), held_out=True, families=("office_round",))
    images["scans/stranger.jpg"] = in_colour(replace(stranger, colour=2), stranger.die, worn)
    stamped = [company, designs["office-stamp"]]
    pages = (stamped_page(Random(seed), stamped, (1754, 1240), 150 / 25.4) for seed in count())
    images["scans/page.jpg"] = next(
        page.image
        for page in pages
        if all(
            np.ptp(page.image[int(y0) : int(y1), int(x0) : int(x1)], axis=2).mean() > 14
            for x0, y0, x1, y1 in page.boxes
        )
    )
    for name, image in images.items():
        cv2.imwrite(str(folder / name), image, [cv2.IMWRITE_JPEG_QUALITY, 85] if name.endswith("jpg") else [])


def write_contact_sheet(
    path: Path, seed: int, icons: Path | None, columns: int = 10, side: int = 192
) -> None:
    sheet = np.full((columns * side, columns * side, 3), 200, np.uint8)
    for place in range(columns**2):
        one = design(seed * columns**2 + place, held_out=False, icons=icons)
        image = press(one.random, one.die, HARSH, one.colour).image
        scale = (side - 4) / max(image.shape)
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        top, left = place // columns * side, place % columns * side
        sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    cv2.imwrite(str(path), sheet)
