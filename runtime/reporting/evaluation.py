"""Rates on labelled scans, and a threshold fitted to them."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass

from runtime.gallery.store import normalized
from runtime.results import Seal


@dataclass(frozen=True)
class Outcome:
    truth: str | None  # None for a stranger
    nearest: str | None
    decision: str
    score: float

    @property
    def right(self) -> bool:
        return self.truth is not None and self.nearest == self.truth


def outcome(label: str, enrolled: Container[str], seals: Sequence[Seal]) -> Outcome:
    """A scan is judged by its best-scoring seal."""
    truth = normalized(label) if normalized(label) in enrolled else None
    best = max(seals, key=lambda seal: seal.score, default=None)
    if best is None or not best.candidates:
        return Outcome(truth, None, "unknown", 0)
    return Outcome(truth, best.candidates[0].name, best.decision, best.score)


@dataclass(frozen=True)
class Summary:
    scans: int
    strangers: int
    top1: float | None  # of the genuine scans
    match_rate: float | None  # of the genuine scans
    false_match_rate: float  # of all scans
    review_rate: float  # of all scans
    target_false_match_rate: float
    threshold: float
    match_rate_at_threshold: float | None
    enough_strangers: bool

    def lines(self) -> list[str]:
        def percent(share: float | None) -> str:
            return "n/a" if share is None else f"{share:.1%}"

        lines = [
            f"scans             {self.scans} ({self.strangers} of seals that are not enrolled)",
            f"top-1 accuracy    {percent(self.top1)}",
            f"genuine matched   {percent(self.match_rate)}",
            f"false matches     {self.false_match_rate:.2%}",
            f"sent to review    {self.review_rate:.1%}",
            f"--threshold {self.threshold:g} keeps false matches within {self.target_false_match_rate:.2%} here; "
            f"{percent(self.match_rate_at_threshold)} of genuine scans reach it",
        ]
        if not self.enough_strangers:
            needed = _strangers_needed(self.target_false_match_rate)
            lines.append(
                f"showing that rate takes {needed} scans of strangers, so no lower threshold is offered"
            )
        return lines


def _strangers_needed(rate: float) -> int:
    return math.ceil(3 / rate)  # No fault in so many trials bounds the rate with 95% confidence.


def summarise(outcomes: Sequence[Outcome], target: float, threshold_in_use: float) -> Summary:
    genuine = [one for one in outcomes if one.truth is not None]
    strangers = len(outcomes) - len(genuine)
    enough = strangers >= _strangers_needed(target)
    wrong = sorted((one.score for one in outcomes if not one.right), reverse=True)
    allowed = int(target * len(outcomes))
    threshold = max(
        0.5 if enough else threshold_in_use, *(score + 1e-4 for score in wrong[allowed : allowed + 1]), 0
    )
    threshold = min(1.0, round(threshold, 4))

    def of_genuine(count: int) -> float | None:
        return count / len(genuine) if genuine else None

    return Summary(
        len(outcomes),
        strangers,
        of_genuine(sum(one.right for one in genuine)),
        of_genuine(sum(one.right and one.decision == "match" for one in genuine)),
        sum(one.decision == "match" and not one.right for one in outcomes) / len(outcomes),
        sum(one.decision == "review" for one in outcomes) / len(outcomes),
        target,
        threshold,
        of_genuine(sum(one.right and one.score >= threshold for one in genuine)),
        enough,
    )
