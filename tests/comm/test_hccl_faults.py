"""Ranks that die, stall or cannot connect, strangers on the port, and bad rank tables."""

import contextlib
import json
import os
import random
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from support.hccl_jobs import Job, free_port, table_for
from support.hccl_rank import Failure, Rank, create

PLACEMENTS = pytest.mark.parametrize("hosts", [[0, 0, 0, 0], [0, 0, 1, 1]], ids=["near", "far"])


@PLACEMENTS
@pytest.mark.parametrize("victim", [0, 3])
def test_survivors_name_a_killed_rank_and_start_again(hosts, victim, tmp_path):
    source = f"""
        me = join()
        if me.rank == {victim} and os.fork() == 0:  # a child must not hide its parent's death
            os.read(0, 1)
            os._exit(0)
        buffer = me.upload(np.zeros(1 << 20, "f"))
        print("ready")
        try:
            while True:
                me.queue("AllReduce", buffer, buffer, 1 << 20, FP32, SUM)
                me.wait()
        except Failure as failure:
            print(time.monotonic(), create("GetCommAsyncError", me.comm).value, failure)
        me.close()
        os.environ.update(RANK_SIZE="3", RANK_ID=str(me.rank - (me.rank > {victim})))
        join("again").all_reduce()
    """
    survivors = [rank for rank in range(4) if rank != victim]
    variables = {"HCCL_SOCKET_IFNAME": "^lo"} if max(hosts) else {}
    with Job(tmp_path, hosts, **variables) as job:
        assert job.start(source).await_line() == ["ready"] * 4
        mappings = "".join(Path(f"/proc/{p.pid}/maps").read_text() for p in job.ranks.values())
        killed_at = time.monotonic()
        job.ranks[victim].kill()
        for output in job.outputs(survivors):
            when, state, message = output.splitlines()[-1].split(maxsplit=2)
            assert float(when) - killed_at < 2  # the promise to users, not a measure of speed
            assert state == "21" and message.startswith("507057")
            assert f"rank {victim} died" in message
    assert not any(map(os.path.exists, re.findall(r"/dev/shm/\S+", mappings)))


@PLACEMENTS
def test_a_timeout_names_who_has_not_arrived(hosts, tmp_path):
    source = """
        me = join()
        print("ready")
        input()
        me.all_reduce()
    """
    with Job(tmp_path, hosts, HCCL_EXEC_TIMEOUT=1) as job:
        job.start(source).await_line()
        job.ranks[3].send_signal(signal.SIGSTOP)
        for rank in (0, 2):
            print(file=job.ranks[rank].stdin, flush=True)
        for output in job.outputs([0, 2], succeed=False):
            assert "507048: EI0002" in output and "HcclAllReduce(count=4" in output
            assert "ranks 1, 3 have not arrived. There is no answer from rank 3" in output


def test_a_partition_ends_at_the_timeout(tmp_path):
    source = "me = join(); me.all_reduce(); print('ready'); input(); me.all_reduce(1 << 20)"
    with Job(tmp_path, [0, 0, 1], HCCL_EXEC_TIMEOUT=3) as job:
        job.start(source).await_line()
        job.network.run(job.network.switch, "link set port1 nomaster")
        for process in job.ranks.values():
            print(file=process.stdin, flush=True)
        outputs = job.outputs(succeed=False)
        assert all("no answer from rank 2: stopped, or cut off" in text for text in outputs[:2])
        assert "no answer from ranks 0, 1" in outputs[2]


@PLACEMENTS
def test_ranks_that_disagree_all_fail(hosts, tmp_path):
    with Job(tmp_path, hosts) as job:
        for output in job.start("me = join(); me.all_reduce(4 + (me.rank == 2))").outputs(
            None, False
        ):
            assert "rank 2 called HcclAllReduce(count=5, type=fp32, op=sum)" in output
            assert "called HcclAllReduce(count=4, type=fp32, op=sum)" in output


def test_a_rank_that_just_ends_is_named_only_if_it_is_needed(tmp_path):
    source = """
        me = join()
        me.all_reduce()
        if me.rank > 0:
            time.sleep(1)
            data = me.upload(np.zeros(1, "f"))
            me.queue(["Send", "Recv"][me.rank - 1], data, 1, FP32, 3 - me.rank)
            me.wait()
            print("sent")
            me.all_reduce()
    """
    with Job(tmp_path, [0] * 3) as job:
        for output in job.start(source).outputs([1, 2], succeed=False):
            assert output.startswith("sent") and "rank 0 ended, or destroyed" in output


def connect_when_listening(port):
    while True:
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))
        time.sleep(0.01)


def test_strangers_on_the_port_disturb_nothing(tmp_path):
    source, rng = "join().all_reduce()", random.Random(0)
    with Job(tmp_path, [0, 0]) as job:
        job.start(source, [0])
        for length in [0, 1, 171, 172, 173, 5000] * 50:
            stranger = job.enter_context(connect_when_listening(job.variables["HCCL_IF_BASE_PORT"]))
            stranger.sendall(rng.randbytes(length))
        job.start(source, [1]).outputs()


@pytest.mark.plain_build
def test_two_jobs_with_equal_tables_never_mix(tmp_path):
    source = """
        me = join()
        buffer = me.upload(np.array([int(os.environ["VALUE"])], "f"))
        me.queue("AllReduce", buffer, buffer, 1, FP32, SUM)
        print(*me.download(buffer, 1, "f"))
    """
    port = free_port()
    with contextlib.ExitStack() as stack:
        jobs = [Job(tmp_path / str(v), [0, 0], VALUE=v, HCCL_IF_BASE_PORT=port) for v in (1, 10)]
        stack.enter_context(jobs[0]).start(source, [0])
        connect_when_listening(port).close()
        stack.enter_context(jobs[1]).start(source).outputs()
        assert jobs[0].start(source, [1]).outputs() == ["2.0"] * 2


def test_a_missing_rank_is_named(tmp_path):
    with Job(tmp_path, [0] * 6, HCCL_CONNECT_TIMEOUT=2) as job:
        job.start("print(); input(); join()", [0, 4]).await_line()
        for process in job.ranks.values():
            print(file=process.stdin, flush=True)
        for output in job.outputs(succeed=False):
            assert "Failure: 9: " in output and "ranks 1-3, 5 did not join" in output


def test_loopback_is_explained_to_both_sides(tmp_path):
    with Job(tmp_path, [0, 1], HCCL_CONNECT_TIMEOUT=1) as job:
        for output in job.start("join('root')").outputs(succeed=False):
            assert "on loopback only" in output and "HCCL_IF_IP" in output


def join_table(folder, content):
    (folder / "table.json").write_bytes(content)
    return Rank(create("CommInitClusterInfo", os.fsencode(folder / "table.json"), 0))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_may_have_a_byte_order_mark_and_numbers(encoding, tmp_path, monkeypatch):
    monkeypatch.setenv("HCCL_IF_BASE_PORT", str(free_port()))
    servers = [{"server_id": 0, "device": [{"device_id": 0, "rank_id": 0.0}]}]
    me = join_table(
        tmp_path,
        json.dumps({"status": " Completed ", "server_count": 1, "server_list": servers}).encode(
            encoding
        ),
    )
    assert me.size == 1
    me.close()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"server_list"', '"servers"', "server_list must be a list"),
        ('"server_count": "1"', '"server_count": "2"', "server_count is 2"),
        ('"rank_id": "1"', '"rank_id": "one"', r'device\[1\]: rank_id must be .* is "one"'),
        ('"rank_id": "1"', '"rank_id": -1', "rank_id must be a whole number"),
        ('"rank_id": "1"', '"rank": "1"', r"server_list\[0\].device\[1\]: rank_id is missing"),
        ('"rank_id": "1"', '"rank_id": "0"', "rank_id 0 is used twice"),
        ('"rank_id": "1"', '"rank_id": "2"', "none has rank_id 1"),
        ('"device_id": "1"', '"device_id": null', "device_id must be"),
        ('"device"', '"devices"', r"server_list\[0\].device must be"),
        ('"version"', '"status": "initializing", "version"', 'status is "initializing"'),
        ("}]}]}", "}]", "line 1, column"),
    ],
)
def test_a_bad_table_names_the_field(old, new, words, tmp_path):
    text = json.dumps(table_for({"127.0.0.1": [0, 1]}))
    with pytest.raises(Failure, match=f"^1: .*table.json: .*{words}"):
        join_table(tmp_path, text.replace(old, new).encode())
