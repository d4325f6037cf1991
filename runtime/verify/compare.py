"""Compare impressions with templates stroke by stroke, in batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.imaging.geometry import pixels_to_unit, unit_to_pixels
from runtime.imaging.ink import dark, stacked
from runtime.imaging.shrink import halve
from runtime.imaging.warp import view
from runtime.register.fit import Fit
from runtime.register.template import TO_WIDE, WIDE, reaches_outside
from runtime.verify import patches, window
from runtime.verify.glyphs import lone_glyphs
from runtime.verify.legibility import legibility
from runtime.verify.lettering import only_frame_agrees
from runtime.verify.maps import Maps, sums

NO_SUSPICION = -20.0


class Pair(NamedTuple):
    """Ink at full and half size, and a template that is registered with it."""

    full: np.ndarray
    small: np.ndarray
    fit: Fit

    def reaches_outside(self) -> bool:
        return self.fit.template.reaches_outside or reaches_outside(self.small, self.fit.transform)


@dataclass(frozen=True)
class Comparison:
    fit: Fit
    suspicion: np.ndarray  # for each cell, the logit that the dies differ there
    beside: np.ndarray | None  # the same for the wide view's cells outside those, if there is ink there
    visible: float  # the share of the seal that both show
    legible: float  # the share of the gaps between strokes that neither has flooded
    characters: float  # how many differ; a Chinese one counts for one and a half
    differing: float  # how many cells do
    only_frame: bool  # The rules and rims agree, and the lettering does not.

    @property
    def worst(self) -> float:
        return float(max(self.suspicion.max(), NO_SUSPICION if self.beside is None else self.beside.max()))


def moved_cells(cells: np.ndarray, to_cells: np.ndarray, outside: float) -> np.ndarray:
    """A map as another square sees it. Each peak spreads to its neighbours, so that none slips between cells."""
    size = len(cells)
    to_pixels = unit_to_pixels(size) @ to_cells @ pixels_to_unit(size)
    spread, flags = cv2.dilate(cells, np.ones((3, 3), np.uint8)), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(spread, to_pixels, (size, size), flags=flags, borderValue=outside)


class Comparer:
    def __init__(self, backend: Backend, bundle: Bundle) -> None:
        self._backend, self._networks = backend, bundle.networks
        self._config, self._stages = bundle.config.comparison, bundle.config.stages
        self._lettering, self._glyphs = bundle.config.lettering, bundle.config.glyphs
        self._arbitration = bundle.config.arbitration

    def compare(self, pairs: Sequence[Pair]) -> list[Comparison]:
        """The verifier sees each pair whole. A pair that could still match then gets further looks."""
        if not pairs:
            return []
        views = [
            fit.template.without_fields(view(full, fit.transform, len(fit.template.ink)))
            for full, _, fit in pairs
        ]
        (logits,) = self._backend.run(
            "verifier", stacked(views), stacked([pair.fit.template.ink for pair in pairs])
        )
        maps = [Maps(*one) for one in logits]
        comparisons = [
            self._summed(pair.fit, dark(seen), one)
            for pair, seen, one in zip(pairs, views, logits, strict=True)
        ]
        plausible = [place for place, one in enumerate(comparisons) if one.differing < self._config.hopeless]
        if self._stages.patch_verifier:
            self._look_closely([(pairs[place], maps[place].replaced) for place in plausible])
        if self._stages.arbiter:
            self._arbitrate(
                [(views[place], pairs[place].fit.template.ink, maps[place]) for place in plausible]
            )
        for place in plausible:
            comparisons[place] = replace(
                comparisons[place], suspicion=self._weighed(maps[place], pairs[place].fit)
            )
            self._mark_glyphs(comparisons[place].suspicion, views[place], pairs[place].fit.template.ink)
        wider = [place for place in plausible if self._stages.wide_view and pairs[place].reaches_outside()]
        for place, beside in zip(wider, self._look_beside([pairs[place] for place in wider]), strict=True):
            comparisons[place] = replace(comparisons[place], beside=beside)
        return comparisons

    def compare_templates(self, lead: Fit, others: Sequence[Fit]) -> list[Comparison]:
        """In the lead's pose, as all lie on one query."""
        fits = [lead._replace(transform=np.linalg.solve(one.transform, lead.transform)) for one in others]
        inks = [one.template.ink for one in others]
        return self.compare([Pair(ink, halve(ink), fit) for ink, fit in zip(inks, fits, strict=True)])

    def at(self, pair: Pair, templates: Sequence[np.ndarray], places: np.ndarray) -> np.ndarray:
        """For each template's ink, which has the pose of the pair's own, the logit that it differs in each patch."""
        side = self._networks["patch_verifier"].inputs[0].shape[0]
        cuts = [patches.cut_pair(pair.full, pair.fit.transform, one, places, side) for one in templates]
        return self._patch_logits(cuts).reshape(len(templates), -1)

    def _patch_logits(self, cuts: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        inputs = cuts[0] if len(cuts) == 1 else map(np.concatenate, zip(*cuts, strict=True))
        return np.asarray(np.logaddexp.reduce(self._backend.run("patch_verifier", *inputs)[0], axis=1))

    def _mark_glyphs(self, cells: np.ndarray, query: np.ndarray, template: np.ndarray) -> None:
        if self._stages.lone_glyphs:
            for row, column in lone_glyphs(query, template, len(cells), self._glyphs):
                cells[row, column] = max(cells[row, column], self._glyphs.suspicion)

    def _summed(self, fit: Fit, ink: np.ndarray, logits: np.ndarray) -> Comparison:
        template, cells = fit.template.full, fit.template.fine_cells
        visible, characters, differing = sums(logits, ink, template, cells.corners, cells.hessians)
        plausible = differing < self._config.hopeless
        only_frame = plausible and only_frame_agrees(ink, template, fit.hit.similarity, self._lettering)
        suspicion, legible = Maps(*logits).suspicion, legibility(ink, template)
        return Comparison(fit, suspicion, None, visible, legible, characters, differing, only_frame)

    def _look_closely(self, pairs: Sequence[tuple[Pair, np.ndarray]]) -> None:
        """Revise each map of replaced strokes around its peaks, which the patch verifier sees enlarged."""
        config, side = self._config, self._networks["patch_verifier"].inputs[0].shape[0]
        peaks = [
            patches.suspects(cells, pair.fit.template.full, config.patches, config.suspect)
            for pair, cells in pairs
        ]
        cuts = [
            patches.cut_pair(self._cleared(pair), pair.fit.transform, pair.fit.template.ink, found, side)
            for (pair, _), found in zip(pairs, peaks, strict=True)
            if len(found)
        ]
        if cuts:
            logits, start = self._patch_logits(cuts), 0
            for (pair, cells), found in zip(pairs, peaks, strict=True):
                patches.revise(cells, found, logits[start:], config.patch_weight, len(pair.fit.template.ink))
                start += len(found)

    def _arbitrate(self, pairs: Sequence[tuple[np.ndarray, np.ndarray, Maps]]) -> None:
        """Revise the maps of each query and template where they leave the outcome in doubt."""
        size = self._networks["arbiter"].outputs[0].shape[-1]
        doubts = [
            (inks, maps, place)
            for *inks, maps in pairs
            if (place := window.on_doubt(maps.suspicion, size, self._arbitration))
        ]
        cuts = [[window.cut(ink, place, len(maps.added)) for ink in inks] for inks, maps, place in doubts]
        if cuts:
            (logits,) = self._backend.run("arbiter", *map(np.array, zip(*cuts, strict=True)))
            for (_, maps, place), opinion in zip(doubts, logits, strict=True):
                window.revise(maps, place, Maps(*opinion), self._arbitration)

    def _weighed(self, maps: Maps, fit: Fit) -> np.ndarray:
        """The cleaner a pair, the less can wear excuse a stroke. A good fit tells nothing of ink between strokes."""
        config = self._config
        cleanness = max(0, fit.correlation - config.clean_fit) * config.clean_gain
        return np.asarray(np.maximum(maps.replaced + cleanness, maps.added + config.added), np.float32)

    @staticmethod
    def _cleared(pair: Pair) -> np.ndarray:
        template = pair.fit.template
        return (
            template.without_fields(pair.full.copy(), pair.fit.transform)
            if template.has_fields
            else pair.full
        )

    def _look_beside(self, pairs: Sequence[Pair]) -> list[np.ndarray]:
        """A word before or after a line of text lies outside the square around that line."""
        if not pairs:
            return []
        ours = [
            fit.template.without_fields(view(small, fit.transform @ WIDE, len(fit.template.ink)), TO_WIDE)
            for _, small, fit in pairs
        ]
        theirs = [pair.fit.template.wide() for pair in pairs]
        (logits,) = self._backend.run("verifier", stacked(ours), stacked(theirs))
        cells = np.array([Maps(*one).added for one in logits]) + np.float32(self._config.beside)
        border = int(cells.shape[1] * (1 - 1 / WIDE[0, 0]) / 2) + 1
        cells[:, border:-border, border:-border] = NO_SUSPICION
        return list(cells)
