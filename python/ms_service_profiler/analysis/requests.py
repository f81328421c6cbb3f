"""Each request's life, from the records that name it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from hostcann.report.tables import Table
from hostcann.report.timeline import Interval, length, union, without

from .records import BATCHES, SCHEDULING, Record, local_time, milliseconds

_CLOSING = frozenset({"httpRes", "DecodeEnd"})
_REPLYING = frozenset({"sendResponse", "outputSync"})
_TOKEN_KINDS = {"detokenize": "decode", "decode": "decode", "sendResponse": "send"}
_NOT_OF_REQUESTS = frozenset({"KVCache", "PullKVCache"})
PHASES = ("Queue", "Prefill", "Decode", "Other")


@dataclass
class Request:
    rid: str
    first_seen: int
    last_seen: int = 0
    arrival: int | None = None
    end: int | None = None
    is_finished: bool = False
    first_token: int | None = None
    prompt_tokens: float | None = None
    reply_tokens: float | None = None
    cache_hit_rate: float | None = None
    queued_since: int | None = None
    waits: list[Interval] = field(default_factory=list)
    prefills: list[Interval] = field(default_factory=list)
    decodes: list[Interval] = field(default_factory=list)
    batch_sizes: list[int] = field(default_factory=list)
    synced_outputs: int = 0
    is_decoding: bool = False
    token_kinds_seen: tuple[str, ...] = ()

    def add_batch(self, record: Record, iteration: int | None) -> None:
        if iteration is not None:
            self.is_decoding = iteration > 0
        intervals = self.decodes if self.is_decoding else self.prefills
        intervals.append((record.start, record.end))

        if iteration == 0:
            self.first_token = max(self.first_token or 0, record.end)
        if record.name in SCHEDULING:
            self.batch_sizes.append(len(record.members))

    def add_queue_event(self, record: Record) -> None:
        if record.name == "Enqueue" and self.queued_since is None:
            self.queued_since = record.start
        elif record.name == "Dequeue" and self.queued_since is not None:
            self.waits.append((self.queued_since, record.end))
            self.queued_since = None

    def add_other(self, record: Record, replies_finish: bool) -> None:
        name = record.name
        if name == "httpReq" and self.arrival is None:
            self.arrival = record.start
        elif name in _CLOSING or name in _REPLYING:
            self.end = record.end
            if name == "outputSync":
                self.synced_outputs += 1
            is_last = name in _CLOSING or record.attributes.get("endFlag", replies_finish)
            self.is_finished = self.is_finished or bool(is_last)
        elif name == "CacheHitRate" and self.cache_hit_rate is None:
            self.cache_hit_rate = record.number("hitCache") or 0

        if (kind := _TOKEN_KINDS.get(name)) and kind not in self.token_kinds_seen:
            self.token_kinds_seen += (kind,)
            self.first_token = max(self.first_token or 0, record.end)
        if self.prompt_tokens is None:
            self.prompt_tokens = record.number("recvTokenSize=")
        if self.reply_tokens is None:
            self.reply_tokens = record.number("replyTokenSize=")

    @property
    def status(self) -> str:
        if not self.is_finished:
            return "unfinished"
        return "began earlier" if self.arrival is None else "finished"

    @property
    def tokens(self) -> float:
        return self.synced_outputs or self.reply_tokens or len(self.batch_sizes)

    @property
    def latency(self) -> int | None:
        return self.end - self.arrival if self.is_finished and self.arrival and self.end else None

    @property
    def time_to_first_token(self) -> int | None:
        return self.first_token - self.arrival if self.first_token and self.arrival else None

    @property
    def time_per_token(self) -> float | None:
        if not (self.is_finished and self.end and self.first_token and self.tokens > 1):
            return None
        return (self.end - self.first_token) / (self.tokens - 1)

    @property
    def tokens_per_second(self) -> float | None:
        return self.tokens * 1e9 / self.latency if self.latency else None

    def phases(self) -> list[int]:
        """Its time in each of PHASES. They add up to its life, as far as that was recorded."""
        start = self.arrival or self.first_seen
        end = self.end if self.is_finished and self.end else self.last_seen

        # Time that two phases share counts for the first.
        unclaimed, lengths = [(start, end)], []
        for intervals in (self.waits, self.prefills, self.decodes):
            rest = list(without(unclaimed, union(intervals)))
            lengths.append(length(unclaimed) - length(rest))
            unclaimed = rest
        return [*lengths, length(unclaimed)]


def gather(records: Sequence[Record]) -> list[Request]:
    """In order of arrival. Only the time between an Enqueue and its Dequeue counts as queueing."""
    requests: dict[str, Request] = {}
    replies_finish = not any(record.name in _CLOSING for record in records)
    queue_events = {r for r in records if r.name in ("Enqueue", "Dequeue")}
    if any("status" in record.attributes for record in queue_events):
        queue_events = {r for r in queue_events if r.attributes.get("status") == "waiting"}

    for record in records:
        if record.domain in _NOT_OF_REQUESTS or record.name == "forward":
            continue
        for rid, iteration in record.members:
            request = requests.get(rid)
            if request is None:
                request = requests[rid] = Request(rid, first_seen=record.start)
            if record.end > request.last_seen:
                request.last_seen = record.end

            if record.name in BATCHES:
                request.add_batch(record, iteration)
            elif record in queue_events:
                request.add_queue_event(record)
            else:
                request.add_other(record, replies_finish)
    return sorted(requests.values(), key=lambda r: (r.arrival is None, r.arrival or r.first_seen))


def _execution_time(request: Request) -> int | None:
    """As in the vendor's file, both ends are floored to a millisecond."""
    if not (request.is_finished and request.end and request.arrival):
        return None
    return request.end // 10**6 - request.arrival // 10**6


def request_table(requests: Sequence[Request]) -> Table:
    columns = (
        *("http_rid", "start_datetime", "recv_token_size", "reply_token_size"),
        *("execution_time(ms)", "queue_wait_time(ms)", "first_token_latency(ms)"),
        *("cache_hit_rate", "start_time(ms)", "status"),
    )
    rows = [
        (
            *(r.rid, r.arrival and local_time(r.arrival), r.prompt_tokens),
            r.synced_outputs or r.reply_tokens,
            _execution_time(r),
            *(milliseconds(length(r.waits)), milliseconds(r.time_to_first_token or 0)),
            "N/A" if r.cache_hit_rate is None else r.cache_hit_rate,
            *(r.arrival and r.arrival // 10**6, r.status),
        )
        for r in requests
    ]
    return Table(columns, rows)


def occupancy(requests: Sequence[Request]) -> list[tuple[int, int, int]]:
    """The numbers waiting and running, at each time that they change."""
    waiting: Counter[int] = Counter()
    present: Counter[int] = Counter()
    for r in requests:
        present[r.first_seen] += 1
        present[r.last_seen] -= 1 if r.is_finished else 0
        for start, end in r.waits:
            waiting[start] += 1
            waiting[end] -= 1
        if r.queued_since and not r.is_finished:
            waiting[r.queued_since] += 1

    points, queued, total = [], 0, 0
    for time in sorted(waiting.keys() | present.keys()):
        queued, total = queued + waiting[time], total + present[time]
        points.append((time, queued, total - queued))
    return points


def status_table(requests: Sequence[Request]) -> Table:
    rows = [(local_time(t), milliseconds(t), *counts) for t, *counts in occupancy(requests)]
    return Table(("start_datetime", "timestamp(ms)", "waiting", "running"), rows)
