"""The reports' work on each of millions of records is in C: see src/tools/report/report.h."""

from __future__ import annotations

import ctypes
import errno
import functools
import weakref
from collections.abc import Sequence
from typing import Any

from hostcann._native import Function, Library, struct

NO_FILE = -1


@functools.cache
def _bind(name: str) -> Function:
    return Library("libhostcann.so").bind(name)


def encode(text: str) -> bytes:
    """As C has it: UTF-8 with no zero, whatever Python or JSON let into it."""
    return text.encode(errors="backslashreplace").replace(b"\0", b"\\x00")


def call_plain(name: str, *arguments: Any) -> Any:
    """For a function that cannot fail."""
    return _bind(name)(*(encode(x) if isinstance(x, str) else x for x in arguments))


def call(name: str, *arguments: Any) -> list[Any]:
    """Gives the function's outputs, and raises OSError if it fails."""
    result = call_plain(name, *arguments)
    *outputs, status = result if isinstance(result, tuple) else (result,)
    if status:
        raise OSError(errno.EIO, call_plain("hc_message"))
    return outputs


def call_filling(kind: str, name: str, *arguments: Any) -> Any:
    """For a function whose last parameter is a struct that it fills."""
    filled = struct(kind)()
    call(name, *arguments, ctypes.byref(filled))
    return filled


def items(kind: str, address: int, count: int) -> Sequence[Any]:
    """A copy of an array of structs that a function has given out."""
    element = struct(kind)
    data = ctypes.string_at(address, count * ctypes.sizeof(element))
    return list((element * count).from_buffer_copy(data))


class Object:
    """Owns what KIND_create makes."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        (self.handle,) = call(f"{kind}_create", *arguments)
        weakref.finalize(self, call_plain, f"{kind}_destroy", self.handle).atexit = False
