"""Every collective, with ranks as threads, as processes, and on several hosts."""

import ctypes
import functools
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import acl
from hostcann._native import array
from support.hccl_jobs import ENVIRONMENT, Job, rank_command
from support.hccl_rank import SUM, Rank, call, check_everything, create, ok, root_info

# Each rank is an interpreter, which a sanitizer slows, so it sees only some of the sizes.
slow = functools.partial(pytest.param, marks=pytest.mark.plain_build)
SIZES = [1, 2, 3, slow(5), slow(8)]
INT8 = 0
CHECK = "print(check_everything(join({})))"


@functools.cache
def digest_of_threads(size):
    info = root_info()

    def run(rank):
        ok(acl.rt.set_device(rank))
        return check_everything(Rank(create("CommInitRootInfo", size, info, rank)))

    with ThreadPoolExecutor(size) as pool:
        (digest,) = set(pool.map(run, range(size)))
    return digest


@pytest.fixture(autouse=True)
def short_timeout(monkeypatch):
    monkeypatch.setenv("HCCL_EXEC_TIMEOUT", "60")


@pytest.mark.parametrize("size", SIZES)
def test_threads_and_processes_agree_to_the_bit(size, tmp_path):
    with Job(tmp_path, [0] * size) as job:
        assert set(job.start(CHECK.format("")).outputs()) == {digest_of_threads(size)}


@pytest.mark.parametrize("devices", [[4, 0, 7, 2, 1], [3, 1]], ids=str)
def test_all_ranks_from_one_call_with_the_smallest_buffers(devices, monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    size = len(devices)
    comms = (ctypes.c_void_p * size)()
    call("CommInitAll", size, array(ctypes.c_int32, devices), comms)

    def run(rank):
        ok(acl.rt.set_device(devices[rank]))
        return check_everything(Rank(ctypes.c_void_p(comms[rank])), [3, 150001])

    with ThreadPoolExecutor(size) as pool:
        assert set(pool.map(run, range(size))) == {digest_of_threads(size)}


@pytest.mark.parametrize("megabytes", ["1", "200"])
def test_a_pair_sums_any_length_wherever_its_rings_have_got_to(megabytes, monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", megabytes)
    info = root_info()

    def run(rank):
        ok(acl.rt.set_device(rank))
        me, random = Rank(create("CommInitRootInfo", 2, info, rank)), np.random.default_rng(0)
        for turn, count in enumerate(random.integers(65_000, 1_500_000, 24).tolist()):
            inputs = random.integers(-60, 60, (2, count), np.int8)
            source = me.upload(inputs[rank])
            target = source if turn % 2 else me.upload(np.zeros(count, np.int8))
            me.queue("AllReduce", source, target, count, INT8, SUM)
            me.expect(target, inputs[0] + inputs[1])
            while me.buffers:
                ok(acl.rt.free(me.buffers.pop()))
        me.close()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(2)))


@pytest.mark.parametrize(
    "hosts",
    [[1], [0, 1], slow([0, 1, 2]), [1, 0, 1, 2, 1], slow([0, 0, 0, 0, 1, 1, 1, 1])],
    ids=str,
)
@pytest.mark.parametrize("root_file", ["", "'root'"], ids=["table", "root info"])
def test_across_hosts(hosts, root_file, tmp_path):
    interfaces = {"HCCL_SOCKET_IFNAME": "ib,eth"} if root_file else {}
    source = "print(check_everything(join('root'), [9, 300001]))" if root_file else CHECK.format("")
    with Job(tmp_path, hosts, **interfaces) as job:
        (digest,) = set(job.start(source).outputs())
        assert len(digest) == 64


@pytest.mark.plain_build
@pytest.mark.skipif("HOSTCANN_TEST_LARGE" not in os.environ, reason="takes every core for a minute")
def test_64_ranks_on_8_hosts(tmp_path):
    with Job(tmp_path, [rank // 8 for rank in range(64)]) as job:
        (digest,) = set(job.start("print(check_everything(join(), [5, 700]))").outputs())
        assert len(digest) == 64


@pytest.mark.plain_build
def test_a_host_sends_little_more_than_it_must(tmp_path):
    size, hosts = 16 << 20, 3
    with Job(tmp_path, [rank % hosts for rank in range(6)]) as job:
        job.start(f"me = join(); me.all_reduce({size // 4}); me.close()").outputs()
        least = 2 * size * (hosts - 1) / hosts
        assert all(least <= job.network.bytes_sent(host) < 1.1 * least for host in range(hosts))


@pytest.mark.plain_build
def test_ranks_on_one_host_share_its_cores(tmp_path):
    source = """
        from support.harness import Net, convert, run_om
        me = join()
        net = Net()
        folder = Path(str(me.rank)); folder.mkdir()
        before = len(os.listdir("/proc/self/task"))
        run_om(convert(net.model(net.Relu(net.input(1000, 1000))), folder), net.inputs)
        print(len(os.listdir("/proc/self/task")) - before)
    """
    cores = sorted(os.sched_getaffinity(0))[:2]
    with Job(tmp_path, [0, 0]) as job:
        assert (
            job.start(f"os.sched_setaffinity(0, {cores})\nif True:{source}").outputs() == ["0"] * 2
        )


def launch(*arguments, **options):
    command = ["hostcann", "launch", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def test_launch_starts_a_job_and_labels_its_output():
    source = "me = join(); me.all_reduce(); print(me.size, os.environ['DEVICE_ID'], end='')"
    result = launch("-n", 3, "--", *rank_command(source), env=ENVIRONMENT)
    assert (result.returncode, result.stderr) == (0, "")
    assert sorted(result.stdout.splitlines()) == ["[0] 3 0", "[1] 3 1", "[2] 3 2"]


def test_launch_ends_the_rest_when_one_fails():
    script = 'if [ $RANK_ID = 1 ]; then echo oops >&2; exit 7; fi; trap "" TERM; sleep 600; true'
    result = launch("-n", 3, "sh", "-c", script)
    assert result.returncode == 7
    assert "[1] oops\n" in result.stderr and "rank 1 exited with status 7" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["true"], 2, "usage"),
        (["-n", "0", "true"], 2, "from 1 to"),
        (["-n", "2"], 2, "usage"),
        (["-n", "1", "/no/such/program"], 127, "cannot run /no/such/program"),
    ],
)
def test_launch_refuses(arguments, status, words):
    result = launch(*arguments)
    assert result.returncode == status and words in result.stderr
