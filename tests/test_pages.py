"""Finding seals on whole pages."""

import random

import cv2
import numpy as np
import pytest
from support import NAMES, scan, scan_file, sheet, template, verdicts

from runtime import InputError, Recognizer
from train.generator.attacks import turned


def test_the_sample_page_has_two_seals_best_first(recognizer):
    first, second = recognizer.identify(scan_file("page"))
    assert {first.name, second.name} == {"chinese-company", "office-stamp"}
    assert first.score >= second.score


@pytest.mark.parametrize("seed", range(10))
def test_a_seal_anywhere_on_a_page_at_any_resolution_is_boxed_and_named(recognizer, seed):
    draw, name = random.Random(seed), NAMES[seed % len(NAMES)]
    x, y, scale = draw.randrange(950), draw.randrange(800, 1480), draw.choice([1, 1.33, 2])
    page = cv2.resize(sheet((template(name), x, y)), None, fx=scale, fy=scale)
    (seal,) = recognizer.identify(page)
    assert seal.name == name
    assert np.array(seal.box[:2]) / scale == pytest.approx([x, y], abs=35)


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_a_page_fed_sideways_or_upside_down(recognizer, page, quarter_turns):
    (seal,) = recognizer.identify(np.rot90(page, quarter_turns))
    assert seal.name == "chinese-company"
    assert (seal.angle - 90 * quarter_turns + 180) % 360 == pytest.approx(180, abs=1)


def test_a_page_with_no_seal_gives_an_empty_list(recognizer):
    assert recognizer.identify(sheet()) == []
    assert recognizer.identify(np.full((1754, 1240), 250, np.uint8)) == []


def test_overlapping_seals_are_both_found(recognizer):
    page = sheet((template("chinese-company"), 400, 1100), (template("office-stamp"), 590, 1130))
    assert {seal.candidates[0].name for seal in recognizer.identify(page)} == {
        "chinese-company",
        "office-stamp",
    }


def test_a_seal_cut_by_the_edge_is_found_but_does_not_match(recognizer):
    (seal,) = recognizer.identify(sheet((template("office-stamp"), 1240 - 135, 1100)))
    assert (seal.decision, seal.candidates[0].name) == ("review", "office-stamp")


@pytest.mark.parametrize("name", NAMES)
def test_a_large_crop_is_not_taken_for_a_page(recognizer, name):
    assert verdicts(recognizer.identify(cv2.resize(scan(name), None, fx=4, fy=4))) == [("match", name)]


def test_the_mode_forces_either_reading(recognizer):
    assert len(recognizer.identify(sheet(), mode="crop")) == 1
    small_page = cv2.resize(sheet(), (390, 550), interpolation=cv2.INTER_AREA)
    assert recognizer.identify(small_page, mode="page") == []


def test_a_forgery_beside_the_genuine_seal_fails_verification(recognizer):
    genuine = (turned(template("chinese-company"), 5), 200, 1100)
    assert recognizer.verify("chinese-company", sheet(genuine, (template("oval-chop"), 700, 1100)))
    result = recognizer.verify("chinese-company", sheet(genuine, (scan("forged"), 700, 1100)))
    assert verdicts(result.seals) == [("match", "chinese-company"), ("review", None)]
    assert not result


def test_enrolling_from_a_page_keeps_the_seal_alone(page):
    with Recognizer(None) as recognizer:
        recognizer.enroll("company", page)
        stored = cv2.imdecode(np.frombuffer(recognizer.impressions("company")[0], np.uint8), cv2.IMREAD_COLOR)
        assert 240 < max(stored.shape) < 320
        assert recognizer.identify(scan("chinese-company"))[0].name == "company"


def test_enrolling_from_a_page_with_several_seals_needs_a_choice():
    page = sheet((template("chinese-company"), 200, 1100), (template("oval-chop"), 700, 1100))
    with Recognizer(None) as recognizer:
        for source, box, cause in (
            (page, None, "several"),
            (sheet(), None, "no seal"),
            (page, (0, 0, 5000, 9), "within"),
        ):
            with pytest.raises(InputError, match=cause):
                recognizer.enroll("oval", source, box=box)
        recognizer.enroll("oval", page, box=(690, 1090, 960, 1290))
        assert recognizer.identify(scan("oval-chop"))[0].name == "oval"


def test_a_framed_page_with_little_but_a_seal_is_not_one_large_seal(recognizer):
    page = sheet((scan("stranger"), 240, 60))
    page[400:] = 255
    cv2.rectangle(page, (30, 30), (1210, 1724), (0, 0, 0), 3)
    (seal,) = recognizer.identify(page)
    assert seal.box == pytest.approx((240, 60, 490, 310), abs=40)


@pytest.mark.parametrize("scale", [1, 2])
def test_a_forgery_in_a_cutting_of_two_seals_fails_verification(recognizer, scale):
    both = sheet((template("chinese-company"), 200, 1100), (scan("forged"), 520, 1100))[1060:1390, 160:810]
    result = recognizer.verify("chinese-company", cv2.resize(both, None, fx=scale, fy=scale))
    assert verdicts(result.seals) == [("match", "chinese-company"), ("review", None)]
    assert not result


def test_a_page_number_is_no_seal(recognizer):
    page = sheet()
    cv2.putText(page, "Page 2", (580, 1560), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (20, 20, 20), 1, cv2.LINE_AA)
    assert recognizer.identify(page) == []
