"""Compiled kernels on disk. A file's name is a digest of all that went into it, so none can be stale."""

import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from runtime.backends.cache import cache_folders, keep, recall
from runtime.imaging.fingerprint import fingerprint

INSTALLED = Path(__file__).with_name("__pycache__") / "kernels"
VERSIONS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
SETTINGS = ("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "USING_SVML")
KEPT_SECONDS = 7 * 86400  # for a kernel that has been superseded, which another install may still use


def _folders() -> Iterator[Path]:
    """Each is read, and the first that can be is written."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "sealmatch")
    yield INSTALLED
    yield from (folder / "kernels" for folder in cache_folders())


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any], recipe: object) -> None:
        self._function, self._recipe = function, recipe
        self._name = f"{function.__module__}.{function.__name__}"

    def _version(self) -> str:
        settings = [getattr(numba.config, name) for name in SETTINGS]
        return f"{self._name}-{fingerprint(self._function, self._recipe, VERSIONS, settings)}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba's own cache also loads all that compiling needs, which is slow.
        name = f"{self._version()}-{fingerprint(signature, context.codegen().magic_tuple())}.nbc"
        for folder in _folders():
            if data := recall(folder / name):
                caching._cache_log("[cache] data loaded from %r", str(folder / name))
                return compiler.CompileResult._rebuild(context, *pickle.loads(data))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        version, data = self._version(), serialize.dumps(result._reduce())
        name = f"{version}-{fingerprint(signature, result.codegen.magic_tuple())}.nbc"
        for folder in _folders():
            with suppress(OSError):  # With nowhere to keep it, the kernel lives in memory.
                keep(folder / name, data)
                caching._cache_log("[cache] data saved to %r", str(folder / name))
                for other in folder.glob(f"{self._name}-*"):
                    if (
                        not other.name.startswith(version)
                        and time.time() - other.stat().st_mtime > KEPT_SECONDS
                    ):
                        other.unlink()
                return
