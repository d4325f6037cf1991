"""A pair's small print as further pairs, enlarged from both scans until it is of a size that the verifier reads."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from runtime.imaging.geometry import similarity
from runtime.imaging.warp import view
from runtime.register.fit import Fit
from runtime.register.refine import FINE_STEPS, refine
from runtime.register.small_print import ZOOM
from runtime.register.template import TO_WIDE, Template
from runtime.retrieve.align import Aligned
from runtime.verify.pair import NO_SUSPICION, Comparison, Pair, outside_template

BORDER = 1  # cells of a tile, in which it shows only parts of letters


def _windows(template: Template) -> list[np.ndarray]:
    """From each tile to the template."""
    return [similarity(1 / ZOOM, 0, x, y) for x, y in template.small_print.tolist()]


def tiles(scan: Aligned, enrolled: Aligned, fit: Fit) -> list[Pair]:
    """Each is registered anew, since rubber gives by more than a small letter's stroke."""
    template, found = fit.template, []
    (ours, to_ours), (theirs, to_theirs) = scan.sharp_ink(), enrolled.sharp_ink()
    to_ours, to_theirs = to_ours @ fit.transform, to_theirs @ enrolled.pose
    ours = template.without_fields(ours.copy(), to_ours)
    theirs = template.without_fields(theirs.copy(), to_theirs)
    for window in _windows(template):
        tile = Template.of(view(theirs, to_theirs @ window, len(template.ink)))
        exact = refine(ours, tile.fine_cells, to_ours @ window, FINE_STEPS)
        found.append(Pair(ours, ours, Fit(fit.hit, tile, *exact)))
    return found


def marked(comparison: Comparison, maps: Sequence[np.ndarray]) -> Comparison:
    """With a map of logits for each tile."""
    cells = comparison.suspicion.copy()
    beside = np.full_like(cells, NO_SUSPICION) if comparison.beside is None else comparison.beside.copy()
    for window, tile_cells in zip(_windows(comparison.fit.template), maps, strict=True):
        _mark(cells, tile_cells, window)
        _mark(beside, tile_cells, TO_WIDE @ window)
    return replace(comparison, suspicion=cells, beside=outside_template(beside))


def _mark(cells: np.ndarray, tile_cells: np.ndarray, to_cells: np.ndarray) -> None:
    """Raise a map to a tile's logits, where that lies on it."""
    count = len(cells)
    rows, columns = np.mgrid[BORDER : count - BORDER, BORDER : count - BORDER].reshape(2, -1)
    points = cv2.transform((np.stack([columns, rows], 1)[None] + 0.5) * 2 / count - 1, to_cells[:2])[0]
    within = np.abs(points).max(1) < 1
    x, y = ((points[within] + 1) * count / 2).astype(int).T
    np.maximum.at(cells, (y, x), tile_cells[rows, columns][within])
