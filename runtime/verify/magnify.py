"""A pair's small print as further pairs, enlarged from both scans until it is of a size that the verifier reads."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from runtime.config import Comparison as Weights
from runtime.imaging.geometry import similarity
from runtime.imaging.warp import view
from runtime.register.fit import Fit
from runtime.register.refine import FINE_STEPS, refine
from runtime.register.small_print import ZOOM
from runtime.register.template import TO_WIDE, Template
from runtime.retrieve.align import Aligned
from runtime.verify.maps import INKED, Maps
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


def _weighed(maps: Maps, tile: Fit, config: Weights) -> np.ndarray:
    """Of strokes that are replaced, or that only the template has. A tile is too small to tell added ones from print."""
    inked = cv2.resize(tile.template.full, maps.added.shape, interpolation=cv2.INTER_AREA) > INKED
    cleanness = (max(tile.correlation, config.worn_fit) - config.clean_fit) * config.clean_gain
    return np.asarray(np.where(inked, maps.suspicion, maps.replaced) + cleanness + config.magnified)


def marked(
    comparison: Comparison, tiles: Sequence[Pair], maps: Sequence[Maps], config: Weights
) -> Comparison:
    cells = comparison.suspicion.copy()
    beside = np.full_like(cells, NO_SUSPICION) if comparison.beside is None else comparison.beside.copy()
    for window, tile, one in zip(_windows(comparison.fit.template), tiles, maps, strict=True):
        logits = _weighed(one, tile.fit, config)
        _mark(cells, logits, window)
        _mark(beside, logits, TO_WIDE @ window)
    return replace(comparison, suspicion=cells, beside=outside_template(beside))


def _mark(cells: np.ndarray, tile_cells: np.ndarray, to_cells: np.ndarray) -> None:
    """Raise a map to a tile's logits, where that lies on it."""
    count = len(cells)
    rows, columns = np.mgrid[BORDER : count - BORDER, BORDER : count - BORDER].reshape(2, -1)
    points = cv2.transform((np.stack([columns, rows], 1)[None] + 0.5) * 2 / count - 1, to_cells[:2])[0]
    within = np.abs(points).max(1) < 1
    x, y = ((points[within] + 1) * count / 2).astype(int).T
    np.maximum.at(cells, (y, x), tile_cells[rows, columns][within])
