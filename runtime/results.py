"""What callers get back. The JSON of a result is the same from every interface."""

from dataclasses import dataclass, field
from typing import Any, Literal

from runtime.reporting.evidence import Evidence, Preview

Box = tuple[int, int, int, int]
Decision = Literal["match", "review", "unknown"]


@dataclass(frozen=True)
class Candidate:
    name: str
    score: float


@dataclass(frozen=True)
class Seal:
    """One seal on a page. `angle` and `evidence` refer to the first candidate."""

    page: int
    box: Box
    angle: float | None
    decision: Decision
    name: str | None
    score: float
    reason: str
    candidates: tuple[Candidate, ...]
    code: str  # the reason, in a word that does not change
    impression: int | None  # the id of the enrolled impression that it matches or resembles
    unchecked: tuple[str, ...]  # checks that could not be made
    evidence: Evidence | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        fields = vars(self) | {
            "box": list(self.box),
            "unchecked": list(self.unchecked),
            "candidates": [dict(vars(one)) for one in self.candidates],
        }
        del fields["evidence"]
        return fields


@dataclass(frozen=True)
class Result:
    """One file: its seals, and what could not be read. `verified` answers a claimed name."""

    file: str | None
    error: str | None
    seals: tuple[Seal, ...]
    pages: int
    model: str
    verified: bool | None = None
    previews: tuple[Preview, ...] = field(default=(), repr=False, compare=False)

    def __bool__(self) -> bool:
        """So that `if recognizer.verify(...)` cannot wave a forgery through."""
        return self.verified is not False

    def to_dict(self) -> dict[str, Any]:
        fields = vars(self) | {"seals": [seal.to_dict() for seal in self.seals]}
        del fields["previews"]
        if self.verified is None:
            del fields["verified"]
        return fields


@dataclass(frozen=True)
class Enrollment:
    name: str
    added: int  # impressions that the name did not have before
    warnings: tuple[str, ...]


Enrolment = Enrollment  # The manual has both spellings.
