"""Enrolled seals that differ in one character."""

from itertools import islice
from random import Random

import cv2
import pytest
from support import licence, needs_fonts

from benchmarks.ablation import without
from benchmarks.forgeries import imitations, lettered_designs
from benchmarks.look_alikes import look_alikes, outcomes_among
from runtime import Recognizer
from train.generator.attacks import turned
from train.generator.impression import CLEAN, WORN, press

BLACK = (30, 30, 30)


def tally(recognizer, trials):
    outcomes = [one for trial in trials for one in outcomes_among(recognizer, trial)]
    return {kind: outcomes.count(kind) for kind in ("own", "other", "neither")}


def test_duels_name_more_worn_seals_and_no_wrong_one(tmp_path):
    needs_fonts()
    trials = [look_alikes(number, worn_templates=0) for number in range(24)]
    with Recognizer(None) as on, Recognizer(None, model=without("duels", tmp_path)) as off:
        with_duels, plain = tally(on, trials), tally(off, trials)
    assert with_duels["own"] > plain["own"] and not with_duels["other"]


def test_a_worn_template_does_not_lose_its_scans_to_a_clean_look_alike():
    needs_fonts()
    with Recognizer(None) as recognizer:
        counts = tally(recognizer, [look_alikes(number, worn_templates=1) for number in range(40)])
    assert counts["other"] <= 2 and counts["own"] > counts["neither"]


@pytest.mark.parametrize("number", [413, 418])
def test_a_hidden_digit_names_neither(number):
    with Recognizer(None) as recognizer:
        for enrolled in (413, 418):
            recognizer.enroll(str(enrolled), licence(enrolled, colour=BLACK))
        x, y, width, height = cv2.boundingRect(cv2.absdiff(licence(413), licence(418))[..., 2])
        hidden = cv2.rectangle(
            licence(number, colour=BLACK), (x - 2, y - 1), (x + width, y + height), BLACK, -1
        )
        (seal,) = recognizer.identify(turned(hidden, 40))
        assert seal.decision == "review" and {one.name for one in seal.candidates} == {"413", "418"}
        assert not any(recognizer.verify(name, turned(hidden, 40)) for name in ("413", "418"))


def test_the_evidence_shows_the_rival_that_the_reason_names(monkeypatch):
    def tie_the_third(case, *_):
        third = list(case.by_name().values())[2]
        case.overrule(third, third._replace(tied=True))

    with Recognizer(None) as recognizer:
        for number in (413, 415, 418):
            recognizer.enroll(str(number), licence(number))
        monkeypatch.setattr("runtime.verify.match.settle", tie_the_third)
        (seal,) = recognizer.identify(turned(licence(413), 40), evidence=True)
    assert seal.code == "ambiguous" and seal.reason.endswith(seal.candidates[2].name)
    assert seal.evidence.runner_up.name == seal.candidates[2].name


def test_crossed_out_numbered_stamps_never_get_a_neighbours_name():
    random, numbers = Random(0), range(400, 428)
    with Recognizer(None) as recognizer:
        for number in numbers:
            recognizer.enroll(str(number), turned(licence(number, colour=BLACK), number))
        names = {}
        for number in numbers[::2]:
            image = licence(number, colour=BLACK)
            for _ in range(9):
                y = random.randrange(280)
                cv2.putText(image, "carriage paid in full", (random.randrange(-90, 90), y), 2, 0.6, BLACK)
            names[str(number)] = recognizer.identify(turned(image, 30), mode="crop")[0].name
    assert all(found in (name, None) for name, found in names.items()) and any(names.values())


def test_a_template_that_hides_its_number_does_not_verify_its_neighbours():
    x, y, width, height = cv2.boundingRect(cv2.absdiff(licence(413), licence(418))[..., 2])
    signed = cv2.rectangle(licence(413), (x - 2, y - 1), (x + width, y + height), BLACK, -1)
    with Recognizer(None) as recognizer:
        for name, image in (("413", signed), *((str(number), licence(number)) for number in (411, 412, 417))):
            recognizer.enroll(name, image)
        assert not recognizer.verify("413", turned(licence(417), 25))


def test_a_seal_and_its_branch_with_one_more_character_are_told_apart():
    needs_fonts()
    decisions = []
    with Recognizer(None) as recognizer:
        for one in islice(lettered_designs(270_000), 30):
            dies = [one.die, imitations(one).get("one character left out", one.die)]
            for name, die in enumerate(dies):
                recognizer.enroll(
                    str(name), press(one.random, die, CLEAN).image, replace=True, force=True, mode="crop"
                )
            for name, die in enumerate(dies):
                (seal,) = recognizer.identify(press(one.random, die, WORN).image, mode="crop")
                assert seal.name in (str(name), None)
                decisions.append(seal.code)
    assert decisions.count("ambiguous") <= 6
