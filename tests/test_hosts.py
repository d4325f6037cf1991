"""Installing sealmatch, and embedding it in other programs."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import run, scan_file

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(
    not (shutil.which("cc") and sysconfig.get_config_var("Py_ENABLE_SHARED")), reason="needs cc and libpython"
)
def test_the_example_c_host(sample_gallery, recognizer, page, tmp_path):
    assert run(tmp_path, module="runtime.embed").returncode == 0
    compiler = [
        "cc",
        "-Wall",
        "-Werror",
        "example.c",
        "-L.",
        "-lsealmatch",
        f"-Wl,-rpath,{tmp_path}",
        "-o",
        "example",
    ]
    subprocess.run(compiler, cwd=tmp_path, check=True)
    cv2.imwrite(str(tmp_path / "page.ppm"), page)
    found, failed = (
        subprocess.run(
            [tmp_path / "example", gallery, "page.ppm"], cwd=tmp_path, env={}, capture_output=True, text=True
        )
        for gallery in (sample_gallery, "absent.db")
    )
    (seal,) = recognizer.identify(page)
    assert (found.returncode, found.stdout) == (
        0,
        f"match\tchinese-company\t{seal.score:.4f}\t{seal.reason}\n",
    )
    assert failed.returncode == 1 and "absent.db: no such gallery" in failed.stderr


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


def test_the_wheel_runs_the_demo_elsewhere_read_only_and_with_no_home(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "runs", "build", "*.egg-info")
    )
    assert run("--wheel", "--no-isolation", "--outdir", tmp_path, source, module="build").returncode == 0
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        assert sum(file.file_size for file in wheel.filelist if "runtime/model/" in file.filename) <= 8e6
    environment = {"PYTHONPATH": str(site), "HOME": os.devnull}
    assert run("warmup", cwd=tmp_path, env=environment).returncode == 0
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
