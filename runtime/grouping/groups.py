"""What `group` returns."""

from dataclasses import dataclass
from typing import Literal

from runtime.results import Box

Status = Literal["template", "verified", "apart"]


@dataclass(frozen=True)
class Occurrence:
    file: str
    page: int
    box: Box
    status: Status  # "apart" if it does not verify against its group
    die: int  # 1 if it does; those apart that verify against each other share a higher number
    image: str | None  # within the folder; only templates and those apart are written


@dataclass(frozen=True)
class Group:
    name: str
    known: bool  # whether the name is the gallery's
    occurrences: tuple[Occurrence, ...]
    resembles: str | None  # a group that it nearly joined
    text: tuple[str, ...] | None  # if reading was asked for


@dataclass(frozen=True)
class Grouping:
    groups: tuple[Group, ...]  # largest first
    errors: dict[str, str]  # what could not be read, by file
