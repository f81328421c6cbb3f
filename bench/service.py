"""What a span costs beside OpenTelemetry's, and how fast traces are parsed.

PEER_PARSER may hold the command of another parser, to be timed on the same files.
"""

from __future__ import annotations

import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from ms_service_profiler import Level, Profiler
from ms_service_profiler.mstx import service_profiler
from processes import header, measure, program, ratio, row

ROUNDS, SPANS = 21, 2000
BATCH, TOKENS = 4, 8
RECORDS_IN_A_WAVE = BATCH * 5 + TOKENS * 4


class Discard(SpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return SpanExportResult.SUCCESS


def _our_span() -> None:
    with Profiler(Level.INFO).domain("Engine").span_start("work") as span:
        span.attr("a", 1).attr("b", "text").attr("c", 0.5)


def _nanoseconds(span: Callable[[], None]) -> float:
    time.sleep(0.15)  # for the other contender's writer to finish
    start = time.perf_counter_ns()
    for _ in range(SPANS):
        span()
    return (time.perf_counter_ns() - start) / SPANS


def _compare_spans() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(Discard(), max_queue_size=2 * SPANS))
    tracer = provider.get_tracer("bench")

    def their_span() -> None:
        with tracer.start_as_current_span("work", attributes={"a": 1, "b": "text", "c": 0.5}):
            pass

    header("A span with three attributes", "Ours, ns", "OpenTelemetry, ns", "Ratio (quartiles)")
    for name in ("Python", "Python, switched off"):
        rounds = [(_nanoseconds(_our_span), _nanoseconds(their_span)) for _ in range(ROUNDS)]
        ours, theirs = zip(*rounds)
        row(name, *(f"{statistics.median(x):.0f}" for x in (ours, theirs)), ratio(ours, theirs))
        service_profiler.stop_profiler()
    row("C", int(subprocess.check_output([program("spans")])), "", "")


def serve_wave(wave: int) -> None:
    def new(domain: str, rid: object) -> Profiler:
        return Profiler(Level.INFO).domain(domain).res(rid)

    rids = [f"request-{wave}-{i}" for i in range(BATCH)]
    for rid in rids:
        new("Request", rid).event("httpReq")
        new("Request", rid).metric("recvTokenSize", 20).span_start("encode").span_end()
        new("Request", rid).event("Enqueue")
    for rid in rids:
        new("Request", rid).event("Dequeue")
    for token in range(TOKENS):
        members = [{"rid": rid, "iter": token} for rid in rids]
        new("BatchSchedule", members).span_start("BatchSchedule").span_end()
        new("KVCache", rids[0]).metric("deviceBlock", 100 - token).event("AppendSlot")
        with new("ModelExecute", members).span_start("modelExec"):
            new("ModelExecute", members).span_start("forward").span_end()
    for rid in rids:
        new("Request", rid).metric("replyTokenSize", TOKENS).event("httpRes")


def _compare_parsers(folder: Path) -> None:
    header("Records", "Parsed in, s", "Peak, MiB", "The peer, s", "Ratio")
    peer = shlex.split(os.environ.get("PEER_PARSER", ""))
    for count in (100_000, 300_000, 1_000_000):
        for old in folder.rglob("ms_service_*.db"):
            old.unlink()
        service_profiler.start_profiler()
        for wave in range(count // RECORDS_IN_A_WAVE):
            serve_wave(wave)
        paths = f"--input-path={service_profiler.get_prof_path()}", f"--output-path={folder}/out"
        service_profiler.stop_profiler()
        seconds, peak = measure("msserviceprofiler", "parse", *paths)
        theirs = measure(*peer, paths[0], f"{paths[1]}{count}")[0] if peer else 0
        comparison = (f"{theirs:.1f}", f"{seconds / theirs:.2f}") if peer else ("", "")
        row(f"{count:,}", f"{seconds:.1f}", f"{peak:.0f}", *comparison)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.json")
        config.write_text(json.dumps({"enable": 1, "prof_dir": folder}))
        os.environ.update(SERVICE_PROF_CONFIG_PATH=str(config), PROF_LOG_LEVEL="ERROR")
        _compare_spans()
        _compare_parsers(Path(folder))
