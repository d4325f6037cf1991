"""Finding seals on whole pages."""

import random
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import NAMES, lettered, needs_fonts, scan, scan_file, sheet, template, verdicts

from benchmarks.pages import overlap, overprinted_page, tally
from runtime import InputError, Recognizer
from runtime.backends import open_backend
from runtime.bundle import load_bundle
from runtime.detect.boxes import Mark
from runtime.detect.config import DetectionConfig
from runtime.detect.crops import find_crops
from runtime.detect.light import flatten, in_even_light
from runtime.detect.overprint import with_hidden
from runtime.detect.sheets import sheets_of
from runtime.io.page import Page
from train.generator.attacks import turned
from train.generator.pages import StampedPage
from train.generator.scenes import KINDS, scene
from train.generator.scenes.capture import photograph
from train.generator.scenes.stock import Stock

DATA = Path(__file__).parent / "data"
NAME = "chinese-company"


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


@pytest.fixture(scope="module")
def crops_of():
    """The crops of an image, with some settings of detection changed."""
    bundle = load_bundle()
    backend = open_backend("cpu", bundle)

    def crops_of(image, mode="auto", **settings):
        config = replace(bundle.config, detection=replace(bundle.config.detection, **settings))
        return find_crops(backend, replace(bundle, config=config), Page(1, image), mode)

    return crops_of


def stamps(crops):
    return [crop.box for crop in crops if not crop.tentative]


def sized(image, length):
    scale = length / max(image.shape)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("length", [400, 700, 1070, 2400])
def test_a_cutting_of_a_seal_and_its_forgery_at_any_size(recognizer, length):
    result = recognizer.verify(NAME, sized(cv2.imread(str(DATA / "cutting.jpg")), length))
    assert len(result.seals) == 2 and not result


def test_a_thumbnail_of_a_page_gives_its_seal_and_stores_that_alone():
    with Recognizer(None) as recognizer:
        (seal,) = recognizer.identify(DATA / "thumbnail.jpg")
        assert overlap(seal.box, (205, 375, 315, 485)) > 0.7
        recognizer.enroll(NAME, DATA / "thumbnail.jpg")
        assert max(cv2.imdecode(np.frombuffer(recognizer.impressions(NAME)[0], np.uint8), 1).shape) < 160
        with pytest.raises(InputError, match="no seal"):
            recognizer.enroll("page", sized(sheet(), 500))


def test_a_vouchers_title_is_no_seal(recognizer):
    assert [seal.candidates[0].name for seal in recognizer.identify(DATA / "voucher.jpg")] == [NAME]


def test_a_sheet_of_200_stamps(crops_of):
    cell = cv2.copyMakeBorder(sized(template(NAME), 130), 8, 8, 8, 8, cv2.BORDER_REPLICATE)
    assert len(stamps(crops_of(np.tile(cell, (17, 12, 1))))) == 204


def test_a_long_screenshot_needs_finer_scales(recognizer, crops_of, page):
    long = np.vstack([sized(page, 1170)] * 12)
    assert verdicts(recognizer.identify(long)) == [("match", NAME)] * 12
    assert len(stamps(crops_of(long, finer_scales=False))) < 12


@pytest.mark.parametrize("seed", range(3))
def test_seals_anywhere_on_a_plan_are_each_found_once(crops_of, seed):
    draw, plan = random.Random(seed), np.full((7022, 9933), 255, np.uint8)
    plan[::400], plan[:, ::700] = 0, 0
    seal = sized(template("office-stamp"), 200).min(axis=2)
    corners = [(1600 * n + draw.randrange(1300), draw.randrange(6800)) for n in range(6)]
    for x, y in corners:
        plan[y : y + len(seal), x : x + seal.shape[1]] = seal
    assert np.array(sorted(stamps(crops_of(plan))))[:, :2] == pytest.approx(np.array(corners), abs=40)


def test_a_seal_that_fills_a_large_image_needs_the_thumbnail(crops_of):
    large = sized(scan("stranger"), 1200)
    assert stamps(crops_of(large)) == [None]
    assert stamps(crops_of(large, thumbnail=False)) != [None]


def test_a_close_up_is_searched_only_if_no_template_accounts_for_its_ink():
    stages, line = [], lettered("RECEIVED BY HARBOUR OFFICE", rim=False)
    close_up = turned(line, 20)
    with Recognizer(None, "cpu", observer=lambda stage, _: stages.append(stage)) as recognizer:
        recognizer.enroll("received", line)
        assert (
            verdicts(recognizer.identify(close_up)) == [("match", "received")] and stages.count("detect") == 1
        )
        close_up[:110, :110] = np.minimum(close_up[:110, :110], cv2.resize(template(NAME), (110, 110)))
        seals = recognizer.identify(close_up)
    assert len(seals) == 2 or seals[0].decision != "match"


def test_a_sure_outline_saves_the_search_and_changes_nothing(crops_of):
    blind = {"confidence": 2, "tentative": 2}  # so that a search would find nothing
    assert (
        stamps(crops_of(scan(NAME), **blind))
        == stamps(crops_of(scan(NAME), outline_shortcut=False))
        == [None]
    )
    assert stamps(crops_of(scan(NAME), outline_shortcut=False, **blind)) == []


@pytest.mark.parametrize("length", [300, 900])
def test_a_picture_with_no_seal_gives_none(recognizer, length):
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    sky = cv2.resize(noise[:3, :4], (400, 300), interpolation=cv2.INTER_CUBIC)
    for picture in (noise, sky, sheet()[180:600, 100:700], sheet()):
        assert recognizer.identify(sized(picture, length)) == []


def test_flattening_leaves_ink_and_takes_out_a_hard_shadow():
    picture = np.full((200, 300, 3), (160, 220, 250), np.uint8)
    picture[60:90, 40:60] //= 4
    picture[60:90, 240:260] //= 4
    picture[:, 150:] //= 2
    expected = np.full_like(picture, 255)
    expected[60:90, 40:60] = expected[60:90, 240:260] = 63
    assert np.abs(flatten(picture, 72).astype(int) - expected).max() <= 3


def test_a_pale_seal_on_a_dark_desk_needs_flat_light(crops_of):
    photo = np.full((2600, 1950, 3), (50, 80, 120), np.uint8)
    pale = cv2.cvtColor(255 - (255 - template("office-stamp")) // 4, cv2.COLOR_BGR2GRAY)
    photo[400:2154, 350:1590] = sheet((cv2.merge([pale] * 3), 700, 1100))
    photo[:, 1170:] //= 2
    assert stamps(crops_of(photo)) == [pytest.approx((1050, 1500, 1300, 1750), abs=45)]
    assert stamps(crops_of(photo, flatten_light=False)) != [pytest.approx((1050, 1500, 1300, 1750), abs=45)]


def test_a_shadows_edge_is_taken_out_of_a_crop_and_even_light_is_left(recognizer, crops_of, page):
    shaded = page.copy()
    shaded[:, 820:] //= 2
    assert verdicts(recognizer.identify(shaded)) == [("match", NAME)]
    assert [crops_of(shaded, flatten_crops=flat)[0].pixels[0, -1, 0] for flat in (True, False)] == [255, 127]
    assert crops_of(page // 2)[0].pixels.max() == 127


def test_a_coloured_stamp_on_black_print_is_found_by_its_colour(crops_of):
    needs_fonts()
    pages = [overprinted_page(number)[1] for number in range(16)]
    found, plain = (
        sum(
            any(overlap(box, one.boxes[-1]) >= 0.5 for box in stamps(crops_of(one.image, under_print=on)))
            for one in pages
        )
        for on in (True, False)
    )
    assert found >= plain + 2


def test_a_box_of_the_colour_alone_swallows_no_seals():
    left, right, small, both = (
        Mark(box, 0.8, -5, 1) for box in ((0, 0, 90, 90), (100, 0, 190, 90), (0, 0, 30, 30), (0, 0, 200, 100))
    )
    for seen in ([left, right], [small]):
        assert with_hidden(seen, [replace(both, confidence=0.99)], DetectionConfig()) == seen
    assert with_hidden([left], [both], DetectionConfig()) == [both]


@pytest.mark.parametrize("lying", [False, True])
def test_a_till_receipt_is_not_one_long_stamp(recognizer, lying):
    receipt = cv2.imread(str(DATA / "receipt.jpg"))
    left, top, right, bottom = stamp = 127, 1123, 489, 1282
    if lying:
        receipt, stamp = np.rot90(receipt), (top, 640 - right, bottom, 640 - left)
    assert any(overlap(seal.box, stamp) > 0.7 for seal in recognizer.identify(receipt))


def test_a_large_crop_is_evened_as_a_small_one_is():
    crop = cv2.copyMakeBorder(template(NAME), 20, 20, 20, 20, cv2.BORDER_REPLICATE)
    shaded = crop.copy()
    shaded[:, :150] //= 2
    evened = in_even_light(cv2.resize(shaded, None, fx=5, fy=5), 0.12)
    assert cv2.absdiff(cv2.resize(evened, crop.shape[1::-1]), crop).mean() < 8


def test_a_tilted_photo_gives_its_seal(recognizer, page):
    for seed in range(3):
        photo = photograph(Stock(random.Random(seed), held_out=True), StampedPage(page, []), 2000).image
        assert recognizer.identify(photo)[0].candidates[0].name == NAME


def test_only_a_page_with_surroundings_gets_a_closer_look(page):
    photo = photograph(Stock(random.Random(0), held_out=True), StampedPage(page, []), 2000).image
    tinted = (page * [0.7, 0.9, 1]).astype(np.uint8)
    sheets = [len(list(sheets_of(image, None, DetectionConfig()))) for image in (page, tinted, photo)]
    assert sheets == [1, 1, 5]


def test_the_box_classifier_clears_up_doubtful_boxes(crops_of):
    pages = [scene(n, held_out=True, kind="name chops") for n in range(10)]

    def mistakes(**settings):
        tallies = [tally(page, stamps(crops_of(page.image, **settings))) for page in pages]
        return sum(found.count(False) + others for found, others in tallies)

    assert mistakes() < mistakes(box_classifier=False)


def letterhead(*stamps):
    logo = np.full((150, 150, 3), 255, np.uint8)
    cv2.circle(logo, (75, 75), 70, (150, 60, 20), -1, cv2.LINE_AA)
    cv2.fillPoly(logo, [np.array([[0, 65], [149, 65], [75, 100]])], (255, 255, 255), cv2.LINE_AA)
    page = sheet(*stamps)
    page[30:180, 950:1100] = logo
    return logo, page


def test_a_printed_logo_is_reported_only_if_enrolled_or_asked_for(crops_of):
    logo, unstamped = letterhead()
    _, stamped = letterhead((template(NAME), 700, 1100))
    assert len(stamps(crops_of(unstamped, tell_print=False))) == 1
    with Recognizer(None) as recognizer:
        assert recognizer.identify(unstamped) == []
        assert len(recognizer.identify(unstamped, all_marks=True)) == 1
        with pytest.raises(InputError, match="no seal"):
            recognizer.enroll("letter", unstamped)
        recognizer.enroll(NAME, stamped)
        assert recognizer.identify(unstamped) == []
        recognizer.enroll("logo", cv2.copyMakeBorder(logo, 400, 400, 400, 400, cv2.BORDER_REPLICATE))
        assert {seal.name for seal in recognizer.identify(stamped)} == {NAME, "logo"}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_scene_has_true_boxes_that_detection_mostly_finds(crops_of, kind):
    pages = [scene(number, held_out=True, kind=kind) for number in range(6)]
    each, others = zip(*(tally(page, stamps(crops_of(page.image, "page"))) for page in pages), strict=True)
    found = [hit for hits in each for hit in hits]
    assert found.count(False) <= 2 + len(found) / 3 and sum(others) <= 6 + len(found) / 10
