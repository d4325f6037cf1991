"""Generated seals that no network was trained on: five templates, and scans to try them on."""

from pathlib import Path

SAMPLES = Path(__file__).parent
TEMPLATES = {path.stem: path for path in sorted(SAMPLES.glob("seals/*.png"))}
