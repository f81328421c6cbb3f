"""HOSTCANN_TEST_REPEATS=100 runs each faulty program and its twin so many times."""

import os
import re
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

from support.checking import check, lines_of
from support.harness import ROOT, Net, convert
from support.hccl_jobs import rank_command

REPEATS = int(os.environ.get("HOSTCANN_TEST_REPEATS", "2"))
KINDS = (
    "race host-race use-after-free out-of-bounds uninitialized wrong-device host-access deadlock"
)


def read_marks():
    marks, bug = defaultdict(set), None
    for number, line in enumerate((ROOT / "tests/programs/buggy.c").read_text().splitlines(), 1):
        bug = found[1] if (found := re.match(r"BUG\((\w+)", line)) else bug
        if mark := re.search(r"/\* HERE (\w*)", line):
            marks[mark[1] or bug].add(number)
    return marks


MARKS = read_marks()


@pytest.fixture
def program(build):
    return build("buggy.c", "-fno-builtin")


@pytest.mark.parametrize("bug", MARKS)
def test_a_bug_is_found_and_its_twin_is_clean(program, bug):
    (kind,) = (kind for kind in KINDS.split() if bug.startswith(kind.replace("-", "_")))
    for _ in range(REPEATS):
        run = check(program, bug)
        assert {finding["kind"] for finding in run.bugs} == {kind}, run.report
        assert run.status == (kind != "uninitialized")
        assert MARKS[bug] <= {n for f in run.bugs for n in lines_of(f, "buggy.c")}, run.report
        twin = check(program, bug, "fixed")
        assert (twin.bugs, twin.status) == ([], 0), twin.report


@pytest.mark.parametrize("way", ["join", "semaphore"])
def test_threads_that_order_themselves(program, way):
    assert check(program, "race_of_threads", way).bugs == []


def test_a_report_says_where_and_what_to_do(program):
    (finding,) = check(program, "race_write_after_read").bugs
    read, write, allocation = finding["sites"]
    assert [s["call"] for s in finding["sites"]] == [
        "aclrtMemcpyAsync",
        "aclrtMemsetAsync",
        "aclrtMalloc",
    ]
    assert f"on stream {read['stream']} after" in finding["suggestion"]
    assert f"have stream {write['stream']} wait" in finding["suggestion"]
    assert [frame["function"] for frame in allocation["stack"]][:3] == [
        "new_device",
        "new_filled",
        "set_up",
    ]
    (cycle,) = check(program, "deadlock_of_value_waits").bugs
    waits = re.findall(r"stream (\d+) waits for a value that stream (\d+) writes", cycle["message"])
    assert len(waits) == 2 and waits[0] == waits[1][::-1]


def test_the_temporary_folder_may_have_any_name(tmp_path, program):
    (folder := tmp_path / "job[1]").mkdir()
    run = check(program, "deadlock_of_value_waits", TMPDIR=str(folder))
    assert [finding["kind"] for finding in run.bugs] == ["deadlock"]


def test_the_example_with_address_sanitizer(build):
    run = check(build("../../examples/missing_wait.c", "-fsanitize=address"))
    assert [finding["kind"] for finding in run.findings] == ["race"]
    assert "Sanitizer" not in run.report


def test_python_frames(tmp_path):
    (tmp_path / "app.py").write_text(
        "import acl, ctypes\n"
        "def download(host):\n"
        "    acl.rt.memcpy_async(host, 8, acl.rt.malloc(8, 0)[0], 8, 2, 0)\n"
        "acl.rt.set_device(0)\n"
        "download(host := acl.rt.malloc_host(8)[0])\n"
        "ctypes.c_int.from_address(host).value\n"
    )
    run = check(sys.executable, "-X", "faulthandler", tmp_path / "app.py")
    (race,) = (finding for finding in run.bugs if finding["kind"] == "host-race")
    assert lines_of(race, "app.py") == [3, 6, 5]
    assert [frame["function"] for frame in race["sites"][0]["stack"]] == ["download", "<module>"]


def test_a_finaliser_may_call_us_while_we_read_the_stack():
    source = """
import acl, gc
acl.rt.set_device(0)
memory = acl.rt.malloc(16, 0)[0]
gc.callbacks.append(lambda *_: acl.rt.get_device())
gc.set_threshold(1)
def descend(depth):  # reading these frames makes objects of them, which starts a collection
    return descend(depth - 1) if depth else acl.rt.memcpy(memory, 8, memory + 8, 8, 3)
descend(9)
"""
    run = check(sys.executable, "-c", source)
    assert run.status == 0 and {finding["kind"] for finding in run.bugs} == {"uninitialized"}


def test_leaks_are_grouped_and_only_warn(program):
    run = check(program, "leaky")
    assert run.status == 0 and {finding["severity"] for finding in run.findings} == {"warning"}
    found = {finding["sites"][0]["call"]: finding["count"] for finding in run.findings}
    assert found == {
        "aclrtMalloc": 3,
        "aclrtMallocHost": 1,
        "aclCreateTensor": 1,
        "aclrtCreateEvent": 1,
    }
    assert "300 bytes" in run.report
    strict = check("--warnings-as-errors", program, "leaky", "fixed")
    assert strict.status == 1 and len(strict.findings) == 3


def test_the_status_is_the_programs(program):
    run = check("--warnings-as-errors", "--", program, "tidy", 5)
    assert (run.status, run.findings) == (5, [])
    assert check("no-such-program").status == 127


def test_repeats_and_children_are_folded_and_a_crash_loses_nothing(program):
    (finding,) = check("sh", "-c", f"{program} repeating & {program} repeating; wait").bugs
    assert finding["count"] == 100
    crashed = check(program, "repeating", "and crash")
    assert crashed.status == 1 and {f["kind"] for f in crashed.bugs} == {"race", "incomplete"}


@pytest.mark.parametrize(
    ("text", "hides"),
    [
        ("race:play_race_*", True),
        ("\ufeff# known\r\n\r\n  RACE : buggy.c  # why\r\n", True),
        ("*:aclrtMemsetAsync", True),
        ("leak:*\nrace:buggy.c#1", False),
        ("leak:*\nrace:elsewhere", False),
    ],
)
def test_suppressions(tmp_path, program, text, hides):
    (tmp_path / "known").write_text(text, encoding="utf-8")
    run = check("--suppressions", tmp_path / "known", program, "race_read_after_write")
    assert run.status == (not hides) and "suppressed" in run.report


def test_a_suppression_may_name_where_a_graph_is_replayed(tmp_path):
    source = """
import acl
def replay():
    acl.mdl.ri_execute_async(graph, stream)
acl.rt.set_device(0)
memory, stream = acl.rt.malloc(8, 0)[0], acl.rt.create_stream()[0]
acl.mdl.ri_capture_begin(stream, 0)
acl.rt.memset_async(memory, 8, 1, 8, stream)
graph = acl.mdl.ri_capture_end(stream)[0]
replay()
acl.rt.memset_async(memory, 8, 2, 8, 0)
acl.rt.synchronize_device()
"""
    (tmp_path / "known").write_text("race:replay")
    run = check("--suppressions", tmp_path / "known", sys.executable, "-c", source)
    assert run.bugs == [] and "1 suppressed" in run.report


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--suppressions=known", 'line 2: "rase" is not a kind'),
        ("--suppressions=missing", "cannot read missing"),
        ("--json=/proc/none", "cannot write /proc/none"),
        ("--schedule=random:x", "must be lazy"),
        ("--wait=long", "must be seconds"),
        ("--jason", "--jason"),
    ],
)
def test_bad_options_stop_it_before_the_program(tmp_path, option, cause):
    (tmp_path / "known").write_text("leak:*\nrase:*\n")
    command = ["hostcann", "check", option, "touch", "ran"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2 and cause in result.stderr and not (tmp_path / "ran").exists()


def test_schedules_make_a_missing_wait_show(program):
    def letters(schedule):
        return check(f"--schedule={schedule}", program, "letters").output.strip()

    assert [letters("lazy") for _ in range(3)] == ["a" * 8] * 3
    shuffled = [letters(f"random:{seed}") for seed in (1, 2, 3, 1, 2, 3)]
    assert shuffled[:3] == shuffled[3:] and len(set(shuffled)) == 3
    assert check("--schedule=lazy", program, "host_race_reading").output == "0\n"
    for schedule in ("lazy", "random:7"):
        assert (
            check(f"--schedule={schedule}", program, "host_race_reading", "fixed").output == "2\n"
        )
        for bug in ("race_past_a_value_wait", "host_race_in_a_callback", "race_with_a_graph"):
            assert check(f"--schedule={schedule}", program, bug, "fixed").status == 0


TWO_COMMUNICATORS = """
    me = join()
    other = Rank(create("CommInitRootInfo", 2, share_root_info(me.rank, "{folder}/root"), me.rank))
    other.stream, data = me.stream, me.upload(np.ones(4, "f"))
    time.sleep(0.8 * me.rank)
    for rank in (me, other) if me.rank == 0 or {in_order} else (other, me):
        rank.queue("AllReduce", data, data, 4, FP32, SUM)
        if {waits}:
            rank.wait()
    me.wait()
"""


@pytest.mark.parametrize(("in_order", "waits"), [(False, False), (False, True), (True, True)])
def test_collectives_in_opposite_orders(tmp_path, in_order, waits):
    source = TWO_COMMUNICATORS.format(folder=tmp_path, in_order=in_order, waits=waits)
    run = check("hostcann", "launch", "-n", 2, *rank_command(source))
    assert [finding["kind"] for finding in run.bugs] == ["deadlock"] * (not in_order), run.report
    assert run.status == (not in_order)
    for finding in run.bugs:
        cycle = re.findall(
            r"rank (\d) is in HcclAllReduce .*? which rank (\d) has", finding["message"]
        )
        assert sorted(cycle) == [("0", "1"), ("1", "0")]


def test_two_ranks_that_both_receive():
    source = """
        me = join()
        me.queue("Recv", me.upload(np.ones(4, "f")), 4, FP32, 1 - me.rank), me.wait()
    """
    run = check("hostcann", "launch", "-n", 2, *rank_command(source))
    assert [finding["kind"] for finding in run.bugs] == ["deadlock"], run.report


@pytest.mark.parametrize("words", [["check"], ["launch", "-n", "2"]])
def test_a_parent_may_ignore_its_children(words):
    command = ["env", "--ignore-signal=CHLD", "hostcann", *words, "sh", "-c", "exit 7"]
    assert subprocess.run(command, timeout=60).returncode == 7


def test_models_on_several_streams_are_clean(tmp_path, build):
    net = Net()
    x = net.input(64, 64)
    branches = [net.Relu(net.MatMul(net.MatMul(x, net.normal(64, 64)), x)) for _ in range(4)]
    model = convert(
        net.model(net.Concat(*branches, axis=0)), tmp_path, "--enable_single_stream=false"
    )
    for options in (["--warnings-as-errors"], ["--schedule=random:1"]):
        run = check(
            *options, build("../../examples/run_model.c"), model, ASCEND_GLOBAL_LOG_LEVEL="1"
        )
        assert (run.status, run.findings) == (0, []) and "on 1 streams" not in run.report


@pytest.mark.parametrize(("chip", "kinds"), [("310B1", []), ("310P3", ["host-access"])])
def test_only_a_board_loads_a_model_from_device_memory(tmp_path, chip, kinds):
    net = Net()
    model = convert(net.model(net.Relu(net.input(4))), tmp_path)
    source = f"""
import acl
acl.rt.set_device(0)
image = open("{model}", "rb").read()
staged = acl.rt.malloc(len(image), 0)[0]
acl.rt.memcpy(staged, len(image), acl.util.bytes_to_ptr(image), len(image), 1)
assert acl.mdl.load_from_mem(staged, len(image))[1] == 0
"""
    run = check(
        sys.executable, "-c", source, HOSTCANN_SOC=f"Ascend{chip}", HOSTCANN_CHIP_RULES="off"
    )
    assert ([finding["kind"] for finding in run.bugs], run.status) == (kinds, len(kinds))


@pytest.mark.plain_build
def test_our_own_examples_are_clean():
    for example, *arguments in (["sentence_similarity.py"], ["batching_server.py", "--requests=9"]):
        run = check(sys.executable, ROOT / "examples" / example, *arguments)
        assert (run.status, run.bugs) == (0, []), run.report


def test_a_sweep_tells_the_outcomes_apart(program):
    command = ["hostcann", "fault-sweep", "--timeout=3", program, "fragile"]
    result = subprocess.run(command, capture_output=True, text=True)
    outcomes = Counter(re.findall(r"alloc:(\d): (\w+)", result.stdout))
    assert list(outcomes) == [("1", "ended"), ("2", "leaked"), ("3", "crashed"), ("4", "hung")]
    assert result.returncode == 1 and "3 of 4 runs" in result.stdout
    subprocess.run(["hostcann", "fault-sweep", program, "tidy"], check=True)


@pytest.mark.parametrize(
    ("status", "outcome"), [(255, "ended"), (207001 % 256, "ended"), (128 + 11, "crashed")]
)
def test_a_sweep_does_not_take_a_returned_error_code_for_a_crash(program, status, outcome):
    command = ["hostcann", "fault-sweep", "sh", "-c", f"{program} tidy || exit {status}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert f"alloc:1: {outcome}" in result.stdout


def test_ranks_on_two_hosts_are_clean(tmp_path):
    """UCX takes a lock from within malloc, where a hook that allocates would hang."""
    source = f"""
from pathlib import Path
from support.hccl_jobs import Job
with Job(Path({str(tmp_path)!r}), [0, 1]) as job:
    job.start("me = join(); [bytes(99999) for _ in range(999)]; me.queue('Barrier'); me.wait()")
    job.outputs()
"""
    run = check(sys.executable, "-c", source)
    if "does not allow" in run.report:
        pytest.skip("this machine does not allow network namespaces")
    assert (run.status, run.bugs) == (0, []), run.report
