"""The SDK for C hosts: moved, read-only, and in a root that has the C library and nothing else."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import cv2
import pytest
from support import run, scan_file, template_file

from runtime.embed.environment import LIBPYTHON

pytestmark = pytest.mark.skipif(
    not (sys.platform == "linux" and shutil.which("cc") and LIBPYTHON.exists()),
    reason="needs Linux, cc and libpython",
)
SDK = "moved \u5370"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    built = run(root / "sdk", "--this-cpu", module="runtime.embed")
    assert built.returncode == 0, built.stderr
    sdk = (root / "sdk").rename(root / SDK)
    for name, flags in (
        (sdk / "example.c", [f"-L{sdk}", "-lsealmatch", f"-Wl,-rpath,$ORIGIN/{SDK}"]),
        (Path(__file__).with_name("host.c"), [f"-I{sdk}", "-ldl"]),
    ):
        subprocess.run(["cc", "-Wall", "-Werror", name, *flags, "-o", root / name.stem], check=True)
    (libc, loader) = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", root / "host"], text=True))[
        -2:
    ]
    parts = ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1")
    for path in (Path(loader), *(Path(libc).with_name(name) for name in parts)):
        (root / path.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path.relative_to("/"))
    (root / "proc").mkdir()
    shutil.copyfile("/proc/cpuinfo", root / "proc" / "cpuinfo")  # ONNX Runtime reads it.
    yield root
    shutil.rmtree(root)


def host(root, program, *arguments):
    """Only root can shut the system's Python out."""
    confine = [shutil.which("chroot"), root] if os.geteuid() == 0 else []
    misleading = {"PYTHONHOME": "/absent", "PYTHONPATH": "/absent", "LANG": "C.UTF-8", "HOME": os.devnull}
    # With no /proc/self, the loader cannot tell a program's $ORIGIN.
    environment = misleading | {"LD_LIBRARY_PATH": f"./{SDK}"}
    before = set((root / SDK).rglob("*"))
    command = [*confine, f"./{program}", *map(str, arguments)]
    process = subprocess.run(command, cwd=root, env=environment, capture_output=True, encoding="utf-8")
    assert set((root / SDK).rglob("*")) == before
    return process


def test_the_example_host(root, sample_gallery, recognizer, page):
    cv2.imwrite(str(root / "page.ppm"), page)
    shutil.copy(sample_gallery, root / "seals.db")
    found = host(root, "example", "seals.db", "page.ppm")
    (seal,) = recognizer.identify(page)
    assert (found.stdout, found.stderr) == (f"match\tchinese-company\t{seal.score:.4f}\t{seal.reason}\n", "")


def test_the_whole_api(root, page):
    gray = cv2.resize(cv2.cvtColor(page[900:1500, 500:1100], cv2.COLOR_BGR2GRAY), None, fx=2, fy=2)
    gray.tofile(root / "gray")
    files = [
        Path(shutil.copy(path, root)).name for path in (template_file("chinese-company"), scan_file("forged"))
    ]
    process = host(root, "host", f"./{SDK}/libsealmatch.so", "new.db", *files, "gray", *gray.shape[::-1])
    assert (process.returncode, process.stderr) == (0, "")
    stated, line = process.stdout.splitlines()
    result = json.loads(line)
    assert (stated, result["verified"], result["threshold"]) == (version("sealmatch"), False, 0.7)


def test_it_lists_the_licence_of_all_that_it_holds(root):
    entries = re.findall(r"^(\S+).*\n((?:    .*\n)+)", (root / SDK / "THIRD-PARTY.txt").read_text(), re.M)
    packages = {path.name.split("-")[0] for path in (root / SDK).glob("*/packages/*.dist-info")}
    assert {name.lower().replace("-", "_") for name, _ in entries} >= packages | {"python"} > {"numba"}
    assert all(
        (root / SDK / line.strip()).stat().st_size for _, lines in entries for line in lines.splitlines()
    )
