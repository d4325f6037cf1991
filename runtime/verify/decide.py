"""From comparisons to scores, and from scores to a decision and its reason."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from runtime.bundle import Bundle
from runtime.config import Thresholds
from runtime.results import Candidate, Decision
from runtime.verify.compare import Comparison
from runtime.verify.lettering import only_frame_agrees

UNKNOWN: tuple[Decision, str, str] = "unknown", "no_resemblance", "no enrolled seal resembles it"


def clues(comparison: Comparison) -> list[float]:
    """What the calibration weighs, after a constant 1."""
    worst_patch = min(10, max([-4, *comparison.patches[:, 3].tolist()]))
    # A change too large for a patch to show is plain to the verifier, in several cells.
    worst_cells = [min(10, max(-6, logit)) for logit in np.sort(comparison.differs, axis=None)[-4:].tolist()]
    fit = comparison.fit
    whole = [comparison.agreement, comparison.visible, fit.correlation, fit.hit.similarity]
    return [1, worst_patch, max(0, sum(worst_cells) / 4 - 1), *whole]


def likeness(comparison: Comparison) -> float:
    """How much the two look alike, from 0 to 1. A good forgery is as high as the original."""
    return (max(0, comparison.fit.hit.similarity) + comparison.fit.correlation) / 2


def veto(comparison: Comparison, thresholds: Thresholds) -> str | None:
    """A reason against a match that no calibration may outweigh."""
    name = comparison.fit.hit.entry.name
    if comparison.visible < thresholds.visible:
        return f"too little ink: only {comparison.visible:.0%} of {name} shows in both impressions"
    if comparison.legible < thresholds.legible:
        return f"too much ink: resembles {name}, but the strokes have run together"
    if comparison.agreement < thresholds.agreement:
        return f"resembles {name}, but many strokes differ"
    fit = comparison.fit
    if only_frame_agrees(
        comparison.registered[..., 0], fit.template.full, fit.hit.similarity, thresholds.lettering
    ):
        return f"resembles {name} in outline, but its lettering does not agree"
    return None


def score(comparison: Comparison, bundle: Bundle) -> float:
    """Near 1, the chance of one die. Below a half, it still ranks look-alikes above strangers.

    The two chances multiply, so that neither can make up for the other: a forgery has the right
    layout, and a sparse stranger may cross none of the template's strokes.
    """
    found = clues(comparison)
    logits = (sum(map(operator.mul, weights, found)) for weights in bundle.settings["calibration"])
    same_layout, same_die_if_so = (0.5 + 0.5 * math.tanh(logit / 2) for logit in logits)
    same_die = same_layout * same_die_if_so * (0.1 if veto(comparison, bundle.config.thresholds) else 1)
    return float(same_die + (1 - same_die) * (same_layout + likeness(comparison)) / 4)


def in_order(
    scored: Sequence[tuple[float, Comparison]], thresholds: Thresholds
) -> list[tuple[float, Comparison]]:
    """Best first. Among names that all pass, wear moves the score, so the encoder's similarity counts too."""
    return sorted(
        scored, key=lambda pair: -pair[0] - 1.5 * pair[1].fit.hit.similarity * (pair[0] >= thresholds.match)
    )


def decide_unverified(candidates: Sequence[Candidate], thresholds: Thresholds) -> tuple[Decision, str, str]:
    if not candidates or candidates[0].score < thresholds.review:
        return UNKNOWN
    return "review", "unverifiable", f"resembles {candidates[0].name}, but this model cannot verify strokes"


def decide(
    scored: Sequence[tuple[float, Comparison]],
    size_ratio: float | None,
    crowded: bool,
    thresholds: Thresholds,
) -> tuple[Decision, str, str]:
    """`scored` has each name's best comparison, best first. `crowded` means that rivals went unchecked."""
    if not scored or scored[0][0] < thresholds.review:
        return UNKNOWN
    best_score, best = scored[0]
    name = best.fit.hit.entry.name
    if fault := veto(best, thresholds):
        return "review", "differs", fault
    if best_score < thresholds.match:
        if best.marked.any():
            return "review", "differs", f"resembles {name}, but some strokes differ"
        return "review", "unclear", f"resembles {name}, but is too unclear to confirm"
    if len(scored) > 1 and scored[1][0] >= thresholds.match:
        return "review", "ambiguous", f"cannot tell {name} from {scored[1][1].fit.hit.entry.name}"
    if crowded:
        return "review", "crowded", f"too many enrolled seals resemble {name} to rule them all out"
    if size_ratio and abs(math.log(size_ratio)) > thresholds.size:
        return "review", "wrong_size", f"wrong size: it measures {size_ratio:.0%} of {name}"
    return "match", "agrees", f"the strokes agree with {name}"
