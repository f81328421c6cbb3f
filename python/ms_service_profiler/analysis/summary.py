"""The answer to "why was this request slow?", as text and as a page."""

from __future__ import annotations

import heapq
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from hostcann.report.page import Page
from hostcann.report.tables import Table, as_text
from hostcann.report.timeline import Series, Timeline, length

from . import batches
from .records import SCHEDULING, Trace, local_time, milliseconds
from .requests import PHASES, Request, occupancy

_MEASURES: dict[str, Callable[[Request], float | None]] = {
    "Time to first token, ms": lambda r: milliseconds(r.time_to_first_token),
    "Time per token, ms": lambda r: milliseconds(r.time_per_token),
    "Queue wait, ms": lambda r: milliseconds(length(r.waits)) if r.waits else None,
    "Whole request, ms": lambda r: milliseconds(r.latency),
    "Throughput of a request, tokens/s": lambda r: r.tokens_per_second,
}


def _spread(values: Sequence[float]) -> tuple[float, ...]:
    """The mean, p50, p90 and p99."""
    if len(values) < 2:
        return tuple(map(float, values)) * 4
    cuts = statistics.quantiles(values, n=100, method="inclusive")
    return statistics.fmean(values), cuts[49], cuts[89], cuts[98]


def _latency_table(requests: Sequence[Request]) -> Table:
    rows = []
    for name, measure in _MEASURES.items():
        if values := [value for value in map(measure, requests) if value is not None]:
            rows.append((name, len(values), *_spread(values)))
    return Table(("", "Requests", "Mean", "p50", "p90", "p99"), rows)


def _slowest_table(requests: Sequence[Request], count: int) -> Table:
    rows = []
    for r in heapq.nlargest(count, requests, lambda r: r.latency or r.last_seen - r.first_seen):
        phases = r.phases()
        times = (time / 1e6 for time in (sum(phases), *phases))
        batch = statistics.fmean(r.batch_sizes) if r.batch_sizes else None
        longest_phase = PHASES[phases.index(max(phases))]
        rows.append((r.rid, r.status, *times, r.tokens, batch, longest_phase))
    return Table(("Request", "Status", "Total, ms", *PHASES, "Tokens", "Batch", "Mostly"), rows)


def series_tables(requests: Sequence[Request]) -> dict[str, Table]:
    """A row for each second in which something ended."""
    first_tokens, latencies = defaultdict(list), defaultdict(list)
    prefilled: defaultdict[int, float] = defaultdict(float)
    decoded: defaultdict[int, float] = defaultdict(float)
    for r in requests:
        if r.first_token and r.time_to_first_token is not None:
            first_tokens[r.first_token // 10**9].append(r.time_to_first_token / 1e6)
            prefilled[r.first_token // 10**9] += r.prompt_tokens or 0
        if r.end and r.latency is not None:
            latencies[r.end // 10**9].append(r.latency / 1e6)
        for _, end in r.decodes:
            decoded[end // 10**9] += max(r.tokens - 1, 0) / len(r.decodes)

    tables = {}
    for name, seconds in (("first_token_latency", first_tokens), ("req_latency", latencies)):
        rows = [(local_time(s * 10**9), *_spread(seconds[s])) for s in sorted(seconds)]
        tables[name] = Table(("timestamp", "avg", "p50", "p90", "p99"), rows)
    for name, tokens in (("prefill_gen_speed", prefilled), ("decode_gen_speed", decoded)):
        speeds = [(local_time(s * 10**9), tokens[s]) for s in sorted(tokens)]
        tables[name] = Table(("timestamp", name), speeds)
    return tables


def _overview(requests: Sequence[Request]) -> str:
    counts = Counter(request.status for request in requests)
    listing = ", ".join(f"{count} {status}" for status, count in counts.items())
    text = f"Requests: {listing or 'none'}."

    if done := [request for request in requests if request.latency]:
        seconds = (max(r.last_seen for r in done) - min(r.first_seen for r in done)) / 1e9
        tokens = sum(request.tokens for request in done)
        text += (
            f" Throughput: {len(done) / seconds:.1f} requests/s, {tokens / seconds:.1f} tokens/s."
        )
    return text


def _add_charts(page: Page, trace: Trace, requests: Sequence[Request], timeline: Timeline) -> None:
    points = occupancy(requests)
    load: dict[str, Series] = {
        "Batch size": [(r.start, len(r.members)) for r in trace.records if r.name in SCHEDULING],
        "Requests waiting": [(time, waiting) for time, waiting, _ in points],
    }
    page.add_chart("Batch size and queue", load, timeline)

    cache: defaultdict[str, Series] = defaultdict(list)
    for record, (_, used, free, *_) in batches.cache_states(trace.records):
        for kind, blocks in (("Used", used), ("Free", free)):
            if isinstance(blocks, (int, float)):
                cache[f"{kind}, in process {record.process.pid}"].append((record.start, blocks))
    page.add_chart("KV cache, blocks", cache, timeline)


def report(path: Path, trace: Trace, requests: Sequence[Request], timeline: Timeline) -> str:
    """Writes the page, and gives the text."""
    overview, latency = _overview(requests), _latency_table(requests)
    slowest = _slowest_table(requests, 20)
    notes = [overview, *trace.warnings]
    if timeline.notice:
        notes.append(timeline.notice)

    page = Page("Requests", notes)
    page.add_table("Latency", latency)
    page.add_table("The slowest requests, in ms", slowest)
    _add_charts(page, trace, requests, timeline)
    page.add_timeline("Timeline", timeline)
    page.write(path)

    tables = [as_text(t) for t in (latency, Table(slowest.columns, slowest.rows[:5])) if t.rows]
    return "\n\n".join([overview, *tables, *trace.warnings, f"Report: {path}"])
