"""Each optional stage of matching gets a case right that is wrong without it."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from support import lettered, licence, needs_fonts, template

from benchmarks.ablation import without
from benchmarks.forgeries import lettered_designs
from benchmarks.respaced import trial
from runtime import Recognizer
from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from runtime.config import Stages
from runtime.gallery.table import Entry
from runtime.register.fit import Registration
from runtime.register.template import Template, pack
from runtime.retrieve.align import align
from runtime.retrieve.hits import Hit
from train.generator import siblings
from train.generator.artwork import cut
from train.generator.attacks import turned
from train.generator.impression import CLEAN, WORN, press


@pytest.fixture
def on_and_off(tmp_path):
    def outcomes(stage, attempt):
        with Recognizer(None, "cpu") as on, Recognizer(None, "cpu", model=without(stage, tmp_path)) as off:
            return attempt(on), attempt(off)

    return outcomes


def fits(stage, degrees=0, shift=0):
    """The rough fit of a seal with itself, from a start that is off, with the stage and without it."""
    (seal,) = align(CpuBackend(load_bundle()), [template("office-stamp")])
    packed, pose = Template(pack(seal, 192)), seal.pose + np.array([[0, 0, shift], [0, 0, 0], [0, 0, 0]])
    hit = Hit(Entry(1, "seal", None), 1, degrees, pose)
    for stages in (Stages(), replace(Stages(), **{stage: False})):
        registration = Registration(seal, lambda _: packed, stages)
        if shift:
            registration.search(hit)
        yield registration.correlation(hit)


def test_hog_corrects_an_angle_that_refinement_cannot_reach():
    on, off = fits("hog", degrees=8)
    assert on > 0.85 and off < 0.7


def test_the_search_finds_a_seal_beside_its_circle():
    on, off = fits("search", shift=0.17)
    assert on > 0.85 and off < 0.7


def test_runners_up_tell_numbered_stamps_apart(on_and_off):
    def named(recognizer):
        for number in range(410, 420):
            recognizer.enroll(str(number), turned(licence(number), number))
        return sum(recognizer.identify(turned(licence(n), 77))[0].name == str(n) for n in range(410, 420))

    on, off = on_and_off("runners_up", named)
    assert on >= 9 and off < 8


def test_the_patch_verifier_tells_a_small_c_from_an_o(on_and_off):
    forged = turned(lettered("HARBOUR OFFICE", "Licence 936358", "Gocds inspected"), 25)
    assert on_and_off("patch_verifier", lambda one: bool(one.compare(licence(936358), forged))) == (
        False,
        True,
    )


def test_the_wide_view_sees_a_word_beside_the_seal(on_and_off):
    wider = cv2.copyMakeBorder(licence(936358), 0, 0, 0, 90, cv2.BORDER_CONSTANT, value=(255,) * 3)
    for y in (120, 160):
        cv2.putText(wider, "VOID", (290, y), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (180, 60, 30), 2, cv2.LINE_AA)
    assert on_and_off("wide_view", lambda one: bool(one.compare(licence(936358), wider, mode="crop"))) == (
        False,
        True,
    )


def test_a_clean_pair_may_not_differ_by_a_character(on_and_off):
    def address(last):
        image = np.full((200, 420, 3), 255, np.uint8)
        for row, text in enumerate(("Harbour Freight Ltd", "58 Station Road", last)):
            cv2.putText(
                image,
                text,
                (30, 60 + 45 * row),
                cv2.FONT_HERSHEY_SIMPLEX,
                0.9,
                (30, 30, 30),
                2,
                cv2.LINE_AA,
            )
        return image

    def score(recognizer):
        return recognizer.compare(
            address("Tel. 0786 579754"), turned(address("Tel. 0786 579754 7"), 6), mode="crop"
        ).seals[0]

    on, off = on_and_off("lone_glyphs", score)
    assert on.code == "differs" and on.score < off.score


def badge(corners):
    """A solid polygon with a star cut out of it."""
    image = np.full((300, 300, 3), 255, np.uint8)
    for radii, level in (([115] * corners, 30), ([70, 28] * 5, 255)):
        turns = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
        points = 150 + np.stack([radii * np.sin(turns), radii * -np.cos(turns)], 1)
        cv2.fillPoly(image, [np.int32(points)], (level,) * 3, cv2.LINE_AA)
    return image


def test_a_solid_mark_does_not_match_one_with_another_outline(on_and_off):
    def matches(recognizer):
        shapes = 4, 5, 6, 64
        return {(a, b) for a in shapes for b in shapes if recognizer.compare(badge(a), turned(badge(b), 72))}

    on, off = on_and_off("bold_marks", matches)
    assert on == {(4, 4), (5, 5), (6, 6), (64, 64)} and len(off) > 6


def test_other_impressions_outvote_one_that_hides_a_forged_place(on_and_off):
    def blotted(image):
        return cv2.circle(image, (152, 138), 11, (20, 20, 20), -1)

    def forgery_matches(recognizer):
        recognizer.enroll(
            "seal", blotted(licence(936358)), *(turned(licence(936358), turn) for turn in (20, 50))
        )
        assert recognizer.identify(turned(licence(936358), 80))[0].name == "seal"
        return recognizer.identify(turned(licence(946358), 80))[0].name == "seal"

    assert on_and_off("consensus", forgery_matches) == (False, True)


def test_a_copy_that_is_spaced_anew_fails_a_file_and_another_firms_seal_does_not(on_and_off):
    needs_fonts()
    trials = [trial(number) for number in range(12)]

    def verified(recognizer):
        outcomes = []
        for enrolled, *sheets in trials:
            recognizer.enroll("seal", enrolled, replace=True, force=True, mode="crop")
            outcomes.append([bool(recognizer.verify("seal", sheet)) for sheet in sheets])
        return np.sum(outcomes, axis=0)

    (copies, neighbours), (plain_copies, plain_neighbours) = on_and_off("respacing", verified)
    assert copies <= plain_copies - 3 and neighbours == plain_neighbours >= 7


def evenly_lettered(text, rims=(128, 122, 92, 64)):
    image = np.full((280, 280, 3), 255, np.uint8)
    for radius in rims:
        cv2.circle(image, (140, 140), radius, (180, 60, 30), 1 + (radius == rims[0]), cv2.LINE_AA)
    for place, letter in enumerate(text):
        alone = cv2.putText(
            np.full_like(image, 255), letter, (134, 40), 2, 0.6, (180, 60, 30), 1, cv2.LINE_AA
        )
        turn = cv2.getRotationMatrix2D((140, 140), -360 * place / len(text), 1)
        image = np.minimum(image, cv2.warpAffine(alone, turn, (280, 280), borderValue=(255,) * 3))
    return image


def test_evenly_spaced_lettering_is_not_laid_one_letter_off():
    seal = evenly_lettered("NORDHAVEN BONDED HARBOUR HOUSE AND DOCKS 48 ")
    with Recognizer(None) as recognizer:
        recognizer.enroll("seal", seal)
        names = [recognizer.identify(turned(seal, degrees))[0].name for degrees in range(0, 360, 4)]
    assert names.count("seal") >= 89


def test_the_arbiter_tells_worn_forgeries_from_worn_genuine_seals(on_and_off):
    needs_fonts()
    trials = []
    for one in islice(lettered_designs(260_000), 60):
        dies = (
            (one.die, CLEAN),
            (one.die, WORN),
            (cut(siblings.change_characters(one.random, one.artwork, 1)), WORN),
        )
        trials.append([press(one.random, die, each, one.colour).image for die, each in dies])

    def margin(recognizer):
        """Of genuine scans over forged ones."""
        scores = [
            [recognizer.compare(enrolled, one, mode="crop").seals[0].score for one in scans]
            for enrolled, *scans in trials
        ]
        return -np.diff(np.mean(scores, axis=0)).item()

    on, off = on_and_off("arbiter", margin)
    assert on > off
