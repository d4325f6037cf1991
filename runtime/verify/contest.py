"""Which runners-up are worth verifying.

Near duplicates share a layout, which fits the query equally well. So two of them are compared only in the
cells that one fits much better than the other, at a fraction of the verifier's cost.
"""

import numpy as np

from runtime.config import Matching
from runtime.imaging.jit import kernel
from runtime.imaging.warp import dark_view
from runtime.register.cells import AREA, CELL, cells_of, pair_sums
from runtime.register.fit import Fit
from runtime.retrieve.hits import Hit
from runtime.verify.case import Case


@kernel
def _correlations(sums: np.ndarray, corners: np.ndarray, means: np.ndarray, norms: np.ndarray) -> np.ndarray:
    correlations = np.empty(len(corners))
    for cell in range(len(corners)):
        total, squares, products = sums[corners[cell, 1] // CELL, corners[cell, 0] // CELL][:3]
        spread = np.sqrt(max(0.0, squares - total * total / AREA)) + 8.0 * CELL
        correlations[cell] = (products - total * means[cell, 0]) / (spread * (norms[cell] + 8.0 * CELL))
    return correlations


def _runners_up(case: Case, config: Matching) -> list[Hit]:
    """The templates that the encoder cannot tell from the leader."""
    (leader,), (first, *hits) = case.by_name().values(), case.hits
    least = first.similarity - config.margin
    if leader.passes:
        return [hit for hit in hits if hit.similarity >= least and hit.entry.name != leader.name]
    if first.similarity >= config.sibling:  # A firm's numbered seals are all one to the encoder.
        return [hit for hit in hits if hit.similarity >= least]
    if leader.resembles:
        return [hit for hit in hits[: config.second_looks] if hit.similarity >= least]
    # Most often it is a stranger, to which every template is about as close.
    least = max(first.similarity - config.stranger_margin, config.stranger_floor)
    return [hit for hit in hits[: config.stranger_looks] if hit.similarity >= least]


class Contest:
    """For a crop whose leader has been verified. The name with the best verdict so far is the holder."""

    def __init__(self, case: Case, config: Matching) -> None:
        self._case, self._config, registration = case, config, case.registration
        near = _runners_up(case, config)
        self._overflows = len({hit.entry.name for hit in near}) >= config.crowd
        least = registration.correlation(case.hits[0]) - config.fit_margin
        fitting = (hit for hit in near[: config.crowd] if registration.correlation(hit) >= least)
        self._fits = [fit for hit in fitting if (fit := registration.exact(hit))]
        self._correlations: dict[int, np.ndarray] = {}
        if self._fits:  # Every template is laid over the query's cells in one pose.
            self._pose, self._side = self._fits[0].transform, len(self._fits[0].template.ink)
            self._cells = cells_of(dark_view(case.query.ink.full, self._pose, self._side))

    def challenger(self) -> Hit | None:
        """The next to verify. One small digit hardly moves a fit, so any that is not plainly worse gets its turn."""
        holder = next(iter(self._case.by_name().values()))
        return self._strongest(-self._config.plainly_worse if holder.resembles else self._config.better)

    def unsettled(self) -> bool:
        """Whether one that fits as well as the holder is left unverified."""
        return self._overflows or self._strongest(-self._config.better) is not None

    def _strongest(self, least: float) -> Hit | None:
        if not self._fits:
            return None
        holder, *rest = self._case.by_name().values()
        if rest and rest[0].passes:  # It is ambiguous already.
            return None
        best = None
        for fit in self._fits:
            entry = fit.hit.entry
            settled = entry.impression in self._case.verdicts or (holder.passes and entry.name == holder.name)
            if not settled and (advantage := self._advantage(fit, holder.comparison.fit)) > least:
                best, least = fit.hit, advantage
        return best

    def _advantage(self, challenger: Fit, holder: Fit) -> float:
        """About a half for each cell that only the challenger fits, less the same for the holder."""
        gaps, noise = self._per_cell(challenger) - self._per_cell(holder), self._config.noise
        return float((gaps - gaps.clip(-noise, noise)).sum())

    def _per_cell(self, fit: Fit) -> np.ndarray:
        key, cells = fit.hit.entry.impression, self._cells
        if key not in self._correlations:
            seen = dark_view(fit.template.ink, np.linalg.solve(fit.transform, self._pose), self._side)
            self._correlations[key] = _correlations(
                pair_sums(seen, cells.padded), cells.corners, cells.means, cells.norms
            )
        return self._correlations[key]
