"""Grouping a pile of scans with no gallery."""

import csv
import shutil
from collections import Counter
from itertools import islice
from random import Random

import cv2
import pytest
from PIL import Image
from support import NAMES, needs_fonts, run, scan, scan_file, sheet, template

from benchmarks.grouping import pairwise
from runtime import InputError, Recognizer
from train.generator.attacks import turned
from train.generator.impression import WORN, press
from train.generator.registries import Registry

SIZES = {"chinese-company": 5, "oval-chop": 3, "received": 2, "name-chop": 1}


@pytest.fixture
def pile(tmp_path):
    """Each file is named for its seal."""
    (folder := tmp_path / "pile").mkdir()
    random = Random(0)
    for name, count in SIZES.items():
        for number in range(count):
            image = turned(template(name) if number else scan(name), random.uniform(0, 360))
            cv2.imwrite(str(folder / f"{name}.{number}.png"), image)
    shutil.copy(scan_file("forged"), folder / "chinese-company.forged.jpg")
    return folder


def seals_of(group):
    return Counter(one.file.rsplit("/")[-1].split(".")[0] for one in group.occurrences)


def rows_of(folder):
    with open(folder / "groups.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_designs_are_grouped_a_second_die_is_apart_and_the_folder_enrolls(pile, tmp_path):
    (pile / "<b>.png").write_text("not an image")
    process = run("group", pile, "--output", output := pile / "groups")
    assert process.returncode == 1 and "<b>.png: not a readable image" in process.stderr
    *rows, failed = rows_of(output)
    assert failed["error"] and "<b>" not in (output / "index.html").read_text()
    found = Counter((row["group"], row["file"].rsplit("/")[-1].split(".")[0]) for row in rows)
    assert list(found.items()) == [
        ((f"group-{number:04}", name), count + (number == 1))
        for number, (name, count) in enumerate(SIZES.items(), 1)
    ]
    (apart,) = (row for row in rows if row["status"] == "apart")
    assert "forged" in apart["file"] and (output / apart["image"]).exists()
    assert not any(path.stat().st_mode & 0o077 for path in (output, *output.rglob("*")))
    assert run("enroll", tmp_path / "seals.db", output / "seals").returncode == 0
    with Recognizer(tmp_path / "seals.db") as recognizer:
        assert recognizer.verify("group-0001", scan("chinese-company"))
        assert not recognizer.verify("group-0001", scan("forged"))


def test_two_dies_that_are_both_common_keep_a_group_each_and_say_so(tmp_path):
    for name in ("chinese-company", "forged"):
        for degrees in (0, 90, 200):
            cv2.imwrite(str(tmp_path / f"{name}.{degrees}.png"), turned(scan(name), degrees))
    with Recognizer(None) as recognizer:
        first, second = recognizer.group(tmp_path, tmp_path / "groups").groups
    assert [list(seals_of(group).values()) for group in (first, second)] == [[3], [3]]
    assert (first.resembles, second.resembles) == (None, first.name)


@pytest.mark.parametrize("stopped_at", ["reading", "checking"])
def test_a_run_resumes_to_the_same_result(pile, tmp_path, stopped_at):
    seen = Counter()

    def progress(items, label):
        for number, item in enumerate(items):
            if label == stopped_at and number == 3 and not seen["stops"]:
                seen["stops"] += 1
                raise KeyboardInterrupt
            seen[label] += 1
            yield item

    with Recognizer(None, progress=progress) as recognizer, Recognizer(None, threads=3) as other:
        with pytest.raises(KeyboardInterrupt):
            recognizer.group(pile, tmp_path / "resumed")
        assert recognizer.group(pile, tmp_path / "resumed") == other.group([pile, pile], tmp_path / "whole")
        assert (seen["reading"], seen["verifying"]) == (sum(SIZES.values()) + 1, 1)


def test_a_second_run_follows_the_files_and_keeps_the_users_own(pile, tmp_path):
    output = tmp_path / "groups"
    with Recognizer(None) as recognizer:
        with pytest.raises(InputError, match="new or empty"):
            recognizer.group(pile, tmp_path)
        recognizer.group(pile, output)
        (output / "seals" / "group-0001").rename(output / "seals" / "acme")
        for file in pile.glob("[cn]*"):
            file.unlink()
        shutil.copy(scan_file("stranger"), pile / "received.1.png")
        assert [len(group.occurrences) for group in recognizer.group(pile, output).groups] == [3, 1, 1]
    assert sorted(path.name for path in output.glob("seals/*")) == [
        "acme",
        "group-0001",
        "group-0002",
        "group-0003",
    ]
    assert len(list(output.glob("seals/acme/*"))) == 3 and not any(output.glob("apart/*"))


def test_known_seals_keep_their_names_and_no_other_takes_one(pile, gallery, tmp_path):
    with Recognizer(gallery) as recognizer:
        for name in set(NAMES) - {"chinese-company", "received"}:
            recognizer.remove(name)
        recognizer.rename("chinese-company", "../acme")
        recognizer.rename("received", "group-0001")
        groups = recognizer.group(pile, tmp_path / "groups").groups
    assert [(group.name, group.known, *seals_of(group)) for group in groups] == [
        ("../acme", True, "chinese-company"),
        ("group-0002", False, "oval-chop"),
        ("group-0001", True, "received"),
        ("group-0003", False, "name-chop"),
    ]
    assert [one.status for one in groups[0].occurrences].count("apart") == 1
    assert len(list(tmp_path.glob("groups/seals/*/1.png"))) == 4


def test_a_pages_seals_keep_their_resolution_and_are_named_by_their_text(tmp_path):
    page = sheet((template("received"), 700, 1100))
    Image.fromarray(page[..., ::-1]).save(tmp_path / "page.png", dpi=(150, 150))
    cv2.imwrite(str(tmp_path / "empty.png"), sheet())
    with Recognizer(None) as recognizer:
        assert recognizer.group(tmp_path / "empty.png", tmp_path / "none").groups == ()
        (group,) = recognizer.group(tmp_path / "page.png", tmp_path / "groups", read=True).groups
    assert group.text and group.name.startswith(group.text[0])
    assert round(Image.open(tmp_path / "groups" / "seals" / group.name / "1.png").info["dpi"][0]) == 150


def test_worn_seals_that_differ_in_one_small_digit_keep_a_group_each(tmp_path):
    needs_fonts()
    seals = map(Registry(5, "companies", held_out=True).seal, range(1000))
    numbered = (one for one in seals if any(getattr(part, "character", "") == "(" for part in one.artwork))
    truth = {}
    for number, seal in enumerate(islice(numbered, 8)):
        for impression in range(9):
            truth[file := str(tmp_path / f"{impression}.{number}.png")] = number
            cv2.imwrite(file, press(seal.random, seal.die, WORN, seal.colour).image)
    with Recognizer(None) as recognizer:
        precision, recall = pairwise("", truth, recognizer.group(tmp_path, tmp_path / "groups"))
    assert precision.value >= 80 and recall.value >= 75
