"""One rank of a test job. It imports little, since there may be 64 of it."""

import ctypes
import functools
import hashlib
import os
import time
from pathlib import Path

import ml_dtypes
import numpy as np

import acl
from hostcann._native import Library, array

library = Library("libhccl.so")
TYPES = dict(enumerate(map(np.dtype, [*"bhiefqQBHId", ml_dtypes.bfloat16])))
FP32, SUM, SEND, RECV = 4, 0, 0, 1
REDUCTIONS = [np.add, np.multiply, np.maximum, np.minimum]
GUARD = 64


class Failure(Exception):
    pass


def ok(result):
    *outputs, code = result if isinstance(result, tuple) else (result,)
    if code:
        raise Failure(f"{code}: {acl.get_recent_err_msg()}")
    return outputs[0] if outputs else None


def call(name, *arguments):
    """Every integer fits a 64-bit register, whatever its declared width."""

    def convert(x):
        if isinstance(x, list):
            return array(ctypes.c_uint64, map(int, x))
        return ctypes.c_uint64(int(x)) if isinstance(x, (int, np.integer)) else x

    ok(library.handle[f"Hccl{name}"](*map(convert, arguments)))


def root_info():
    info = ctypes.create_string_buffer(4108)
    call("GetRootInfo", info)
    return info.raw


def create(name, *arguments):
    comm = ctypes.c_void_p()
    call(name, *arguments, ctypes.byref(comm))
    return comm


def share_root_info(rank, path):
    """The last rank makes it, since it need not be rank 0."""
    if rank == int(os.environ["RANK_SIZE"]) - 1:
        Path(f"{path}.new").write_bytes(root_info())
        os.rename(f"{path}.new", path)
    while not os.path.exists(path):
        time.sleep(0.01)
    return Path(path).read_bytes()


def join(root_file=None):
    """Joins through the rank table, or through a root info in a file."""
    rank, size = int(os.environ["RANK_ID"]), int(os.environ["RANK_SIZE"])
    ok(acl.rt.set_device(rank % 8))
    if root_file:
        return Rank(create("CommInitRootInfo", size, share_root_info(rank, root_file), rank))
    return Rank(create("CommInitClusterInfo", os.fsencode(os.environ["RANK_TABLE_FILE"]), rank))


class Item(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        ("buffer", ctypes.c_void_p),
        ("count", ctypes.c_uint64),
        ("type", ctypes.c_int),
        ("peer", ctypes.c_uint32),
    )


class Rank:
    def __init__(self, comm):
        self.comm, self.stream, self.buffers = comm, ok(acl.rt.create_stream()), []
        self.rank, self.size = (create(f"GetRank{x}", comm).value or 0 for x in ("Id", "Size"))

    def queue(self, name, *arguments):
        call(name, *arguments, self.comm, self.stream)

    def wait(self):
        ok(acl.rt.synchronize_stream(self.stream))

    def upload(self, values):
        raw = np.concatenate([np.ascontiguousarray(values).view("u1"), np.full(GUARD, 0xAB, "u1")])
        self.buffers.append(ok(acl.rt.malloc(raw.size, 0)))
        ok(acl.rt.memcpy(self.buffers[-1], raw.size, raw.ctypes.data, raw.size, 1))
        return self.buffers[-1]

    def download(self, address, count, dtype):
        self.wait()
        raw = np.empty(count * np.dtype(dtype).itemsize + GUARD, "u1")
        ok(acl.rt.memcpy(raw.ctypes.data, raw.size, address, raw.size, 2))
        assert (raw[-GUARD:] == 0xAB).all(), "it wrote past the end"
        return raw[:-GUARD].view(dtype)

    def expect(self, address, expected):
        actual = self.download(address, expected.size, expected.dtype)
        assert np.array_equal(actual, expected), (actual, expected)

    def all_reduce(self, count=4, dtype=FP32, op=SUM):
        buffer = self.upload(np.ones(count, "d"))
        self.queue("AllReduce", buffer, buffer, count, dtype, op)
        self.wait()

    def sub_communicator(self, members, identity):
        ranks = array(ctypes.c_uint32, members)
        arguments = len(members), ranks, identity, members.index(self.rank), None
        return Rank(create("CreateSubCommConfig", ctypes.byref(self.comm), *arguments))

    def close(self):
        call("CommDestroy", self.comm)
        ok(acl.rt.destroy_stream(self.stream))


class Trial:
    """One count, type, reduction and root, for every operation. Every rank draws the same."""

    def __init__(self, me, seed, count):
        self.me, self.seed, self.count = me, seed, count
        self.code, self.op, self.root = seed % len(TYPES), seed // 3 % 4, seed % me.size
        self.dtype, self.in_place = TYPES[self.code], seed % 5 < 2
        self.ranks = range(me.size)
        self.counts = np.random.default_rng(seed).integers(0, count + 1, (me.size, me.size))
        self.counts[self.counts % 5 == 1] = 0

    def data(self, rank, count=None, start=0):
        """Depends on the rank and the position, and is reduced exactly in any order."""
        place = np.arange(start, start + (self.count if count is None else count), dtype=np.uint32)
        noise = (place + np.uint32(977 * rank + self.seed)) * np.uint32(2654435761) >> 20
        if self.dtype.kind in "iu":  # which wrap
            return (noise.view(np.int32) - 2048).astype(self.dtype)
        if self.op == 1:
            choices = np.where(noise % 7 == 0, 0, 1 + (place % self.me.size == rank))
            return np.array([-1, 1, 2], self.dtype).take(choices)
        return np.arange(-3, 4).astype(self.dtype).take(noise % 7)

    def reduced(self, *part):
        return functools.reduce(REDUCTIONS[self.op], (self.data(r, *part) for r in self.ranks))

    def check(self, name, send, expected, arguments, place=0):
        """In place, the smaller buffer is `place` elements into the larger one."""
        me, width = self.me, self.dtype.itemsize
        if not self.in_place:
            source, target = me.upload(send), me.upload(np.zeros_like(expected))
            me.queue(name, *arguments(source, target))
            me.expect(target, expected)
            me.expect(source, send)
            return
        whole = np.zeros(max(send.size, expected.size), self.dtype)
        start, result = (0, place) if send.size > expected.size else (place, 0)
        whole[start : start + send.size] = send
        base = me.upload(whole)
        me.queue(name, *arguments(base + start * width, base + result * width))
        whole[result : result + expected.size] = expected
        me.expect(base, whole)

    def regular(self):
        me, count, code, op, root = self.me, self.count, self.code, self.op, self.root
        mine, total = self.data(me.rank), self.reduced()
        everything, own = self.data(me.rank, count * me.size), (count, count * me.rank)
        # In place means at this rank's block to some callers, and at the start to others.
        place = count * me.rank * (self.seed % 2)
        self.check("AllReduce", mine, total, lambda s, r: (s, r, count, code, op))
        result = total if me.rank == root else total[:0]
        self.check("Reduce", mine, result, lambda s, r: (s, r, count, code, op, root))
        gathered = np.concatenate([self.data(r) for r in self.ranks])
        self.check("AllGather", mine, gathered, lambda s, r: (s, r, count, code), place)
        part = self.reduced(*own)
        self.check("ReduceScatter", everything, part, lambda s, r: (s, r, count, code, op), place)
        part = self.data(root, *own)
        self.check("Scatter", everything, part, lambda s, r: (s, r, count, code, root), place)
        parts = np.concatenate([self.data(r, *own) for r in self.ranks])
        self.check("AlltoAll", everything, parts, lambda s, r: (s, count, code, r, count, code))
        buffer = me.upload(mine)
        me.queue("Broadcast", buffer, count, code, root)
        me.queue("Barrier")
        me.expect(buffer, self.data(root))

    def uneven(self):
        """Where there are displacements, the blocks are in reverse order."""
        me, code, matrix = self.me, self.code, self.counts

        def backwards(counts):
            return [int(counts[r + 1 :].sum()) for r in self.ranks]

        counts, starts = list(matrix[0]), backwards(matrix[0])
        count, start = counts[me.rank], starts[me.rank]
        gathered = np.concatenate([self.data(r, counts[r]) for r in self.ranks][::-1])
        mine, whole = self.data(me.rank, count), self.data(me.rank, gathered.size)
        self.check(
            "AllGatherV", mine, gathered, lambda s, r: (s, count, r, counts, starts, code), start
        )
        part = self.reduced(count, start)
        self.check(
            "ReduceScatterV",
            whole,
            part,
            lambda s, r: (s, counts, starts, r, count, code, self.op),
            start,
        )
        row, column = matrix[me.rank], matrix[:, me.rank]
        whole = self.data(me.rank, row.sum())
        parts = [self.data(r, column[r], matrix[r, me.rank + 1 :].sum()) for r in self.ranks]
        lists = [(list(counts), backwards(counts), code) for counts in (row, column)]
        self.check(
            "AlltoAllV",
            whole,
            np.concatenate(parts[::-1]),
            lambda s, r: (s, *lists[0], r, *lists[1]),
        )
        parts = [self.data(r, column[r], matrix[r, : me.rank].sum()) for r in self.ranks]
        self.check(
            "AlltoAllVC",
            whole,
            np.concatenate(parts),
            lambda s, r: (s, list(matrix.flat), code, r, code),
        )

    def messages(self):
        me, count, code = self.me, self.count, self.code
        before, after = (me.rank - 1) % me.size, (me.rank + 1) % me.size
        source = me.upload(self.data(me.rank))
        targets = [me.upload(np.zeros(count, self.dtype)) for _ in range(4)]
        call("GroupStart")
        me.queue("Send", source, count, code, after)
        me.queue("Recv", targets[0], count, code, before)
        call("GroupEnd")
        items = [
            (SEND, source, after),
            (SEND, source, before),
            (RECV, targets[1], before),
            (RECV, targets[2], after),
        ]
        batch = array(Item, (Item(kind, buffer, count, code, peer) for kind, buffer, peer in items))
        me.queue("BatchSendRecv", batch, len(batch))
        for target, origin in zip(targets, (before, before, after)):
            me.expect(target, self.data(origin))
        if me.rank > 0:
            me.queue("Recv", targets[3], count, code, before)
            me.expect(targets[3], self.data(before))
        if after > 0:
            me.queue("Send", source, count, code, after)


def check_everything(me, counts=(0, 1, 7, 100, 1001, 5003) * 4 + (20011, 150001)):
    """Gives a digest of a sum that rounds, which must be the same on every rank and every run."""
    for seed, count in enumerate(counts):
        trial = Trial(me, seed, count)
        trial.regular()
        trial.uneven()
        trial.messages()
        me.wait()
        while me.buffers:
            ok(acl.rt.free(me.buffers.pop()))
    members = list(range(me.rank % 2, me.size, 2))[::-1]
    half = me.sub_communicator(members, 2**63 + me.rank % 2)
    Trial(half, 4, 3001).regular()
    half.close()
    digest = hashlib.sha256()
    for count in (5, 33, 50000):
        terms = [np.random.default_rng(r).standard_normal(count, "f") for r in range(me.size)]
        buffer = me.upload(terms[me.rank])
        me.queue("AllReduce", buffer, buffer, count, FP32, SUM)
        total = me.download(buffer, count, "f")
        assert np.allclose(total, np.sum(terms, 0, "d"), rtol=1e-7, atol=2e-5)
        digest.update(total.tobytes())
    me.close()
    return digest.hexdigest()
