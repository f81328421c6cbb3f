"""Who may join a job. The tests speak the handshake themselves, with Python's own HMAC."""

import contextlib
import hmac
import json
import os
import socket
import struct
import time

import pytest

from support.hccl_jobs import Job, free_port, table_for
from support.hccl_rank import Failure, create

PROTOCOL, HELLO_SIZE, PEER_INFO_SIZE = b"hccl/hc4\0", 172, 108
CALLER, LISTENER, STRANGER = 0, 1, 54321
SECRET = "0123456789abcdef"
NEEDS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="makes another user's socket")


def authenticate(key, data):
    """crypto_auth is HMAC-SHA-512, cut to 256 bits."""
    return hmac.digest(key, data, "sha512")[:32]


def key_of(job):
    """What anyone can work out from the table, given the job's variable or the table's path."""
    key = authenticate(bytes(32), struct.pack("<2H", 1, 1))
    last = job.variables.get("HOSTCANN_JOB") or str(job.variables["RANK_TABLE_FILE"].resolve())
    return authenticate(authenticate(key, b"10.77.0.1"), last.encode())


def proof(key, role, port, listeners_challenge, callers_challenge, peer_info):
    start = struct.pack("<2I", role, port)
    return authenticate(key, start + listeners_challenge + callers_challenge + peer_info)


@contextlib.contextmanager
def as_user(user):
    before = os.geteuid()
    os.seteuid(before if user is None else user)
    try:
        yield
    finally:
        os.seteuid(before)


def receive(connection, size):
    with contextlib.suppress(ConnectionResetError):
        return connection.recv(size, socket.MSG_WAITALL)
    return b""


def is_let_in(job, key, user=None, port_offset=0):
    """Calls rank 0 as rank 1."""
    port = job.variables["HCCL_IF_BASE_PORT"]
    with as_user(user):
        connection = job.enter_context(socket.socket())
    while connection.connect_ex(("127.0.0.1", port)):
        assert job.ranks[0].poll() is None
        time.sleep(0.01)
    assert receive(connection, len(PROTOCOL)) == PROTOCOL
    peer_info = struct.pack("<4I", 1, 2, 1, 1).ljust(PEER_INFO_SIZE, b"\0")
    parts = port + port_offset, receive(connection, 32), b"c" * 32, peer_info
    connection.sendall(peer_info + b"c" * 32 + proof(key, CALLER, *parts))
    answer = receive(connection, 32)
    assert answer in (b"", proof(key, LISTENER, *parts))
    return bool(answer)


@pytest.mark.parametrize("value", [None, "", " "])
def test_several_servers_need_a_secret(value, tmp_path, monkeypatch):
    monkeypatch.setenv("HOSTCANN_JOB", value or "")
    if value is None:
        monkeypatch.delenv("HOSTCANN_JOB")
    (tmp_path / "t.json").write_text(json.dumps(table_for({"127.0.0.1": [0], "127.0.0.2": [1]})))
    monkeypatch.setenv("HCCL_IF_BASE_PORT", str(free_port()))
    monkeypatch.setenv("HCCL_CONNECT_TIMEOUT", "1")
    for rank in (0, 1):
        with pytest.raises(Failure, match=r"^1: .*needs a secret.*set HOSTCANN_JOB"):
            create("CommInitClusterInfo", os.fsencode(tmp_path / "t.json"), rank)


def test_only_the_right_proof_is_let_in(tmp_path):
    with Job(tmp_path, [0, 0], HOSTCANN_JOB=SECRET).start("join()", [0]) as job:
        assert not is_let_in(job, bytes(32))
        assert not is_let_in(job, key_of(job), port_offset=1)  # as if passed on from another port
        assert is_let_in(job, key_of(job))


@NEEDS_ROOT
@pytest.mark.parametrize(("value", "admits_others"), [("", False), ("name", False), (SECRET, True)])
def test_another_user_needs_more_than_the_table(value, admits_others, tmp_path):
    with Job(tmp_path, [0, 0], HOSTCANN_JOB=value).start("join()", [0]) as job:
        assert is_let_in(job, key_of(job), STRANGER) == admits_others
        assert admits_others or is_let_in(job, key_of(job))


@pytest.mark.parametrize(
    ("value", "user", "words"),
    [
        (SECRET, None, "does not know our secret"),
        pytest.param("", STRANGER, "not known to be this user's", marks=NEEDS_ROOT),
    ],
)
def test_a_rank_does_not_join_a_false_root(value, user, words, tmp_path):
    with Job(tmp_path, [0, 0], HOSTCANN_JOB=value, HCCL_CONNECT_TIMEOUT=1) as job:
        with as_user(user):
            address = "127.0.0.1", job.variables["HCCL_IF_BASE_PORT"]
            listener = job.enter_context(socket.create_server(address))
        listener.settimeout(0.05)
        rank = job.start("join()", [1]).ranks[1]
        while rank.poll() is None:
            with contextlib.suppress(TimeoutError, socket.timeout, ConnectionError):
                with as_user(user):
                    connection = job.enter_context(listener.accept()[0])
                connection.sendall(PROTOCOL + bytes(32))
                connection.sendall(receive(connection, HELLO_SIZE)[-32:])  # its own proof
        assert words in job.outputs(succeed=False)[0]
