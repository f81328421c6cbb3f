"""bisheng, CMake's three ways, custom operators, and the manual's walk through the example."""

import ctypes
import itertools
import os
import re
import shutil
import sys
from ctypes import byref, c_double, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest

import acl
from support.harness import ROOT, download, ok, upload
from support.kernels import PROGRAMS, tool
from support.manual import HOME, blocks, shell

pytestmark = pytest.mark.plain_build
INVALID = 161002


def test_the_manual(tmp_path):
    shutil.copytree(ROOT / "examples/silu", tmp_path / "examples/silu")
    script = 'exec 2>&1; source "$1/bin/setenv.bash"\n' + "".join(blocks("docs/kernels.md", "sh"))
    output = shell(script, HOME, cwd=tmp_path, PATH=f"{Path(sys.executable).parent}:/usr/bin:/bin")

    def steady(text):
        return re.sub(r"\S*/(?=op_kernel|main)| +", " ", text)

    for shown in blocks("docs/kernels.md", "text"):
        assert steady(shown) in steady(output)
    assert output.count("0 of 100000 results are wrong") == 3
    assert "The kernel agrees with the CPU." in output
    assert len(list(tmp_path.glob("examples/silu/*/PipeUtilization.csv"))) == 2


def test_cmake_builds_a_kernel_in_three_ways(tmp_path):
    tool("cmake", "-S", PROGRAMS / "cmake", "-B", tmp_path, "-DCMAKE_BUILD_TYPE=Debug")
    tool("cmake", "--build", tmp_path)
    programs = "by_language", "by_library", "in_cpu_mode"
    assert [tool(tmp_path / name) for name in programs] == ["21\n", "31\n", "41\n"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("AscendC::Simt::Barrier();", "Simt"),
        ("k<<<1, nullptr, nullptr>>>(1);", "too many arguments"),
        ("k<<<1, nullptr, nullptr>>();", "has no >>>"),
    ],
)
def test_an_error_names_the_users_line(tmp_path, line, words):
    source = '#include "kernel_operator.h"\r\n__global__ __aicore__ void k(\r\n) {}\r\n'
    source += f"void f() {{ k<<<1,\r\nnullptr, nullptr>>>();\r\n{line}\r\n}}\r\n"
    (tmp_path / "my kernel.asc").write_bytes(b"\xef\xbb\xbf// \xb2\xe2\r\n" + source.encode())
    output = tool("bisheng", "-c", "my kernel.asc", cwd=tmp_path, status=1)
    assert re.search(f"^my kernel.asc:7:.*error: .*{words}", output, re.M)
    assert os.listdir(tmp_path) == ["my kernel.asc"]


def test_another_chip_is_refused():
    assert "only the 910B" in tool("bisheng", "--npu-arch=dav-3510", "k.asc", status=2)


def test_a_project_that_lacks_its_parts_is_refused(tmp_path):
    output = tool("build_custom_op", tmp_path, "-o", tmp_path / "out", status=1)
    assert "op_host has no C++ sources" in output and not os.listdir(tmp_path / "out")


# ---- A custom operator ----


def build_operator(project, folder):
    tool("build_custom_op", PROGRAMS / project, "-o", folder)
    (header,) = folder.glob("op_api/include/aclnn_*.h")
    tool("cc", "-fsyntax-only", f"-I{HOME}/include", "-x", "c", header)
    library = ctypes.CDLL(str(folder / "op_api/lib/libcust_opapi.so"))
    for name in "Tensor", "TensorList", "IntArray":
        getattr(library, f"aclCreate{name}").restype = c_void_p
    return library


@pytest.fixture(scope="module")
def operator(tmp_path_factory):
    return build_operator("operator", tmp_path_factory.mktemp("operator"))


def words(kind, values):
    return (kind * len(values))(*values), c_uint64(len(values))


def describe(operator, array, address=None, stride=1):
    dims, rank = words(c_uint64, array.shape)
    dtype = {"f": 0, "e": 1, "i": 3}[array.dtype.char]
    layout = words(c_uint64, [stride])[0], c_uint64(0), 2, dims, rank
    return operator.aclCreateTensor(dims, rank, dtype, *layout, c_void_p(address or upload(array)))


def plan(operator, terms, start, weights, out):
    size, executor = c_uint64(), c_void_p()
    code = operator.aclnnWeightedSumGetWorkspaceSize(
        c_void_p(operator.aclCreateTensorList(*words(c_void_p, terms))),
        c_void_p(start),
        c_void_p(weights and operator.aclCreateIntArray(*words(c_uint64, weights))),
        c_double(7),
        c_void_p(out),
        byref(size),
        byref(executor),
    )
    return code, size, executor


@pytest.mark.parametrize(
    ("term_type", "sum_type", "has_start", "weights"),
    [("f2", "f4", True, [2, 3, 4]), ("i4", "i4", False, None)],
)
def test_a_custom_operator_computes(operator, term_type, sum_type, has_start, weights):
    terms, start = np.arange(15, dtype=term_type).reshape(3, 5), np.arange(5, dtype=sum_type)
    out = upload(start)
    handles = [describe(operator, term) for term in terms]
    given_start = describe(operator, start) if has_start else None
    code, size, executor = plan(
        operator, handles, given_start, weights, describe(operator, start, out)
    )
    assert (code, size.value) == (0, 4)

    workspace = c_void_p(upload(np.zeros(1, "f4")))
    assert operator.aclnnWeightedSum(workspace, c_uint64(3), executor, None) == INVALID
    ok(operator.aclnnWeightedSum(workspace, size, executor, None))
    assert operator.aclnnWeightedSum(workspace, size, executor, None) != 0
    ok(acl.rt.synchronize_stream(0))
    expected = np.dot(weights or [1, 1, 1], terms) + 7 + start * has_start
    np.testing.assert_array_equal(download(out, 5, sum_type), expected)


def test_a_custom_operator_refuses_with_the_cause(operator):
    floats, halves = np.zeros(4, "f4"), np.zeros(4, "f2")
    for term, weights, out, cause in [
        (describe(operator, floats), None, describe(operator, floats), "terms is DT_FLOAT,"),
        (describe(operator, halves, stride=0), None, describe(operator, floats), "contiguous"),
        (describe(operator, halves), [1] * 5, describe(operator, floats), "tiling function failed"),
        (describe(operator, halves), None, None, "sum is NULL"),
    ]:
        assert plan(operator, [term], None, weights, out)[0] == INVALID
        assert cause in acl.get_recent_err_msg()


def test_a_tiling_key_chooses_an_instance_of_a_template(tmp_path):
    echo = build_operator("template", tmp_path)
    selected = {*itertools.product([10], [1, 900], [0, 1]), (20, 40, 1), (20, 41, 1), (20, 42, 1)}
    out, size, executor = upload(np.zeros(3, "i4")), c_uint64(), c_void_p()
    tensor = c_void_p(describe(echo, np.zeros(3, "i4"), out))

    for values in itertools.product([10, 20, 30], [0, 1, 3, 40, 41, 42, 900], [0, 1, 2]):
        attributes = map(c_uint64, values)
        code = echo.aclnnEchoGetWorkspaceSize(*attributes, tensor, byref(size), byref(executor))
        if values not in selected:
            assert code == INVALID and "ASCENDC_TPL_SEL" in acl.get_recent_err_msg()
            continue
        ok(code)
        ok(echo.aclnnEcho(None, size, executor, None))
        ok(acl.rt.synchronize_stream(0))
        assert tuple(download(out, 3, "i4")) == values
