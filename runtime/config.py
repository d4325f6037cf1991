"""Every tuned number. The export writes them into a bundle's manifest, from which the runtime reads them."""

from dataclasses import dataclass, field, is_dataclass
from typing import Any, TypeVar, get_type_hints

from runtime.detect.config import DetectionConfig
from runtime.grouping.config import GroupingConfig
from runtime.reading.config import ReadingConfig

Section = TypeVar("Section")


@dataclass(frozen=True)
class Thresholds:
    """See docs/decisions.md."""

    match: float = 0.78  # the least score of a match
    review: float = 0.3  # the least score of a seal that resembles a template
    visible: float = 0.7  # the least share of the seal that both impressions must show
    legible: float = 0.5  # the least share of the gaps between strokes that must be open
    agreement: float = 0.85  # the least share of the visible lettering that must agree
    lettering: tuple[float, ...] = (0.4, 0.66)
    size: float = 0.06  # the most that the physical size may differ, as a share


@dataclass(frozen=True)
class Config:
    detection: DetectionConfig = field(default_factory=DetectionConfig)
    thresholds: Thresholds = field(default_factory=Thresholds)
    grouping: GroupingConfig = field(default_factory=GroupingConfig)
    reading: ReadingConfig = field(default_factory=ReadingConfig)


def read_config(section: type[Section], values: dict[str, Any]) -> Section:
    """From its JSON. A name that the section lacks is an error, so a typo is never swallowed."""
    kinds = get_type_hints(section)
    return section(
        **{
            name: read_config(kinds[name], value) if is_dataclass(kinds[name]) else value
            for name, value in values.items()
        }
    )
