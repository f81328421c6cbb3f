"""The tables about batches, forward passes and the KV cache."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from hostcann.report.tables import Row, Table

from .records import BATCHES, EXECUTION, SCHEDULING, Process, Record, local_time, milliseconds

_CACHE_COLUMNS = (
    *("total_blocks", "used_blocks", "free_blocks"),
    *("blocks_allocated", "blocks_freed", "kvcache_usage_rate"),
)
_NO_CACHE = (None,) * len(_CACHE_COLUMNS)
_TYPES = {(True, False): "Prefill", (False, True): "Decode", (True, True): "Prefill, Decode"}


def _cell(value: Any) -> object:
    return value if value is None or type(value) is str else json.dumps(value)


def _rank(record: Record) -> object:
    return _cell(record.attributes.get("dp_rank", record.attributes.get("dpRankId")))


def _with_prefill_flags(records: Sequence[Record]) -> Iterator[tuple[Record, list[bool]]]:
    """Whether each member is in prefill. What a span leaves out comes from the spans before it."""
    is_prefill: dict[str, bool] = {}
    last_executed: dict[Process, list[bool]] = {}
    for record in records:
        if record.name not in BATCHES and record.name != "forward":
            continue
        is_prefill.update((rid, turn == 0) for rid, turn in record.members if turn is not None)
        flags = [is_prefill.get(rid, True) for rid, _ in record.members]
        if record.name in EXECUTION:
            last_executed[record.process] = flags
        elif record.name == "forward" and not flags:
            flags = last_executed.get(record.process, [])
        yield record, flags


def _type(flags: list[bool]) -> str | None:
    return _TYPES.get((True in flags, False in flags))


def cache_states(records: Sequence[Record]) -> Iterator[tuple[Record, Row]]:
    """A row of the cache columns for each record that reports on the cache."""
    last_free: dict[Process, float] = {}
    for record in records:
        if record.domain != "KVCache" and record.name != "KVCacheStatus":
            continue
        total, used, free = (record.number(f"{x}Blocks=") for x in ("Total", "Used", "Free"))
        free = record.number("deviceBlock=") if free is None else free
        if total is not None and free is None and used is not None:
            free = total - used
        elif total is not None and used is None and free is not None:
            used = total - free
        changes: Row = (None, None)
        if free is not None:
            taken = last_free.get(record.process, total or free) - free
            last_free[record.process], changes = free, (max(taken, 0), max(-taken, 0))
        rate = round(used / total, 6) if total and used is not None else None
        yield record, (total, used, free, *changes, rate)


def cache_table(records: Sequence[Record]) -> Table:
    rows = [
        (",".join(rid for rid, _ in r.members), r.name, local_time(r.start), *state, state[2])
        for r, state in cache_states(records)
    ]
    return Table(("rid", "name", "start_time", *_CACHE_COLUMNS, "device_kvcache_left"), rows)


def _scheduled_tokens(record: Record, flags: list[bool]) -> Row:
    given = record.attributes.get("rid")
    if type(given) is not list or len(given) != len(flags) or "scheduled_tok" not in record.json:
        return None, None, None
    tokens = [0, 0]
    for item, is_prefill in zip(given, flags):
        if type(item) is dict:
            count = item.get("num_scheduled_tokens=", item.get("num_scheduled_tokens"))
            tokens[not is_prefill] += count if type(count) is int and count < 2**40 else 0
    return *tokens, sum(tokens)


def batch_table(records: Sequence[Record]) -> Table:
    """The cache columns are the process's last report before the batch's end."""
    columns = (
        *("name", "res_list", "start_datetime", "end_datetime", "during_time(ms)", "batch_type"),
        *("prof_id", "batch_size", "prefill_batch_size", "decode_batch_size", *_CACHE_COLUMNS),
        *(f"{kind}_scheduled_tokens" for kind in ("prefill", "decode", "total")),
        *("dp_rank", "start_time(ms)", "end_time(ms)", "accepted_ratio", "accepted_ratio_per_pos"),
    )
    pending: dict[Process, list[tuple[Record, Row]]] = {}
    for report in reversed(list(cache_states(records))):
        pending.setdefault(report[0].process, []).append(report)
    cache: dict[Process, Row] = {}
    rows = []
    for r, flags in _with_prefill_flags(records):
        if r.name == "forward":
            continue
        reports = pending.get(r.process)
        while reports and reports[-1][0].start <= r.end:
            cache[r.process] = reports.pop()[1]
        members = json.dumps([{"rid": rid, "iter": turn} for rid, turn in r.members])
        rows.append(
            (
                *(r.name, members, local_time(r.start), local_time(r.end)),
                *(milliseconds(r.end - r.start), _type(flags), r.process.name),
                *(len(flags), sum(flags), len(flags) - sum(flags)),
                *cache.get(r.process, _NO_CACHE),
                *(*_scheduled_tokens(r, flags), _rank(r), milliseconds(r.start)),
                *(milliseconds(r.end), r.number("accepted_ratio")),
                _cell(r.attributes.get("accepted_ratio_per_pos")),
            )
        )
    return Table(columns, rows)


def forward_table(records: Sequence[Record]) -> Table:
    """A bubble is the time until the process's next pass."""
    columns = (
        *("name", "relative_start_time(ms)", "start_datetime", "end_datetime", "during_time(ms)"),
        *("bubble_time(ms)", "batch_size", "batch_type", "forward_iter", "dp_rank", "prof_id"),
        "hostname",
    )
    rows: list[list[object]] = []
    counts: Counter[Process] = Counter()
    previous: dict[Process, tuple[Record, list[object]]] = {}
    origin = 0
    for r, flags in _with_prefill_flags(records):
        if r.name != "forward":
            continue
        origin = origin or r.start
        counts[r.process] += 1
        if r.process in previous:
            before, its_row = previous[r.process]
            its_row[columns.index("bubble_time(ms)")] = milliseconds(r.start - before.end)
        row: list[object] = [
            *(r.name, milliseconds(r.start - origin), local_time(r.start), local_time(r.end)),
            *(milliseconds(r.end - r.start), None, len(flags), _type(flags), counts[r.process]),
            *(_rank(r), r.process.name, r.process.meta.get("hostname")),
        ]
        previous[r.process] = r, row
        rows.append(row)
    return Table(columns, rows)


def membership_tables(records: Sequence[Record]) -> dict[str, Table]:
    """An execution span belongs to the batch in which its first request was last scheduled."""
    spans: list[Row] = []
    members: list[Row] = []
    batch_of: dict[str, int] = {}
    count = 0
    for r in records:
        if r.name in SCHEDULING:
            count += 1
            batch_of.update((rid, count) for rid, _ in r.members)
            members += [(count, rid, turn) for rid, turn in r.members]
        if r.name in BATCHES and r.members:
            times = milliseconds(r.start), milliseconds(r.end)
            spans.append((batch_of.get(r.members[0][0]), r.name, r.process.pid, *times))
    return {
        "batch_exec": Table(("batch_id", "name", "pid", "start", "end"), spans),
        "batch_req": Table(("batch_id", "req_id", "iter"), members),
    }
