"""The structs of sealmatch.h, to and from the runtime's own types."""

import json
from typing import Any

import numpy as np

from runtime.errors import InputError
from runtime.io.arrays import FRAME_BITS, Frame
from runtime.io.page import check_size
from runtime.io.read import Source
from runtime.reporting.evidence import Evidence
from runtime.results import Result, Seal

FORMATS: dict[int, Any] = dict(enumerate(("gray", "rgb", "bgr", "bgra", "black1", "white1")))
DECISIONS = ("unknown", "review", "match")


def frame_of(ffi: Any, frame: Any, bottom_up: bool = False, dpi_down: float | None = None) -> Frame:
    if not (frame and frame.pixels):
        raise InputError("the frame or its pixels are null")
    if frame.format not in FORMATS:
        raise InputError(f"{frame.format} is not a sealmatch_format")
    check_size(frame.width, frame.height)
    kind = FORMATS[frame.format]
    row = -(-frame.width * FRAME_BITS[kind] // 8)
    if frame.stride >= 1 << 31:
        raise InputError("a stride cannot be negative: pass the first row in memory, and set bottom_up")
    pixels = ffi.buffer(frame.pixels, (frame.stride or row) * (frame.height - 1) + row)
    return Frame(
        pixels,
        frame.width,
        frame.height,
        kind,
        frame.stride,
        frame.dpi,
        dpi_down=dpi_down,
        bottom_up=bottom_up,
    )


def source_of(ffi: Any, scan: Any) -> Source:
    if not scan:
        raise InputError("the scan is null")
    if scan.file:
        return bytes(ffi.buffer(scan.file, scan.file_size))
    return frame_of(ffi, scan.frame, bool(scan.bottom_up), scan.dpi_down or None)


def seal_fields(seal: Seal) -> dict[str, Any]:
    """What a sealmatch_seal and a sealmatch_finding share."""
    return {
        "decision": DECISIONS.index(seal.decision),
        "name": (seal.name or "").encode(),
        "nearest": seal.candidates[0].name.encode() if seal.candidates else b"",
        "reason": seal.reason.encode(),
        "score": seal.score,
        "angle": seal.angle or 0,
        "box": seal.box,
    }


class HeldResult:
    """A sealmatch_result, and the memory that it points to."""

    def __init__(self, ffi: Any, result: Result) -> None:
        self._ffi = ffi
        self._memory: list[object] = []
        seals = self._new("sealmatch_finding *[]", [self._finding(seal) for seal in result.seals])
        text = self._new("char[]", json.dumps(result.to_dict()).encode())
        self.pointer = self._new("sealmatch_result *", {"count": len(seals), "seals": seals, "json": text})

    def _new(self, kind: str, value: object) -> Any:
        self._memory.append(pointer := self._ffi.new(kind, value))
        return pointer

    def _finding(self, seal: Seal) -> Any:
        fields = seal_fields(seal) | {"code": seal.code.encode(), "page": seal.page}
        fields |= {
            name: self._new("char[]", text) for name, text in fields.items() if isinstance(text, bytes)
        }
        if seal.evidence:
            fields["evidence"] = self._evidence(seal.evidence)
        return self._new("sealmatch_finding *", fields)

    def _evidence(self, evidence: Evidence) -> Any:
        fields = {
            "impression": self._picture(evidence.impression),
            "enrolled": self._picture(evidence.template),
            "overlay": self._picture(evidence.overlay),
            "region_count": len(evidence.regions),
            "regions": self._new("int[][4]", evidence.regions),
        }
        return self._new("sealmatch_evidence *", fields)

    def _picture(self, image: np.ndarray) -> dict[str, Any]:
        height, width, channels = image.shape
        self._memory.append(pixels := self._ffi.from_buffer("unsigned char[]", np.ascontiguousarray(image)))
        bgr = list(FORMATS.values()).index("bgr")
        return {"pixels": pixels, "width": width, "height": height, "stride": width * channels, "format": bgr}
