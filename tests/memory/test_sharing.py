"""Memory and events shared with a separately started process."""

import subprocess
import sys

import numpy as np
import pytest

import acl
from support.harness import download, fails, ok, upload

PROPERTIES = {"memAttr": 4, "location": {"id": 0, "type": 1}}
SERVER = """
import sys
from acl import rt
rt.set_device(1)
for line in sys.stdin:
    print(repr(eval(line)), flush=True)
"""


class Peer:
    """Evaluates expressions over acl.rt in another process."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([sys.executable, "-c", SERVER], **pipes)

    def __getattr__(self, name):
        def call(*arguments):
            print(f"rt.{name}(*{arguments!r})", file=self.process.stdin, flush=True)
            return eval(self.process.stdout.readline())

        return call


@pytest.fixture
def peer():
    peer = Peer()
    yield peer
    peer.process.kill()
    peer.process.communicate()


def test_memory_by_key(peer):
    pointer = upload(np.array([5, 0], np.uint64))
    key = ok(acl.rt.ipc_mem_get_export_key(pointer, 16, 65, 0))
    assert peer.ipc_mem_import_by_key(key, 0)[1] == 207006
    ok(acl.rt.ipc_mem_set_import_pid(key, [ok(peer.device_get_bare_tgid())]))
    theirs = ok(peer.ipc_mem_import_by_key(key, 0))
    ok(acl.rt.value_wait(pointer + 8, 5, 1, 0))
    ok(peer.memcpy(theirs + 8, 8, theirs, 8, 3))
    ok(acl.rt.synchronize_stream(0))
    assert download(pointer, 2, np.uint64).tolist() == [5, 5]

    ok(acl.rt.ipc_mem_close(key) or acl.rt.free(pointer))
    assert peer.ipc_mem_import_by_key(key, 0)[1] == 107000
    ok(peer.memset(theirs, 16, 0, 16) or peer.ipc_mem_close(key))
    assert peer.memset(theirs, 16, 0, 16) == 107000
    fails(acl.rt.ipc_mem_import_by_key("nonsense", 0), 107000, "not a key")


def test_exporting_loses_no_write_that_is_under_way():
    size = 1 << 22
    pointer = upload(np.zeros(size, np.uint8))
    for start in range(0, size, 4096):
        ok(acl.rt.memset_async(pointer + start, 4096, 1, 4096, 0))
    ok(acl.rt.ipc_mem_get_export_key(pointer, size, 65, 1))
    ok(acl.rt.synchronize_stream(0))
    assert download(pointer, size, np.uint8).all()
    ok(acl.rt.free(pointer))


def test_physical_memory_by_handle(peer):
    size = ok(acl.rt.mem_get_allocation_granularity(PROPERTIES, 0))
    handle = ok(acl.rt.malloc_physical(size, PROPERTIES, 0))
    shareable = ok(acl.rt.mem_export_to_shareable_handle(handle, 0, 1))
    addresses = []
    for rt, own in [
        (acl.rt, handle),
        (peer, ok(peer.mem_import_from_shareable_handle(shareable, 1))),
    ]:
        addresses.append(ok(rt.reserve_mem_address(size, 0, 0, 1)))
        ok(rt.map_mem(addresses[-1], size, 0, own, 0))
    ok(peer.memset(addresses[1], size, 9, size))
    assert (download(addresses[0], size, np.uint8) == 9).all()
    ok(acl.rt.unmap_mem(addresses[0]) or acl.rt.free_physical(handle))
    ok(acl.rt.release_mem_address(addresses[0]))


def test_events_and_a_recorder_that_dies(peer):
    event = ok(acl.rt.create_event_ex_with_flag(0x40))
    theirs = ok(peer.ipc_open_event_handle(ok(acl.rt.ipc_get_event_handle(event))))
    word = ok(peer.malloc(8, 0))
    for dies in (False, True):
        ok(peer.memset(word, 8, 0, 8) or peer.value_wait(word, 1, 2, 0))
        ok(peer.record_event(theirs, 0))
        ok(acl.rt.stream_wait_event(0, event))
        assert acl.rt.query_event_status(event) == (0, 0)
        fails(acl.rt.synchronize_stream_with_timeout(0, 20), 507046, "timed out")
        if dies:
            peer.process.kill()
            fails(acl.rt.synchronize_stream(0), 507022, f"process {peer.process.pid} ended")
        else:
            ok(peer.memset(word, 8, 1, 8))
            ok(acl.rt.synchronize_stream(0) or acl.rt.synchronize_event(event))
    ok(acl.rt.destroy_event(event))


def test_exporting_mapped_memory_keeps_its_data_and_its_neighbours(peer):
    size = 2 << 20
    pieces = [ok(acl.rt.malloc_physical(size, PROPERTIES, 0)) for _ in range(3)]
    start = ok(acl.rt.reserve_mem_address(4 * size, 0, 0, 0))
    for i, piece in enumerate([*pieces, pieces[1]]):
        ok(acl.rt.map_mem(start + i * size, size, 0, piece, 0))
    for i in range(3):
        ok(acl.rt.memset(start + i * size + 5000, 1, i + 1, 1))

    handle = ok(acl.rt.mem_export_to_shareable_handle(pieces[1], 0, 1))
    theirs = ok(peer.reserve_mem_address(size, 0, 0, 0))
    ok(peer.map_mem(theirs, size, 0, ok(peer.mem_import_from_shareable_handle(handle, 1)), 0))
    ok(peer.memcpy(theirs + 5001, 1, theirs + 5000, 1, 3))
    ok(acl.rt.unmap_mem(start) or acl.rt.free_physical(pieces[0]))

    seen = [download(start + i * size + 5000, 2, np.uint8).tolist() for i in (1, 2, 3)]
    assert seen == [[2, 2], [3, 0], [2, 2]]
    for i in 1, 2, 3:
        ok(acl.rt.unmap_mem(start + i * size))
    ok(acl.rt.release_mem_address(start))
    ok(acl.rt.free_physical(pieces[1]) or acl.rt.free_physical(pieces[2]))
