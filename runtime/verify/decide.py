"""From verdicts to a decision and its reason."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from runtime.config import Thresholds
from runtime.results import Candidate, Decision
from runtime.verify.score import Verdict


class Ruling(NamedTuple):
    decision: Decision
    code: str
    reason: str


UNKNOWN = Ruling("unknown", "no_resemblance", "no enrolled seal resembles it")


def decide_unverified(candidates: Sequence[Candidate], thresholds: Thresholds) -> Ruling:
    if not candidates or candidates[0].score < thresholds.review:
        return UNKNOWN
    return Ruling(
        "review", "unverifiable", f"resembles {candidates[0].name}, but this model cannot verify strokes"
    )


def rivals(best: Verdict, other: Verdict, thresholds: Thresholds) -> bool:
    """Where wear hides what tells two seals apart, one may scrape past the threshold and the other just miss it."""
    return other.passes or other.tied or other.score > max(thresholds.rival, best.score - thresholds.lead)


def first_rival(verdicts: Sequence[Verdict], thresholds: Thresholds) -> Verdict | None:
    """To the first of them."""
    return next((other for other in verdicts[1:] if rivals(verdicts[0], other, thresholds)), None)


def decide(
    verdicts: Sequence[Verdict], sizes: Sequence[float], crowded: bool, thresholds: Thresholds
) -> Ruling:
    """`verdicts` has one for each name, best first. `sizes` are the first's greatest and least stretch, if known."""
    if not verdicts or not verdicts[0].resembles:
        if verdicts and verdicts[0].same_layout > 0.5:
            return Ruling(
                "unknown", "other_lettering", "it has the layout of an enrolled seal, and other lettering"
            )
        return UNKNOWN
    best, name = verdicts[0], verdicts[0].name
    if not best.passes:
        return Ruling("review", *_fault(best, thresholds))
    if rival := first_rival(verdicts, thresholds):
        return Ruling("review", "ambiguous", f"cannot tell {name} from {rival.name}")
    if crowded:
        return Ruling("review", "crowded", f"too many enrolled seals resemble {name} to rule them all out")
    size = max(sizes, key=lambda ratio: abs(math.log(ratio)), default=1)
    if abs(math.log(size)) > thresholds.size:
        return Ruling(
            "review", "wrong_size", f"wrong size: it measures {size:.0%} of {name} in one direction"
        )
    return Ruling("match", "agrees", f"the strokes agree with {name}")


def _fault(verdict: Verdict, thresholds: Thresholds) -> tuple[str, str]:
    comparison, name = verdict.comparison, verdict.name
    if comparison.visible < thresholds.visible:
        return (
            "too_little_ink",
            f"too little ink: only {comparison.visible:.0%} of {name} shows in both impressions",
        )
    if comparison.legible < thresholds.legible:
        return "too_much_ink", f"too much ink: resembles {name}, but the strokes have run together"
    if comparison.only_frame:
        return "differs", f"resembles {name} in outline, but its lettering does not agree"
    if comparison.worst > 0:
        return "differs", f"resembles {name}, but some strokes differ"
    return "unclear", f"resembles {name}, but its strokes cannot be confirmed"
