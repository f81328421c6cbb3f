"""The answer to "why was this request slow?", as text and as a page."""

from __future__ import annotations

import ctypes
import math
from pathlib import Path
from typing import Any

from hostcann._native import struct
from hostcann.report import native
from hostcann.report.page import Page
from hostcann.report.tables import Table, as_text
from hostcann.report.timeline import length, union, without

from .spans import Spans

# In the order of hc_request_measure, and of hc_request_phase.
_MEASURES = (
    *("Time to first token, ms", "Time per token, ms", "Queue wait, ms", "Whole request, ms"),
    "Throughput of a request, tokens/s",
)
_PHASES = ("Queue", "Prefill", "Decode", "Other")
_CHARTS = ("Batch size and queue", "KV cache, blocks")


def _latency_table(spans: Spans) -> Table:
    rows = []
    for measure, name in enumerate(_MEASURES):
        spread = native.call_filling("hc_spread", "hc_spans_spread", spans.handle, measure)
        if spread.count:
            rows.append((name, spread.count, spread.mean, spread.p50, spread.p90, spread.p99))
    return Table(("", "Requests", "Mean", "p50", "p90", "p99"), rows)


def _phases(life: Any) -> list[int]:
    """A request's time in each. They add up to its life, as far as that was recorded."""
    intervals = life.intervals[: life.interval_count]

    # Time that two phases share counts for the first.
    unclaimed, lengths = [(life.start, life.end)], []
    for phase in range(len(_PHASES) - 1):
        own = union((i.start, i.end) for i in intervals if i.phase == phase)
        rest = list(without(unclaimed, own))
        lengths.append(length(unclaimed) - length(rest))
        unclaimed = rest
    return [*lengths, length(unclaimed)]


def _slowest_table(spans: Spans, count: int) -> Table:
    rows = []
    for _ in range(count):
        life = native.call_filling("hc_request_life", "hc_spans_next_slowest", spans.handle)
        if life.id is None:
            break
        phases = _phases(life)
        times = (time / 1e6 for time in (sum(phases), *phases))
        tokens = int(life.tokens) if life.tokens.is_integer() else life.tokens
        batch = None if math.isnan(life.mean_batch) else life.mean_batch
        longest_phase = _PHASES[phases.index(max(phases))]
        rows.append((life.id.decode(), life.status.decode(), *times, tokens, batch, longest_phase))
    return Table(("Request", "Status", "Total, ms", *_PHASES, "Tokens", "Batch", "Mostly"), rows)


def _overview(spans: Spans) -> str:
    found = struct("hc_requests_overview")()
    native.call_plain("hc_spans_overview", spans.handle, ctypes.byref(found))
    counts = {"finished": found.finished, "unfinished": found.unfinished}
    counts["began earlier"] = found.began_earlier
    listing = ", ".join(f"{count} {status}" for status, count in counts.items() if count)

    text = f"Requests: {listing or 'none'}."
    if found.timed:
        seconds = found.duration / 1e9
        rates = f"{found.timed / seconds:.1f} requests/s, {found.tokens / seconds:.1f} tokens/s"
        text += f" Throughput: {rates}."
    return text


def report(path: Path, spans: Spans, warnings: list[str]) -> str:
    """Writes the page, and gives the text."""
    overview, latency, slowest = _overview(spans), _latency_table(spans), _slowest_table(spans, 20)
    timeline, notes = spans.timeline, [overview, *warnings]
    if timeline.notice:
        notes.append(timeline.notice)

    page = Page("Requests", notes)
    page.add_table("Latency", latency)
    page.add_table("The slowest requests, in ms", slowest)
    for chart in _CHARTS:
        page.add_chart(chart, timeline)
    page.add_timeline("Timeline", timeline)
    page.write(path)

    tables = [as_text(t) for t in (latency, Table(slowest.columns, slowest.rows[:5])) if t.rows]
    return "\n\n".join([overview, *tables, *warnings, f"Report: {path}"])
