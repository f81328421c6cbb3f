"""Marks and ranges for profilers. With no tool attached they do nothing, and ids are 0.

A stream, as `acl.rt.create_stream` gives it, adds the time at which the device got there.
"""

from __future__ import annotations

from hostcann._native import Library

_bind = Library("libms_tools_ext.so").bind
_mark = _bind("mstxDomainMarkA")
_range_start = _bind("mstxDomainRangeStartA")
_get_tool_id = _bind("mstxGetToolId")
range_end = _bind("mstxRangeEnd")
domain_create = _bind("mstxDomainCreateA")
domain_destroy = _bind("mstxDomainDestroy")


def mark(message: str, stream: int | None = None, domain: int | None = None) -> None:
    _mark(domain, message, stream)


def range_start(message: str, stream: int | None = None, domain: int | None = None) -> int:
    return int(_range_start(domain, message, stream))


def get_tool_id() -> int:
    return int(_get_tool_id()[0])
