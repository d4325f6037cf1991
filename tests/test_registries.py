"""Galleries of one layout, names with many impressions, and claims."""

from random import Random

import cv2
import pytest
from support import licence, needs_fonts, scan, template

from runtime import Recognizer
from train.generator import siblings
from train.generator.artwork import cut
from train.generator.attacks import turned
from train.generator.impression import CLEAN, LEGIBLE, WORN, press
from train.generator.registries import Registry, Variety

SIZE = 120


def pressed(seal, conditions, die=None):
    return press(seal.random, die or seal.die, conditions, seal.colour).image


@pytest.fixture(scope="module", params=["companies", "cyrillic"])
def registry(request):
    needs_fonts()
    seals = Registry(7, request.param, held_out=True, variety=Variety(2, 2, 1))
    with Recognizer(None) as recognizer:
        for number in range(SIZE):
            recognizer.enroll(str(number), pressed(seals.seal(number), CLEAN))
        yield seals, recognizer


def test_worn_seals_get_their_own_name(registry):
    seals, recognizer = registry
    names = {str(n): recognizer.identify(pressed(seals.seal(n), WORN))[0].name for n in range(0, SIZE, 3)}
    assert all(found in (name, None) for name, found in names.items())
    assert list(names.values()).count(None) <= 8


def test_strangers_of_the_same_layout_are_unknown(registry):
    seals, recognizer = registry
    found = [recognizer.identify(pressed(seals.seal(SIZE + 5 * n), LEGIBLE))[0] for n in range(30)]
    assert not any(seal.name for seal in found)
    assert sum(seal.decision == "unknown" for seal in found) >= 27
    assert sum(seal.code == "other_lettering" for seal in found) >= 20


def test_imitations_go_to_review(registry):
    seals, recognizer = registry
    decisions = []
    for seal in map(seals.seal, range(20)):
        die = cut(siblings.change_characters(seal.random, seal.artwork, 1))
        decisions.append(recognizer.identify(pressed(seal, LEGIBLE, die))[0].decision)
    assert decisions.count("review") >= 17


def test_a_claim_is_compared_however_it_ranks(registry):
    seals, recognizer = registry
    result = recognizer.verify("0", pressed(seals.seal(77), LEGIBLE))
    assert not result and result.seals[0].name == "77"


def test_each_of_many_numbered_stamps_gets_its_own_name():
    with Recognizer(None) as recognizer:
        for number in range(410, 425):
            recognizer.enroll(str(number), turned(licence(number), number))
        for number in (411, 418, 423):
            assert recognizer.identify(turned(licence(number), 77))[0].name == str(number)


def test_forty_impressions_of_one_name_do_not_hide_its_sibling():
    with Recognizer(None) as recognizer:
        recognizer.enroll("many", *(turned(template("chinese-company"), 9 * n) for n in range(40)))
        recognizer.enroll("sibling", scan("forged"))
        (seal,) = recognizer.identify(turned(scan("forged"), 50))
        assert seal.name == "sibling" and seal.candidates[1].name == "many"
        assert recognizer.identify(scan("chinese-company"))[0].name == "many"


def test_a_name_may_hold_several_dies():
    with Recognizer(None) as recognizer:
        recognizer.enroll("office", licence(1234), licence(5678), licence(9012), force=True)
        assert recognizer.identify(turned(licence(5678), 20))[0].name == "office"
        assert recognizer.identify(turned(licence(5634), 20))[0].name is None


def test_one_die_under_two_names_verifies_for_either():
    with Recognizer(None) as recognizer:
        recognizer.enroll("current", template("oval-chop"))
        recognizer.enroll(
            "savings", cv2.GaussianBlur(turned(template("oval-chop"), Random(0).random()), (3, 3), 0)
        )
        assert recognizer.verify("current", scan("oval-chop")) and recognizer.verify(
            "savings", scan("oval-chop")
        )
