"""The one way that this package compiles CPU kernels."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])
INSTALLED = Path(__file__).with_name("__pycache__")


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        """Numba would test the folder by writing to it."""


class _ReadOnlyImplementation(caching.CompileResultCacheImpl):
    _locator_classes = [_ReadOnlyLocator]  # noqa: RUF012


class _ReadOnlyCache(caching.FunctionCache):
    """Serves the kernels that were compiled at install time to a user who cannot write there."""

    _impl_class = _ReadOnlyImplementation

    def save_overload(self, signature: object, data: object) -> None:
        pass


def instruction(function: Callable[..., Any]) -> Callable[..., Any]:
    """For kernels, an LLVM operation that Numba has no word for."""
    return cast(Callable[..., Any], extending.intrinsic(function))


@instruction
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for an element in the second-level cache. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        hints = [ir.IntType(32)(hint) for hint in (0, 2, 1)]  # to read; of middling locality; data
        kind = ir.FunctionType(ir.VoidType(), [data.type, *(hint.type for hint in hints)])
        function = builder.module.declare_intrinsic("llvm.prefetch", [data.type], kind)
        builder.call(function, [builder.gep(data, [arguments[1]]), *hints])

    return types.none(array, types.int64), generate


def kernel(function: Function) -> Function:
    """Compile `function` without the GIL, so that a host's threads run it side by side.

    Numba's cache watches only a kernel's own file: after editing a kernel that another file's call, touch that too.
    """
    dispatcher: Any = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # With nowhere to keep them, kernels are compiled in memory.
        if not os.access(INSTALLED, os.W_OK) and any(INSTALLED.glob("*.nbi")):
            dispatcher._cache = _ReadOnlyCache(function)
        else:
            dispatcher.enable_caching()
    return cast(Function, dispatcher)
