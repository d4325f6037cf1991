"""The Python behind each function of sealmatch.h."""

import itertools
import os
import threading
from typing import Any

from runtime.errors import InputError
from runtime.io.page import check_size
from runtime.io.read import Frame
from runtime.recognizer import Recognizer

FORMATS: dict[int, Any] = {0: "gray", 1: "rgb", 2: "bgr"}
DECISIONS = ("unknown", "review", "match")


def export(ffi: Any) -> None:
    # Handles are numbers, not addresses, so one that was closed is an error and not a crash.
    recognizers: dict[int, Recognizer] = {}
    numbers = itertools.count(1)
    failure = threading.local()

    def remember(kind: type, error: BaseException, traceback: object) -> None:
        failure.message = str(error)

    exported = ffi.def_extern(onerror=remember)  # A failed call returns zero.

    def number(handle: Any) -> int:
        return int(ffi.cast("uintptr_t", handle))

    @exported
    def sealmatch_open(gallery: Any, device: Any) -> Any:
        recognizer = Recognizer(
            os.fsdecode(ffi.string(gallery)), ffi.string(device).decode() if device else "auto"
        )
        try:
            recognizer.warm_up()
            recognizer.identify_many([])  # A missing gallery fails here, not at the first frame.
        except BaseException:
            recognizer.close()
            raise
        recognizers[key := next(numbers)] = recognizer
        return ffi.cast("sealmatch *", key)

    @exported
    def sealmatch_identify(handle: Any, frame: Any, seals: Any, capacity: int, found: Any) -> int:
        if not (
            number(handle) in recognizers and frame and frame.pixels and found and (seals or capacity <= 0)
        ):
            raise InputError("the handle is not open, or a pointer is null")
        found[0] = 0
        check_size(frame.width, frame.height)
        row = frame.width * (3 if frame.format else 1)
        pixels = ffi.buffer(frame.pixels, (frame.stride or row) * (frame.height - 1) + row)
        source = Frame(
            pixels,
            frame.width,
            frame.height,
            FORMATS.get(frame.format, frame.format),
            frame.stride,
            frame.dpi,
        )
        results = recognizers[number(handle)].identify(source)
        for place, seal in enumerate(results[: max(0, capacity)]):
            texts = seal.name or "", seal.candidates[0].name if seal.candidates else "", seal.reason
            seals[place] = (
                DECISIONS.index(seal.decision),
                *map(str.encode, texts),
                seal.score,
                seal.angle or 0,
                seal.box,
            )
        found[0] = len(results)
        return 1

    @exported
    def sealmatch_error(message: Any, size: int) -> None:
        if message and size:
            text = getattr(failure, "message", "").encode(errors="replace")[: size - 1] + b"\0"
            ffi.memmove(message, text, len(text))

    @exported
    def sealmatch_close(handle: Any) -> None:
        if recognizer := recognizers.pop(number(handle), None):
            recognizer.close()
