"""Compare impressions with templates stroke by stroke, in batches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.imaging.ink import dark, stacked
from runtime.imaging.shrink import halve
from runtime.imaging.warp import view
from runtime.register.fit import Fit
from runtime.register.template import TO_WIDE, WIDE, Template
from runtime.verify import bold, magnify, patches
from runtime.verify.arbitrate import arbitrate
from runtime.verify.glyphs import lone_glyphs
from runtime.verify.legibility import legibility
from runtime.verify.lettering import only_frame_agrees
from runtime.verify.maps import Maps, sums
from runtime.verify.pair import Comparison, Pair, outside_template


class Comparer:
    def __init__(self, backend: Backend, bundle: Bundle) -> None:
        self._backend, self._networks = backend, bundle.networks
        self._config, self._stages = bundle.config.comparison, bundle.config.stages
        self._lettering, self._glyphs = bundle.config.lettering, bundle.config.glyphs
        self._arbitration, self._bold = bundle.config.arbitration, bundle.config.bold_marks

    def compare(self, pairs: Sequence[Pair]) -> list[Comparison]:
        """The verifier sees each pair whole. A pair that could still match then gets further looks."""
        if not pairs:
            return []
        views, logits = self._whole(pairs)
        maps = [Maps(*one) for one in logits]
        comparisons = [
            self._summed(pair.fit, dark(seen), one)
            for pair, seen, one in zip(pairs, views, logits, strict=True)
        ]
        plausible = [place for place, one in enumerate(comparisons) if one.differing < self._config.hopeless]
        if self._stages.patch_verifier:
            self._look_closely([(pairs[place], maps[place].replaced) for place in plausible])
        for place in plausible:
            comparisons[place] = replace(
                comparisons[place], suspicion=self._weighed(maps[place], pairs[place].fit)
            )
        wider = [place for place in plausible if self._stages.wide_view and pairs[place].reaches_outside()]
        for place, beside in zip(wider, self._look_beside([pairs[place] for place in wider]), strict=True):
            comparisons[place] = replace(comparisons[place], beside=beside)
        if self._stages.arbiter:
            doubtful, side = (
                [(pairs[place], comparisons[place]) for place in plausible],
                self._side("arbiter"),
            )
            arbitrate(self._backend, doubtful, side, self._arbitration, self._config)
        for place in plausible:
            self._mark_glyphs(comparisons[place].suspicion, views[place], pairs[place].fit.template.ink)
            if self._stages.bold_marks and comparisons[place].worst < self._config.refused:
                self._step_back(comparisons[place].suspicion, views[place], pairs[place].fit.template)
            if self._stages.small_print and comparisons[place].worst < self._config.refused:
                comparisons[place] = self._magnified(pairs[place], comparisons[place])
        return comparisons

    def compare_templates(self, lead: Fit, others: Sequence[Fit]) -> list[Comparison]:
        """In the lead's pose, as all lie on one query."""
        fits = [lead._replace(transform=np.linalg.solve(one.transform, lead.transform)) for one in others]
        inks = [one.template.ink for one in others]
        return self.compare([Pair(ink, halve(ink), fit) for ink, fit in zip(inks, fits, strict=True)])

    def at(self, pair: Pair, templates: Sequence[np.ndarray], places: np.ndarray) -> np.ndarray:
        """For each template's ink, which has the pose of the pair's own, the logit that it differs in each patch."""
        side = self._side("patch_verifier")
        cuts = [patches.cut_pair(pair.full, pair.fit.transform, one, places, side) for one in templates]
        return self._patch_logits(cuts).reshape(len(templates), -1)

    def _whole(self, pairs: Sequence[Pair]) -> tuple[list[np.ndarray], np.ndarray]:
        """Each impression in its template's pose, and the verifier's logits."""
        views = [
            fit.template.without_fields(view(full, fit.transform, len(fit.template.ink)))
            for full, _, fit, _ in pairs
        ]
        templates = stacked([pair.fit.template.ink for pair in pairs])
        return views, self._backend.run("verifier", stacked(views), templates)[0]

    def _side(self, network: str) -> int:
        return self._networks[network].inputs[0].shape[-2]

    def _patch_logits(self, cuts: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        inputs = cuts[0] if len(cuts) == 1 else map(np.concatenate, zip(*cuts, strict=True))
        return np.asarray(np.logaddexp.reduce(self._backend.run("patch_verifier", *inputs)[0], axis=1))

    def _mark_glyphs(self, cells: np.ndarray, query: np.ndarray, template: np.ndarray) -> None:
        if self._stages.lone_glyphs:
            for row, column in lone_glyphs(query, template, len(cells), self._glyphs):
                cells[row, column] = max(cells[row, column], self._glyphs.suspicion)

    def _step_back(self, cells: np.ndarray, query: np.ndarray, template: Template) -> None:
        config, breadth = self._bold, bold.breadth(template.half)
        if max(breadth, bold.breadth(dark(halve(query)))) > config.solid:
            pieces = bold.lone_pieces(query, template.ink, len(cells), config)
            cells[pieces] = np.maximum(cells[pieces], config.suspicion)
        if breadth > config.breadth:
            (logits,) = self._backend.run(
                "verifier", bold.reduced(query)[None], bold.reduced(template.ink)[None]
            )
            np.maximum(cells, bold.restored(Maps(*logits[0]).replaced) + config.reduced, out=cells)

    def _summed(self, fit: Fit, ink: np.ndarray, logits: np.ndarray) -> Comparison:
        template, cells = fit.template.full, fit.template.fine_cells
        visible, characters, differing = sums(logits, ink, template, cells.corners, cells.hessians)
        plausible = differing < self._config.hopeless
        only_frame = plausible and only_frame_agrees(ink, template, fit.hit.similarity, self._lettering)
        suspicion, legible = Maps(*logits).suspicion, legibility(ink, template)
        return Comparison(fit, suspicion, None, visible, legible, characters, differing, only_frame)

    def _look_closely(self, pairs: Sequence[tuple[Pair, np.ndarray]]) -> None:
        """Revise each map of replaced strokes around its peaks, which the patch verifier sees enlarged."""
        config, side = self._config, self._side("patch_verifier")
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

    def _magnified(self, pair: Pair, comparison: Comparison) -> Comparison:
        """With the strokes that are replaced or missing in its small print."""
        template = pair.fit.template
        if not (len(template.small_print) and pair.scan and template.enrolled):
            return comparison
        tiles = magnify.tiles(pair.scan, template.enrolled, pair.fit)
        maps = [Maps(*one) for one in self._whole(tiles)[1]]
        self._look_closely([(tile, one.replaced) for tile, one in zip(tiles, maps, strict=True)])
        return magnify.marked(comparison, tiles, maps, self._config)

    def _weighed(self, maps: Maps, fit: Fit) -> np.ndarray:
        """A good fit tells nothing of ink between strokes."""
        replaced = maps.replaced + self._config.cleanness(fit.correlation)
        return np.asarray(np.maximum(replaced, maps.added + self._config.added), np.float32)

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
            for _, small, fit, _ in pairs
        ]
        theirs = [pair.fit.template.wide() for pair in pairs]
        (logits,) = self._backend.run("verifier", stacked(ours), stacked(theirs))
        cells = np.array([Maps(*one).added for one in logits]) + np.float32(self._config.beside)
        return list(map(outside_template, cells))
