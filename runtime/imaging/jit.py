"""The one way that this package compiles CPU kernels."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba import extending, types

from runtime.imaging.kernel_cache import KernelCache

OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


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


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` without the GIL, so that a host's threads run it side by side."""
    dispatcher: Any = numba.njit(**OPTIONS)(function)
    dispatcher._cache = KernelCache(function, OPTIONS)
    return cast(Function, dispatcher)
