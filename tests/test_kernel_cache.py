"""Compiled kernels are reused, and never stale."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from runtime.backends.cache import cache_folders
from runtime.imaging.kernel_cache import portable_targets
from runtime.imaging.kernel_key import digest

INNER = """
import numpy as np
from runtime.imaging.jit import kernel
GAIN, OFFSET, TABLE, UNUSED = 2, 10, np.array([100, 200]), 0
@kernel
def scaled(x, extra=1000):
    return x * GAIN + TABLE[1] + extra
"""
OUTER = """
import inner
from inner import scaled
from runtime.imaging.jit import kernel
@kernel
def total(x):
    return scaled(x) + inner.OFFSET
"""


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("= 2,", "= 3,", True),
        (" 10,", " 11,", True),
        ("200]", "201]", True),
        ("=1000", "=1001", True),
        ("x * GAIN", "x + GAIN", True),
        ("), 0", "), 1", False),
    ],
)
def test_a_kernels_key_follows_all_that_it_calls_and_reads(old, new, matters, tmp_path, monkeypatch):
    keys = []
    for name, source in (("before", INNER), ("after", INNER.replace(old, new))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "inner.py").write_text(source)
        (tmp_path / name / "outer.py").write_text(OUTER)
        monkeypatch.syspath_prepend(tmp_path / name)
        keys.append(digest(importlib.import_module("outer").total))
        del sys.modules["inner"], sys.modules["outer"]
    assert (keys[0] != keys[1]) == matters


def test_kernels_are_reused_across_cpus_until_a_callee_changes_or_a_file_is_damaged(tmp_path):
    def start(**settings):
        environment = {"PYTHONPATH": str(Path(__file__).parents[1]), "NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-Bc", "import outer; print(outer.total(1))"]
        said = subprocess.check_output(
            command, cwd=tmp_path, env=environment | {"NUMBA_DEBUG_CACHE": "1"} | settings, text=True
        )
        return int(said.split()[-1]), said.count("data saved")

    (tmp_path / "inner.py").write_text(INNER)
    (tmp_path / "outer.py").write_text(OUTER)
    assert start(NUMBA_CPU_NAME=portable_targets()[-1], NUMBA_CPU_FEATURES="") == (1212, 2)
    assert start() == (1212, 0)
    os.truncate(next(tmp_path.glob("sealmatch/outer.*")), 500)
    assert start() == (1212, 1)
    (tmp_path / "inner.py").write_text(INNER.replace("= 2,", "= 3,"))
    assert start() == (1213, 2)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows always has a home")
def test_with_no_home_only_a_private_temporary_folder_is_trusted(tmp_path, monkeypatch):
    for name in ("SEALMATCH_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", os.devnull)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert not list(cache_folders()) and not list(tmp_path.iterdir())
    (folder,) = cache_folders(writing=True)
    assert folder.parent == tmp_path and list(cache_folders()) == [folder]
    folder.chmod(0o777)
    assert not list(cache_folders(writing=True))


def test_an_install_has_the_kernels_that_only_runners_up_need(tmp_path):
    subprocess.run([sys.executable, "-m", "runtime.imaging.precompile", tmp_path], check=True)
    assert list(tmp_path.glob("runtime.verify.contest._correlations-*"))
