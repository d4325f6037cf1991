"""Which runners-up are worth verifying.

Near duplicates share a layout, which fits the query equally well. So two of them are compared only in the
cells that one fits much better than the other, at a fraction of the verifier's cost.
"""

import numpy as np

from runtime.config import Matching
from runtime.gallery.table import RANKED
from runtime.imaging.jit import kernel
from runtime.imaging.warp import dark_view
from runtime.register.cells import AREA, CELL, Cells, cells_of, pair_sums
from runtime.register.fit import Fit
from runtime.retrieve.hits import Hit
from runtime.verify.case import Case
from runtime.verify.score import Verdict

BACKGROUND = 8  # Names from this rank on show how similar the layout alone makes a seal.


@kernel
def _correlations(sums: np.ndarray, corners: np.ndarray, means: np.ndarray, norms: np.ndarray) -> np.ndarray:
    correlations = np.empty(len(corners))
    for cell in range(len(corners)):
        total, squares, products = sums[corners[cell, 1] // CELL, corners[cell, 0] // CELL][:3]
        spread = np.sqrt(max(0.0, squares - total * total / AREA)) + 8.0 * CELL
        correlations[cell] = (products - total * means[cell, 0]) / (spread * (norms[cell] + 8.0 * CELL))
    return correlations


class Contest:
    """For a crop whose leader has been verified. The name with the best verdict so far is the holder."""

    def __init__(self, case: Case, config: Matching) -> None:
        self._case, self._config, self._registration = case, config, case.registration
        self._leader = next(iter(case.verdicts.values())).comparison.fit
        self._correlations: dict[int, np.ndarray] = {}
        self._cells: Cells | None = None
        names = list({hit.entry.name: None for hit in case.hits})
        rest = [hit.similarity for hit in case.hits if hit.entry.name in names[BACKGROUND:]]
        self._prominent = min(config.sibling, (rest[0] if rest else 1) + config.stands_out)

    def challenger(self) -> Hit | None:
        """The next to verify. One small digit hardly moves a fit, so any that is not plainly worse gets its turn."""
        config, (holder, *others) = self._config, self._case.by_name().values()
        if holder.resembles or self._case.hits[0].similarity >= self._prominent:
            return self._strongest(holder, -config.plainly_worse) or self._worn_look_alike(holder)
        return self._strongest(holder, config.plainly_better) if len(others) < config.stranger_looks else None

    def unsettled(self) -> bool:
        """Whether a name passes, and one that may fit as well is left unverified."""
        holder, hits = next(iter(self._case.by_name().values())), self._case.hits
        if not holder.passes:
            return False
        least = holder.comparison.fit.hit.similarity - self._config.crowd
        overflows = sum(hit.similarity >= least for hit in hits) >= RANKED
        return overflows or self._strongest(holder, -self._config.better) is not None

    def _runners_up(self, holder: Verdict) -> list[Hit]:
        """The templates that the encoder cannot tell from the leader."""
        config, (first, *hits) = self._config, self._case.hits
        least = first.similarity - config.margin
        if holder.passes:
            # In a family of look-alikes, a doubtful pass may be the wrong one's.
            wary = holder.score < config.doubtful and len(self._case.by_name()) > 1
            own = holder.comparison.fit.hit.similarity
            least = min(least, own - (config.wary_margin if wary else config.crowd))
        elif first.similarity >= self._prominent:  # A firm's numbered seals are all one to the encoder.
            least = least if holder.resembles else max(least, self._prominent - config.stranger_margin)
        elif holder.resembles:
            hits = hits[: config.second_looks]
        else:  # Most often it is a stranger, to which every template is about as close. So is a covered seal.
            least = first.similarity - config.stranger_margin
            legible = self._leader.correlation >= config.legible_fit
            looks = config.stranger_looks if legible else config.second_looks
            hits = hits[:looks] if self._registration.correlation(first) >= config.layout_fit else []
        return [hit for hit in hits if hit.similarity >= least and self._is_open(hit, holder)]

    def _is_open(self, hit: Hit, holder: Verdict) -> bool:
        entry = hit.entry
        return entry.impression not in self._case.verdicts and not (
            holder.passes and entry.name == holder.name
        )

    def _strongest(self, holder: Verdict, least: float) -> Hit | None:
        registration, best = self._registration, None
        slack = self._config.fit_margin if least <= 0 else self._config.stranger_slack
        for hit in self._runners_up(holder):
            fitting = registration.correlation(hit) >= registration.correlation(self._leader.hit) - slack
            fit = registration.exact(hit) if fitting else None
            if fit and (advantage := self._advantage(fit, holder.comparison.fit)) > least:
                best, least = hit, advantage
        return best

    def _worn_look_alike(self, holder: Verdict) -> Hit | None:
        """A worn template fits worse in every cell, even if it is the right one. The encoder forgives most of that."""
        config, own = self._config, holder.comparison.fit.hit
        if not holder.passes:
            return None
        margin = config.margin if holder.score >= config.sure else config.worn_margin
        others = [hit for hit in self._case.hits if hit.entry.name != holder.name]
        for hit in others[: config.worn_looks]:
            if (gap := own.similarity - hit.similarity) <= margin and self._is_open(hit, holder):
                fit = self._registration.correlation(hit)
                if (
                    fit >= config.layout_fit
                    and self._registration.correlation(own) - fit >= config.wear * gap
                ):
                    return hit
        return None

    def _advantage(self, challenger: Fit, holder: Fit) -> float:
        """About a half for each cell that only the challenger fits, less the same for the holder."""
        gaps, noise = self._per_cell(challenger) - self._per_cell(holder), self._config.noise
        return float((gaps - gaps.clip(-noise, noise)).sum())

    def _per_cell(self, fit: Fit) -> np.ndarray:
        """Every template is laid over the query's cells in the leader's pose."""
        key, pose, side = fit.hit.entry.impression, self._leader.transform, len(fit.template.ink)
        cells = self._cells = self._cells or cells_of(dark_view(self._case.query.ink.full, pose, side))
        if key not in self._correlations:
            seen = dark_view(fit.template.ink, np.linalg.solve(fit.transform, pose), side)
            self._correlations[key] = _correlations(
                pair_sums(seen, cells.padded), cells.corners, cells.means, cells.norms
            )
        return self._correlations[key]
