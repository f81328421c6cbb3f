"""`hostcann check` never calls clean what it did not check."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support.checking import check

PRELUDE = """
import os, resource, signal, sys, time

def begin():
    global acl, rt, memory, a, b
    import acl
    from acl import rt
    rt.set_device(0)
    memory = rt.malloc(64, 0)[0]
    rt.memset(memory, 64, 0, 64)
    a, b = (rt.create_stream()[0] for _ in "ab")

def fill(stream):
    assert rt.memset_async(memory, 8, 1, 8, stream) == 0

def race():
    fill(a), fill(b), rt.synchronize_device()

def in_a_worker():
    "The parent takes no notice of how it ends."
    if os.fork():
        os.wait(), os._exit(0)

def use_up_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    try:
        while True:
            os.open(os.devnull, os.O_WRONLY)
    except OSError:
        pass
"""
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can change its user")


def script(source):
    return sys.executable, "-c", PRELUDE + textwrap.dedent(source)


def kinds(run):
    return {finding["kind"] for finding in run.bugs}


def require_gap(run, words, status=1):
    """In the exit status, the summary and the JSON file alike."""
    assert run.status == status and run.report.endswith("the check is incomplete\n"), run.report
    assert any(f["kind"] == "incomplete" and words in f["message"] for f in run.bugs), run.report


@pytest.fixture
def buggy(build):
    return build("buggy.c", "-fno-builtin")


@pytest.mark.plain_build
@pytest.mark.parametrize("way", ["execve", "execle", "fexecve", "spawn", "execvp", "execl"])
def test_a_runner_may_drop_our_variables(build, buggy, way):
    run = check(build("bare_runner.c", "-D_GNU_SOURCE"), way, buggy, "race_read_after_write")
    assert (run.status, kinds(run)) == (1, {"race"}), run.report


@pytest.mark.plain_build
def test_so_may_env_and_the_program_itself(buggy):
    bare = ["env", "-i", f"LD_LIBRARY_PATH={os.environ['LD_LIBRARY_PATH']}", "LD_PRELOAD=libm.so.6"]
    assert check("--schedule=lazy", *bare, buggy, "letters").output.strip() == "a" * 8
    assert kinds(check(*script("os.environ.clear(); begin(); race()"))) == {"race"}
    sweep = subprocess.run(["hostcann", "fault-sweep", *bare, buggy, "tidy"], capture_output=True)
    assert sweep.returncode == 0 and b"alloc:1: ended" in sweep.stdout


@pytest.mark.plain_build
def test_a_process_that_cannot_be_checked_fails_the_run(tmp_path, build, buggy):
    both = f"{buggy} tidy; {build('bare_runner.c', '-D_GNU_SOURCE')} syscall {buggy} tidy"
    require_gap(check("sh", "-c", both), "buggy was not checked: it was started without")
    for line, status in (("*:*", 1), ("incomplete:buggy", 0)):
        (tmp_path / "known").write_text(line)
        assert check("--suppressions", tmp_path / "known", "sh", "-c", both).status == status
    sweep = subprocess.run(["hostcann", "fault-sweep", "sh", "-c", both], capture_output=True)
    assert sweep.returncode == 1 and b"was not checked" in sweep.stderr


def test_a_process_that_cannot_find_the_log_fails_the_run(buggy):
    source = f"{buggy} tidy; HOSTCANN_CHECK_FOLDER=/proc/none {buggy} tidy; true"
    require_gap(check("sh", "-c", source), "cannot open the checker's log")


def test_nothing_checked_is_no_pass():
    require_gap(check("true"), "nothing was checked")
    require_gap(check("sh", "-c", "exit 7"), "nothing was checked", status=7)


@pytest.mark.parametrize(
    "source",
    [
        "in_a_worker(); begin(); use_up_descriptors(); race()",
        "in_a_worker(); begin(); os.closerange(3, 99); open(os.devnull, 'w').detach(); race()",
        "in_a_worker(); begin(); fill(a); fill(b); os._exit(0)",
        "os.fork() and os._exit(0); os.setsid(); time.sleep(0.3); begin(); race()",
        pytest.param(
            "in_a_worker(); begin(); os.setuid(65534); os.closerange(3, 99); race()",
            marks=needs_root,
        ),
    ],
)
def test_a_workers_finding_arrives(source):
    run = check(*script(source), TMPDIR="/tmp")
    assert (run.status, kinds(run)) == (1, {"race"}), run.report


@pytest.mark.parametrize(
    "trouble",
    [
        "os.closerange(3, 99); use_up_descriptors()",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))",
    ],
)
def test_a_finding_that_cannot_be_written_fails_the_run(trouble):
    run = check(*script(f"in_a_worker(); begin(); {trouble}; race(); os._exit(0)"))
    require_gap(run, "could not be written")
    assert '"kind":"race"' in run.report


def test_other_users_cannot_list_the_folder_that_holds_the_log():
    assert check("sh", "-c", 'stat -c %a "$HOSTCANN_CHECK_FOLDER/.."').output == "711\n"


def test_a_bad_option_leaves_no_clean_file():
    run = check("--suppressions=/proc/none", "true")
    assert (run.status, kinds(run)) == (2, {"incomplete"})


def test_processes_that_are_left_running(buggy):
    source = """
        read, write = os.pipe()
        if os.fork():
            os.read(read, 1), os._exit(0)
        begin(), print(os.getpid(), flush=True), os.write(write, b"!")
        os.closerange(1, 3), time.sleep(60)
    """
    run = check("--wait=0", *script(source))
    os.kill(int(run.output), signal.SIGKILL)
    require_gap(run, "still running")
    run = check("--wait=0", "sh", "-c", f"{buggy} tidy; sleep 60 >&- 2>&- & echo $!")
    os.kill(int(run.output), signal.SIGKILL)
    assert (run.status, run.findings) == (0, []) and "left processes running" in run.report


def test_a_shells_own_children_are_not_waited_for(buggy):
    source = f"sleep 60 >&- 2>&- & echo $!; exec hostcann check --wait=60 {buggy} tidy"
    result = subprocess.run(["sh", "-c", source], capture_output=True, text=True, timeout=50)
    os.kill(int(result.stdout), signal.SIGKILL)
    assert (result.returncode, result.stderr) == (0, "hostcann check: 0 errors, 0 warnings\n")


def test_a_killed_program():
    run = check(*script("begin(); os.kill(os.getpid(), signal.SIGKILL)"))
    require_gap(run, "the program was cut short: Killed", status=137)


def test_a_killed_worker():
    source = "in_a_worker(); begin(); fill(a); {}; os.kill(os.getpid(), signal.SIGKILL)"
    run = check(*script(source.format("rt.value_wait(memory + 8, 1, 1, b); fill(b)")))
    require_gap(run, "queued tasks that had not run")
    finished = script(source.format("rt.synchronize_device()"))
    require_gap(check(*finished), "not checked for leaks", status=0)
    require_gap(check("--warnings-as-errors", *finished), "not checked for leaks")


def test_work_that_never_runs():
    run = check(*script("begin(); rt.value_wait(memory + 8, 1, 1, b); fill(a); fill(b)"))
    require_gap(run, "queued tasks that had not run")


def test_a_suppressed_finding_that_ends_the_program(tmp_path, buggy):
    (tmp_path / "known").write_text("deadlock:*")
    words = ["sh", "-c", f"{buggy} deadlock_of_value_waits; true"]
    require_gap(check("--suppressions", tmp_path / "known", *words), "suppressed finding ended")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_is_stopped(tmp_path, number):
    source = """
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        begin(), print(flush=True)
        signal.sigwait([signal.SIGTERM])  # Python can miss a signal as it begins any other wait
    """
    command = ["hostcann", "check", "--json", tmp_path / "found", *script(source)]
    variables = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() in (1, -signal.SIGKILL)
    found = json.loads((tmp_path / "found").read_text())
    assert [f["kind"] for f in found if f["severity"] == "error"] == ["incomplete"]


def test_a_json_file_that_cannot_be_written_at_the_end(tmp_path, buggy):
    (tmp_path / "out").mkdir()
    words = ["--json", tmp_path / "out/found", "sh", "-c", f"{buggy} tidy; rm -r {tmp_path}/out"]
    result = subprocess.run(["hostcann", "check", *words], capture_output=True, text=True)
    assert result.returncode == 1 and "cannot write" in result.stderr


def test_registered_memory_is_owned_up_to():
    source = """
        import ctypes, mmap
        begin()
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages := mmap.mmap(-1, 4096)))
        assert rt.host_register(address, 4096, 0)[1] == 0
    """
    require_gap(check(*script(source)), "registered memory", status=0)


def test_imported_memory_is_owned_up_to():
    source = """
        begin()
        key = rt.ipc_mem_get_export_key(memory, 64, 65, 1)[0]
        assert rt.ipc_mem_import_by_key(key, 0)[1] == 0
    """
    require_gap(check(*script(source)), "imported memory", status=0)


@pytest.mark.plain_build
@pytest.mark.parametrize(
    ("case", "count", "kind"),
    [
        ("device_buffers", 200_000, "race"),
        ("pinned_buffers", 200_000, "host-race"),
        ("pinned_pages", 40_000, "host-race"),
    ],
)
def test_more_buffers_than_mappings(build, case, count, kind):
    run = check(build("crowded.c"), case, count)
    assert [(f["kind"], f["count"]) for f in run.findings] == [(kind, 1)], run.report
    twin = check(build("crowded.c"), case, 12_000, "fixed")
    assert (twin.status, twin.findings) == (0, []), twin.report


@pytest.mark.plain_build
def test_more_accesses_than_are_remembered(build):
    count = 2**18 + 2**15  # by more than a queue holds, so the first is forgotten by the end
    require_gap(check(build("crowded.c"), "device_bytes", count), "are remembered")
    twin = check(build("crowded.c"), "device_bytes", count, "fixed")
    assert (twin.status, twin.findings) == (0, []), twin.report


@pytest.mark.plain_build
def test_a_program_that_takes_every_mapping(build):
    limit = int(Path("/proc/sys/vm/max_map_count").read_text())
    if limit > 2**21:
        pytest.skip("this machine allows too many mappings")
    require_gap(check(build("crowded.c"), "own_mappings", limit + 2), "ran out of memory mappings")


@pytest.mark.parametrize(
    ("steps", "unreported"),
    [
        ("fail(a); rt.memcpy_async(host, 8, memory, 8, 2, a); rt.destroy_stream(a)", 1),
        ("fail(a); rt.reset_device(0); os._exit(0)", 1),
        ("fail(a); rt.record_event(event, a); rt.query_event_status(event)", 1),
        ("fail(a); rt.memcpy_async(host, 8, memory, 8, 2, a); fail(b); told(b)", 1),
        ("fail(a); told(a); fail(a)", 1),
        ("fail(a); fail(a); told(a)", 0),
        ("fail(a); fail(b); assert rt.synchronize_device()", 0),
        ("fail(a); rt.record_event(event, a); assert rt.synchronize_event(event)", 0),
        ("fail(a); rt.record_event(event, a); rt.stream_wait_event(b, event); told(b)", 0),
        ("fail(a); fail(b); rt.record_event(event, a); rt.stream_wait_event(b, event); told(b)", 0),
        ("rt.set_exception_info_callback(lambda _: None); fail(a); rt.destroy_stream(a)", 0),
        ("replay(a); rt.destroy_stream(a)", 1),
        ("replay(a); told(a)", 0),
    ],
)
def test_a_failure_is_a_finding_unless_a_call_reported_it(steps, unreported):
    source = f"""
        import ctypes
        begin()
        event, host = rt.create_event()[0], ctypes.addressof(kept := ctypes.c_int64())
        def fail(stream):  # every task after the first does
            assert rt.memset_async(memory + 8 * (stream == b) + 8, 8, 1, 8, stream) == 0
        def told(stream):
            assert rt.synchronize_stream(stream) == 507010
        def replay(stream):
            acl.mdl.ri_capture_begin(stream, 0), fill(stream)
            assert acl.mdl.ri_execute_async(acl.mdl.ri_capture_end(stream)[0], stream) == 0
        {steps}
    """
    run = check(*script(source), HOSTCANN_FAULT="device:2")
    assert [f["kind"] for f in run.bugs] == ["unreported-failure"] * unreported, run.report
    assert run.status == unreported and "Traceback" not in run.report, run.report
    assert all("failed with 507010" in finding["message"] for finding in run.bugs)
