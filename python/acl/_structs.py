"""The C structures that appear in Python as dicts with the same field names."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from typing import Any, TypeVar

_S = TypeVar("_S", bound=ctypes.Structure)


class Location(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint32), ("type", ctypes.c_int))


class PointerAttributes(ctypes.Structure):
    _fields_ = (("location", Location), ("pageSize", ctypes.c_uint32), ("_", ctypes.c_uint32 * 4))


class PhysicalProperties(ctypes.Structure):
    _fields_ = (
        ("handleType", ctypes.c_int),
        ("allocationType", ctypes.c_int),
        ("memAttr", ctypes.c_int),
        ("location", Location),
        ("reserve", ctypes.c_uint64),
    )


class BatchAttributes(ctypes.Structure):
    _fields_ = (("dstLoc", Location), ("srcLoc", Location), ("_", ctypes.c_uint8 * 16))


class Utilization(ctypes.Structure):
    _fields_ = (
        ("cubeUtilization", ctypes.c_int32),
        ("vectorUtilization", ctypes.c_int32),
        ("aicpuUtilization", ctypes.c_int32),
        ("memoryUtilization", ctypes.c_int32),
        ("_", ctypes.c_void_p),
    )


class MemoryUsage(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 32),
        ("curMemSize", ctypes.c_uint64),
        ("memPeakSize", ctypes.c_uint64),
        ("_", ctypes.c_size_t * 8),
    )


class ErrorInfo(ctypes.Structure):
    _fields_ = (
        ("tryRepair", ctypes.c_uint8),
        ("hasDetail", ctypes.c_uint8),
        ("errorType", ctypes.c_int),
        ("aicoreErrType", ctypes.c_int),
        ("_", ctypes.c_size_t * 320),  # the rest of the detail union
    )


class EventHandle(ctypes.Structure):
    _fields_ = (("reserved", ctypes.c_char * 64),)


class Dims(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 128),
        ("dimCount", ctypes.c_size_t),
        ("dims", ctypes.c_int64 * 128),
    )


class DimsRange(ctypes.Structure):
    _fields_ = (("rangeCount", ctypes.c_size_t), ("range", ctypes.c_int64 * 2 * 128))


class Batch(ctypes.Structure):
    _fields_ = (("batchCount", ctypes.c_size_t), ("batch", ctypes.c_uint64 * 128))


class ImageSizes(ctypes.Structure):
    _fields_ = (("hwCount", ctypes.c_size_t), ("hw", ctypes.c_uint64 * 2 * 128))


def to_dict(struct: ctypes.Structure) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        if isinstance(value, ctypes.Structure):
            return to_dict(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return {name: convert(getattr(struct, name)) for name, *_ in struct._fields_ if name != "_"}


def from_dict(kind: type[_S], values: Mapping[str, Any]) -> _S:
    types = {field[0]: field[1] for field in kind._fields_}
    struct = kind()
    for name, value in values.items():
        if name not in types:
            raise KeyError(f"{name!r} is not one of {sorted(set(types) - {'_'})}")
        nested: Any = types[name]
        setattr(struct, name, from_dict(nested, value) if isinstance(value, Mapping) else value)
    return struct
