"""Gather every kernel that a scan needs in one folder: python -m runtime.imaging.precompile FOLDER"""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from runtime.backends.cache import keep
from runtime.errors import SealmatchError
from runtime.imaging import kernel_cache
from runtime.io.arrays import Frame
from runtime.recognizer import Recognizer
from runtime.samples import SAMPLES, TEMPLATES


def _exercise() -> None:
    """Numba compiles a kernel anew for each layout of its arrays, so every kind of input is tried."""
    with Recognizer(None, "cpu") as recognizer:
        recognizer.warm_up()
        for name, path in TEMPLATES.items():
            recognizer.enroll(name, path)
        # Runners-up: one that is verified for its wear, and one that is weighed cell by cell.
        recognizer.enroll("near duplicate", SAMPLES / "scans" / "forged.jpg")
        recognizer.enroll("duplicate", TEMPLATES["chinese-company"])
        for path in sorted(SAMPLES.glob("scans/*")):
            recognizer.verify("office-stamp", path, evidence=True)
            for kind, flag in (("gray", cv2.IMREAD_GRAYSCALE), ("bgr", cv2.IMREAD_COLOR)):
                pixels = np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flag))
                height, width = pixels.shape[:2]
                for data in (pixels, pixels.tobytes()):
                    for padding in (0, 1):
                        frame = Frame(data, width - padding, height, kind, pixels.strides[0])  # type: ignore[arg-type]
                        recognizer.identify(frame)


def precompile(folder: Path, targets: Sequence[str | None]) -> None:
    """For these kinds of CPU; None is this one. Numba fixes its target as it starts, so each takes a process."""
    for target in targets:
        environment = os.environ | ({"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": ""} if target else {})
        command = [sys.executable, "-m", __spec__.name, str(folder.absolute())]
        if subprocess.run(command, cwd=Path(__file__).parents[2], env=environment).returncode:
            raise SealmatchError(f"the kernels for {target or 'this CPU'} could not be written to {folder}")


def compile_portable() -> None:
    """Into the install, for the other CPUs of this architecture."""
    precompile(kernel_cache.INSTALLED, kernel_cache.portable_targets())


if __name__ == "__main__":
    kernel_cache.gathered = {}
    _exercise()
    for name, data in kernel_cache.gathered.items():
        keep(Path(sys.argv[1], name), data)
