"""Signals, and the limits that containers and clusters set."""

import os
import shutil
import subprocess
import textwrap

import pytest

from support.harness import run_script

pytestmark = pytest.mark.plain_build
BLOCKED_STREAM = """
import ctypes as C, os, signal, acl
signal.signal(signal.SIGINT, signal.default_int_handler)
rt = acl.rt
rt.set_device(0)
stream, event, flag = rt.create_stream()[0], rt.create_event()[0], rt.malloc(8, 0)[0]
rt.memset(flag, 8, 0, 8)
rt.value_wait(flag, 1, 1, stream)
rt.record_event(event, stream)
"""


def test_ctrl_c_ends_every_wait_and_leaves_the_work():
    script = """
        import _thread, threading
        os.environ["HCCL_IF_IP"] = "127.0.0.1"
        hccl, root = C.CDLL("libhccl.so"), (C.c_char * 8192)()
        hccl.HcclGetRootInfo(root)
        waits = [
            lambda: rt.synchronize_stream(stream),
            lambda: rt.synchronize_event(event),
            rt.synchronize_device,
            lambda: rt.destroy_stream(stream),
            lambda: hccl.HcclCommInitRootInfo(2, root, 0, C.byref(C.c_void_p())),
        ]
        ways = [lambda: os.kill(os.getpid(), signal.SIGINT), _thread.interrupt_main]
        for i, wait in enumerate(waits):
            try:
                threading.Timer(0.05, ways[i % 2]).start()
                print("returned", wait())
            except KeyboardInterrupt:
                print("interrupted")

        # A handler that raises nothing runs too, and the wait goes on.
        signal.signal(signal.SIGALRM, lambda *_: rt.value_write(flag, 1, 0, rt.create_stream()[0]))
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
        print(rt.synchronize_stream(stream))
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    result = run_script(BLOCKED_STREAM + textwrap.dedent(script))
    assert result.stdout.split() == ["interrupted"] * 5 + ["0"], result.stderr


def test_a_program_ends_with_its_last_thread(build):
    result = subprocess.run([build("main_exits.c")], capture_output=True, text=True, timeout=30)
    assert (result.returncode, result.stdout) == (0, "the other thread finished\nat exit\n")


IMITATE_CGROUPS = """
    set -e; mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup
    eval "$1"; mount --bind own /proc/$$/cgroup; exec hostcann doctor
"""
VERSION_2 = """mkdir -p a/b; echo 0::/a/b >own; echo 50000 100000 >a/cpu.max
    echo max 100000 >a/b/cpu.max; echo max >a/memory.max; echo 536870912 >a/b/memory.max"""
VERSION_1 = """mkdir -p cpu/a memory; printf '3:cpu,cpuacct:/a\\n2:memory:/hidden/b\\n' >own
    echo 50000 >cpu/a/cpu.cfs_quota_us; echo 100000 >cpu/a/cpu.cfs_period_us
    echo 536870912 >memory/memory.limit_in_bytes"""


@pytest.mark.parametrize("groups", [VERSION_1, VERSION_2], ids=["v1", "v2"])
def test_the_limits_of_every_enclosing_cgroup_hold(groups):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("there are no mount namespaces here")
    plain = {k: v for k, v in os.environ.items() if k != "HOSTCANN_MEMORY"}
    command = [*unshare, "sh", "-c", IMITATE_CGROUPS, "sh", groups]
    text = subprocess.run(command, env=plain, capture_output=True, text=True).stdout
    assert "1 allowed core" in text and "with 512 MiB" in text


def limited(limit, value, script, **settings):
    start = f"""
        import ctypes as C, resource, signal, acl
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_{limit}, ({value}, {value}))
        rt, MIB = acl.rt, 1 << 20
        rt.set_device(0)
        PROPERTIES = {{"memAttr": 4, "location": {{"id": 0, "type": 1}}}}
    """
    source = textwrap.dedent(start) + textwrap.dedent(script)
    result = run_script(source, env={**os.environ, **settings})
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_physical_memory_takes_no_descriptors():
    script = "print({rt.malloc_physical(2 * MIB, PROPERTIES, 0)[1] for _ in range(200)})"
    assert limited("NOFILE", 32, script, HOSTCANN_MEMORY="1G") == "{0}\n"


def test_the_limit_on_file_size_is_kept_or_named(tmp_path):
    script = """
        assert {rt.malloc_physical(2 * MIB, PROPERTIES, 0)[1] for _ in range(5)} == {0}
        assert rt.malloc_physical(8 * MIB, PROPERTIES, 0)[1] == 207001
        print(acl.get_recent_err_msg())
        assert rt.ipc_mem_get_export_key(rt.malloc(8 * MIB, 0)[0], 8 * MIB, 65, 0)[1] == 207001
        print(acl.get_recent_err_msg())
    """
    assert limited("FSIZE", 5 << 20, script).count("ulimit -f") == 2

    script = f"""
        lib = C.CDLL("libascendcl.so")
        stream, graph = C.c_void_p(rt.create_stream()[0]), C.c_void_p()
        lib.aclmdlRICaptureBegin(stream, 0), lib.aclmdlRICaptureEnd(stream, C.byref(graph))
        assert lib.aclmdlRIDebugJsonPrint(graph, b"{tmp_path}/graph.json", 0)
        print(acl.get_recent_err_msg())
    """
    assert "ulimit -f" in limited("FSIZE", 1, script) and not os.listdir(tmp_path)


def test_freed_memory_does_not_use_up_the_address_space():
    script = """
        def largest():
            return next(size for size in range(2048, 0, -32) if fits(size * MIB))
        def fits(size):
            pointer, code = rt.malloc(size, 0)
            assert not code or "ulimit -v" in acl.get_recent_err_msg()
            return not code and not rt.free(pointer)
        before = largest()
        assert fits(400 * MIB)
        print(before == largest())
    """
    assert limited("AS", 2 << 30, script, HOSTCANN_MEMORY="8G") == "True\n"


TWO_RANKS = """
    import ctypes as C, os, signal, sys
    reader, writer = os.pipe()
    rank = int(os.fork() == 0)
    signal.alarm(40)
    libc, acl, hccl = C.CDLL(None), C.CDLL("libascendcl.so"), C.CDLL("libhccl.so")
    acl.aclGetRecentErrMsg.restype = C.c_char_p

    def become_undumpable():
        header, sets = (C.c_uint32 * 2)(0x20080522, 0), (C.c_uint32 * 6)()
        assert libc.capset(header, sets) == 0  # root's capabilities would hide it
        libc.prctl(4, 0, 0, 0, 0)

    def ok(code):
        if code:
            sys.exit(print(acl.aclGetRecentErrMsg().decode()))

    exec(sys.argv[1])
    root, comm, memory = (C.c_char * 4108)(), C.c_void_p(), C.c_void_p()
    ok(acl.aclrtSetDevice(rank))
    if rank:
        root.raw = os.fdopen(reader, "rb").read(len(root))
    else:
        ok(hccl.HcclGetRootInfo(root))
        os.write(writer, root.raw)
    ok(hccl.HcclCommInitRootInfo(2, root, rank, C.byref(comm)))
    exec(sys.argv[2])

    count = 1 << 18
    data, size = (C.c_int32 * count)(*range(rank, count + rank)), C.c_size_t(4 * count)
    ok(acl.aclrtMalloc(C.byref(memory), size, 0) or acl.aclrtMemcpy(memory, size, data, size, 1))
    ok(hccl.HcclAllReduce(memory, memory, C.c_uint64(count), 2, 0, comm, None))
    ok(acl.aclrtSynchronizeStream(None) or acl.aclrtMemcpy(data, size, memory, size, 2))
    print(list(data) == list(range(1, 2 * count, 2)))
    hccl.HcclCommDestroy(comm)
"""
TWO_HOSTS = "os.environ['HOSTCANN_HOST'] = 'ab'[rank]"
FILE_LIMIT = """import resource; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (1000000, 1000000))"""
HANDLERS = "[line for line in open('/proc/self/status') if line.startswith('SigCgt')]"


def two_ranks(before, after="", **settings):
    variables = {**os.environ, "HCCL_IF_IP": "127.0.0.1", "HCCL_EXEC_TIMEOUT": "20", **settings}
    result = run_script(TWO_RANKS, before, after, env=variables)
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("become_undumpable()", ""),
        ("", "become_undumpable()"),
        (FILE_LIMIT, ""),
        (
            f"{TWO_HOSTS}; acl.aclrtSetDevice(rank); caught = {HANDLERS}",
            f"assert caught == {HANDLERS}",
        ),
    ],
    ids=["undumpable", "undumpable later", "file size", "signal handlers"],
)
def test_ranks_work_and_disturb_nothing(before, after):
    assert "".join(two_ranks(before, after).split()) == "TrueTrue"


def test_the_transports_own_error_is_not_blamed_on_a_peer():
    said = two_ranks(TWO_HOSTS, UCX_TLS="sm,self", UCX_LOG_LEVEL="fatal")
    assert said.count("UCX on rank") == 2 and "died" not in said
