import json
import os
import random
import sys

import pytest

from support.harness import ROOT, forks_with_threads
from support.reports import Trace, read_csv
from support.serving import attributes, names, parse, query, serve


def test_every_method(tmp_path):
    source = """
        def new():
            return Profiler(Level.L1).domain("Request")
        with new().res("r").metric("m", 1).metric_inc("n", 2).span_start("span") as span:
            span.metric_scope("dp").metric_scope_as_req_id()
        span.span_end()
        new().attr("a", [1]).event("event")
        new().launch()
        new().attr("dropped", 1).link("r", 7)
        new().add_meta_info("rank", 3)
        Profiler(Level.DETAILED).event("too detailed")
        Profiler(Level.L0).domain("request").event("filtered")
    """
    serve(tmp_path, source, domain=" Engine ; Request;")
    assert attributes(tmp_path) == {
        "span": {"rid": "r", "m=": 1, "n+": 2, "scope#dp": 0, "scope#": "req", "type": 2},
        "event": {"a": [1], "type": 0},
        "Launch": {"type": 0},
        "Link": {"from": "r", "to": 7, "type": 3},
    }
    meta = dict(query(tmp_path, "SELECT name, value FROM Meta"))
    assert meta == {"hostname": os.uname().nodename, "ppid": str(os.getpid()), "rank": "3"}


def test_from_cpp(tmp_path, build):
    serve(tmp_path, [build("traced_server.cpp", "-std=c++11", "-Wextra")], domain="Request")
    members = [{"rid": 7, "iter": 0}, {"rid": 8, "iter": 0}]
    assert attributes(tmp_path) == {
        "httpReq": {"rid": 'a "b"\n', "recvTokenSize=": 5, "type": 0},
        "Link": {"from": 'a "b"\n', "to": 7, "type": 3},
        "modelExec": {"rid": members, "ids": [7, 8], "share": 0.25, "nan": "nan", "type": 2},
        "scoped": {"done+": 1, "scope#dp": 2, "type": 2},
    }


def test_any_attribute_is_recorded(tmp_path):
    source = """
        import numpy as np
        class Awkward:
            def __str__(self): raise RuntimeError
            def __hash__(self): return 1
        loop = [1]
        loop += [loop, loop]
        values = dict(
            scalar=np.int64(3), array=np.eye(2, dtype="f"), large=np.zeros((99, 99)), loop=loop,
            nan=np.float32("nan"), awkward=Awkward(), keys={(1, 2): {3}}, raw=b"\\xff",
            lone="\\ud800",
        )
        for name, value in values.items():
            Profiler(Level.INFO).attr("x", value).event(name)
        Profiler(Level.INFO).domain(None).attr([], 1).metric(Awkward(), 1).event("\\ud800")
        Profiler("INFO").event("no such level")
    """
    serve(tmp_path, source)
    assert {name: found.get("x") for name, found in attributes(tmp_path).items()} == {
        "scalar": 3,
        "array": [[1, 0], [0, 1]],
        "large": "<ndarray of shape (99, 99)>",
        "loop": [1, "...", "..."],
        "nan": "nan",
        "awkward": "<Awkward>",
        "keys": {"(1, 2)": [3]},
        "raw": "\\xff",
        "lone": "\ud800",
        "\\ud800": None,
    }


def test_spans_keep_their_starts(tmp_path):
    source = """
        import asyncio
        def start(name):
            span = Profiler(Level.INFO).attr("before", time.time_ns()).span_start(name)
            return span.attr("after", time.time_ns())
        async def overlap(i):
            with start("overlapping"):
                await asyncio.sleep(0.001 * (i % 7))
        async def main():
            await asyncio.gather(*map(overlap, range(100)))
        nested = [(start("nested"), time.sleep(0.001))[0] for _ in range(200)]
        asyncio.run(main())
        threading.Thread(target=lambda: [span.span_end() for span in reversed(nested)]).start()
    """
    serve(tmp_path, source)
    rows = query(tmp_path, "SELECT timestamp, args FROM slice")
    assert len(rows) == 300
    for start, args in rows:  # the slack is for the clock being adjusted meanwhile
        assert json.loads(args)["before"] - 500_000 < start < json.loads(args)["after"] + 500_000
    parse(tmp_path)
    assert len(Trace(tmp_path, "chrome_tracing.json").slices()) == 300


def test_edits_take_effect_at_once_and_bad_ones_do_not(tmp_path):
    source = """
        calls = []
        for change in ("start", "stop", "start_metric", "stop_metric"):
            register = getattr(service_profiler, f"register_profiler_{change}_callback")
            register(lambda change=change: calls.append(change))
        assert json.loads(Path("config.json").read_text())["enable"] == 0
        for round in range(2):
            configure(enable=True, profiler_level=" detailed ", metric_enable=1)
            until(lambda: is_on(Level.DETAILED))
            for bad in ('{"enable": 0', '{"enable": 0, "profiler_level": "LOUD"}'):
                Path("config.json").write_text(bad)
                time.sleep(0.3)
                Profiler(Level.DETAILED).event("kept")
            configure(enable=1, profiler_level=10, metric_enable=1)
            until(lambda: is_on(Level.ERROR) and not is_on())
            configure(enable=0)
            until(lambda: len(calls) == 4 * (round + 1))
            Profiler(Level.ERROR).event("off")
        assert calls == ["start", "start_metric", "stop", "stop_metric"] * 2
    """
    log = serve(tmp_path, source, config="")
    assert names(tmp_path) == ["kept"] * 4
    assert "line 1, column 12" in log and '"profiler_level" must be' in log


def test_a_byte_order_mark(tmp_path):
    config = '\ufeff{"enable": true,\r\n"profiler_level": "l2", "prof_dir": "trace"}'
    serve(tmp_path, "Profiler(Level.DETAILED).launch()", config=config)
    assert names(tmp_path) == ["Launch"]


@pytest.mark.parametrize(("limit", "kept"), [({"profiler_step_num": 3}, 3), ({"timelimit": 1}, 5)])
def test_limits_switch_it_off_in_the_file(tmp_path, limit, kept):
    source = """
        for step in range(5):
            Profiler(Level.INFO).event("step")
            prof_step()
        until(lambda: json.loads(Path("config.json").read_text())["enable"] == 0)
        assert not is_on()
        configure(enable=1)
        until(is_on)
        Profiler(Level.INFO).event("again")
    """
    serve(tmp_path, source, **limit)
    assert names(tmp_path) == ["step"] * kept + ["again"]


@forks_with_threads
def test_forked_workers_have_their_own_files(tmp_path):
    source = """
        import multiprocessing
        Profiler(Level.INFO).event("parent")
        for name in "ab":
            work = lambda: Profiler(Level.INFO).event(name)
            multiprocessing.get_context("fork").Process(target=work).start()
    """
    serve(tmp_path, source)
    files = query(tmp_path, "SELECT group_concat(name) FROM slice")
    assert sorted(files) == [("a",), ("b",), ("parent",)]


def test_a_reader_and_a_bad_folder_do_not_disturb_the_server(tmp_path):
    source = """
        import sqlite3
        Profiler(Level.INFO).event("first")
        until(lambda: any(p.stat().st_size for p in Path("trace").rglob("*.db")))
        reader = sqlite3.connect(next(Path("trace").rglob("*.db")), timeout=30)
        reader.execute("BEGIN").execute("SELECT * FROM slice").fetchall()
        Profiler(Level.INFO).event("while read")
        time.sleep(0.3)
        reader.close()
        configure(enable=1, prof_dir="/proc/none")
        until(lambda: not is_on())
        time.sleep(0.1)
    """
    assert "cannot make /proc/none" in serve(tmp_path, source)
    assert names(tmp_path) == ["first", "while read"]


@pytest.mark.plain_build
def test_a_million_spans_in_bounded_memory(tmp_path, build):
    program = build("span_flood.c", "-O2")
    peak = int(serve(tmp_path, [program]).split("peak ")[1].split()[0])
    assert query(tmp_path, "SELECT count(*), count(DISTINCT tid) FROM slice") == [(10**6, 8)]
    assert peak < 32 * 1024


def test_device_tasks_share_the_timeline(tmp_path):
    source = """
        import acl
        acl.rt.set_device(0)
        with Profiler(Level.INFO).span_start("modelExec"):
            time.sleep(0.001)
            acl.rt.memset_async(acl.rt.malloc(8, 0)[0], 8, 0, 8, 0)
            acl.rt.synchronize_stream(0)
            time.sleep(0.001)
    """
    serve(tmp_path, source, acl_task_time=1)
    parse(tmp_path)
    trace = Trace(tmp_path, "chrome_tracing.json")
    (span,), (task,) = trace.slices("ms_service"), trace.slices("Ascend Hardware")
    assert task["name"] == "fill" and span["ts"] < task["ts"] < task["end"] < span["end"]


@pytest.mark.plain_build
def test_steps_drive_the_pytorch_profiler(tmp_path):
    source = """
        import torch
        def work(steps):
            for _ in range(steps):
                prof_step()
                prof_step(stop_check=True)
                torch.ones(2).sin()
        work(5)
        configure(enable=0)
        until(lambda: not is_on())
        prof_step(stop_check=True)
        configure(enable=1, acl_task_time=3)
        until(is_on)
        work(4)
        configure(enable=0)
        until(lambda: not is_on())
        prof_step(stop_check=True)
        torch.ones(2).sin()
    """
    serve(tmp_path, source, acl_task_time=3, torch_prof_step_num=2)
    files = tmp_path.rglob("*.pt.trace.json")
    assert sorted(path.read_text().count('"aten::sin"') for path in files) == [2, 4]


def test_without_pytorch_the_server_goes_on(tmp_path):
    source = "import sys; sys.modules['torch'] = None; prof_step(); prof_step()"
    assert serve(tmp_path, source, acl_task_time=3).count("without PyTorch") == 1


def test_damaged_configs_never_crash(tmp_path):
    rng = random.Random(0)
    values = [None, -1, 1e99, 0.5, "", "on", "x" * 5000, [], {}, True, ";; ;"]
    keys = "profiler_level timelimit domain acl_task_time profiler_step_num metric_enable".split()
    for _ in range(12):
        chosen = {key: rng.choice(values) for key in rng.sample(keys, 2)}
        serve(tmp_path, "Profiler(Level.L0).domain('x').launch(); prof_step()", **chosen)


@pytest.mark.plain_build
def test_the_example_server(tmp_path):
    serve(tmp_path, [sys.executable, ROOT / "examples/batching_server.py", "--requests=12"])
    parse(tmp_path)
    assert [row["status"] for row in read_csv(tmp_path, "request.csv")] == ["finished"] * 12
    assert sum(int(row["batch_size"]) for row in read_csv(tmp_path, "forward.csv")) == 12
