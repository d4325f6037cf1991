"""A digest of all that goes into a kernel's machine code.

Numba freezes into a kernel every constant that it reads and every kernel that it calls, from any
file. The digest is taken from those objects, not from their files, which may have changed since.
"""

import hashlib
import sys
from collections.abc import Iterator
from enum import EnumMeta
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types

LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}  # Their versions stand for them.


def digest(*values: Any) -> str:
    return hashlib.sha256(repr(list(_parts(values, (), set()))).encode()).hexdigest()[:24]


def _in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (name for value in code.co_consts if isinstance(value, CodeType) for name in _names(value))
    return (*code.co_names, *inner)


def _parts(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    """`names` are the globals and attributes that the function in hand mentions."""
    value = getattr(value, "__wrapped__", value)  # a kernel's or an instruction's own function
    inner: list[Any] = []
    if isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen and not _in_library(value.__module__):
            seen.add(value)
            names = _names(value.__code__)
            inner = [value.__code__, value.__defaults__, *(c.cell_contents for c in value.__closure__ or ())]
            inner += [value.__globals__[name] for name in names if name in value.__globals__]
    elif isinstance(value, CodeType):
        yield (
            value.co_code,
            value.co_names,
            value.co_varnames,
            value.co_flags,
            getattr(value, "co_exceptiontable", None),
        )
        inner = list(value.co_consts)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if (value, names) not in seen and not _in_library(value.__name__):
            seen.add((value, names))
            inner = [vars(value)[name] for name in names if name in vars(value)]
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple | list):
        yield getattr(value, "_fields", None)
        inner = list(value)
    elif isinstance(value, types.BaseTuple):  # The name of a named tuple's type leaves out its fields.
        yield value.name, getattr(value, "fields", None)
        inner = list(getattr(value, "types", ()))
    elif isinstance(value, EnumMeta):
        yield list(value)
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    else:
        yield value, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
    yield len(inner)
    for one in inner:
        yield from _parts(one, names, seen)
