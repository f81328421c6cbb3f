"""C structures appear in Python as dicts with the same field names."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from typing import Any

_UNUSED_FIELDS = {"reserved", "rsv", "utilizationExtend"}


def _fields_of(kind: Any) -> dict[str, Any]:
    return {name: c_type for name, c_type in kind._fields_ if name not in _UNUSED_FIELDS}


def to_dict(struct: Any) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        if isinstance(value, ctypes.Structure):
            return to_dict(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return {name: convert(getattr(struct, name)) for name in _fields_of(struct)}


def from_dict(kind: Any, values: Mapping[str, Any]) -> Any:
    fields = _fields_of(kind)
    struct = kind()
    for name, value in values.items():
        if name not in fields:
            raise KeyError(f"{name!r} is not one of {sorted(fields)}")
        is_nested = isinstance(value, Mapping)
        setattr(struct, name, from_dict(fields[name], value) if is_nested else value)
    return struct
