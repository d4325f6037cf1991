"""Installing sealmatch, and embedding it in other programs."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import run, scan_file

ROOT = Path(__file__).parents[1]


GOOD_GUEST = """
import os, signal, sys, threading, warnings
import cv2, numba, numpy, onnxruntime, PIL.Image

def settings():
    return (cv2.getNumThreads(), PIL.Image.MAX_IMAGE_PIXELS, dict(os.environ), numpy.geterr(), os.getcwd(),
            signal.getsignal(signal.SIGINT), len(os.listdir("/proc/self/task")))

before = settings()
from runtime import Frame, Recognizer
page = numpy.load(sys.argv[2])
with Recognizer(sys.argv[1], "cpu", threads=1) as recognizer:
    for source in (page, Frame(page, page.shape[1], len(page), "rgb"), sys.argv[3]):
        assert recognizer.identify(source)[0].name
    assert settings() == before, (settings()[-1], before[-1])
assert "torch" not in sys.modules
"""


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_it_starts_no_thread_and_changes_no_setting_of_its_host(sample_gallery, page, tmp_path):
    np.save(tmp_path / "page.npy", page)
    subprocess.run(
        [sys.executable, "-c", GOOD_GUEST, sample_gallery, tmp_path / "page.npy", scan_file("page")],
        check=True,
    )


def test_a_run_leaves_nothing_but_our_own_cache(sample_gallery, tmp_path):
    """With its telemetry on, ONNX Runtime writes a device id under the home as it starts."""
    kept = {name: os.environ[name] for name in ("PYTHONPATH", "NUMBA_CACHE_DIR") if name in os.environ}
    environment = kept | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    assert run("identify", sample_gallery, scan_file("page"), cwd=tmp_path, env=environment).returncode == 0
    ours = tmp_path / ".cache" / "sealmatch"
    assert [path for path in tmp_path.rglob("*") if path.is_file() and ours not in path.parents] == []


def test_the_wheel_runs_the_demo_at_once_read_only_and_with_no_home(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "runs", "build", "sdk", "*.egg-info")
    )
    assert run("--wheel", "--no-isolation", "--outdir", tmp_path, source, module="build").returncode == 0
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        assert sum(file.file_size for file in wheel.filelist if "runtime/model/" in file.filename) <= 8e6
    environment = {"PYTHONPATH": str(site), "HOME": os.devnull}
    for path in site.rglob("*"):
        path.chmod(0o555)
    # Root writes anywhere, unless it gives that power up.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    demo = subprocess.run(
        [*unprivileged, sys.executable, "-m", "runtime", "demo"],
        cwd=tmp_path,
        env=environment | {"NUMBA_DEBUG_CACHE": "1"},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0 and "oval-chop" in demo.stdout and str(site) in demo.stderr
    assert "data loaded" in demo.stdout and "data saved" not in demo.stdout
    assert "compiling" not in demo.stderr
