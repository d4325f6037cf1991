"""Reading a seal's text, with RapidOCR's real networks."""

import json
import sys
from dataclasses import replace
from random import Random

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from support import run, scan, template

from runtime import InputError, Recognizer
from runtime.reading import reader
from train.generator.attacks import turned

RED = 200, 30, 40


def stamp(rim, middle, across, down):
    """Lettered clockwise over the top of a circle or an oval, on black print."""
    image = Image.new("RGB", (500, 500), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(40)
    draw.ellipse((250 - across, 250 - down, 250 + across, 250 + down), outline=RED, width=7)
    draw.text((250, 250), middle, RED, font, "mm", stroke_width=1)
    angles = np.linspace(-np.pi, 0, 500)
    path = (across - 38) * np.cos(angles) + 1j * (down - 38) * np.sin(angles)
    lengths = np.r_[0, np.abs(np.diff(path)).cumsum()]
    for letter, place in zip(
        rim, np.searchsorted(lengths, np.linspace(0.06, 0.94, len(rim)) * lengths[-1]), strict=True
    ):
        glyph = Image.new("L", (70, 70))
        ImageDraw.Draw(glyph).text((35, 35), letter, 255, font, "mm", stroke_width=1)
        glyph = glyph.rotate(-np.angle(path[place + 1] - path[place], deg=True), Image.BICUBIC)
        image.paste(RED, (round(215 + path[place].real), round(215 + path[place].imag)), glyph)
    paper = np.full((500, 500, 3), 255, np.uint8)
    for y in (150, 345):
        cv2.putText(
            paper, "signed on behalf of the buyer", (20, y), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (70,) * 3, 1
        )
    return cv2.multiply(paper, np.asarray(image)[..., ::-1], scale=1 / 255)


@pytest.mark.parametrize("down", [230, 165])
def test_a_rim_and_a_straight_line_are_read_through_print_at_any_angle(down):
    image, random = stamp("HARBOUR TRADERS", "PAID 2048", 230, down), Random(down)
    with Recognizer(None) as recognizer:
        for _ in range(3):
            (seal,) = recognizer.identify(turned(image, random.uniform(0, 360)), mode="crop", read=True)
            assert [line.replace(" ", "") for line in seal.text] == ["HARBOURTRADERS", "PAID2048"]


def test_a_straight_line_that_reaches_into_the_rim_keeps_its_ends(recognizer):
    assert recognizer.identify(scan("chinese-company"), read=True)[0].text[1] == "发票专用章"


def test_reading_changes_nothing_else(recognizer):
    for image in (
        scan("received"),
        scan("forged"),
        template("name-chop")[:9, :200],
        np.eye(40, dtype=np.uint8) * 255,
    ):
        plain, read = recognizer.identify(image), recognizer.identify(image, read=True)
        assert [replace(seal, text=None) for seal in read] == plain
        assert all("text" not in seal.to_dict() for seal in plain) and all(
            seal.text is not None for seal in read
        )


def test_the_command_prints_text(sample_gallery, tmp_path):
    cv2.imwrite(str(file := tmp_path / "seal.png"), stamp("HARBOUR TRADERS", "PAID 2048", 230, 230))
    assert (
        "PAID 2048"
        in json.loads(run("identify", sample_gallery, file, "--read", "--json").stdout)["seals"][0]["text"]
    )


def test_without_the_extra_the_error_names_it(recognizer, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    reader.networks.cache_clear()
    with pytest.raises(InputError, match="`ocr` extra"):
        recognizer.identify_many([], read=True)
