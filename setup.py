"""Compiles the CPU kernels while the package is built, so that the first scan does not wait for them."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


class BuildWithKernels(build_py):
    def run(self) -> None:
        super().run()
        folder = Path(ROOT if self.editable_mode else self.build_lib, "runtime/imaging/compiled").absolute()
        if not self.editable_mode:
            shutil.rmtree(folder, ignore_errors=True)
        if subprocess.run([sys.executable, "-m", "runtime.imaging.precompile", folder], cwd=ROOT).returncode:
            self.warn("the kernels did not compile here, so the first start will compile them")


project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
setup(cmdclass={"build_py": BuildWithKernels}, setup_requires=project["dependencies"])
