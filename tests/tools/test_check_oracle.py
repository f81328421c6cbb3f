"""Random programs, against a brute-force oracle: sets of bytes, and of all that came before."""

import random
import sys
from dataclasses import dataclass

import pytest

from support.checking import check, lines_of

SIZE, STREAMS, EVENTS = 64, 3, 2
PRELUDE = f"""\
import acl, ctypes
from acl import mdl, rt
rt.set_device(0)
def begin():
    global device, pinned, streams, events, words
    device, pinned, words = rt.malloc({SIZE}, 0)[0], rt.malloc_host({SIZE})[0], rt.malloc(999, 0)[0]
    rt.memset(device, {SIZE}, 0, {SIZE}), rt.memset(words, 999, 0, 999)
    streams = [rt.create_stream()[0] for _ in range({STREAMS})]
    events = [rt.create_event()[0] for _ in range({EVENTS})]
def end():
    assert rt.synchronize_device() == 0
    [rt.destroy_stream(stream) for stream in streams]
def ok(code):
    assert code == 0, acl.get_recent_err_msg()
def replay(stream, work):
    mdl.ri_capture_begin(stream, 0), work()
    ok(mdl.ri_execute_async(mdl.ri_capture_end(stream)[0], stream))
"""


@dataclass
class Access:
    line: int
    is_host_code: bool
    reads: set
    writes: set
    before: set

    def conflicts(self, other):
        return self.writes & (other.reads | other.writes) or other.writes & self.reads


class Program:
    """Each statement is a line. What a stream, an event or the host knows is a set of lines."""

    def __init__(self, rng, lines):
        self.rng, self.lines, self.accesses = rng, lines, []
        self.host, self.streams, self.events = set(), [set() for _ in range(STREAMS)], {}
        lines.append("begin()")
        kinds = [self.copy] * 4 + [self.record, self.wait] * 3 + [self.signal, self.synchronise]
        for _ in range(rng.randrange(4, 24)):
            rng.choice([*kinds, self.blocking_fill, self.touch])(rng.randrange(STREAMS))
        lines.append("end()")

    def rows(self, memory, width, height):
        pitch = width + self.rng.randrange(6)
        start = self.rng.randrange(SIZE - pitch * height)
        touched = {(memory, start + r * pitch + c) for r in range(height) for c in range(width)}
        return f"{memory} + {start}, {pitch}", touched

    def add(self, statement, known, reads=(), writes=(), is_host_code=False):
        self.lines.append(statement)
        known |= self.host
        self.accesses.append(Access(len(self.lines), is_host_code, {*reads}, {*writes}, {*known}))
        known.add(len(self.lines))

    def copy(self, s):
        width, height = self.rng.randint(1, 4), self.rng.randint(1, 4)
        to, writes = self.rows(self.rng.choice(["device", "device", "pinned"]), width, height)
        source, reads = self.rows(self.rng.choice(["device", "device", "pinned"]), width, height)
        call = f"ok(rt.memcpy2d_async({to}, {source}, {width}, {height}, 4, streams[{s}]))"
        in_graph = self.rng.random() < 0.2
        self.add(
            f"replay(streams[{s}], lambda: {call})" if in_graph else call,
            self.streams[s],
            reads,
            writes,
        )

    def blocking_fill(self, _):
        where, writes = self.rows("device", 3, 1)
        self.add(f"ok(rt.memset({where}, 0, 3))", self.host, writes=writes)

    def touch(self, _):
        where, touched = self.rows("pinned", 1, 1)
        byte = f"ctypes.c_byte.from_address({where.split(',')[0]}).value"
        if self.rng.random() < 0.5:
            self.add(byte, self.host, reads=touched, is_host_code=True)
        else:
            self.add(f"{byte} = 1", self.host, writes=touched, is_host_code=True)

    def record(self, s):
        event = self.rng.randrange(EVENTS)
        self.add(f"ok(rt.record_event(events[{event}], streams[{s}]))", self.streams[s])
        self.events[event] = set(self.streams[s])

    def wait(self, s):
        if self.events:
            event = self.rng.choice(sorted(self.events))
            self.streams[s] |= self.events[event]
            self.add(f"ok(rt.stream_wait_event(streams[{s}], events[{event}]))", self.streams[s])

    def signal(self, s):
        """The wait is queued first."""
        writer, word = (s + 1) % STREAMS, f"words + {8 * len(self.accesses)}"
        self.streams[s] |= self.streams[writer]
        self.add(f"ok(rt.value_wait({word}, 1, 0, streams[{s}]))", self.streams[s])
        self.add(f"ok(rt.value_write({word}, 1, 0, streams[{writer}]))", self.streams[writer])

    def synchronise(self, s):
        if self.events and self.rng.random() < 0.5:
            event = self.rng.choice(sorted(self.events))
            self.lines.append(f"ok(rt.synchronize_event(events[{event}]))")
            self.host |= self.events[event]
        else:
            self.lines.append(f"ok(rt.synchronize_stream(streams[{s}]))")
            self.host |= self.streams[s]

    def races(self):
        for i, later in enumerate(self.accesses):
            for earlier in self.accesses[:i]:
                if earlier.line not in later.before and earlier.conflicts(later):
                    yield "host-race" if later.is_host_code else "race", earlier.line, later.line


@pytest.mark.parametrize(
    ("seed", "options"),
    [(0, []), pytest.param(1, [], marks=pytest.mark.plain_build), (2, ["--schedule=random:2"])],
)
def test_random_programs(tmp_path, seed, options):
    rng, lines = random.Random(seed), PRELUDE.splitlines()
    programs = [set(Program(rng, lines).races()) for _ in range(60 if options else 250)]
    (tmp_path / "program.py").write_text("\n".join(lines))
    run = check(*options, sys.executable, tmp_path / "program.py")
    assert "Traceback" not in run.report
    found = {(f["kind"], *lines_of(f, "program.py")[:2]) for f in run.bugs}
    assert found <= set().union(*programs), "a false finding"
    assert 0.2 < sum(map(bool, programs)) / len(programs) < 0.8
    # A later access can stand for an earlier one, and a guard that has been touched is lifted.
    named = {(kind, line) for kind, *pair in found for line in pair}
    for races in programs:
        for kind, earlier, later in races:
            is_first_touch = later == min(line for k, _, line in races if k == kind)
            if kind == "race" or is_first_touch:
                assert {(kind, earlier), (kind, later)} & named, lines[earlier - 1 : later]
