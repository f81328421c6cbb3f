"""Calling the C libraries through ctypes.

No prototype or struct is typed by hand. The build reads them from the headers, and writes
prototypes.json: see scripts/prototypes.py.
"""

from __future__ import annotations

import ctypes
import functools
import json
import os
from pathlib import Path
from typing import Any, Callable

from ._toolkit import library_path

Function = Callable[..., Any]

_DECLARED = json.loads(Path(__file__).with_name("prototypes.json").read_bytes())


def enumerator(name: str) -> int:
    return int(_DECLARED["enumerators"][name])


@functools.cache
def struct(name: str) -> Any:
    """The ctypes class of a struct or union."""
    declared = _DECLARED["structs"][name]
    base = ctypes.Union if declared["is_union"] else ctypes.Structure
    fields = [(member, _member_type(kind)) for member, kind in declared["members"]]
    nameless = [member for member, _ in fields if not member]  # whose own members count as ours
    result: Any = type(name, (base,), {"_anonymous_": nameless, "_fields_": fields})
    assert ctypes.sizeof(result) == declared["size"]
    return result


def array(element: Any, values: Any) -> Any:
    """A C array of the values."""
    items = list(values)
    return (element * len(items))(*items)


def _is_pointer(kind: Any) -> bool:
    return isinstance(kind, dict) and "pointer" in kind


def _member_type(kind: Any) -> Any:
    if isinstance(kind, str):
        return getattr(ctypes, kind)
    if "struct" in kind:
        return struct(kind["struct"])
    if "array" in kind:
        return _member_type(kind["array"]) * kind["length"]
    return ctypes.POINTER(_member_type(kind["pointer"]))


def _passed_type(kind: Any) -> Any:
    """Of a parameter or a result. A pointer is untyped here, so that it can be an integer."""
    if kind is None:
        return None
    return ctypes.c_void_p if _is_pointer(kind) else _member_type(kind)


def _output_type(kind: Any) -> Any:
    """What the function stores through a parameter, or None if that is an input."""
    if not _is_pointer(kind) or kind["is_const"]:
        return None
    target = kind["pointer"]
    is_scalar = isinstance(target, str) or _is_pointer(target)
    return _passed_type(target) if is_scalar else None


def _to_c(c_type: Any, value: Any) -> Any:
    if c_type is ctypes.c_char_p and isinstance(value, (str, os.PathLike)):
        return os.fsencode(value)
    if c_type is ctypes.c_void_p and hasattr(value, "__index__"):  # NumPy integers too
        return value.__index__()
    return value


def _from_c(c_type: Any, value: Any) -> Any:
    if c_type is ctypes.c_void_p:
        return value or 0
    if c_type is ctypes.c_char_p and value is not None:
        return os.fsdecode(value)
    return value


class Library:
    """One of the libraries installed beside this package.

    A call releases the interpreter lock, unless the library's calls are said never to wait.
    """

    def __init__(self, name: str, *, never_waits: bool = False) -> None:
        loader = ctypes.PyDLL if never_waits else ctypes.CDLL
        self.handle = loader(library_path(name))

    def unchecked(self, name: str) -> Any:
        """A C function with its result's type, for calls where a tenth of a microsecond counts.

        Arguments are not converted, so each must be bytes, a ctypes value, or fit in a C int.
        """
        function = self.handle[name]
        function.restype = _passed_type(_DECLARED["functions"][name]["result"])
        return function

    def bind(self, name: str, *, has_outputs: bool = True) -> Function:
        """Wraps a C function, so that texts are strings and pointers are integers.

        A pointer to a number or to a pointer is an output, unless it points to const. Outputs are
        not passed: they are returned in order, followed by the function's own result. For a
        function that takes such a pointer as an array, say that it has no outputs.
        """
        kinds = _DECLARED["functions"][name]["parameters"]
        function = self.unchecked(name)
        function.argtypes = [_passed_type(kind) for kind in kinds]
        result_type = function.restype

        output_types = [_output_type(kind) if has_outputs else None for kind in kinds]
        parameters = list(zip(function.argtypes, output_types))
        input_count = output_types.count(None)

        def call(*given: Any) -> Any:
            if len(given) != input_count:
                raise TypeError(f"{name} takes {input_count} arguments, not {len(given)}")

            inputs = iter(given)
            arguments, outputs = [], []
            for c_type, output_type in parameters:
                if output_type is None:
                    arguments.append(_to_c(c_type, next(inputs)))
                else:
                    outputs.append(output_type())
                    arguments.append(ctypes.byref(outputs[-1]))

            result = _from_c(result_type, function(*arguments))
            if not outputs:
                return result
            return (*(_from_c(type(output), output.value) for output in outputs), result)

        call.__name__ = call.__qualname__ = name
        call.__doc__ = f"Calls {name}. Any outputs are returned first, and its result last."
        return call
