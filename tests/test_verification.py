"""Changes that must never match, and wear that must, with the shipped model."""

import io
import random
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import NAMES, lettered, scan, template

from runtime import Recognizer
from runtime.imaging.geometry import similarity, squashing
from train.generator.attacks import turned

PAIRS = sorted((Path(__file__).parent / "data" / "pairs").glob("*-a.*"))


@pytest.mark.parametrize("first", PAIRS, ids=lambda path: path.stem)
def test_a_changed_die_matches_neither_way_round(recognizer, first):
    second = first.with_name(first.name.replace("-a.", "-b."))
    assert not recognizer.compare(first, second) and not recognizer.compare(second, first)
    assert recognizer.compare(second, turned(cv2.imread(str(second)), 12))


@pytest.mark.parametrize("colour", [(180, 60, 30), (20, 20, 20)])
@pytest.mark.parametrize(
    ("short", "long"), [("APPROVED BY AUDIT", "NOT APPROVED BY AUDIT"), ("Paid in full", "Paid in full: no")]
)
def test_a_word_beside_a_line_of_text_is_seen(recognizer, short, long, colour):
    short, long = (lettered(text, colour=colour, rim=False) for text in (short, long))
    assert recognizer.compare(short, turned(short, 8)) and recognizer.compare(long, turned(long, 8))
    assert not recognizer.compare(short, turned(long, 8)) and not recognizer.compare(long, turned(short, 8))


@pytest.mark.parametrize(
    "paper", [(0, 215, 255), (40, 160, 255), (200, 170, 255), (150, 240, 160), (255, 215, 150)]
)
def test_coloured_paper_changes_no_decision(recognizer, paper):
    def on_paper(image):
        return (image * (np.array(paper) / 255)).astype(np.uint8)

    for name in ("chinese-company", "office-stamp"):
        assert recognizer.identify(on_paper(turned(template(name), 30)))[0].name == name
    assert recognizer.identify(on_paper(scan("forged")))[0].decision == "review"


def plain_and_signed(seed, pen=None):
    draw, name = random.Random(seed), NAMES[seed % len(NAMES)]
    image = template(name)
    colour = pen or image.reshape(-1, 3)[image.sum(axis=2).argmin()].tolist()
    along = np.linspace(0, 1, 200)
    loops = draw.uniform(14, 24) * along
    curve = np.stack([0.3 + 0.6 * along + 0.05 * np.cos(loops), 0.62 - 0.2 * along + 0.1 * np.sin(loops)], 1)
    signed = cv2.polylines(
        image.copy(), [(curve * image.shape[1::-1]).astype(np.int32)], False, colour, 1, cv2.LINE_AA
    )
    return image, signed


@pytest.mark.parametrize("seed", range(6))
def test_a_signature_is_no_change_unless_it_could_be_the_dies_own_ink(recognizer, seed):
    plain, signed = plain_and_signed(seed, (30, 30, 30))
    assert recognizer.compare(plain, signed) and recognizer.compare(signed, plain)
    assert recognizer.compare(*plain_and_signed(seed)).seals[0].decision in ("match", "review")


def test_a_stretch_in_one_direction_is_a_wrong_size(recognizer):
    def saved(image):
        file = io.BytesIO()
        Image.fromarray(image[..., ::-1]).save(file, "PNG", dpi=(300, 300))
        return file.getvalue()

    original = template("chinese-company")
    stretched = cv2.resize(original, None, fx=1.085, fy=1)
    assert recognizer.compare(saved(original), saved(stretched)).seals[0].code == "wrong_size"
    assert recognizer.compare(original, stretched).seals[0].unchecked == ("size",)


def test_only_an_ignored_field_may_change():
    def dated(date, office="HARBOUR OFFICE"):
        return lettered(office, date, "Goods inspected")

    with Recognizer(None) as recognizer:
        recognizer.enroll("dater", dated("12 MAR 2026"))
        assert recognizer.identify(dated("30 NOV 2027"))[0].decision != "match"
        recognizer.enroll("dater", dated("12 MAR 2026"), replace=True, ignore=[(50, 124, 230, 152)])
        assert recognizer.identify(turned(dated("30 NOV 2027"), 40))[0].name == "dater"
        assert recognizer.identify(turned(dated("30 NOV 2027", "HARBOUR POLICE"), 40))[0].decision != "match"


@pytest.mark.parametrize("short", ["Received by accounts 4471", "eceived by accounts 44712"])
def test_a_character_that_a_line_lacks_at_either_end_is_seen(recognizer, short):
    whole, short = (lettered(text, rim=False) for text in ("Received by accounts 44712", short))
    noisy = cv2.line(turned(short, 4), (150, 0), (190, 90), (40, 40, 40), 1, cv2.LINE_AA)
    assert not recognizer.compare(whole, noisy, mode="crop")


@pytest.mark.parametrize("degrees", [0, 50, 110])
def test_a_seal_that_a_photo_foreshortens_matches(recognizer, degrees):
    seal = cv2.copyMakeBorder(template("office-stamp"), 20, 20, 20, 20, cv2.BORDER_REPLICATE)
    middle = len(seal) / 2
    tilt = similarity(1, 0, middle, middle) @ squashing(0.17, degrees) @ similarity(1, 0, -middle, -middle)
    photo = cv2.warpAffine(seal, tilt[:2], seal.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    assert recognizer.identify(photo)[0].name == "office-stamp"


def test_one_long_line_is_measured_by_its_length_alone(recognizer):
    def scanned(scale):
        line = lettered("Paid to Harlow Bank, account no. 01717652 at Leeds", rim=False)
        line = cv2.copyMakeBorder(line, 60, 60, 60, 60, cv2.BORDER_CONSTANT, value=(255,) * 3)
        line = cv2.resize(turned(line, 2 * (scale != 1)), None, fx=scale, fy=scale)
        Image.fromarray(line).save(file := io.BytesIO(), "PNG", dpi=(300, 300))
        return file.getvalue()

    codes = [recognizer.compare(scanned(1), scanned(scale)).seals[0].code for scale in (0.99, 0.85)]
    assert codes == ["agrees", "wrong_size"]


@pytest.mark.parametrize(("second", "decision"), [("72446", "match"), ("12446", "review")])
def test_a_second_text_stamp_in_the_same_crop_is_examined_too(recognizer, second, decision):
    def stamp(code, colour):
        image = np.full((205, 400, 3), 255, np.uint8)
        rows = (
            "Harlow Finch Ltd",
            f"18 Station Road, Leeds {code}",
            "Tel. 0113 700847",
            "VAT GB 047299005",
            "England",
        )
        for row, text in enumerate(rows):
            cv2.putText(
                image, text, (20, 40 + 30 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.8, colour, 1, cv2.LINE_AA
            )
        return image

    genuine = stamp("72446", (180, 60, 30))
    result = recognizer.compare(genuine[:190], np.vstack([genuine, stamp(second, (30, 30, 30))]))
    assert [seal.decision for seal in result.seals] == ["match", decision]
    assert bool(result) == (decision == "match")
