"""Calling the C libraries through ctypes, which releases the interpreter lock for every call."""

from __future__ import annotations

import ctypes
import os
from typing import Any, Callable

from ._toolkit import library_path

Function = Callable[..., Any]

_TYPES: dict[str, Any] = {
    "ptr": ctypes.c_void_p,
    "str": ctypes.c_char_p,
    "int": ctypes.c_int32,
    "i64": ctypes.c_int64,
    "u16": ctypes.c_uint16,
    "u32": ctypes.c_uint32,
    "u64": ctypes.c_uint64,
    "size": ctypes.c_size_t,
    "float": ctypes.c_float,
    "void": None,
}


def _to_c(kind: str, value: Any) -> Any:
    if kind == "str" and isinstance(value, (str, os.PathLike)):
        return os.fsencode(value)
    if kind == "ptr" and hasattr(value, "__index__"):  # NumPy integers too
        return value.__index__()
    return value


def _from_c(kind: str, value: Any) -> Any:
    if kind == "ptr":
        return value or 0
    return os.fsdecode(value) if kind == "str" and value is not None else value


class Library:
    """One of the libraries installed beside this package."""

    def __init__(self, name: str) -> None:
        self.handle = ctypes.CDLL(library_path(name))

    def bind(self, name: str, parameters: str = "", result: str = "int") -> Function:
        """Wraps a C function, given the kinds of its parameters.

        A kind written as ``>kind`` is an output. Outputs are not passed: they are returned in
        order, followed by the function's own result.
        """
        kinds = parameters.split()
        input_count = sum(not kind.startswith(">") for kind in kinds)
        function = self.handle[name]
        function.restype = _TYPES[result]
        function.argtypes = [_TYPES.get(kind, ctypes.c_void_p) for kind in kinds]

        def call(*given: Any) -> Any:
            if len(given) != input_count:
                raise TypeError(f"{name} takes {input_count} arguments, not {len(given)}")
            inputs = iter(given)
            arguments, outputs = [], []
            for kind in kinds:
                if kind.startswith(">"):
                    outputs.append((kind[1:], _TYPES[kind[1:]]()))
                    arguments.append(ctypes.byref(outputs[-1][1]))
                else:
                    arguments.append(_to_c(kind, next(inputs)))
            returned = _from_c(result, function(*arguments))
            if not outputs:
                return returned
            return (*(_from_c(kind, slot.value) for kind, slot in outputs), returned)

        call.__name__ = call.__qualname__ = name
        call.__doc__ = f"Calls {name}({', '.join(kinds)}); outputs (>) are returned first."
        return call


def array(element: Any, values: Any) -> Any:
    """A C array of the values."""
    items = list(values)
    return (element * len(items))(*items)


ascendcl = Library("libascendcl.so")
