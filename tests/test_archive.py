"""The archive job on a real local Ray."""

import os
import shutil

from support import run

from runtime.samples import SAMPLES


def test_a_resumed_archive_has_the_results_of_a_local_run(sample_gallery, tmp_path):
    shutil.copytree(SAMPLES / "scans", tmp_path / "scans")
    (tmp_path / "scans" / "broken.png").write_text("not an image")
    local = run("identify", sample_gallery, "scans", "--json", cwd=tmp_path).stdout.splitlines()
    # An earlier run finished one file, whose line is marked here, and was killed within the next.
    earlier = local[1].replace('"pages": 1', '"pages": 99')
    (tmp_path / "out.jsonl").write_text(f"{earlier}\n{local[2][:40]}")
    alone = os.environ | {
        "RAY_ADDRESS": "local",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    archive = run("archive", sample_gallery, "out.jsonl", "scans", cwd=tmp_path, env=alone)
    assert archive.returncode == 1 and "broken.png" in archive.stderr
    assert sorted((tmp_path / "out.jsonl").read_text().splitlines()) == sorted(
        [local[0], earlier, *local[2:]]
    )


def test_a_file_that_is_not_results_is_not_touched(sample_gallery, tmp_path):
    scan = shutil.copy(SAMPLES / "scans" / "page.jpg", tmp_path)
    assert "choose a new file" in run("archive", sample_gallery, scan, SAMPLES / "scans").stderr
    assert (tmp_path / "page.jpg").read_bytes() == (SAMPLES / "scans" / "page.jpg").read_bytes()
