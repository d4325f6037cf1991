"""The gallery file: what it keeps, what it erases, and what it survives."""

import hashlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from support import NAMES, run, scan, scan_file, sheet, template, template_file

from runtime import GalleryError, InputError, ModelError, Recognizer, RefusedError
from runtime.bundle import DEFAULT, MANIFEST, fingerprints
from runtime.gallery.database import FORMAT, PARTS
from runtime.gallery.store import Gallery

DATA = Path(__file__).parent / "data"


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def python(script, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", script, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options
    )


def test_only_a_successful_enrollment_creates_a_gallery_and_it_is_private(tmp_path):
    path = tmp_path / "new?#.db"
    with Recognizer(path) as recognizer:
        with pytest.raises(GalleryError, match="no such gallery"):
            recognizer.identify(scan("received"))
        with pytest.raises(InputError, match="blank"):
            recognizer.enroll("blank", np.full((100, 100), 250, np.uint8))
        assert not path.exists()
        recognizer.enroll("received", template("received"))
    assert list(tmp_path.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o600


def test_another_programs_file_is_left_alone(tmp_path):
    database, text = tmp_path / "other.db", tmp_path / "notes.txt"
    sql(database, "CREATE TABLE theirs (x)")
    text.write_text("notes " * 100)
    for path in (database, text):
        before = path.read_bytes()
        with pytest.raises(GalleryError, match="not a"), Recognizer(path) as recognizer:
            recognizer.enroll("received", template("received"))
        assert path.read_bytes() == before


def test_a_newer_format_is_refused(gallery):
    sql(gallery, "PRAGMA user_version = 99")
    with pytest.raises(GalleryError, match="newer"), Recognizer(gallery) as recognizer:
        recognizer.names()


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_gallery_of_each_format_opens_whole(tmp_path, format):
    path = Path(shutil.copy(DATA / f"format-{format}.gallery", tmp_path))
    truth, stored = (
        [sql(path, f"SELECT * FROM {table}") for table in ("impressions", "log")],
        path.read_bytes(),
    )
    with Recognizer(path) as recognizer, Recognizer(path) as other:
        assert recognizer.names() == other.names() == {"受付": 1, "oval": 2}
        assert [change.action for change in recognizer.log()] == ["enroll", "add", "enroll", "rename"]
        assert path.read_bytes() == stored
        assert recognizer.identify(scan("oval-chop"))[0].name == "oval"
        assert other.identify(scan("received"))[0].name == "受付"
        assert [sql(path, f"SELECT * FROM {table}") for table in ("impressions", "log")] == truth
        other.enroll("new", template("name-chop"))
        assert recognizer.identify(scan("name-chop"))[0].name == "new"
    assert sql(path, "SELECT * FROM pragma_user_version, pragma_integrity_check") == [(FORMAT, "ok")]


def test_a_refused_change_leaves_an_earlier_format_as_it_was(tmp_path):
    with Recognizer(path := shutil.copy(DATA / "format-1.gallery", tmp_path)) as recognizer:
        with pytest.raises(GalleryError, match="already enrolled"):
            recognizer.rename("受付", "oval")
        assert sql(path, "PRAGMA user_version") == [(1,)]
        assert recognizer.identify(scan("oval-chop"))[0].name == "oval"


def test_add_replace_rename_remove_and_their_log(tmp_path):
    with Recognizer(tmp_path / "seals.db") as recognizer:
        assert recognizer.enroll("a", template("received")).added == 1
        assert recognizer.enroll("a", template_file("received")).added == 0
        with pytest.raises(GalleryError, match="add or replace"):
            recognizer.enroll("a", template("oval-chop"))
        recognizer.enroll("a", template("oval-chop"), add=True, force=True)
        assert [recognizer.identify(scan(name))[0].name for name in ("received", "oval-chop")] == ["a", "a"]
        with pytest.raises(InputError):
            recognizer.enroll("a", template("name-chop"), b"junk", replace=True)
        assert recognizer.names() == {"a": 2}
        assert recognizer.enroll("a", template("name-chop"), replace=True).erased == 2
        recognizer.rename("a", "e\u0301")
        assert [recognizer.identify(scan(name))[0].name for name in ("received", "name-chop")] == [None, "é"]
        recognizer.remove("é")
        assert recognizer.identify(scan("name-chop"))[0].candidates == ()
        assert [change.action for change in recognizer.log()] == [
            "enroll",
            "add",
            "replace",
            "rename",
            "remove",
        ]


def test_random_changes_by_one_recognizer_are_followed_by_another(tmp_path):
    draw, enrolled = random.Random(1), {}
    with Recognizer(tmp_path / "seals.db") as writer, Recognizer(tmp_path / "seals.db") as reader:
        for step in range(40):
            design, name = draw.choice(NAMES), f"name {step}"
            if design not in enrolled:
                writer.enroll(enrolled.setdefault(design, name), template(design))
            elif draw.random() < 0.5:
                writer.remove(enrolled.pop(design))
            else:
                writer.rename(enrolled[design], name)
                enrolled[design] = name
            if draw.random() < 0.5:
                assert [reader.identify(template(one))[0].name for one in NAMES] == list(
                    map(enrolled.get, NAMES)
                )


def test_removal_leaves_no_trace_of_the_image(gallery):
    ((png, summary),) = sql(
        gallery,
        "SELECT png, bytes FROM impressions JOIN details ON impression = id WHERE name = 'oval-chop'",
    )
    pieces = [
        blob[start : start + 48] for blob in (png, summary) for start in range(200, len(blob) - 200, 1000)
    ]
    assert sum(piece in gallery.read_bytes() for piece in pieces) > 0.9 * len(pieces)
    with Recognizer(gallery) as recognizer:
        recognizer.remove("oval-chop")
        assert not any(piece in path.read_bytes() for path in gallery.parent.iterdir() for piece in pieces)


def test_a_loose_crop_is_stored_without_what_surrounds_it():
    loose = cv2.copyMakeBorder(
        template("office-stamp"), 110, 110, 110, 110, cv2.BORDER_CONSTANT, value=(255,) * 3
    )
    with Recognizer(None) as recognizer:
        recognizer.enroll("stamp", loose)
        stored = cv2.imdecode(np.frombuffer(recognizer.impressions("stamp")[0], np.uint8), cv2.IMREAD_COLOR)
    assert max(stored.shape) < 1.35 * max(template("office-stamp").shape)


def test_another_models_features_are_never_used_and_only_the_last_models_are_kept(gallery, recognizer):
    expected = recognizer.identify(scan("oval-chop"))
    for older in ("oldest", "older"):
        for part in PARTS:
            sql(gallery, f"UPDATE {part} SET model = '{older}', bytes = zeroblob(9) WHERE model != 'oldest'")
        with Recognizer(gallery) as reopened:
            assert reopened.identify(scan("oval-chop")) == expected
    for part in PARTS:
        counts = dict(sql(gallery, f"SELECT model, count(*) FROM {part} GROUP BY model"))
        assert counts.pop("older") == len(NAMES) and list(counts.values()) == [len(NAMES)]


def test_a_gallery_too_large_for_memory_gives_the_same_answers(gallery, recognizer, monkeypatch):
    monkeypatch.setattr("runtime.gallery.table.RESIDENT_BYTES", 0)
    with Recognizer(gallery) as large:
        assert [large.identify(scan(name)) for name in NAMES] == [
            recognizer.identify(scan(name)) for name in NAMES
        ]
        sql(gallery, "DELETE FROM details")  # as two other models would do
        assert large.identify(scan("oval-chop"))[0].name == "oval-chop"
        large.remove("oval-chop")
        assert "oval-chop" not in [one.name for one in large.identify(scan("oval-chop"))[0].candidates]


def test_a_model_with_another_verifier_embeds_nothing_again(gallery, recognizer, tmp_path):
    bundle = shutil.copytree(DEFAULT, tmp_path / "model")
    network = onnx.load(bundle / "verifier.onnx")
    network.doc_string = "trained further"
    onnx.save(network, bundle / "verifier.onnx")
    manifest = json.loads((bundle / MANIFEST).read_bytes()) | {
        "fingerprint": fingerprints(bundle.glob("*.onnx"))[0]
    }
    (bundle / MANIFEST).write_text(json.dumps(manifest))
    with Recognizer(gallery, model=bundle) as other:
        assert other.fingerprint != recognizer.fingerprint
        assert other.identify(scan("oval-chop")) == recognizer.identify(scan("oval-chop"))
    assert sql(gallery, "SELECT count(*) FROM summaries") == [(len(NAMES),)]


def test_a_damaged_bundle_is_refused(tmp_path):
    bundle = shutil.copytree(DEFAULT, tmp_path / "model")
    (bundle / "encoder.onnx").write_bytes(b"")
    with pytest.raises(ModelError, match="fingerprint"):
        Recognizer(None, model=bundle)


def test_a_backup_during_writes_is_whole_and_a_restore_is_noticed(gallery, tmp_path):
    with Recognizer(gallery) as writer, Recognizer(gallery) as reader, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [writer.enroll(f"copy {n}", template("received")) for n in range(30)])
        for number in range(5):
            reader.backup(tmp_path / f"{number}.db")
            assert sql(tmp_path / f"{number}.db", "PRAGMA integrity_check") == [("ok",)]
        writing.result()
        with pytest.raises(GalleryError, match="exists"):
            reader.backup(tmp_path / "0.db")
        assert (tmp_path / "0.db").stat().st_mode & 0o777 == 0o600
        assert run("remove", gallery, "oval-chop").returncode == 0
        assert reader.identify(scan("oval-chop"))[0].name is None
        os.replace(tmp_path / "0.db", gallery)
        assert reader.identify(scan("oval-chop"))[0].name == "oval-chop"


def test_an_added_impression_is_checked_against_the_names_others(gallery):
    with Recognizer(gallery) as recognizer:
        assert recognizer.enroll("oval-chop", scan("oval-chop"), add=True).warnings == ()
        with pytest.raises(RefusedError, match="plainly another seal"):
            recognizer.enroll("oval-chop", scan("stranger"), add=True)
        with pytest.raises(RefusedError, match="jpg: it is plainly another seal"):
            recognizer.enroll("new", scan_file("name-chop"), scan_file("stranger"))
        assert recognizer.names(search="OVAL") == {"oval-chop": 2} and recognizer.count() == len(NAMES)
        (warning,) = recognizer.enroll("chinese-company", scan("forged"), add=True).warnings
        assert "differs from the template at the " in warning
        (warning,) = recognizer.enroll("oval-chop", scan("stranger"), add=True, force=True).warnings
        assert "plainly another seal" in warning


@pytest.mark.parametrize("seed", range(9))
def test_an_empty_frame_is_refused_and_one_with_a_word_is_not(seed):
    draw, image = random.Random(seed), np.full((400, 400, 3), 250, np.uint8)
    width, height, ink, line = (
        draw.randint(150, 165),
        draw.randint(80, 105),
        (160, 40, 30),
        draw.randint(3, 9),
    )
    for inset in (0, 18)[: draw.randint(1, 2)]:
        across, down = width - inset, (width if seed % 3 == 2 else height) - inset
        if seed % 3:
            cv2.ellipse(image, (200, 200), (across, down), 0, 0, 360, ink, line, cv2.LINE_AA)
        else:
            cv2.rectangle(image, (200 - across, 200 - down), (200 + across, 200 + down), ink, line)
    image = cv2.warpAffine(
        image,
        cv2.getRotationMatrix2D((200, 200), draw.uniform(0, 360), 1),
        (400, 400),
        borderValue=(250,) * 3,
    )
    with Recognizer(None) as recognizer:
        with pytest.raises(RefusedError, match="no lettering"):
            recognizer.enroll("frame", image, mode="crop")
        cv2.putText(image, "OK", (170, 212), cv2.FONT_HERSHEY_SIMPLEX, 1.3, ink, 3)
        with pytest.raises(RefusedError, match="outside the ignored"):
            recognizer.enroll("frame", image, mode="crop", ignore=[(155, 165, 245, 230)])
        assert recognizer.enroll("frame", image, mode="crop").added == 1


def test_one_impression_can_be_removed(gallery):
    with Recognizer(gallery) as recognizer, Recognizer(gallery) as other:
        (first,) = recognizer.enrolled("received")
        (second,) = recognizer.enroll("received", scan("received"), add=True).impressions
        with pytest.raises(GalleryError, match="no impression"):
            recognizer.remove("oval-chop", impression=second)
        assert other.identify(template("received"))[0].name == "received"
        recognizer.remove("received", impression=first.id)
        assert other.identify(template("received"))[0].impression == second
        recognizer.remove("received", impression=second)
        assert "received" not in other.names()
        assert [change.action for change in other.log()[-2:]] == ["prune", "remove"]


@pytest.mark.parametrize("box", [None, (680, 1080, 980, 1380)])
def test_ignored_boxes_are_stored_in_the_crops_pixels(page, box):
    marked = page.copy()
    marked[1200:1215, 800:830] = 0, 255, 0
    with Recognizer(None) as recognizer:
        for ignore, added in (([(800, 1200, 830, 1215)], 1), (np.array([[800, 1200, 830, 1215]]), 0)):
            assert recognizer.enroll("dated", marked, box=box, ignore=ignore).added == added
        with pytest.raises(GalleryError, match="add or replace"):
            recognizer.enroll("dated", marked, box=box)
        with pytest.raises(InputError, match="no part in the seal"):
            recognizer.enroll("other", marked, box=box, ignore=[(0, 0, 30, 15)])
        (stored,) = recognizer.enrolled("dated")
    pixels = cv2.imdecode(np.frombuffer(stored.png, np.uint8), cv2.IMREAD_COLOR)
    x, y, width, height = cv2.boundingRect((pixels == (0, 255, 0)).all(2).astype(np.uint8))
    assert stored.ignored == ((x, y, x + width, y + height),)


def test_a_combination_needs_a_seal_for_each_name(gallery):
    cheque = sheet((template("chinese-company"), 200, 1100), (template("name-chop"), 700, 1100))
    with Recognizer(gallery) as recognizer:
        assert recognizer.verify("chinese-company", cheque, also=["name-chop"])
        lacking = recognizer.verify("chinese-company", cheque, also=["oval-chop", "name-chop"])
        assert not lacking and lacking.unverified == ("oval-chop",)
        recognizer.enroll("alias", template("name-chop"))
        assert recognizer.verify("alias", cheque) and recognizer.verify("name-chop", cheque)
        assert not recognizer.verify("alias", cheque, also=["name-chop"])


def test_a_result_answers_an_auditor_and_is_true_only_if_verified(gallery):
    file = scan_file("received")
    with Recognizer(gallery, threshold=0.7) as recognizer:
        recognizer.remove("oval-chop")
        results = list(recognizer.identify_many([file, file.read_bytes(), scan("received"), b"junk"]))
        assert not any(results)
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        assert [result.sha256 for result in results] == [digest, digest, None, None]
        assert (results[0].threshold, results[0].revision) == (0.7, recognizer.log()[-1].revision)
        assert results[0].seals[0].impression == recognizer.enrolled("received")[0].id


def test_seals_are_found_with_nothing_enrolled(page):
    with Recognizer(None) as recognizer:
        assert [seal.decision for seal in recognizer.identify(page)] == ["unknown"]
        assert not recognizer.exists()
        assert recognizer.compare(template("chinese-company"), page, mode="page")


CRASH = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript(f"PRAGMA cache_size = 2; BEGIN; {sys.argv[2]}")
os._exit(0)
"""
HALF_DONE = [
    "UPDATE impressions SET name = name || '?', png = zeroblob(length(png))",
    "DELETE FROM plates; DELETE FROM impressions",
    "PRAGMA user_version = 2; UPDATE impressions SET png = zeroblob(300000)",
]


def crash(gallery, statements):
    subprocess.run([sys.executable, "-c", CRASH, gallery, statements], check=True)
    assert Path(f"{gallery}-journal").read_bytes()[0]  # SQLite would replay it.


@pytest.mark.parametrize("statements", HALF_DONE)
@pytest.mark.parametrize("put_back", [shutil.copyfile, os.replace, "restore", None])
def test_after_a_crash_a_backup_is_whole_and_so_is_the_gallery(gallery, tmp_path, statements, put_back):
    backup = tmp_path / "backup.db"
    with Recognizer(gallery) as running:
        running.backup(backup)
        if "DELETE" in statements:  # Otherwise the two files are of one size.
            running.enroll("later", scan("stranger"))
        running.rename("received", "renamed")
        assert running.identify(scan("received"))[0].name == "renamed"
        expected = sql(backup if put_back else gallery, "SELECT * FROM impressions")
        crash(gallery, statements)
        if put_back == "restore":
            with closing(Gallery(gallery)) as other:
                other.restore(backup)
        elif put_back:
            put_back(backup, gallery)
        assert running.identify(scan("received"))[0].name == ("received" if put_back else "renamed")
    assert sql(gallery, "SELECT * FROM impressions") == expected
    assert sql(gallery, "PRAGMA integrity_check") == [("ok",)]


def test_a_copied_gallery_with_as_many_changes_is_noticed(tmp_path):
    with Recognizer(tmp_path / "a.db") as running, Recognizer(tmp_path / "b.db") as other:
        running.enroll("seal", template("received"))
        other.enroll("seal", template("oval-chop"))
        assert running.verify("seal", scan("received"))
        shutil.copyfile(tmp_path / "b.db", tmp_path / "a.db")
        assert running.verify("seal", scan("oval-chop")) and not running.verify("seal", scan("received"))


def test_a_search_during_a_restore_gives_no_name_to_another_seals_id(tmp_path):
    with Recognizer(tmp_path / "a.db") as running, Recognizer(tmp_path / "b.db") as other:
        running.enroll("genuine", template("chinese-company"))
        other.enroll("forged", scan("forged"))
        pending = [tmp_path / "b.db"]
        (result,) = running.identify_many(
            [scan("forged")], checkpoint=lambda: pending and shutil.copyfile(pending.pop(), tmp_path / "a.db")
        )
        assert result.seals[0].name == "forged"


def test_a_restore_uses_no_revision_or_id_again(gallery, tmp_path):
    with Recognizer(gallery) as recognizer:
        recognizer.backup(tmp_path / "backup.db")
        (undone,) = recognizer.enroll("later", scan("stranger")).impressions
        revision = recognizer.log()[-1].revision
        recognizer.restore(tmp_path / "backup.db")
        assert list(recognizer.names()) == NAMES and recognizer.log()[-1].revision > revision
        assert recognizer.enroll("again", scan("stranger")).impressions[0] > undone


def test_a_restore_mends_a_ruined_gallery_and_refuses_a_bad_backup(gallery, tmp_path):
    backup, cut, notes = tmp_path / "backup.db", tmp_path / "cut.db", tmp_path / "notes.txt"
    whole = gallery.read_bytes()
    cut.write_bytes(whole[: len(whole) // 2])
    notes.write_text("notes " * 100)
    with closing(Gallery(gallery)) as live, closing(Gallery(notes)) as no_gallery:
        live.backup(backup)
        for bad in (cut, notes, gallery, tmp_path / "absent.db"):
            with pytest.raises(GalleryError, match=bad.name):
                live.restore(bad)
        with pytest.raises(GalleryError, match="not a sealmatch gallery"):
            no_gallery.restore(backup)
        assert gallery.read_bytes() == whole and notes.read_text() == "notes " * 100
        for ruin in (lambda: shutil.copyfile(cut, gallery), gallery.unlink):
            ruin()
            live.restore(backup)
            assert list(live.names()) == NAMES and gallery.stat().st_mode & 0o777 == 0o600


KILLED_BACKUP = """
import os, sys
from runtime.gallery.store import Gallery
os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
Gallery(sys.argv[1]).backup(sys.argv[2])
"""


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without a name")
def test_a_killed_backup_leaves_nothing(gallery):
    with python(KILLED_BACKUP, gallery, gallery.with_name("backup.db")) as child:
        assert child.wait() == -9
    assert list(gallery.parent.iterdir()) == [gallery]


ENROLL_UNTIL_STOPPED = """
import itertools, resource, sys
from runtime import GalleryError, Recognizer
gallery, image, prefix, room = sys.argv[1:]
recognizer = Recognizer(gallery)
recognizer.warm_up()
resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), int(room)))
try:
    for number in range(500):
        print(recognizer.enroll(f"{prefix}-{number}", image).name, flush=True)
except GalleryError:
    sys.exit(3)
"""


@pytest.mark.parametrize("seed", range(3))
def test_a_kill_loses_no_enrollment_that_returned(gallery, seed):
    with python(ENROLL_UNTIL_STOPPED, gallery, template_file("received"), seed, 1 << 30) as child:
        stored = [child.stdout.readline().strip()]
        time.sleep(random.Random(seed).uniform(0, 0.1))
        child.kill()
        stored += child.stdout.read().split()
    with Recognizer(gallery) as recognizer:
        assert set(recognizer.names()) >= {*NAMES, *stored}
    assert sql(gallery, "PRAGMA integrity_check") == [("ok",)]


def test_a_full_disk_is_an_error_and_loses_nothing(gallery):
    with python(
        ENROLL_UNTIL_STOPPED, gallery, template_file("received"), "x", gallery.stat().st_size + 300_000
    ) as child:
        stored = child.stdout.read().split()
    assert child.returncode == 3 and stored
    with Recognizer(gallery) as recognizer:
        assert set(recognizer.names()) == {*NAMES, *stored}
        assert recognizer.identify(scan("oval-chop"))[0].name == "oval-chop"


READ_ONLY = """
import os, sys
from runtime import Recognizer
recognizer, scan = Recognizer(sys.argv[1]), open(sys.argv[2], "rb").read()
Recognizer(None).warm_up()
if os.geteuid() == 0:  # who may write anywhere
    os.setuid(65534)
print(recognizer.identify(scan)[0].name)
"""


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_read_only_gallery_is_embedded_in_memory(format):
    with tempfile.TemporaryDirectory() as folder:
        gallery = Path(shutil.copy(DATA / f"format-{format}.gallery", folder))
        stored = gallery.read_bytes()
        gallery.chmod(0o444)
        os.chmod(folder, 0o555)
        with python(READ_ONLY, gallery, scan_file("oval-chop")) as child:
            assert child.stdout.read() == "oval\n"
        assert gallery.read_bytes() == stored
