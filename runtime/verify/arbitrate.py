"""The last look at a doubtful place: its strokes at the scans' own resolution, its word, and the whole seal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runtime.backends import Backend
from runtime.config import Arbitration
from runtime.config import Comparison as Weights
from runtime.imaging.geometry import pixels_to_unit, unit_to_pixels
from runtime.imaging.shrink import halve
from runtime.imaging.warp import in_pixels
from runtime.register.template import WIDE, Template
from runtime.retrieve.align import Aligned
from runtime.verify.pair import Comparison, Pair
from runtime.verify.patches import cut_patches, revise, suspects

STEPS = 0.62, 1.5, 3.8  # pixels of the template to one of each view


class Doubts(NamedTuple):
    """Peaks, as `suspects` gives them: of the template's map, and of the wide view's."""

    within: np.ndarray
    beside: np.ndarray

    @classmethod
    def of(cls, comparison: Comparison, config: Arbitration) -> "Doubts":
        within, beside = (
            np.empty((0, 4))
            if one is None
            else suspects(one, comparison.fit.template.full, config.places, config.least)
            for one in (comparison.suspicion, comparison.beside)
        )
        return cls(within, beside)

    def places(self, side: int) -> np.ndarray:
        """All of them, in the template's pixels."""
        to_template, beside = unit_to_pixels(side) @ WIDE @ pixels_to_unit(side), self.beside.copy()
        beside[:, :2] = beside[:, :2] @ to_template[:2, :2].T + to_template[:2, 2]
        return np.concatenate([self.within, beside])

    def settle(self, comparison: Comparison, logits: np.ndarray, weight: float, side: int) -> None:
        revise(comparison.suspicion, self.within, logits, weight, side)
        if comparison.beside is not None:
            revise(comparison.beside, self.beside, logits[len(self.within) :], weight, side)


class Zoom:
    """An impression at a resolution for each view. `transform` leads from the template to its ink image."""

    def __init__(self, seal: Aligned, transform: np.ndarray, template: Template) -> None:
        sharp, to_sharp = seal.sharp_ink()
        levels = (
            (sharp, to_sharp @ transform),
            (seal.ink.small, transform),
            (halve(seal.ink.small), transform),
        )
        self._levels = [
            (template.without_fields(ink.copy(), to_ink), in_pixels(to_ink, len(template.ink), len(ink)))
            for ink, to_ink in levels
        ]

    def views(self, places: np.ndarray, side: int) -> np.ndarray:
        """Places x views x side x side x 2."""
        scaled = (places * [1, 1, 0, 0] + [0, 0, step, 0] for step in STEPS)
        return np.stack(
            [
                cut_patches(ink, to_ink, one, side)
                for (ink, to_ink), one in zip(self._levels, scaled, strict=True)
            ],
            1,
        )


def arbitrate(
    backend: Backend,
    pairs: Sequence[tuple[Pair, Comparison]],
    side: int,
    config: Arbitration,
    weights: Weights,
) -> None:
    """Revise the peaks of each pair that is neither clearly one die nor clearly two. `side` is that of a view."""
    cases, views = [], []
    for (_, _, fit, scan), comparison in pairs:
        if scan and config.least <= comparison.worst < config.most and (enrolled := fit.template.enrolled):
            doubts = Doubts.of(comparison, config)
            places, seals = (
                doubts.places(len(fit.template.ink)),
                ((scan, fit.transform), (enrolled, enrolled.pose)),
            )
            views.append([Zoom(*seal, fit.template).views(places, side) for seal in seals])
            cases.append((comparison, doubts, len(places)))
    if views:
        logits = backend.run("arbiter", *map(np.concatenate, zip(*views, strict=True)))[0][:, 0]
        for comparison, doubts, count in cases:
            logits[: len(doubts.within)] += weights.cleanness(comparison.fit.correlation)
            doubts.settle(comparison, logits[:count], config.weight, len(comparison.fit.template.ink))
            logits = logits[count:]
