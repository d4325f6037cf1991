"""Decisions on crops, with the shipped model."""

import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import NAMES, lettered, scan, scan_file, template, verdicts

from export.calibrate import SIGNS
from runtime import Frame, InputError, Recognizer
from runtime.bundle import load_bundle
from train.generator.attacks import turned


@pytest.mark.parametrize("name", NAMES)
def test_a_worn_scan_matches_its_template(recognizer, name):
    (seal,) = recognizer.identify(scan_file(name))
    assert (seal.decision, seal.name, seal.page) == ("match", name, 1)
    names, scores = zip(*((one.name, one.score) for one in seal.candidates), strict=True)
    assert names[0] == name and len(set(names)) == 3
    assert list(scores) == sorted(scores, reverse=True) and scores[0] == seal.score


def test_a_stranger_is_unknown_but_has_candidates(recognizer):
    (seal,) = recognizer.identify(scan_file("stranger"))
    assert (seal.decision, seal.name) == ("unknown", None)
    assert seal.candidates


def test_one_changed_character_goes_to_review_and_is_marked(recognizer):
    (seal,) = recognizer.identify(scan_file("forged"), evidence=True)
    assert (seal.decision, seal.name, seal.candidates[0].name) == ("review", None, "chinese-company")
    assert "strokes differ" in seal.reason
    evidence = seal.evidence
    assert evidence.impression.shape == evidence.template.shape == evidence.overlay.shape
    marked = sum((right - left) * (bottom - top) for left, top, right, bottom in evidence.regions)
    assert 0 < marked < 0.1 * len(evidence.overlay) ** 2


@pytest.mark.parametrize("seed", range(15))
def test_any_turn_size_and_margin_gives_the_name_and_the_angle(recognizer, seed):
    draw, name = random.Random(seed), NAMES[seed % len(NAMES)]
    degrees, scale = draw.uniform(-180, 180), draw.uniform(0.8, 2.5)
    image = cv2.resize(turned(template(name), degrees), None, fx=scale, fy=scale)
    margins = [round(draw.uniform(0, 0.25) * len(image)) for _ in range(4)]
    (seal,) = recognizer.identify(cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=(255,) * 3))
    assert seal.name == name
    assert abs((seal.angle - degrees + 180) % 360 - 180) < 1


@pytest.mark.parametrize("name", NAMES)
def test_a_mirror_image_never_matches(recognizer, name):
    assert recognizer.identify(template(name)[:, ::-1])[0].decision != "match"


@pytest.mark.parametrize("name", NAMES)
def test_half_a_seal_never_matches(recognizer, name):
    image = template(name)
    image[:, image.shape[1] // 2 :] = 255
    assert recognizer.identify(image)[0].decision != "match"


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_has_no_seal(recognizer, level):
    assert recognizer.identify(np.full((200, 200), level, np.uint8)) == []


@pytest.mark.parametrize("seed", range(12))
def test_noise_of_any_shape_never_matches(recognizer, seed):
    draw = np.random.default_rng(seed)
    shape = draw.choice([8, 9, 40, 300, 900, 3000], 2)
    assert all(
        seal.name is None for seal in recognizer.identify(draw.integers(0, 256, (*shape, 3), np.uint8))
    )


def test_one_die_under_two_names_is_warned_of_and_goes_to_review():
    with Recognizer(None) as recognizer:
        assert recognizer.enroll("first", template("oval-chop")).warnings == ()
        (warning,) = recognizer.enroll("second", turned(template("oval-chop"), 20)).warnings
        assert "'first'" in warning
        (seal,) = recognizer.identify(scan("oval-chop"))
        assert seal.decision == "review" and "cannot tell" in seal.reason


def test_enrolled_look_alikes_are_told_apart():
    with Recognizer(None) as recognizer:
        recognizer.enroll("original", template("chinese-company"))
        recognizer.enroll("sibling", scan("forged"))
        assert recognizer.identify(scan("chinese-company"))[0].name == "original"
        assert recognizer.identify(turned(scan("forged"), 50))[0].name == "sibling"


def test_faint_and_small_templates_are_enrolled_with_a_warning():
    with Recognizer(None) as recognizer:
        assert "faint" in recognizer.enroll("faint", 255 - (255 - template("oval-chop")) // 6).warnings[0]
        assert "pixels" in recognizer.enroll("small", cv2.resize(template("name-chop"), (50, 50))).warnings[0]
        assert list(recognizer.names()) == ["faint", "small"]


def saved_at(image, dpi, scale=1):
    file = io.BytesIO()
    Image.fromarray(cv2.resize(image, None, fx=scale, fy=scale)[..., ::-1]).save(file, "PNG", dpi=(dpi, dpi))
    return file.getvalue()


@pytest.mark.parametrize(
    ("dpi", "scale", "decision"),
    [(200, 1, "match"), (300, 1.5, "match"), (200, 1.15, "review"), (96, 1.15, "match")],
)
def test_physical_size_counts_only_at_a_scanners_resolution(recognizer, dpi, scale, decision):
    image = template("office-stamp")
    (seal,) = recognizer.compare(saved_at(image, 200), saved_at(image, dpi, scale)).seals
    assert seal.decision == decision
    assert ("size" in seal.reason) == (decision == "review")


def test_a_verification_is_true_only_for_the_claimed_seal(recognizer):
    assert recognizer.verify("oval-chop", scan("oval-chop"))
    assert not recognizer.verify("oval-chop", scan("name-chop"))
    assert not recognizer.verify("chinese-company", scan("forged"))


def test_threads_and_batches_give_the_answers_of_single_calls(recognizer, sample_gallery):
    images = [scan(name) for name in [*NAMES, "forged", "stranger"]] * 4
    alone = [recognizer.identify(image) for image in images]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(recognizer.identify, images)) == alone
    with Recognizer(sample_gallery, "cpu", threads=3) as threaded:
        results = list(threaded.identify_many([*images, b"junk"]))
    assert [verdicts(result.seals) for result in results[:-1]] == list(map(verdicts, alone))
    assert results[-1].error and not results[-1].seals
    assert json.loads(json.dumps(results[0].to_dict())) == results[0].to_dict()


@pytest.mark.parametrize("kind", ["gray", "rgb", "bgr"])
def test_a_raw_frame_with_padded_rows_is_read_like_an_array(recognizer, page, kind):
    pixels = {"gray": cv2.cvtColor(page, cv2.COLOR_BGR2GRAY), "rgb": page[..., ::-1], "bgr": page}[kind]
    rows = np.pad(pixels.reshape(len(page), -1), ((0, 0), (0, 13)))
    frame = Frame(rows.tobytes()[:-13], page.shape[1], len(page), kind, rows.shape[1])
    assert recognizer.identify(frame) == recognizer.identify(pixels if kind == "gray" else page)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((50, 50), np.float32), "uint8"),
        (np.zeros((50, 50, 5), np.uint8), "shape"),
        (np.zeros((0, 50), np.uint8), "too small"),
        (Frame(bytes(100), 50, 50), "buffer"),
        (Frame(bytes(9000), 50, 50, "rgb", 50), "stride"),
        (None, "NoneType"),
    ],
)
def test_an_unusable_source_names_the_cause(recognizer, source, cause):
    with pytest.raises(InputError, match=cause):
        recognizer.identify(source)


@pytest.mark.parametrize("name", ["office-stamp", "name-chop"])
def test_a_blot_in_the_shape_of_a_seal_matches_in_neither_role(recognizer, name):
    blot = cv2.morphologyEx(template(name), cv2.MORPH_OPEN, np.ones((17, 17), np.uint8))
    assert not recognizer.compare(template(name), blot)
    assert not recognizer.compare(blot, template(name))


def test_a_bar_does_not_match_a_line_of_text(recognizer):
    text, bar = np.full((2, 70, 520), 255, np.uint8)
    cv2.putText(text, "Checked by the head of works", (15, 45), cv2.FONT_HERSHEY_SIMPLEX, 1.1, 0, 3)
    left, top, width, height = cv2.boundingRect(255 - text)
    bar[top + 4 : top + height - 8, left : left + width] = 0
    assert recognizer.compare(text, text)
    assert not recognizer.compare(text, bar)


def test_a_form_with_the_same_frame_and_other_faint_words_does_not_match(recognizer):
    form, other = (Path(__file__).parent / "data" / f"{name}.jpg" for name in ("form", "other-form"))
    assert not recognizer.compare(form, other)
    assert recognizer.compare(form, turned(cv2.imread(str(form)), 10))


def numbered(number):
    return lettered("HARBOUR OFFICE", f"Licence {number}", "Goods inspected")


@pytest.mark.parametrize("forged", ["906358", "936858", "936356"])
def test_one_changed_digit_in_small_print_goes_to_review(recognizer, forged):
    assert recognizer.compare(numbered("936358"), turned(numbered("936358"), 25))
    assert recognizer.compare(numbered("936358"), turned(numbered(forged), 25)).seals[0].decision == "review"


def test_worse_evidence_never_raises_the_score():
    for chance, weights in vars(load_bundle().config.calibration).items():
        assert weights and all(weight * SIGNS[chance][name] >= 0 for name, weight in weights.items())
