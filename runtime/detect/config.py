"""The tuned numbers of detection."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DetectionConfig:
    confidence: float = 0.58  # the least of a box on a page
    # The detector's logits that divide sure and likely pages, the unclear, and sure crops.
    close_up: tuple[float, ...] = (-10.5, -6, -2, 2)
