"""The geometry of evidence, whatever square was compared."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from runtime.imaging.geometry import similarity
from runtime.reporting.evidence import RegisteredPair, make_evidence


def blot_of(image):
    rows, columns = np.nonzero(image.max(axis=2) < 128)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


@pytest.mark.parametrize("seed", range(8))
def test_a_blot_lies_in_one_place_in_both_pictures_and_in_its_ignored_box(seed):
    random = np.random.default_rng(seed)
    side, scale = int(random.integers(200, 1200)), random.uniform(0.3, 1.6)
    left, top, right, bottom = field = tuple(int(side * share) for share in (0.3, 0.35, 0.45, 0.42))
    template = np.full((side, side, 3)[: 2 + seed % 2], 235, np.uint8)
    template[top:bottom, left:right] = 0
    to_template = similarity(side * random.uniform(0.5, 0.8), 0, side / 2, side / 2)
    scanned = round(1.5 * side * scale)
    to_scan = similarity(scale, random.uniform(0, 360), scanned / 2, scanned / 2)
    to_scan = to_scan @ similarity(1, 0, -side / 2, -side / 2)
    scan = cv2.warpAffine(template, to_scan[:2], (scanned, scanned), borderValue=(235,) * 3)
    enrolled = SimpleNamespace(crop=template, ignored=(field,))
    pair = RegisteredPair("a", scan, to_scan @ to_template, enrolled, to_template, np.eye(16, dtype=bool))

    evidence = make_evidence([pair], "match")
    size = len(evidence.overlay)
    assert size == pytest.approx(np.clip(2 * to_template[0, 0] * scale, 384, 1600), abs=1)
    for picture in (evidence.impression, evidence.template):
        assert blot_of(picture) == pytest.approx(evidence.ignored[0], abs=2 + size / 150)
    assert evidence.overlay[:8, :8].min() > 240  # Gray paper, and what lies past the crop, are no ink.
    assert not evidence.regions and make_evidence([pair], "unknown") is None
    assert make_evidence([pair, pair], "review").runner_up.regions == ((0, 0, size, size),)
