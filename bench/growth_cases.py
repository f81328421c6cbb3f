"""The work of growth.py. A case prepares for a count, and gives what is to be measured."""

from __future__ import annotations

import ctypes
import threading
from dataclasses import dataclass
from typing import Any, Callable

import acl
from acl import rt

Work = Callable[[], object]
Preparation = Callable[[int], Work]
MIB = 1 << 20
FLOAT, INT64, BOOL = 1, 7, 9  # in ONNX


@dataclass(frozen=True)
class Case:
    usual_count: int
    prepare: Preparation


CASES: dict[str, Case] = {}


def case(usual_count: int) -> Callable[[Preparation], Preparation]:
    def register(prepare: Preparation) -> Preparation:
        CASES[prepare.__name__.replace("_", " ")] = Case(usual_count, prepare)
        return prepare

    return register


def ok(result: Any) -> Any:
    *outputs, code = result if isinstance(result, tuple) else (result,)
    if code:
        raise RuntimeError(acl.get_recent_err_msg())
    return outputs[0] if outputs else None


def open_device(size: int = 64) -> Any:
    """Gives some zeroed memory."""
    ok(rt.set_device(0))
    memory = ok(rt.malloc(size, 0))
    ok(rt.memset(memory, size, 0, size))
    return memory


def fill(memory: int, stream: int) -> None:
    ok(rt.memset_async(memory, 64, 0, 64, stream))


# ---- Streams, threads and events ----


@case(2000)
def streams_in_a_chain(count: int) -> Work:
    memory, event = open_device(), ok(rt.create_event())

    def work() -> None:
        streams = [ok(rt.create_stream()) for _ in range(count)]
        for stream in streams:
            ok(rt.stream_wait_event(stream, event))
            fill(memory, stream)
            ok(rt.record_event(event, stream))
        ok(rt.synchronize_device())
        for stream in streams:
            ok(rt.destroy_stream(stream))

    return work


def block_streams(count: int, flags: int) -> list[int]:
    streams = [ok(rt.create_stream()) for _ in range(count)]
    for i, stream in enumerate(streams):
        ok(rt.value_wait(flags + 8 * i, 1, 1, stream))
    return streams


@case(1000)
def streams_waiting_for_values(count: int) -> Work:
    flags = open_device(8 * count)

    def work() -> None:
        block_streams(count, flags)
        for i in range(count):
            ok(rt.value_write(flags + 8 * i, 1, 0, 0))
        ok(rt.synchronize_device())

    return work


@case(1000)
def streams_destroyed_by_force(count: int) -> Work:
    flags = open_device(8 * count)
    return lambda: [ok(rt.destroy_stream_force(s)) for s in block_streams(count, flags)]


@case(100)
def threads_on_one_stream(count: int) -> Work:
    memory, context, stream = open_device(MIB), ok(rt.get_context()), ok(rt.create_stream())

    def submit_and_wait() -> None:
        ok(rt.set_context(context))
        for _ in range(10):
            ok(rt.memset_async(memory, MIB, 0, MIB, stream))
            ok(rt.synchronize_stream(stream))

    def work() -> None:
        threads = [threading.Thread(target=submit_and_wait) for _ in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    return work


@case(3000)
def events(count: int) -> Work:
    open_device()

    def work() -> None:
        made = [ok(rt.create_event()) for _ in range(count)]
        for event in made:
            ok(rt.record_event(event, 0))
        for event in made:
            ok(rt.synchronize_event(event) or rt.destroy_event(event))

    return work


@case(1000)
def callbacks(count: int) -> Work:
    open_device()

    def work() -> None:
        for _ in range(count):
            ok(rt.launch_host_func(0, id, None))
        ok(rt.synchronize_device())

    return work


def capture_and_replay(graph_count: int, task_count: int) -> Work:
    memory, stream = open_device(), ok(rt.create_stream())
    library, handle = ctypes.CDLL("libascendcl.so"), ctypes.c_void_p(stream)

    def work() -> None:
        graphs = [ctypes.c_void_p() for _ in range(graph_count)]
        for graph in graphs:
            ok(library.aclmdlRICaptureBegin(handle, 0))
            for _ in range(task_count):
                fill(memory, stream)
            ok(library.aclmdlRICaptureEnd(handle, ctypes.byref(graph)))
        for graph in graphs:
            ok(library.aclmdlRIExecuteAsync(graph, handle) or library.aclmdlRIDestroy(graph))
        ok(rt.synchronize_device())

    return work


@case(2000)
def captured_graphs(count: int) -> Work:
    return capture_and_replay(count, 1)


@case(5000)
def tasks_in_a_graph(count: int) -> Work:
    return capture_and_replay(1, count)


# ---- Memory ----


@case(3000)
def allocations(count: int) -> Work:
    open_device()
    return lambda: [ok(rt.free(block)) for block in [ok(rt.malloc(64, 0)) for _ in range(count)]]


@case(500)
def lines_with_a_finding(count: int) -> Work:
    """Each reads memory that nothing has written."""
    line = "rt.memcpy(memory, 8, rt.malloc(8, 0)[0], 8, 3)"
    names = {"rt": rt, "memory": open_device()}
    lines = [compile(line, f"file{i}.py", "eval") for i in range(count)]
    return lambda: [ok(eval(code, names)) for code in lines]


@case(1000)
def mapped_pieces(count: int) -> Work:
    open_device()
    size, properties = 2 * MIB, {"memAttr": 4, "location": {"id": 0, "type": 1}}
    start = ok(rt.reserve_mem_address(count * size, 0, 0, 0))

    def work() -> None:
        for i in range(count):
            piece = ok(rt.malloc_physical(size, properties, 0))
            ok(rt.map_mem(start + i * size, size, 0, piece, 0) or rt.free_physical(piece))
        for i in [*range(0, count, 2), *range(1, count, 2)]:
            ok(rt.unmap_mem(start + i * size))

    return work


def pool_with_holes(count: int, size: int, is_other_stream: bool) -> Work:
    open_device()
    library, pool = ctypes.CDLL("libhostcann.so"), ctypes.c_void_p()
    first, second = (ctypes.c_void_p(ok(rt.create_stream())) for _ in range(2))
    ok(library.hcPoolCreate(ctypes.byref(pool)))

    def allocate(size: int, stream: object) -> ctypes.c_void_p:
        block = ctypes.c_void_p()
        ok(library.hcPoolAlloc(pool, ctypes.c_size_t(size), stream, ctypes.byref(block)))
        return block

    def work() -> None:
        for block in [allocate(512, first) for _ in range(2 * count)][::2]:
            ok(library.hcBlockRelease(block, first))
        for _ in range(count):
            allocate(size, second if is_other_stream else first)

    return work


@case(2000)
def pool_blocks_that_are_too_small(count: int) -> Work:
    return pool_with_holes(count, 4096, is_other_stream=False)


@case(1000)
def pool_blocks_of_another_stream(count: int) -> Work:
    return pool_with_holes(count, 512, is_other_stream=True)


# ---- Models ----


def graph_of(nodes: list[Any], inputs: list[Any], outputs: list[Any]) -> Any:
    from onnx import helper

    ins, outs = ([helper.make_tensor_value_info(*p) for p in side] for side in (inputs, outputs))
    return helper.make_graph(nodes, "growth", ins, outs)


def load(graph: Any) -> Any:
    from onnx import helper

    from hostcann import backend

    return backend.prepare(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]))


@case(10000)
def loop_trips(count: int) -> Work:
    import numpy as np
    from onnx.helper import make_node as node

    steps = [node("Identity", ["c"], ["d"]), node("Neg", ["s"], ["t"]), node("Abs", ["s"], ["p"])]
    inputs = [("i", INT64, []), ("c", BOOL, []), ("s", FLOAT, [4])]
    body = graph_of(steps, inputs, [("d", BOOL, []), ("t", FLOAT, [4]), ("p", FLOAT, [4])])
    loop = node("Loop", ["n", "", "x"], ["last", "stack"], body=body)
    ports = [("n", INT64, []), ("x", FLOAT, [4])]
    model = load(graph_of([loop], ports, [("stack", FLOAT, ["trips", 4])]))
    return lambda: model.run([np.array(count), np.ones(4, "f")])


@case(100)
def stages_that_the_data_decides(count: int) -> Work:
    import numpy as np
    from onnx.helper import make_node as node

    nodes = [node("Constant", [], ["zero"], value_float=0.0)]
    for i in range(count):
        nodes.append(node("Greater", [f"v{i}", "zero"], [f"m{i}"]))
        nodes.append(node("Compress", [f"v{i}", f"m{i}"], [f"v{i + 1}"], axis=0))
    model = load(graph_of(nodes, [("v0", FLOAT, [8])], [(f"v{count}", FLOAT, ["n"])]))
    return lambda: [model.run([np.arange(8, dtype="f") - shift]) for shift in (0, 0, 1, 2)]
