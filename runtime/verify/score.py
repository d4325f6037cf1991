"""From a comparison to calibrated chances, and a score."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from runtime.config import Config, Thresholds
from runtime.verify.pair import Comparison


class Verdict(NamedTuple):
    comparison: Comparison
    score: float
    same_layout: float  # the chance of it
    passes: bool
    resembles: bool  # It could be the enrolled seal, or an imitation of it.
    tied: bool = False  # The scan hides all that tells it from a name that passes.

    @property
    def name(self) -> str:
        return self.comparison.fit.hit.entry.name


def features(comparison: Comparison) -> dict[str, float]:
    """What the calibration weighs."""
    return {
        "constant": 1,
        "worst_place": min(10, max(-5, comparison.worst)),
        "differing": math.log1p(comparison.differing),
        "characters": math.log1p(comparison.characters),
        "visible": comparison.visible,
        "correlation": comparison.fit.correlation,
        "similarity": comparison.fit.hit.similarity,
    }


def _chance(weights: Mapping[str, float], found: Mapping[str, float]) -> float:
    return 0.5 + 0.5 * math.tanh(sum(weight * found[name] for name, weight in weights.items()) / 2)


def is_readable(comparison: Comparison, thresholds: Thresholds) -> bool:
    return comparison.visible >= thresholds.visible and comparison.legible >= thresholds.legible


def judge(comparison: Comparison, config: Config) -> Verdict:
    """Near 1, the score is the chance of one die. Below a half, it ranks imitations above strangers.

    The chances multiply, so that none can make up for another: a forgery has the right layout, and
    a sparse stranger may cross none of the template's strokes.
    """
    found, calibration, thresholds = features(comparison), config.calibration, config.thresholds
    same_layout = _chance(calibration.same_layout, found)
    resemblance = same_layout * _chance(calibration.same_wording, found)
    readable = is_readable(comparison, thresholds) and not comparison.only_frame
    same_die = same_layout * _chance(calibration.same_die, found) * (1 if readable else 0.1)
    score = same_die + (1 - same_die) * resemblance / 2
    return Verdict(
        comparison, score, same_layout, readable and score >= thresholds.match, score >= thresholds.review
    )
