"""sealmatch: which enrolled seal is on this scan?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from runtime.errors import DeviceError, GalleryError, InputError, ModelError, RefusedError, SealmatchError

if TYPE_CHECKING:
    from runtime.io.read import Frame
    from runtime.recognizer import Recognizer
    from runtime.results import Candidate, Enrollment, Enrolment, Result, Seal

__all__ = [
    "Candidate",
    "DeviceError",
    "Enrollment",
    "Enrolment",
    "Frame",
    "GalleryError",
    "InputError",
    "ModelError",
    "Recognizer",
    "RefusedError",
    "Result",
    "Seal",
    "SealmatchError",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `sealmatch list` and `--help` need not load the compilers."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"Frame": "io.read", "Recognizer": "recognizer"}.get(name, "results")
    return getattr(import_module(f"runtime.{module}"), name)
