"""The archive job on a real local Ray."""

import json
import os
import shutil

from support import run

from runtime.samples import SAMPLES

ALONE = os.environ | {
    "RAY_ADDRESS": "local",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def test_a_resumed_archive_has_the_results_of_a_local_run(sample_gallery, tmp_path):
    shutil.copytree(SAMPLES / "scans", tmp_path / "scans")
    (tmp_path / "scans" / "broken.png").write_text("not an image")
    local = run("identify", sample_gallery, "scans", "--json", cwd=tmp_path).stdout.splitlines()
    # An earlier run finished one file, whose line is marked here, failed on one, and was killed within the next.
    earlier = local[1].replace('"pages": 1', '"pages": 99')
    failed = json.dumps(json.loads(local[3]) | {"error": "the share was not mounted", "seals": []})
    (tmp_path / "out.jsonl").write_text(f"{earlier}\n{failed}\n{local[2][:40]}")
    archive = run("archive", sample_gallery, "out.jsonl", "scans", cwd=tmp_path, env=ALONE)
    assert archive.returncode == 1 and "broken.png" in archive.stderr
    assert sorted((tmp_path / "out.jsonl").read_text().splitlines()) == sorted(
        [local[0], earlier, *local[2:]]
    )


def test_a_file_that_is_not_results_is_not_touched(sample_gallery, tmp_path):
    scan = shutil.copy(SAMPLES / "scans" / "page.jpg", tmp_path)
    assert "choose a new file" in run("archive", sample_gallery, scan, SAMPLES / "scans").stderr
    assert (tmp_path / "page.jpg").read_bytes() == (SAMPLES / "scans" / "page.jpg").read_bytes()


def test_results_of_another_model_are_not_added_to(sample_gallery, tmp_path):
    line = json.dumps({"file": "a.png", "error": None, "model": "0123"}) + "\n"
    (tmp_path / "out.jsonl").write_text(line)
    archive = run("archive", sample_gallery, tmp_path / "out.jsonl", SAMPLES / "scans", env=ALONE)
    assert archive.returncode == 1 and "results of model 0123" in archive.stderr
    assert (tmp_path / "out.jsonl").read_text() == line


def test_a_gpu_that_the_cluster_lacks_is_an_error_and_no_wait(sample_gallery, tmp_path):
    arguments = sample_gallery, tmp_path / "out.jsonl", SAMPLES / "scans", "--device", "tensorrt"
    archive = run("archive", *arguments, env=ALONE | {"CUDA_VISIBLE_DEVICES": ""})
    assert archive.returncode == 1 and "the Ray cluster has none" in archive.stderr
