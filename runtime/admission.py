"""Whether a template may join the gallery, and what is to be said against it."""

from collections.abc import Sequence

import cv2
import numpy as np

from runtime.detect.crops import Crop
from runtime.enrollment import Prepared
from runtime.errors import RefusedError
from runtime.examine import Examiner, Finding
from runtime.gallery.index import Index
from runtime.gallery.store import Gallery
from runtime.reporting.evidence import Evidence
from runtime.results import Seal
from runtime.retrieve.align import Aligned
from runtime.retrieve.model import Model

FAINT = 0.2  # contrast
SMALL = 90  # pixels across
# Of the ink image, in its levels and pixels:
INKED, SPECK, FRAME_MARGIN = 56, 6, 4
WHOLE_RING = 0.7  # A frame inks this share of the way round...
OUTLINE = 0.4  # ...and at most this share of what it encloses.
CORNER = 0.02  # the lesser eigenvalue of the gradients, where a stroke ends, turns or meets another
PLACES = (
    ("top left", "top", "top right"),
    ("left", "middle", "right"),
    ("bottom left", "bottom", "bottom right"),
)
BEST_FIRST = ("match", "review", "unknown")


def admit(
    model: Model, index: Index | None, name: str, templates: Sequence[Prepared], keep: bool, force: bool
) -> tuple[str, ...]:
    """The warnings about new templates of `name`. Raises if one is refused.

    Each is checked against those before it, and against the name's enrolled ones if those are to `keep`.
    """
    warnings: list[str] = []
    for place, template in enumerate(templates):
        faults = []
        if is_empty_frame(template.aligned):
            besides = " outside the ignored boxes" if template.aligned.ignored else ""
            faults.append(
                f"it has no lettering or picture of its own{besides}, so other seals could pass for it"
            )
        warnings += _flaws(template.aligned)
        if model.bundle.kind == "sealmatch":  # The papers' models cannot verify.
            found = _examined(model, index, template, [name] if keep else []) if index else None
            judged = [found.claims[name]] if found and keep else []
            judged += _against(model, name, templates[:place], template)
            best = min(judged, key=lambda seal: BEST_FIRST.index(seal.decision), default=None)
            if best and best.decision == "unknown":
                faults.append(f"it is plainly another seal than {name!r}")
            elif best and best.decision == "review":
                warnings.append(
                    f"it does not match the other impressions: {best.reason}{_where(best.evidence)}"
                )
            if found and (other := _look_alike(found.seal, name)):
                warnings.append(f"it is nearly the same as {other!r}: scans of either may go to review")
        if faults and not force:
            file = f"{template.file}: " if template.file else ""
            raise RefusedError(f"{file}{faults[0]}; use force to enroll it anyway")
        warnings += faults
    return tuple(dict.fromkeys(warnings))


def _flaws(template: Aligned) -> list[str]:
    flaws = []
    if template.ink.contrast < FAINT:
        flaws.append("the template is faint: a darker impression will match more often")
    if 2 * template.radius < SMALL:
        flaws.append(
            f"the seal is only {2 * template.radius:.0f} pixels across: scan it at a higher resolution"
        )
    return flaws


def _examined(model: Model, index: Index, template: Prepared, claims: list[str]) -> Finding | None:
    crop = Crop(template.aligned.crop, 1, template.impression.dpi, None)
    return Examiner(model, index).examine([crop], [template.aligned], index.table(), claims, bool(claims))[0]


def _against(model: Model, name: str, others: Sequence[Prepared], template: Prepared) -> list[Seal]:
    if not others:
        return []
    gallery = Gallery(None)
    try:
        gallery.enroll(name, [one.impression for one in others], model.key, False, False)
        found = _examined(model, Index(gallery, model), template, [name])
        return [found.claims[name]] if found else []
    finally:
        gallery.close()


def _look_alike(seal: Seal, name: str) -> str | None:
    alike = seal.candidates[: 0 if seal.decision == "unknown" else 2 if seal.code == "ambiguous" else 1]
    return next((candidate.name for candidate in alike if candidate.name != name), None)


def _where(evidence: Evidence | None) -> str:
    if not (evidence and evidence.regions):
        return ""
    height, width = evidence.template.shape[:2]
    places = dict.fromkeys(
        PLACES[min(2, int(1.5 * (top + bottom) / height))][min(2, int(1.5 * (left + right) / width))]
        for left, top, right, bottom in evidence.regions
    )
    return f" (it differs from the template at the {', '.join(places)})"


def is_empty_frame(template: Aligned) -> bool:
    """Whether all that would be compared is rings or borders, and rules between them.

    A frame runs at one depth below the ink's hull. Lettering and pictures have corners at other depths.
    """
    _, labels, stats, _ = cv2.connectedComponentsWithStats((template.ink.full[..., 0] > INKED).view(np.uint8))
    kept = (stats[:, cv2.CC_STAT_AREA] > SPECK).view(np.uint8)
    kept[0] = 0
    ink = cv2.copyMakeBorder(kept[np.asarray(labels, np.intp)], 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    if not ink.any():
        return False
    corners = cv2.cornerMinEigenVal(cv2.GaussianBlur(ink.astype(np.float32), (5, 5), 0), 5) > CORNER
    from_source, half = np.linalg.inv(template.ink.to_source), len(ink) / 2
    for box in template.ignored:
        ends = (np.c_[np.reshape(box, (2, 2)), [1, 1]] @ from_source.T)[:, :2] * half + half
        left, top, right, bottom = np.maximum(0, ends.ravel().round()).astype(int)
        corners[top:bottom, left:right] = False
    if template.ignored and not corners.any():
        return True
    outlines = cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.fillConvexPoly(np.zeros_like(ink), cv2.convexHull(np.vstack(outlines)), 1)
    if ink.sum() > OUTLINE * hull.sum():
        return False
    depths = cv2.distanceTransform(hull, cv2.DIST_L2, 5).astype(np.intp)
    areas = np.bincount(depths.ravel())
    rings = np.bincount(depths[ink > 0], minlength=len(areas)) > WHOLE_RING * areas
    if not rings[: 2 * FRAME_MARGIN].any():
        return False
    rings[len(rings) * 9 // 10 :] = False  # The last few depths are the centre, which a dot would fill.
    framed = cv2.dilate(rings.view(np.uint8)[None], np.ones((1, 2 * FRAME_MARGIN + 1), np.uint8))[0]
    return bool(framed[depths[corners]].all())
