"""Records survive kills, busy and full files and odd messages, and reports own up to any loss."""

import json
import os
import random
import subprocess
import sys

import pytest

import acl
from support.harness import forks_with_threads
from support.reports import read_csv
from support.serving import names, query, serve

REQUESTS = """
def request(rid):
    for name in "httpReq", "httpRes":
        Profiler(Level.INFO).domain("Request").res(rid).event(name)

def hold_the_database():
    import sqlite3
    request("first")
    until(lambda: any(p.stat().st_size for p in Path("trace").rglob("*.db")))
    viewer = sqlite3.connect(next(Path("trace").rglob("*.db")), timeout=30, isolation_level=None)
    viewer.execute("BEGIN IMMEDIATE")
    return viewer
"""


def report(folder, source="trace"):
    """Gives the summary, and the ids of the finished requests."""
    command = ["msserviceprofiler", "parse", f"--input-path={source}", "--output-path=out"]
    summary = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    rows = read_csv(folder, "request.csv")
    return summary, sorted(row["http_rid"] for row in rows if row["status"] == "finished")


def require_notice(folder, summary, words):
    assert words in summary and words in next(folder.rglob("report.html")).read_text()


def count_records(folder):
    events = json.loads((folder / "out/chrome_tracing.json").read_text())["traceEvents"]
    return sum(event["name"] in ("httpReq", "httpRes") for event in events)


@pytest.mark.parametrize(
    ("count", "ending", "status"),
    [(1, "os._exit(0)", 0), (1500, "os.kill(os.getpid(), 9)", -9), (3000, "os.abort()", -6)],
)
def test_a_kill_loses_and_repeats_nothing(tmp_path, count, ending, status):
    source = f"""
for i in range({count}):
    request(str(i))
    if i % 1000 == 999:
        time.sleep(0.12)  # so that some are in the database, and their space is used again
import resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
{ending}
"""
    serve(tmp_path, REQUESTS + source, status=status)
    summary, finished = report(tmp_path)
    assert finished == sorted(map(str, range(count))) and count_records(tmp_path) == 2 * count
    require_notice(tmp_path, summary, "was cut short")


@pytest.mark.plain_build
@pytest.mark.parametrize("seed", range(3))
def test_a_kill_at_any_moment_leaves_a_whole_beginning(tmp_path, seed):
    source = f"""
import itertools, signal
for i in itertools.count():
    if i == 1:
        signal.setitimer(signal.ITIMER_REAL, {random.Random(seed).uniform(0.1, 0.35)})
    Profiler(Level.INFO).attr("pad", "\\r" * (i * 7919 % 90000 if i % 50 == 0 else 0)).launch()
    request(str(i))
    os.write(2, b"%d\\n" % i), time.sleep(0.0001)
"""
    last = int(serve(tmp_path, REQUESTS + source, status=-14).split()[-1])
    finished = sorted(map(int, report(tmp_path)[1]))
    assert finished in (list(range(last + 1)), list(range(last + 2)))
    assert count_records(tmp_path) - 2 * len(finished) in (0, 1)


@forks_with_threads
def test_a_normal_end_leaves_only_databases(tmp_path):
    source = """
import multiprocessing
request("parent")
multiprocessing.get_context("fork").Process(target=request, args=["worker"]).start()
"""
    serve(tmp_path, REQUESTS + source)
    assert [path.suffix for path in tmp_path.glob("trace/*/*")] == [".db", ".db"]
    summary, finished = report(tmp_path)
    assert finished == ["parent", "worker"] and "cut short" not in summary


def test_a_busy_database_only_delays(tmp_path):
    source = """
viewer = hold_the_database()
request("held"), time.sleep(0.3), viewer.close(), request("after")
"""
    assert "ERROR" not in serve(tmp_path, REQUESTS + source)
    assert names(tmp_path) == ["httpReq", "httpRes"] * 3


def test_a_kill_while_the_database_is_busy(tmp_path):
    source = "viewer = hold_the_database(); request('held'); time.sleep(0.2); os._exit(0)"
    serve(tmp_path, REQUESTS + source)
    assert report(tmp_path, next(tmp_path.rglob("*.db")))[1] == ["first", "held"]


def test_a_server_that_runs_out_of_descriptors_for_a_while(tmp_path):
    source = """
import resource
request("first")
limits = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
for i in range(2000):
    request(str(i))
time.sleep(0.15)
resource.setrlimit(resource.RLIMIT_NOFILE, limits)
"""
    serve(tmp_path, REQUESTS + source)
    assert query(tmp_path, "SELECT count(*) FROM slice") == [(4002,)]


@pytest.mark.parametrize("kilobytes", [100, 400])
def test_a_file_that_cannot_grow_is_owned_up_to(tmp_path, kilobytes):
    source = f"""
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # as in a C program
resource.setrlimit(resource.RLIMIT_FSIZE, ({kilobytes} << 10,) * 2)
for i in range(4000):
    request(str(i))
"""
    serve(tmp_path, REQUESTS + source)
    summary, _ = report(tmp_path)
    lost = 8000 - count_records(tmp_path)
    require_notice(tmp_path, summary, f"lost {lost} records when recording stopped early")


def test_a_limit_in_the_config_is_named(tmp_path):
    serve(tmp_path, REQUESTS + "request('a'), prof_step(), request('b')", profiler_step_num=1)
    summary, finished = report(tmp_path)
    assert finished == ["a"]
    require_notice(tmp_path, summary, "profiler_step_num")


MESSAGES = {
    "big": '"hash": 18446744073709551616',
    "huge": '"hash": ' + "9" * 5000,
    "infinite": '"x": 1e999',
    "nul": r'"text": "a\u0000b", "k\u0000": 1',
    "half": r'"text": "\ud83d"',
    "carets": '"text": "a^b,"',
    "deep": '"x": ' + "[" * 3000 + r'"]\""' + "]" * 3000,
    "long": f'"text": "{"x" * 9_000_000}"',
}


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_any_valid_message(tmp_path, ending):
    lines = [
        f' {{"name": 1, "n\\u0061me": "{name}", "domain": "Request", "rid": "{rid}", {more}}}'
        for rid, more in MESSAGES.items()
        for name in ("httpReq", "httpRes")
    ]
    lines += [f"^name^:^{name}^,^rid^:^old^," for name in ("httpReq", "httpRes")]
    (tmp_path / "messages").write_text("\n".join([*lines, "[1]", "plain words"]))
    source = f"""
        for line in Path("messages").read_text().splitlines():
            service_profiler.mark_event(line)
        {ending}
    """
    serve(tmp_path, source)
    assert report(tmp_path)[1] == sorted([*MESSAGES, "old"])
    if not ending:  # the vendor's parser has only the database, whose JSON has a limit on depth
        assert names(tmp_path).count("httpReq") >= len(MESSAGES)
        assert names(tmp_path)[-2:] == ["[1]", "plain words"]


DOMAINS = """
for domain in "Request", "KV Cache", "Req", "Engine":
    Profiler(Level.INFO).domain(domain).event(domain)
"""


@pytest.mark.parametrize(
    "domain",
    ["Request, KV Cache", "KV Cache\uff1bRequest", "Request\tKV Cache\n", ["Request", "KV Cache"]],
)
def test_domains_as_people_list_them(tmp_path, domain):
    assert "WARNING" not in serve(tmp_path, DOMAINS, domain=domain)
    assert names(tmp_path) == ["Request", "KV Cache"]


@pytest.mark.parametrize("folder", ["~/out", " $HOME/out ", "${HOME}/$PART"])
def test_folders_as_people_type_them(tmp_path, monkeypatch, folder):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PART", "out")
    serve(tmp_path, "Profiler(Level.INFO).launch()", prof_dir=folder)
    assert names(tmp_path / "home/out") == ["Launch"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"domain": "request"}, 'matched none of the server\'s, such as "Request"'),
        ({"prof_dir": "$NO_SUCH_NAME/x"}, "NO_SUCH_NAME is not set"),
        ({"prof_dir": "~someone/x"}, "only ~/"),
        ({"profiler_level": 1}, "from 10"),
        ({"enable": 0, "Enabled": 1}, '"Enabled" has no effect'),
    ],
)
def test_a_config_that_records_nothing_says_why(tmp_path, keys, cause):
    assert cause in serve(tmp_path, DOMAINS, **keys) and not names(tmp_path)


def profile(folder, *words, limit="unlimited"):
    limited = ["sh", "-c", f'ulimit -f {limit}; exec "$@"', "sh", *map(str, words)]
    return subprocess.run(
        ["msprof", f"--output={folder}", *limited], capture_output=True, text=True
    )


@pytest.mark.parametrize(("blocks", "words"), [(1, "records are lost"), (600, "File too large")])
def test_msprof_fails_when_it_loses_records(tmp_path, build, blocks, words):
    result = profile(tmp_path, build("profiled.c"), "fills", 9000, limit=blocks)
    assert result.returncode == 1 and "finished" in result.stdout and words in result.stderr
    require_notice(tmp_path, result.stdout, words)


def test_a_profile_says_that_its_program_was_killed(tmp_path, build):
    result = profile(tmp_path, build("profiled.c"), "killed")
    require_notice(tmp_path, result.stdout, "cut short by signal 9")


def test_long_marks_are_whole_and_a_program_may_close_our_file(tmp_path):
    source = """
import acl, mstx, os
acl.rt.set_device(0), mstx.mark("first")
os.closerange(3, 99)
own = [open(f"{os.environ['HOSTCANN_MSPROF_FOLDER']}/own{i}", "w+b") for i in range(9)]
mstx.mark("x" * 100_000), mstx.mark("last")
"""
    assert profile(tmp_path, sys.executable, "-c", source).returncode == 0
    marks = [row["message"] for row in read_csv(tmp_path, "msprof_tx_*.csv")]
    assert marks == ["first", "x" * 100_000, "last"]
    assert [path.stat().st_size for path in tmp_path.rglob("own*")] == [0] * 9


def run_with_block(folder, program, config):
    (folder / "acl.json").write_text(json.dumps(config))
    environment = {**os.environ, "ACL_JSON": "acl.json", "HOME": str(folder / "home")}
    command = [program, "fills", "9000"]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True
    ).stderr


def test_the_profiler_block_as_people_type_it(tmp_path, build):
    block = {"switch": " ON ", "output": "~/out", "storage_limit": "1 mb", "aic_metrics": "Memory"}
    said = run_with_block(tmp_path, build("profiled.c"), {"profiler": block})
    assert "size limit" in said and "warning" not in said
    assert [path.stat().st_size for path in tmp_path.glob("home/out/*/host/data/*")] == [1 << 20]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"Profiler": {"switch": "on"}}, '"Profiler" has no effect'),
        ({"profiler": {"swich": "on"}}, 'no setting "swich"'),
        ({"profiler": {"output": "out"}}, "the profiler is off"),
    ],
)
def test_a_block_that_records_nothing_says_why(tmp_path, build, config, cause):
    assert cause in run_with_block(tmp_path, build("profiled.c"), config)


def test_a_storage_limit_in_another_unit_is_refused(tmp_path):
    block = {"switch": "on", "output": str(tmp_path / "out"), "storage_limit": "2GB"}
    (tmp_path / "acl.json").write_text(json.dumps({"profiler": block}))
    assert acl.init(str(tmp_path / "acl.json")) != 0 and "200MB" in acl.get_recent_err_msg()
