"""A launch as a task, kernels whose cores work together, and products."""

import csv
import ctypes
import sys

import numpy as np
import pytest

import acl
from support.checking import check
from support.harness import download, fails, ok, output_of, upload
from support.kernels import PROGRAMS, build_program, launch, tool

TIMEOUT = 507014
PROLOGUE = """
import ctypes, sys, numpy as np, acl
from ctypes import c_void_p as pointer
kernels = ctypes.CDLL(sys.argv[1])
acl.rt.set_device(0)
memory, _ = acl.rt.malloc(4096, 0)
acl.rt.memset(memory, 4096, 0, 4096)
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launches")
    return build_program(PROGRAMS / "launches.asc", folder, "-shared", "-fPIC")


@pytest.fixture(scope="module")
def kernels(path):
    return ctypes.CDLL(str(path))


def test_arguments_are_copied_at_the_launch(kernels):
    values, also = np.zeros(32, "i4"), np.zeros(1, "i4")
    launch(kernels.add_twice, values, also, None)
    assert (values[0], values[16], also[0]) == (51, 1, 2)


def test_a_launch_is_captured_and_replayed(kernels):
    stream, values = ok(acl.rt.create_stream()), upload(np.zeros(32, "i4"))
    runtime, graph = ctypes.CDLL("libascendcl.so"), ctypes.c_void_p()
    ok(runtime.aclmdlRICaptureBegin(ctypes.c_void_p(stream), 0))
    kernels.add_twice(ctypes.c_void_p(values), None, ctypes.c_void_p(stream))
    ok(runtime.aclmdlRICaptureEnd(ctypes.c_void_p(stream), ctypes.byref(graph)))
    for _ in range(3):
        ok(runtime.aclmdlRIExecuteAsync(graph, ctypes.c_void_p(stream)))
    ok(acl.rt.synchronize_stream(stream))
    assert download(values, 32, "i4")[::16].tolist() == [153, 3]
    ok(runtime.aclmdlRIDestroy(graph))


def test_a_launch_that_is_refused_says_why(kernels, capfd):
    launch(kernels.launch_wrongly, np.zeros(32, "i4"))
    errors = capfd.readouterr().err
    assert "add is launched with 0 blocks" in errors and "add is called without <<<" in errors


def test_a_block_has_a_cube_core_and_two_vector_cores(kernels):
    words = np.zeros((3, 48), "i4")
    launch(kernels.run_number_cores, words)
    cubes = 100 + np.arange(3)
    vectors = cubes[:, None] * 10 + np.arange(6).reshape(3, 2)
    assert words[:, [0, 16, 32, 1]].tolist() == np.c_[cubes, vectors, vectors.sum(1)].tolist()


@pytest.mark.parametrize("polls", [False, True])
def test_blocks_wait_for_each_other(kernels, polls):
    words = np.zeros((6, 16), "i4")
    launch(kernels.run_count_down, words, int(polls))
    assert words[:, 0].tolist() == [5, 4, 3, 2, 1, 25]


@pytest.mark.plain_build
def test_polling_for_ever_is_reported(kernels):
    kernels.run_poll(ctypes.c_void_p(upload(np.zeros(1, "i4"))))
    fails(acl.rt.synchronize_stream(0), TIMEOUT, "poll: in block 0, GetValue has polled")


def test_the_operator_timeout_ends_an_endless_loop(path):
    script = """
ctypes.CDLL("libascendcl.so").aclrtSetOpExecuteTimeOutV2(pointer(10000), ctypes.byref(pointer()))
kernels.run_spin()
print(acl.rt.synchronize_stream(0))"""
    assert output_of(PROLOGUE + script, path) == [str(TIMEOUT)]


def test_buffers_follow_each_other_and_pools_share(kernels):
    numbers = np.zeros(5, "i4")
    launch(kernels.run_share_ub, numbers)
    assert numbers.tolist() == [64, 64, 1088, 0, 1]


def test_printing(kernels, capfd):
    launch(kernels.run_speak)
    assert capfd.readouterr().out == (
        f"{1 << 40}   2.5 text 7%\n"
        "DumpTensor: desc=9, block 0, data_type=float16, position=local\n[1, 2],\n[3, 4]\n"
    )


@pytest.mark.parametrize("types", [("f2", "f4"), ("i1", "i4")])
@pytest.mark.parametrize("way", ["whole", "transposed and added", "tiles", "queued tiles"])
def test_the_matmul_object(kernels, way, types):
    random = np.random.default_rng(0)
    a, b = (random.integers(-99, 99, shape).astype(types[0]) for shape in ((70, 272), (272, 300)))
    bias, c = (random.integers(-99, 99, shape).astype(types[1]) for shape in (300, (70, 300)))
    expected = a.astype("f8") @ b + bias
    if way.startswith("transposed"):
        a, b, expected = a.T.copy(), b.T.copy(), expected + c
    number = ["whole", "transposed and added", "tiles", "queued tiles"].index(way)
    launch(kernels.run_multiply, a, b, bias, c, number, int(types[0] == "i1"))
    np.testing.assert_array_equal(c, expected)


def test_a_tiling_uses_no_more_cores_than_it_was_given(kernels):
    assert [kernels.cores_for_parts_of(side) for side in (512, 256, 128)] == [4, 16, 20]


def test_the_cubes_own_calls(kernels):
    random = np.random.default_rng(0)
    a, b, bias = (random.integers(-9, 9, s).astype("f2") for s in ((20, 40), (40, 32), 32))
    c, product = np.zeros((2, 20, 32), "f4"), a.astype("f8") @ b
    launch(kernels.run_on_the_cube, a, b, bias, c)
    np.testing.assert_array_equal(c, [np.maximum(2 * product + bias, 0), product / 2])


def test_only_the_bytes_that_were_touched_race_between_streams(path):
    script = """
one, other = (pointer(acl.rt.create_stream()[0]) for _ in range(2))
for first, stream in (0, one), (64, other), (512, one), (575, other):
    kernels.run_fill(pointer(memory), pointer(first), stream)
acl.rt.synchronize_device()
kernels.add_twice(pointer(memory), pointer(memory + 1024), None)
kernels.run_number_cores(pointer(memory))
kernels.run_on_the_cube(*[pointer(memory)] * 3, pointer(acl.rt.malloc(5120, 0)[0]))
assert acl.rt.synchronize_device() == 0"""
    run = check(sys.executable, "-c", PROLOGUE + script, path)
    assert [(bug["kind"], bug["count"]) for bug in run.bugs] == [("race", 1)], run.report
    assert "writes byte 2300" in run.bugs[0]["message"] and "Error" not in run.report


ADD_TWICE = """
kernels.add_twice(pointer(memory), None, None)
print(acl.rt.synchronize_stream(0))
values = np.zeros(1, "i4")
acl.rt.memcpy(values.ctypes.data, 4, memory, 4, 2)
print(values[0])
"""


def test_a_launch_can_be_made_to_fail(path):
    assert output_of(PROLOGUE + ADD_TWICE, path, HOSTCANN_FAULT="kernel@add:2") == ["507015", "1"]


@pytest.mark.plain_build
def test_msprof_op_replays_a_kernel_and_counts_what_its_pipes_do(path, tmp_path):
    more = "kernels.run_count_down(pointer(memory + 1024), None); acl.rt.synchronize_stream(0)"
    program = sys.executable, "-c", PROLOGUE + ADD_TWICE + more, path
    output = tool("msprof", "op", "--launch-count=3", f"--output={tmp_path}", *program)
    assert "0\n51\n" in output

    def read(name):
        (table,) = tmp_path.glob(f"*/{name}.csv")
        return list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))

    basics = [
        (row["Op Name"], row["Block Dim"], row["Output Differed"]) for row in read("OpBasicInfo")
    ]
    assert basics == [("add", "2", "no"), ("add", "1", "no"), ("count_down", "5", "no")]
    pipes = {row["Pipe"]: row for row in read("PipeUtilization") if row["Op Name"] == "count_down"}
    counts = [pipes[p][c] for p, c in (("V", "Operations"), ("MTE3", "Bytes"), ("V", "UB Bytes"))]
    assert counts == ["40", "160", "32"]
