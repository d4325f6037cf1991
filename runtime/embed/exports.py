"""The Python behind each function of sealmatch.h."""

import itertools
import os
import threading
from typing import Any

from runtime.embed.structs import HeldResult, frame_of, seal_fields, source_of
from runtime.errors import InputError
from runtime.recognizer import Recognizer
from runtime.results import Result

EVIDENCE, ALL_MARKS = 1, 2


def export(ffi: Any) -> None:
    # Handles are numbers, not addresses, so one that was closed is an error and not a crash.
    recognizers: dict[int, Recognizer] = {}
    results: dict[int, HeldResult] = {}
    numbers = itertools.count(1)
    failure = threading.local()

    def remember(kind: type, error: BaseException, traceback: object) -> None:
        failure.message = str(error)

    exported = ffi.def_extern(onerror=remember)  # A failed call returns zero.

    def number(pointer: Any) -> int:
        return int(ffi.cast("uintptr_t", pointer))

    def opened(handle: Any) -> Recognizer:
        if number(handle) not in recognizers:
            raise InputError("the handle is not open")
        return recognizers[number(handle)]

    def text(pointer: Any) -> str:
        if not pointer:
            raise InputError("a name or path is null")
        return os.fsdecode(ffi.string(pointer))

    def copy(message: str, buffer: Any, size: int) -> None:
        if buffer and size:
            whole = message.encode(errors="replace")[: size - 1].decode(errors="ignore").encode() + b"\0"
            ffi.memmove(buffer, whole, len(whole))

    def examine(handle: Any, scan: Any, flags: int, **claims: Any) -> Result:
        asked: dict[str, Any] = {"evidence": bool(flags & EVIDENCE), "all_marks": bool(flags & ALL_MARKS)}
        (result,) = opened(handle).identify_many([source_of(ffi, scan)], **asked, **claims)
        if result.error:
            raise InputError(result.error)
        return result

    def hold(result: Result) -> Any:
        held = HeldResult(ffi, result)
        results[number(held.pointer)] = held
        return held.pointer

    @exported
    def sealmatch_open(gallery: Any, device: Any) -> Any:
        return sealmatch_open_with(gallery, ffi.new("sealmatch_settings *", {"device": device}))

    @exported
    def sealmatch_open_with(gallery: Any, settings: Any) -> Any:
        settings = settings or ffi.new("sealmatch_settings *")
        recognizer = Recognizer(
            text(gallery),
            text(settings.device) if settings.device else "auto",
            model=text(settings.model) if settings.model else None,
            threshold=settings.threshold or None,
        )
        try:
            if not settings.create:
                recognizer.identify_many([])  # A missing gallery fails here, not at the first frame.
            recognizer.warm_up()
        except BaseException:
            recognizer.close()
            raise
        recognizers[key := next(numbers)] = recognizer
        return ffi.cast("sealmatch *", key)

    @exported
    def sealmatch_identify(handle: Any, frame: Any, seals: Any, capacity: int, found: Any) -> int:
        if not found or (capacity > 0 and not seals):
            raise InputError("`seals` or `found` is null")
        found[0] = 0
        identified = opened(handle).identify(frame_of(ffi, frame))
        for place, seal in enumerate(identified[: max(0, capacity)]):
            seals[place] = seal_fields(seal)
        found[0] = len(identified)
        return 1

    @exported
    def sealmatch_examine(handle: Any, scan: Any, flags: int) -> Any:
        return hold(examine(handle, scan, flags))

    @exported
    def sealmatch_verify(handle: Any, names: Any, count: int, scan: Any, flags: int, answer: Any) -> int:
        if answer:
            answer[0] = ffi.NULL
        if not names or count < 1:
            raise InputError("there is no name to verify")
        claim, *also = map(text, names[0:count])
        result = examine(handle, scan, flags, claim=claim, also=also)
        if answer:
            answer[0] = hold(result)
        if not result.verified:
            failure.message = f"not verified: {', '.join(result.unverified)}"
        return int(result.verified is True)

    @exported
    def sealmatch_free(result: Any) -> None:
        results.pop(number(result), None)

    @exported
    def sealmatch_enroll(handle: Any, name: Any, scan: Any, how: Any, warnings: Any, size: int) -> int:
        how = how or ffi.new("sealmatch_enrollment *")
        if how.ignore_count and not how.ignore:
            raise InputError("`ignore` is null")
        enrollment = opened(handle).enroll(
            text(name),
            source_of(ffi, scan),
            add=bool(how.add),
            replace=bool(how.replace),
            force=bool(how.force),
            page=how.page or None,
            box=tuple(how.box) if any(how.box) else None,
            ignore=[tuple(how.ignore[place]) for place in range(how.ignore_count)],
        )
        copy("\n".join(enrollment.warnings), warnings, size)
        return 1

    @exported
    def sealmatch_remove(handle: Any, name: Any) -> int:
        opened(handle).remove(text(name))
        return 1

    @exported
    def sealmatch_error(message: Any, size: int) -> None:
        copy(getattr(failure, "message", ""), message, size)

    @exported
    def sealmatch_close(handle: Any) -> None:
        if recognizer := recognizers.pop(number(handle), None):
            recognizer.close()
