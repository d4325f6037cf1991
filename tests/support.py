"""Samples, made-up pages and real processes for the tests."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest

from benchmarks.processes import server
from runtime.samples import SAMPLES
from train.generator import fonts

NAMES = sorted(path.stem for path in SAMPLES.glob("seals/*.png"))


def template_file(name):
    return SAMPLES / "seals" / f"{name}.png"


def scan_file(name):
    return SAMPLES / "scans" / f"{name}.jpg"


def template(name):
    return cv2.imread(str(template_file(name)))


def scan(name):
    return cv2.imread(str(scan_file(name)))


def sheet(*stamps):
    """A printed A4 page at 150 dpi. Each stamp is an image and the x and y of its corner."""
    page = np.full((1754, 1240, 3), 255, np.uint8)
    text = "The parties agree that the goods are delivered within thirty days of the order, carriage paid."
    for row in range(16):
        cv2.putText(
            page, text[row % 7 :], (120, 200 + 34 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (20, 20, 20), 1
        )
    for image, x, y in stamps:
        scale = 250 / max(image.shape)
        stamp = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        window = page[y : y + len(stamp), x : x + stamp.shape[1]]
        window[:] = np.minimum(window, stamp[: len(window), : window.shape[1]])
    return page


def verdicts(seals):
    return [(seal.decision, seal.name) for seal in seals]


def run(*arguments, module="runtime", **options):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)


@contextmanager
def serving(gallery, *arguments, **client_options):
    """A real server on a free loopback port: its process, and a client that has the admin key."""
    with server(gallery, *arguments) as (process, url):
        key = Path(f"{gallery}.admin-key").read_text().strip()
        headers = {"Authorization": f"Bearer {key}"}
        with httpx.Client(
            base_url=url, headers=headers, trust_env=False, timeout=60, **client_options
        ) as client:
            yield process, client


def lettered(*rows, colour=(180, 60, 30), rim=True):
    """A round stamp with small print, or one long line with no rim."""
    if not rim:
        (width, _), _ = cv2.getTextSize(rows[0], cv2.FONT_HERSHEY_SIMPLEX, 1.1, 2)
        image = np.full((70, width + 24, 3), 255, np.uint8)
        return cv2.putText(image, rows[0], (12, 46), cv2.FONT_HERSHEY_SIMPLEX, 1.1, colour, 2, cv2.LINE_AA)
    image = cv2.circle(np.full((280, 280, 3), 255, np.uint8), (140, 140), 128, colour, 4, cv2.LINE_AA)
    for row, text in enumerate(rows):
        cv2.putText(image, text, (58, 105 + 40 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.65, colour, 1, cv2.LINE_AA)
    return image


def licence(number, **options):
    return lettered("HARBOUR OFFICE", f"Licence {number}", "Goods inspected", **options)


def address_stamp(telephone):
    """60 mm long at 300 dpi, with print of about five points."""
    image = np.full((220, 720, 3), 255, np.uint8)
    rows = "Harbour Freight Ltd", "58 Station Road, Nordhaven 4417", f"Tel. {telephone} Fax 0786 579755"
    for text, y, size in zip(rows, (80, 130, 165), (1.5, 0.6, 0.6), strict=True):
        cv2.putText(image, text, (130, y), cv2.FONT_HERSHEY_SIMPLEX, size, (180, 60, 30), 1, cv2.LINE_AA)
    return cv2.rectangle(image, (15, 15), (705, 205), (180, 60, 30), 4)


def needs_fonts():
    try:
        [fonts.typefaces(script) for script in fonts.PROBES]
    except fonts.MissingFontError as error:
        pytest.skip(str(error))
