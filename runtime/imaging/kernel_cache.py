"""Compiled kernels on disk. A file's name is a digest of all that went into it, so none can be stale."""

import itertools
import logging
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, codegen, compiler, serialize
from numba.core.runtime import rtsys
from numba.np.numpy_support import numpy_version

from runtime.backends.cache import cache_folders, keep, recall
from runtime.imaging.kernel_key import digest

INSTALLED = Path(__file__).with_name("compiled")
VERSIONS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, numpy_version
SETTINGS = ("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "USING_SVML")
# What each level of x86 needs beyond the one before it.
X86_LEVELS = {
    "x86-64-v2": "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
}
KEPT_SECONDS = 7 * 86400  # for a kernel that has been superseded, which another install may still use
QUIET_MISSES = 3  # A few kernels take a moment, and need no explaining.

_config: Any = numba.config
gathered: dict[str, bytes] | None = None  # If set, it gets each file that is read or written.
_misses = itertools.count()


@cache
def portable_targets() -> list[str]:
    """The widespread kinds of CPU whose code this one can run, best first."""
    features = set(codegen.get_host_cpu_features().split(","))
    levels = itertools.takewhile(
        lambda level: features >= {f"+{name}" for name in X86_LEVELS[level].split()}, X86_LEVELS
    )
    return list(levels)[::-1] or ["generic"]


def _folders(writing: bool = False) -> Iterator[Path]:
    """Each is read, and the first that can be is written."""
    if _config.CACHE_DIR:
        yield Path(_config.CACHE_DIR, "sealmatch")
    yield INSTALLED
    yield from (folder / "kernels" for folder in cache_folders(writing))


def _targets(own: tuple[str, str, str]) -> Iterator[tuple[str, str, str]]:
    yield own
    if _config.CPU_NAME is None:
        yield from ((own[0], name, "") for name in portable_targets())


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any], recipe: object) -> None:
        self._function, self._recipe = function, recipe
        self._name = f"{function.__module__}.{function.__name__}"

    def _version(self) -> str:
        settings = [getattr(_config, name) for name in SETTINGS]
        return f"{self._name}-{digest(self._function, self._recipe, VERSIONS, settings)}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba's own cache also loads all that compiling needs, which is slow.
        version = self._version()
        for target in _targets(context.codegen().magic_tuple()):
            name = f"{version}-{digest(signature, target)}.nbc"
            for folder in _folders():
                if data := recall(folder / name):
                    _note("loaded from", folder / name, data)
                    return compiler.CompileResult._rebuild(context, *pickle.loads(data))
        if next(_misses) == QUIET_MISSES:
            logging.getLogger("sealmatch").warning(
                "sealmatch: compiling kernels for this CPU. It takes up to a minute, and they are kept."
            )
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        version, data = self._version(), serialize.dumps(result._reduce())
        name = f"{version}-{digest(signature, result.codegen.magic_tuple())}.nbc"
        for folder in _folders(writing=True):
            with suppress(OSError):  # With nowhere to keep it, the kernel lives in memory.
                keep(folder / name, data)
                _note("saved to", folder / name, data)
                for other in folder.glob(f"{self._name}-*"):
                    superseded = not other.name.startswith(version)
                    if superseded and time.time() - other.stat().st_mtime > KEPT_SECONDS:
                        other.unlink()
                return


def _note(event: str, path: Path, data: bytes) -> None:
    if _config.DEBUG_CACHE:
        print(f"[cache] data {event} {path}")
    if gathered is not None:
        gathered[path.name] = data
