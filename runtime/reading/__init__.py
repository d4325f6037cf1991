"""What a seal says: its ink without the print, its rim unwrapped, and RapidOCR's networks.

None of it is imported until it is asked for.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runtime.reading.config import ReadingConfig
    from runtime.retrieve.align import Aligned


def require() -> None:
    """Raises if the `ocr` extra is missing."""
    from runtime.reading import reader

    reader.networks()


def read_seal(seal: Aligned, config: ReadingConfig) -> tuple[str, ...]:
    from runtime.reading import reader

    return reader.read_seal(seal, config)
