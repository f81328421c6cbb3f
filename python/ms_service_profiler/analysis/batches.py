"""The tables about batches, forward passes and the KV cache."""

from __future__ import annotations

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

from hostcann.report.tables import Row, Table

from .records import BATCHES, EXECUTION, SCHEDULING, Process, Record, local_time, milliseconds

_CACHE_COLUMNS = (
    *("total_blocks", "used_blocks", "free_blocks"),
    *("blocks_allocated", "blocks_freed", "kvcache_usage_rate"),
)
_MOST_TOKENS = 2**40  # so that their sum fits in SQLite's integers
_NO_CACHE = (None,) * len(_CACHE_COLUMNS)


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

        is_prefill.update(
            (rid, iteration == 0) for rid, iteration in record.members if iteration is not None
        )
        flags = [is_prefill.get(rid, True) for rid, _ in record.members]
        if record.name in EXECUTION:
            last_executed[record.process] = flags
        elif record.name == "forward" and not flags:
            flags = last_executed.get(record.process, [])
        yield record, flags


def _type(flags: list[bool]) -> str | None:
    if not flags:
        return None
    if all(flags):
        return "Prefill"
    return "Prefill, Decode" if any(flags) else "Decode"


def _blocks(record: Record) -> tuple[float | None, float | None, float | None]:
    """The total, used and free blocks. Either of the last two follows from the rest."""
    total = record.number("TotalBlocks=")
    used = record.number("UsedBlocks=")
    free = record.number("FreeBlocks=")
    if free is None:
        free = record.number("deviceBlock=")

    if total is not None and free is None and used is not None:
        free = total - used
    elif total is not None and used is None and free is not None:
        used = total - free
    return total, used, free


def cache_states(records: Sequence[Record]) -> Iterator[tuple[Record, Row]]:
    """A row of the cache columns for each record that reports on the cache."""
    last_free: dict[Process, float] = {}
    for record in records:
        if record.domain != "KVCache" and record.name != "KVCacheStatus":
            continue
        total, used, free = _blocks(record)

        allocated = freed = None
        if free is not None:
            taken = last_free.get(record.process, total or free) - free
            allocated, freed = max(taken, 0), max(-taken, 0)
            last_free[record.process] = free

        rate = round(used / total, 6) if total and used is not None else None
        yield record, (total, used, free, allocated, freed, rate)


def cache_table(records: Sequence[Record]) -> Table:
    rows = []
    for record, state in cache_states(records):
        rids = ",".join(rid for rid, _ in record.members)
        free = state[_CACHE_COLUMNS.index("free_blocks")]
        rows.append((rids, record.name, local_time(record.start), *state, free))
    return Table(("rid", "name", "start_time", *_CACHE_COLUMNS, "device_kvcache_left"), rows)


def _scheduled_tokens(record: Record, flags: list[bool]) -> Row:
    given = record.attributes.get("rid")
    if type(given) is not list or len(given) != len(flags) or "scheduled_tok" not in record.json:
        return None, None, None

    prefill = decode = 0
    for item, is_prefill in zip(given, flags):
        if type(item) is not dict:
            continue
        count = item.get("num_scheduled_tokens=", item.get("num_scheduled_tokens"))
        if type(count) is not int or count >= _MOST_TOKENS:
            continue
        if is_prefill:
            prefill += count
        else:
            decode += count
    return prefill, decode, prefill + decode


def batch_table(records: Sequence[Record]) -> Table:
    """The cache columns are the process's last report before the batch's end."""
    columns = (
        *("name", "res_list", "start_datetime", "end_datetime", "during_time(ms)", "batch_type"),
        *("prof_id", "batch_size", "prefill_batch_size", "decode_batch_size", *_CACHE_COLUMNS),
        *(f"{kind}_scheduled_tokens" for kind in ("prefill", "decode", "total")),
        *("dp_rank", "start_time(ms)", "end_time(ms)", "accepted_ratio", "accepted_ratio_per_pos"),
    )

    reports: defaultdict[Process, deque[tuple[int, Row]]] = defaultdict(deque)
    for report, state in cache_states(records):
        reports[report.process].append((report.start, state))

    cache: dict[Process, Row] = {}
    rows = []
    for r, flags in _with_prefill_flags(records):
        if r.name == "forward":
            continue
        pending = reports[r.process]
        while pending and pending[0][0] <= r.end:
            _, cache[r.process] = pending.popleft()

        members = json.dumps([{"rid": rid, "iter": iteration} for rid, iteration in r.members])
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
            members += [(count, rid, iteration) for rid, iteration in r.members]
        if r.name in BATCHES and r.members:
            times = milliseconds(r.start), milliseconds(r.end)
            spans.append((batch_of.get(r.members[0][0]), r.name, r.process.pid, *times))

    return {
        "batch_exec": Table(("batch_id", "name", "pid", "start", "end"), spans),
        "batch_req": Table(("batch_id", "req_id", "iter"), members),
    }
