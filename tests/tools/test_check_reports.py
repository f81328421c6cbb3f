"""What the checker says of Python programs: their lines, their tests, SARIF and suppressions."""

import json
import random
import subprocess
import sys
import textwrap
import xml.etree.ElementTree as xml
from urllib.parse import unquote

import pytest

from support.checking import check, lines_of

PRELUDE = """\
import acl, ctypes, os, subprocess, sys, threading, time
rt = acl.rt
def begin():
    rt.set_device(0)
    return rt.malloc(64, 0)[0], rt.create_stream()[0], rt.create_stream()[0]
def race(fixed=False):
    memory, a, b = begin()
    rt.memset_async(memory, 8, 1, 8, a)
    fixed and rt.synchronize_stream(a)
    rt.memset_async(memory, 8, 2, 8, b)
"""
FIRST_WRITE, SECOND_WRITE, AFTER_PRELUDE = 8, 10, 11
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-q"]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_file(name, source=""):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(PRELUDE + textwrap.dedent(source).lstrip(), encoding="utf-8")
        return name

    return write_file


def test_a_pool_thread_has_the_line_that_gave_it_work(write):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        memory, a, b = begin()
        with ThreadPoolExecutor(1, initializer=rt.set_device, initargs=[0]) as pool:
            pool.submit(rt.memset_async, memory, 8, 1, 8, a).result()
        rt.memset_async(memory, 8, 2, 8, b)
    """
    (finding,) = check(sys.executable, write("app.py", source)).bugs
    assert finding["sites"][0]["thread"] != finding["pid"]
    assert lines_of(finding, "app.py")[:2] == [AFTER_PRELUDE + 3, AFTER_PRELUDE + 4]


def test_lines_are_those_that_python_gives(write):
    """Far apart, backwards, and in calls that span lines."""
    draw = random.Random(1)
    call = "rt.malloc(\n" + "{gap}note(), 0)"
    forms = [call, f"[{call}\n{{gap}}for _ in 'a']", f"(1,\n{call}) if (\n{{gap}}{call}) else 0"]
    gaps = ("\n" * draw.choice([0, 1, 2, 40, 3000]) for _ in range(30))
    body = "\n".join(gap + draw.choice(forms).format(gap=gap[:70]) for gap in gaps)
    start = """
import dis
def note():
    frame = sys._getframe(1)
    later = (i for i in dis.get_instructions(frame.f_code) if i.offset > frame.f_lasti)
    call = next(i for i in later if i.opname.startswith("CALL"))
    print(next(n for low, high, n in frame.f_code.co_lines() if low <= call.offset < high))
    return 8
rt.set_device(0)
"""
    run = check(sys.executable, write("app.py", start + body))
    found = {lines_of(finding, "app.py")[0] for finding in run.findings}
    assert len(found) >= 30 and found == set(map(int, run.output.split())), run.report


def test_libraries_are_folded_and_can_still_be_suppressed(write, tmp_path):
    write("site-packages/library.py")
    (tmp_path / "app.py").write_text("import library\nlibrary.race()\n")
    command = ["sh", "-c", f"PYTHONPATH=$PYTHONPATH:$PWD/site-packages {sys.executable} app.py"]
    run = check(*command)
    site = run.bugs[0]["sites"][0]
    assert [(f["function"], f["line"]) for f in site["stack"]] == [("<module>", 2)]
    assert FIRST_WRITE in [f["line"] for f in site["folded"]] and "library.py" not in run.report

    (tmp_path / "known").write_text("race:library.py")
    assert check("--suppressions=known", *command).bugs == []


TESTS = """
    import pytest
    def test_before(): race(fixed=True)
    @pytest.mark.parametrize("again", [0, 1])
    def test_racing(again): race()
    def test_between(): race(fixed=True)
    def test_child(): subprocess.run([sys.executable, "-c", "import test_app; test_app.race()"])
    def test_wild_pointer(): ctypes.c_int.from_address(begin()[0]).value
    def test_child_that_is_ended():
        subprocess.run([sys.executable, "-c", "import test_app; test_app.test_wild_pointer()"])
    def test_only_a_warning():
        memory, a, _ = begin()
        rt.memcpy_async(memory, 8, memory + 8, 8, 3, a)
    def test_after(monkeypatch):
        monkeypatch.setattr(time, "sleep", None)
        race(fixed=True)
"""


@pytest.mark.plain_build
@pytest.mark.parametrize("workers", [0, 2])
def test_the_test_that_caused_an_error_fails(write, workers):
    run = check(*PYTEST, f"-n{workers}", "--junitxml=results.xml", write("test_app.py", TESTS))
    cases = list(xml.parse("results.xml").iter("testcase"))
    failures = {c.get("name"): c[0].text for c in cases if len(c)}
    kinds = {name: text.split(": ")[2] for name, text in failures.items()}
    assert kinds == {
        **dict.fromkeys(["test_racing[0]", "test_racing[1]", "test_child"], "race"),
        **dict.fromkeys(["test_wild_pointer", "test_child_that_is_ended"], "host-access"),
    }, run.output
    assert len(cases) == 9 and f"test_app.py:{SECOND_WRITE}" in failures["test_racing[1]"]
    assert run.status == 1 and "error: incomplete" not in run.report


@pytest.mark.plain_build
def test_a_suppression_does_not_match_the_runner_and_is_listed_if_unused(write, tmp_path):
    runners = ["*/_pytest/*", "*pluggy*", "*runpy*", "*python3*", "_PyEval*", "*ffi*", "main"]
    (tmp_path / "known").write_text("".join(f"race:{p}\n" for p in [*runners, "test_known"]))
    source = "def test_known(): race()\ndef test_new(): race()"
    run = check("--suppressions=known", *PYTEST, write("test_app.py", source))
    assert "1 failed, 1 passed" in run.output and "FAILED test_app.py::test_new" in run.output
    unused = [line for line in run.report.splitlines() if "matched nothing" in line]
    assert len(unused) == len(runners) and unused[-1].endswith("race:main (known, line 7)")


def test_sarif(write, tmp_path):
    name = write("my code/é[1].py", "race()")
    run = check("--sarif=found.sarif", sys.executable, name)
    log = json.loads((tmp_path / "found.sarif").read_text())
    (only,) = log["runs"]
    assert log["version"] == "2.1.0" and only["invocations"] == [{"executionSuccessful": True}]
    assert [(r["ruleId"], r["level"]) for r in only["results"]] == [
        (finding["kind"], finding["severity"]) for finding in run.findings
    ]
    assert {rule["id"] for rule in only["tool"]["driver"]["rules"]} == {"race", "leak"}

    place = only["results"][0]["locations"][0]["physicalLocation"]
    uri = place["artifactLocation"]["uri"]
    assert uri == "my%20code/%C3%A9%5B1%5D.py" and place["region"]["startLine"] == SECOND_WRITE
    root = only["originalUriBaseIds"][place["artifactLocation"]["uriBaseId"]]["uri"]
    assert unquote(root + uri) == f"file://{tmp_path.resolve()}/{name}"


def test_a_run_that_never_starts_leaves_no_clean_sarif(tmp_path):
    subprocess.run(["hostcann", "check", "--sarif", tmp_path / "found", "no-such-program"])
    (only,) = json.loads((tmp_path / "found").read_text())["runs"]
    assert [r["ruleId"] for r in only["results"]] == ["incomplete"]
    assert only["invocations"] == [{"executionSuccessful": False}]


@pytest.mark.parametrize("seed", range(4))
def test_a_race_on_fresh_memory_is_only_a_race_whichever_runs_first(write, seed):
    source = """
        memory, a, b = begin()
        rt.memset_async(memory, 8, 1, 8, a)
        rt.memcpy_async(memory + 8, 8, memory, 8, 3, b)
        rt.synchronize_device()
    """
    schedule = f"random:{seed}" if seed else "lazy"
    run = check(f"--schedule={schedule}", sys.executable, write("app.py", source))
    assert [finding["kind"] for finding in run.bugs] == ["race"]


@pytest.mark.plain_build
@pytest.mark.parametrize("size", [600, 5000, 300_000])
def test_a_copy_past_the_end_of_a_host_buffer(write, size):
    source = f"""
        rt.set_device(0)
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        device, host = rt.malloc({size} + 8, 0)[0], libc.malloc({size})
        rt.memcpy(device, {size}, host, {size}, 1)
        rt.memcpy(device, {size}, host + {size} - 9, 9, 1)
        rt.memcpy(device, {size}, host + {size} - 9, 10, 1)
    """
    (finding,) = check(sys.executable, write("app.py", source)).bugs
    assert finding["kind"] == "out-of-bounds" and lines_of(finding, "app.py") == [AFTER_PRELUDE + 6]
    assert f"10 bytes at offset {size - 9} of a host buffer of {size} bytes" in finding["message"]


RANKS = """
    hccl, P = ctypes.CDLL("libhccl.so"), ctypes.c_void_p
    plans, groups = eval(sys.argv[1]), {}
    for name in sorted({step[0] for plan in plans for step in plan.split()}):
        devices = [d for d, plan in enumerate(plans) if name in plan]
        made = (P * len(devices))()
        assert not hccl.HcclCommInitAll(len(devices), (ctypes.c_int * len(devices))(*devices), made)
        groups[name] = dict(zip(devices, made))
    def rank(device):
        rt.set_device(device)
        streams = [rt.create_stream()[0] for _ in range(2)]
        for name, stream in plans[device].split():
            data = rt.malloc(4, 0)[0]
            rt.memset(data, 4, 0, 4)
            comm, stream = P(groups[name][device]), P(streams[int(stream)])
            assert not hccl.HcclAllReduce(P(data), P(data), ctypes.c_uint64(1), 4, 0, comm, stream)
        assert not any(map(rt.synchronize_stream, streams))
    threads = [threading.Thread(target=rank, args=[device]) for device in range(len(plans))]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
"""


@pytest.mark.parametrize(
    ("plans", "severities"),
    [  # for each rank: communicators, each with a stream
        (["A0 B0 A0 B0", "A0 B0 A0 B0"], set()),
        (["A0 B0", "A0 C0", "B0 C0"], set()),
        (["A0 B1", "A0 B1"], {"warning"}),
        (["A0 A1", "A0 A0"], {"warning"}),
        (["A0 A0 B1", "A0 B1 A0"], {"warning", "error"}),
        (["A0 B1", "B0 C1", "C0 A1"], {"warning", "error"}),
    ],
)
def test_the_order_of_collectives(write, plans, severities):
    run = check(sys.executable, write("app.py", RANKS), plans, HOSTCANN_DEVICES="4")
    found = {(finding["kind"], finding["severity"]) for finding in run.bugs}
    assert found == {("collective-order", severity) for severity in severities}, run.report
    assert run.status == ("error" in severities) and "Traceback" not in run.report
