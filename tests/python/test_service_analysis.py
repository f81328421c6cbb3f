"""A scripted server with known timings, written straight into trace files."""

import contextlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

from support.harness import ROOT
from support.reports import HOSTILE, Trace, colours_in, open_page, read_csv

ORIGIN = 1_800_000_000 * 10**9  # 2027-01-15 08:00:00 UTC


class Process:
    def __init__(self, pid, parent=1):
        self.pid, self.parent, self.rows = pid, parent, []

    def add(self, name, start, end=None, domain="Request", thread=1, **args):
        """Times are in milliseconds. An argument's name may end in _is for = or _plus for +."""
        args = {k.replace("_is", "=").replace("_plus", "+"): v for k, v in args.items()}
        times = (ORIGIN + round(t * 10**6) for t in (start, start if end is None else end))
        self.rows.append((*times, name, domain, json.dumps(args), self.pid, thread))

    def save(self, folder):
        path = folder / f"ms_service_host-{self.pid}.db"
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute("CREATE TABLE slice (timestamp, end_time, name, cat, args, pid, tid)")
            db.executemany("INSERT INTO slice VALUES (?, ?, ?, ?, ?, ?, ?)", self.rows)
            db.execute("CREATE TABLE Meta (name, value)")
            db.execute(f"INSERT INTO Meta VALUES ('hostname', 'host'), ('ppid', '{self.parent}')")


def parse(folder, *processes, status=0):
    for process in processes:
        process.save(folder)
    command = [sys.executable, "-m", "ms_service_profiler.parse", "--input-path", folder]
    result = subprocess.run(
        [*command, "--output-path", folder / "out"],
        env={**os.environ, "TZ": "EST5"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
    return result.stdout + result.stderr


def columns(folder, name, *wanted):
    return [tuple(row[column] for column in wanted) for row in read_csv(folder, name)]


@pytest.fixture
def script():
    """A is served at once. B waits, runs, is put back, and runs again. C never ends."""
    front, worker = Process(10), Process(11, parent=10)
    for number, (rid, arrival, size) in enumerate([("A", 0, 5), ("B", 2, 7), ("C", 50, 9)]):
        front.add("httpReq", arrival, rid=rid, recvTokenSize_is=size, arrived_plus=1)
        front.add("Link", arrival + 0.1, **{"from": rid, "to": number})
        front.add("Enqueue", arrival + 1, rid=number, status="waiting")
    for time, rid in [(2, 0), (13, 1), (40, 1)]:
        front.add("Dequeue", time, rid=rid, status="waiting")
    front.add("Enqueue", 13.5, rid=1, status="running")
    front.add("Enqueue", 25, rid=1, status="waiting")
    for start, members, free in [(2, {0: 0}, 90), (13, {0: 1, 1: 0}, 70), (40, {1: 1}, 80)]:
        batch = [{"rid": r, "iter": i, "num_scheduled_tokens=": 1 + r} for r, i in members.items()]
        front.add("BatchSchedule", start, start + 1, "BatchSchedule", 2, rid=batch)
        cache = {"TotalBlocks=": 100, "FreeBlocks=": free, "scope#dp": 0}
        front.add("KVCacheStatus", start + 0.5, None, "KVCache", 2, **cache)
        worker.add("modelExec", start + 1, start + 10, "ModelExecute", rid=batch)
        worker.add("forward", start + 2, start + 9, "ModelExecute")
    front.add("CacheHitRate", 3, rid="B", hitCache=0.5)
    front.add("httpRes", 24, rid="A", replyTokenSize_is=2)
    front.add("httpRes", 53, rid="B", replyTokenSize_is=2)
    return front, worker


def test_requests(tmp_path, script):
    printed = parse(tmp_path, *script)
    assert [list(row.values()) for row in read_csv(tmp_path, "request.csv")] == [
        row.split("|")
        for row in (
            "A|2027-01-15 03:00:00:000000|5|2|24|1.0|12.0|N/A|1800000000000|finished",
            "B|2027-01-15 03:00:00:002000|7|2|51|25.0|21.0|0.5|1800000000002|finished",
            "C|2027-01-15 03:00:00:050000|9|||0.0|0.0|N/A|1800000000050|unfinished",
        )
    ]
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert "2 finished, 1 unfinished. Throughput: 37.7 requests/s, 75.5 tokens/s." in lines[0]
    for name, values in {"Time to first token": [12, 21], "Time per token": [12, 30]}.items():
        figures = [np.mean(values), *np.percentile(values, [50, 90, 99])]
        assert f"{name}, ms 2 " + " ".join(f"{x:.2f}" for x in figures) in lines
    assert "B finished 51.00 25.00 10.00 10.00 6.00 2 1.50 Queue" in lines


def test_batches(tmp_path, script):
    parse(tmp_path, *script)
    wanted = ("during_time(ms)", "batch_type", "batch_size", "prefill_batch_size", "used_blocks")
    batches = columns(tmp_path, "batch.csv", *wanted, "total_scheduled_tokens")
    assert batches[::2] == [
        ("1.0", "Prefill", "1", "1", "10", "1"),
        ("1.0", "Prefill, Decode", "2", "1", "30", "3"),
        ("1.0", "Decode", "1", "0", "20", "2"),
    ]
    assert [row[:4] for row in batches[1::2]] == [("9.0", *row[1:4]) for row in batches[::2]]
    wanted = ("relative_start_time(ms)", "bubble_time(ms)", "batch_size", "forward_iter")
    assert columns(tmp_path, "forward.csv", *wanted) == [
        ("0.0", "4.0", "1", "1"),
        ("11.0", "20.0", "2", "2"),
        ("38.0", "", "1", "3"),
    ]
    wanted = ("blocks_allocated", "blocks_freed", "kvcache_usage_rate")
    cache = columns(tmp_path, "kvcache.csv", *wanted)
    assert cache == [("10", "0", "0.1"), ("20", "0", "0.3"), ("0", "10", "0.2")]
    with contextlib.closing(sqlite3.connect(tmp_path / "out/profiler.db")) as db:
        assert db.execute("SELECT batch_id FROM batch_req WHERE req_id = 'B'").fetchall() == [
            (2,),
            (3,),
        ]
        assert db.execute("SELECT p50 FROM first_token_latency").fetchall() == [(16.5,)]
        assert db.execute("SELECT max(waiting) FROM request_status").fetchall() == [(1,)]


def test_arrows_and_counters(tmp_path, script):
    parse(tmp_path, *script)
    trace = Trace(tmp_path, "chrome_tracing.json")
    crossings = [(a["name"], b["name"]) for a, b in trace.arrows["Request"] if a["pid"] != b["pid"]]
    assert crossings.count(("BatchSchedule", "modelExec")) == 3
    assert crossings.count(("modelExec", "httpRes")) == 2
    assert trace.counter("arrived") == [1, 2, 3]
    assert trace.counter("FreeBlocks (dp 0)") == [90, 70, 80]


def test_links_belong_to_their_process_family(tmp_path):
    processes = []
    for pid, name in ((10, "A"), (20, "B")):
        front, worker = Process(pid), Process(pid + 1, parent=pid)
        front.add("httpReq", 0, rid=name)
        front.add("Link", 0, **{"from": name, "to": "inner"})
        front.add("Link", 0, **{"from": "inner", "to": 0})
        worker.add("httpRes", pid, rid=0)
        processes += [front, worker]
    parse(tmp_path, *processes)
    found = columns(tmp_path, "request.csv", "http_rid", "execution_time(ms)")
    assert found == [("A", "10"), ("B", "20")]


def test_spans_that_all_overlap_lie_on_tracks_that_nest(tmp_path):
    rng, server = random.Random(0), Process(10)
    for number in range(600):
        start = rng.randrange(1000)
        server.add(f"span {number}", start, start + rng.randrange(90), "Any")
    parse(tmp_path, server)
    trace = Trace(tmp_path, "chrome_tracing.json")
    assert len({e["name"] for e in trace.slices()}) == 600 and 8 < len(trace.lanes) < 40


def test_the_page_keeps_ids_as_text(tmp_path, script, browser):
    for rid in [*HOSTILE, "\ud800"]:
        script[0].add("httpReq", 60, rid=rid)
    parse(tmp_path, *script)
    ids = [rid for (rid,) in columns(tmp_path, "request.csv", "http_rid")]
    assert ids[3:] == ["'" + HOSTILE[0], *HOSTILE[1:], "\\ud800"]
    text = open_page(browser, tmp_path)
    assert all(words in text for words in (HOSTILE[1], "p99", "unfinished", "Used, in process 10"))
    assert colours_in(browser, ".chart canvas") > 5 and colours_in(browser, ".timeline canvas") > 9


def test_a_stored_file_opens_and_damaged_ones_are_skipped(tmp_path):
    assert "no readable" in parse(tmp_path, status=1)
    shutil.unpack_archive(ROOT / "tests/data/service1.tar.xz", tmp_path)
    (stored,) = tmp_path.glob("*.db")
    (tmp_path / "ms_service_cut.db").write_bytes(stored.read_bytes()[:20000])
    (tmp_path / "ms_service_text.db").write_text("not a database" * 100)
    assert parse(tmp_path).count("which is damaged") == 2
    assert columns(tmp_path, "request.csv", "status") == [("finished",)] * 6


@pytest.mark.parametrize("seed", range(5))
def test_any_attributes_are_survived(tmp_path, script, seed):
    rng, (front, _) = random.Random(seed), script
    values = [None, "", "7", -1, 10**30, 1.5, float("nan"), [], {}, True, [[]], [{"rid": {}}]]
    values += [[{"rid": 1, "iter": x, "num_scheduled_tokens=": x}] for x in values]
    for start, end, name, domain, text, *ids in list(front.rows) * 20:
        args = {k: rng.choice([v, *values]) for k, v in json.loads(text).items()}
        text = rng.choice([json.dumps(args)] * 9 + ["{", "3", None, b"\xff"])
        front.rows.append((rng.choice([start, end, None]), end, name, domain, text, *ids))
    parse(tmp_path, front)
    Trace(tmp_path, "chrome_tracing.json")
