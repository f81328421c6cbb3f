"""What a server is instrumented with. Nothing here raises."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from . import torch_mode
from .attributes import to_json
from .mstx import describe, service_profiler


class MarkType(IntEnum):
    TYPE_EVENT = 0
    TYPE_METRIC = 1
    TYPE_SPAN = 2
    TYPE_LINK = 3


class Level(IntEnum):
    ERROR = L0 = LEVEL_CORE_TRACE = LEVEL_OUTLIER_ENENT = 10
    INFO = L1 = LEVEL_NORMAL_TRACE = 20
    DETAILED = L2 = LEVEL_DETAILED_TRACE = 30
    VERBOSE = 40


# Plain integers are quicker to fetch and to encode.
_EVENT, _SPAN, _LINK = int(MarkType.TYPE_EVENT), int(MarkType.TYPE_SPAN), int(MarkType.TYPE_LINK)
_is_enable = service_profiler.is_enable


class Profiler:
    """One span or event. Whether it is recorded is settled when it is made."""

    _name = _domain = ""
    _span = 0

    def __init__(self, profiler_level: int) -> None:
        self.enable: bool = isinstance(profiler_level, int) and _is_enable(profiler_level)
        self._attributes: dict[str, Any] = {}

    def __enter__(self) -> Profiler:
        return self

    def __exit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        self.span_end()

    def domain(self, domain: str) -> Profiler:
        self.enable = self.enable and service_profiler.is_domain_enable(domain)
        self._domain = domain
        return self

    def attr(self, key: str, value: Any) -> Profiler:
        self._attributes[key if type(key) is str else describe(key)] = value
        return self

    def res(self, res: Any) -> Profiler:
        """A request's id, or a list of ids, or of dicts with "rid" and "iter"."""
        return self.attr("rid", res)

    def metric(self, metric_name: str, metric_value: Any) -> Profiler:
        return self.attr(describe(metric_name) + "=", metric_value)

    def metric_inc(self, metric_name: str, metric_value: Any) -> Profiler:
        return self.attr(describe(metric_name) + "+", metric_value)

    def metric_scope(self, scope_name: str, scope_value: Any = 0) -> Profiler:
        return self.attr("scope#" + describe(scope_name), scope_value)

    def metric_scope_as_req_id(self) -> Profiler:
        return self.attr("scope#", "req")

    def span_start(self, span_name: str) -> Profiler:
        if self.enable:
            self._name = span_name
            self._span = service_profiler.start_span()
        return self

    def span_end(self) -> None:
        span, self._span = self._span, 0
        if span and self.enable:
            self._attributes["type"] = _SPAN
            service_profiler.span_end_ex(self._name, self._domain, to_json(self._attributes), span)

    def event(self, event_name: str) -> None:
        if self.enable:
            self._attributes["type"] = _EVENT
            service_profiler.mark_event_ex(event_name, self._domain, to_json(self._attributes))

    def launch(self) -> None:
        self.event("Launch")

    def link(self, from_rid: Any, to_rid: Any) -> None:
        """Says that `to_rid` is another name for the request `from_rid`."""
        if self.enable:
            self._attributes = {"type": _LINK, "from": from_rid, "to": to_rid}
            service_profiler.mark_event_ex("Link", self._domain, to_json(self._attributes))

    def add_meta_info(self, meta_key: str, meta_data: Any) -> None:
        if self.enable:
            service_profiler.add_meta_info(meta_key, describe(meta_data))


_steps = 0


def prof_step(stop_check: bool = False) -> None:
    """Call once for each step of the engine. `stop_check` only looks for being switched off."""
    global _steps
    if not stop_check:
        _steps += 1
        service_profiler.set_profiler_current_step(_steps)

    if not service_profiler.is_torch_profiler_enable(Level.L0):
        torch_mode.stop()
    elif not stop_check:
        with Profiler(Level.L0).span_start("torch_profiler"):
            torch_mode.step()
