"""The real PyCUDA and cuda-bindings over a stand-in for the driver. `make stand-in` builds PyCUDA."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
PYCUDA = TESTS.parent / "build" / "stand-in"
SCENARIOS = TESTS / "stand_in" / "scenarios.py"
pytestmark = pytest.mark.skipif(not (PYCUDA / "include").exists(), reason="needs `make stand-in`")


@pytest.fixture(scope="module")
def driver_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    (extension,) = PYCUDA.glob("pycuda/_driver*.so")
    wanted = re.findall(r" U (cu\w+)", subprocess.check_output(["nm", "-D", extension], text=True))
    stubs = "".join(f"__attribute__((weak)) int {name}() {{ return 801; }}\n" for name in wanted)
    (folder / "not_supported.c").write_text(stubs)
    sources = [TESTS / "stand_in" / "libcuda.cpp", "-xc", "not_supported.c"]
    flags = ["-w", "-shared", "-fPIC", f"-I{PYCUDA}/include", "-Wl,-soname,libcuda.so.1"]
    subprocess.run(["g++", *flags, *sources, "-o", "libcuda.so.1"], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("scenario", re.findall(r"^def (\w{20,})\(\)", SCENARIOS.read_text(), re.M))
def test_over_the_stand_in(scenario, driver_folder, tmp_path):
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(driver_folder),
        "PYTHONPATH": os.pathsep.join(map(str, (TESTS, TESTS.parent, PYCUDA))),
        "SEALMATCH_CACHE": str(tmp_path),
    }
    command = [sys.executable, "-Xfaulthandler", SCENARIOS, scenario, tmp_path, driver_folder]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (process.returncode, process.stderr) == (0, ""), process.stderr
