"""Worker processes: the same results in the same order, whatever happens to a worker."""

import multiprocessing
import os
import signal
import sys

import pytest
from support import NAMES, run, scan_file, template_file

from runtime import GalleryError, Recognizer
from runtime.cli.workers import Workers, identify_files
from runtime.errors import DeviceError
from runtime.gallery.index import Index

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
FILES = [str(scan_file(name)) for name in [*NAMES, "forged", "absent"]] * 5
ON_CPU = {"device": "cpu"}


def test_results_are_those_of_one_process(sample_gallery, recognizer):
    assert list(identify_files(sample_gallery, FILES, 2, ON_CPU)) == list(recognizer.identify_many(FILES))
    assert not multiprocessing.active_children()


def test_the_command_line_prints_the_same_from_processes_as_from_one_thread(sample_gallery):
    one, two = (run("identify", sample_gallery, *FILES, "--csv", "--threads", n) for n in (1, 2))
    assert (two.returncode, two.stdout, two.stderr) == (one.returncode, one.stdout, one.stderr)
    assert two.stdout.count(",match,") == 5 * len(NAMES)


def test_a_file_that_crashes_its_worker_costs_no_other(sample_gallery, recognizer, monkeypatch):
    expected, identify_many = list(recognizer.identify_many(FILES)), Recognizer.identify_many

    def crashing(self, files, **keywords):
        if "poison.png" in files:
            os.kill(os.getpid(), signal.SIGKILL)
        return identify_many(self, files, **keywords)

    monkeypatch.setattr(Recognizer, "identify_many", crashing)
    results = list(identify_files(sample_gallery, [*FILES[:3], "poison.png", *FILES[3:]], 2, ON_CPU))
    lost = results.pop(3)
    assert (lost.file, lost.seals) == ("poison.png", ()) and "crashed" in lost.error
    assert results == expected


def test_a_missing_gallery_or_device_ends_the_job(sample_gallery, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(GalleryError, match="no such gallery"):
        next(identify_files(tmp_path / "absent.db", FILES, 2, ON_CPU))
    with pytest.raises(DeviceError):
        next(identify_files(sample_gallery, FILES, 2, {"device": "cuda"}))


def test_a_worker_keeps_its_parents_table_and_follows_the_gallery(gallery, monkeypatch):
    def work(recognizer):
        assert recognizer.identify(scan_file("received"))[0].name == "received"
        recognizer.remove("received")
        recognizer.enroll("again", template_file("received"))

    with Workers(gallery, "cpu") as workers:
        monkeypatch.setattr(Index, "_load", lambda _: sys.exit("the table was loaded again"))
        worker = workers.start(work)
        worker.join()
        assert worker.exitcode == 0
        assert workers.recognizer.identify(scan_file("received"))[0].name == "again"
