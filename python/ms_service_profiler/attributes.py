"""Attributes as JSON text, whatever their values are."""

from __future__ import annotations

import json
import math
from collections import deque
from collections.abc import Mapping
from typing import Any

from .mstx import describe

_DEEPEST, _LARGEST_ARRAY = 16, 4096


def _as_plain_value(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy and PyTorch
        shape = tuple(getattr(value, "shape", ()))
        is_small = math.prod(shape) <= _LARGEST_ARRAY
        return value.tolist() if is_small else f"<{type(value).__name__} of shape {shape}>"
    if isinstance(value, (set, frozenset, range, deque)):
        return list(value)
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="backslashreplace")
    return dict(value) if isinstance(value, Mapping) else describe(value)


def _sanitise(value: Any, parents: tuple[int, ...]) -> Any:
    if id(value) in parents or len(parents) > _DEEPEST:
        return "..."
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int):
        return value if value.bit_length() < 4096 else "<a huge integer>"
    if value is None or isinstance(value, str):
        return value

    inside = (*parents, id(value))
    try:
        if isinstance(value, dict):
            return {describe(key): _sanitise(item, inside) for key, item in list(value.items())}
        if isinstance(value, (list, tuple)):
            return [_sanitise(item, inside) for item in value]
        return _sanitise(_as_plain_value(value), inside)
    except Exception:
        return describe(value)


# json.dumps builds this anew for each call, which costs more than the rest of a span.
_encode = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    markers=None,
    default=_as_plain_value,
    encoder=json.encoder.encode_basestring_ascii,
    indent=None,
    key_separator=":",
    item_separator=",",
    sort_keys=False,
    skipkeys=False,
    allow_nan=False,
)


def to_json(attributes: dict[str, Any]) -> str:
    try:
        return "".join(_encode(attributes, 0))
    except Exception:
        return json.dumps(_sanitise(attributes, ()))
