"""Print that is too small for the aligned template, or beyond its edge, is compared at the scans' own resolution."""

import cv2
import numpy as np
import pytest
from support import address_stamp, licence, verdicts

from benchmarks.ablation import without
from runtime import Recognizer
from train.generator.attacks import turned

NUMBER = "0786 579754"
FORGED = ["0785 579754", "0788 579754", "0736 579754", "0786 578754", "0786 679754", "0786 579764"]


@pytest.fixture(scope="module")
def enrolled():
    with Recognizer(None, "cpu") as recognizer:
        recognizer.enroll("harbour", address_stamp(NUMBER))
        yield recognizer


def test_a_changed_digit_needs_the_scans_own_resolution(enrolled, tmp_path):
    scans = [turned(address_stamp(number), 7) for number in FORGED]
    assert {enrolled.identify(scan)[0].code for scan in scans} == {"differs"}
    with Recognizer(None, "cpu", model=without("small_print", tmp_path)) as plain:
        assert any(plain.compare(address_stamp(NUMBER), scan) for scan in scans)


@pytest.mark.parametrize("scale", [1, 0.7, 0.4])
def test_the_genuine_stamp_matches_at_any_resolution(enrolled, scale):
    scan = cv2.resize(
        turned(address_stamp(NUMBER), 20), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    assert verdicts(enrolled.identify(scan)) == [("match", "harbour")]


@pytest.mark.parametrize("number", [NUMBER, *FORGED[:3]])
def test_a_large_jpeg_is_decoded_in_full_for_it(enrolled, number):
    page = np.full((3508, 2480, 3), 255, np.uint8)
    page[2400:2620, 1200:1920] = address_stamp(number)
    (seal,) = enrolled.identify(cv2.imencode(".jpg", page)[1].tobytes())
    assert seal.code == ("agrees" if number == NUMBER else "differs")


def test_an_ignored_field_may_hold_small_print():
    with Recognizer(None, "cpu") as recognizer:
        recognizer.enroll("harbour", address_stamp(NUMBER), ignore=[(160, 145, 300, 172)])
        assert recognizer.identify(turned(address_stamp("0123 811203"), 5))[0].name == "harbour"


def test_enrolled_stamps_that_differ_only_there_are_told_apart():
    with Recognizer(None, "cpu") as recognizer:
        for number in FORGED:
            recognizer.enroll(number, address_stamp(number))
        recognizer.enroll("licence", licence(936358))
        assert [recognizer.identify(turned(address_stamp(number), 9))[0].name for number in FORGED] == FORGED


def test_a_digit_beyond_the_templates_edge_is_compared():
    def address(last):
        image = np.full((330, 640, 3), 255, np.uint8)
        rows = (
            "Nordic Timber AB",
            f"29 Station Road, Unit 4, Leeds 4938{last}",
            "Tel. 0113 746387",
            "VAT GB 706118374",
        )
        for row, text in enumerate(rows):
            (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.9, 1)
            left = 320 - width // 2 if row != 1 else 90
            cv2.putText(
                image,
                text,
                (left, 100 + 45 * row),
                cv2.FONT_HERSHEY_SIMPLEX,
                0.9,
                (180, 60, 30),
                1,
                cv2.LINE_AA,
            )
        return image

    with Recognizer(None, "cpu") as recognizer:
        recognizer.enroll("nordic", address("4"), mode="crop")
        decisions = [recognizer.identify(turned(address(last), 4))[0].decision for last in ("4", "7", "")]
    assert decisions == ["match", "review", "review"]
