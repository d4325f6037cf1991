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
    text: tuple[str, ...] | None = None  # its lines, if reading was asked for

    def to_dict(self) -> dict[str, Any]:
        fields = vars(self) | {
            "box": list(self.box),
            "unchecked": list(self.unchecked),
            "candidates": [dict(vars(one)) for one in self.candidates],
        }
        del fields["evidence"], fields["text"]
        if self.text is not None:
            fields["text"] = list(self.text)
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
    unverified: tuple[str, ...] = ()  # the claimed names that failed
    sha256: str | None = None  # of the file
    threshold: float | None = None
    revision: int | None = None  # of the gallery

    def __bool__(self) -> bool:
        """So that `if result:` cannot wave a forgery through, nor a file that nothing was claimed of."""
        return self.verified is True

    def to_dict(self) -> dict[str, Any]:
        fields = vars(self) | {
            "seals": [seal.to_dict() for seal in self.seals],
            "unverified": list(self.unverified),
        }
        del fields["previews"]
        if self.verified is None:
            del fields["verified"], fields["unverified"]
        return fields


@dataclass(frozen=True)
class Enrollment:
    name: str
    added: int  # impressions that the name did not have before
    warnings: tuple[str, ...]
    impressions: tuple[int, ...] = ()  # the id of each source
    erased: int = 0  # impressions that were replaced


Enrolment = Enrollment  # The manual has both spellings.
