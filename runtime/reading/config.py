"""The tuned numbers of reading."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadingConfig:
    sure_character: float = 0.5  # Characters read with less confidence do not show where a rim's line runs.
    rim_line: float = 0.7  # the least confidence of a rim's longest line
    other_line: float = 0.82  # and of any other
    gap: float = 1.7  # A line ends at a blank so many times as wide as those between its characters.
