"""Generated seals that no network was trained on: five templates, and scans to try them on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runtime.recognizer import Recognizer

SAMPLES = Path(__file__).parent


def enroll_samples(recognizer: Recognizer) -> None:
    for path in sorted(SAMPLES.glob("seals/*.png")):
        recognizer.enroll(path.stem, path)
