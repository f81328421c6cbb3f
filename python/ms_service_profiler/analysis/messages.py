"""A record's JSON text, whatever a server put there."""

from __future__ import annotations

import contextlib
import json
import math
import re
from typing import Any

from hostcann.report import native

_DEEPEST, _MOST_DIGITS = 64, 600  # well within what Python's parser takes
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]')


def _pruned(text: str) -> str:
    """The text with "..." in place of whatever is nested too deeply."""
    parts, depth, kept_from = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
            if depth == _DEEPEST:
                parts.append(text[kept_from : token.start()] + '"..."')
        elif token[0] in ("]", "}"):
            if depth == _DEEPEST:
                kept_from = token.end()
            depth -= 1
    return "".join(parts) + text[kept_from:]


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= _MOST_DIGITS else digits


def _real(text: str) -> float | str:
    return float(text) if math.isfinite(float(text)) else text


def salvage(text: str) -> dict[str, Any] | None:
    """The object, with text in place of the values that Python or JSON cannot hold."""
    with contextlib.suppress(ValueError, RecursionError):
        found = json.loads(_pruned(text), parse_constant=str, parse_int=_integer, parse_float=_real)
        if type(found) is dict:
            return found
    return None


def _storable(value: Any) -> Any:
    if type(value) is str:
        return native.encode(value).decode()
    if type(value) is list:
        return list(map(_storable, value))
    if type(value) is dict:
        return {_storable(key): _storable(item) for key, item in value.items()}
    return str(value) if type(value) is int and not -(2**63) <= value < 2**63 else value


def plain(text: str) -> Any:
    """Any text as an object that every JSON parser takes, and that SQLite can hold."""
    found = salvage(text or "{}")
    return _storable({"message": text} if found is None else found)


def _text_at(attributes: dict[str, Any], key: str) -> str:
    value = attributes.get(key)
    return value if type(value) is str else ""


def unpack(message: str) -> tuple[str, str, str]:
    """The name, domain and attributes in a message of the older calls, as the recorder finds them.

    It may lack its braces, and have carets for quotes. One that is no object becomes the name.
    """
    repaired = message.rstrip(",").replace("^", '"')
    if not repaired.startswith("{"):
        repaired = "{" + repaired + "}"

    for text in (message, repaired):
        if (found := salvage(text)) is not None:
            return _text_at(found, "name"), _text_at(found, "domain"), text
    return message, "", "{}"
