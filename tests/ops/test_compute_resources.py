"""Results do not depend on the threads or their state, and memory does not grow with the input."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import acl
from support.harness import Net, convert, ok, output_of


def test_the_thread_count_does_not_change_a_bit():
    source = """
        import zlib
        from hostcann import backend
        from support.harness import Net
        from support.random_graphs import Graph

        def show(model, inputs):
            print([zlib.crc32(y.tobytes()) for y in backend.prepare(model).run(inputs)])

        for graph in map(Graph, range(80)):
            if not graph.oddity:  # a NaN's sign may differ
                show(graph.model(), graph.feeds[0])

        net = Net(opset=20)
        view = net.Transpose(net.input(63, 607))
        names = "Softplus Mish Exp Sin Tanh Erf Elu Sigmoid Softmax ReduceSum".split()
        show(net.model(*(getattr(net, name)(view) for name in names)), net.inputs)

        net = Net()
        wide = net.Gemm(net.input(1, 1000), net.normal(1000, 360), net.normal(360))
        deep = net.MatMul(net.input(300, 1500), net.input(1500, 200))
        tiled = net.Conv(net.input(2, 32, 40, 40), net.normal(48, 32, 3, 3))
        show(net.model(wide, deep, tiled), net.inputs)
    """
    alone, pair, many = (output_of(source, HOSTCANN_THREADS=count) for count in "125")
    assert len(alone) > 30 and alone == pair == many


@pytest.mark.plain_build
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it sets an x86 register")
def test_the_callers_floating_point_mode_is_ignored_and_kept():
    source = """
        import ctypes, numpy as np, torch
        from hostcann import backend
        from support.harness import Net

        net = Net()
        x, weights = net.input(200, 200), net.normal(200, 200)
        model = net.model(net.MatMul(x, weights), net.Mul(x, 1e-40), net.Div(x, net.Exp(weights)))
        usual = backend.prepare(model).run(net.inputs)
        assert usual[1].any()

        libm, upward = ctypes.CDLL("libm.so.6"), 0x800
        assert torch.set_flush_denormal(True) and libm.fesetround(upward) == 0
        unusual = backend.prepare(model).run(net.inputs)
        assert libm.fegetround() == upward and np.float32(1e-30) * np.float32(1e-10) == 0
        print([a.tobytes() == b.tobytes() for a, b in zip(usual, unusual)])
    """
    assert output_of(source, HOSTCANN_THREADS="2") == ["[True, True, True]"]


@pytest.mark.plain_build
def test_a_child_works_whatever_its_parent_did_with_openmp():
    source = """
        import ctypes, os, signal
        body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
        ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 2, 0)
        if os.fork():
            raise SystemExit(os.wait()[1] != 0)

        signal.alarm(30)
        import numpy as np
        from hostcann import backend
        from support.harness import Net
        net, ones = Net(), np.ones((512, 512), np.float32)
        model = net.model(net.MatMul(net.given(ones), net.given(ones)))
        print(np.unique(backend.prepare(model).run(net.inputs)[0]))
    """
    assert output_of(source, HOSTCANN_THREADS="2") == ["[512.]"]


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_work_memory_is_bounded_by_tiles(op, tmp_path):
    """With 31 taps, a whole im2col matrix would be 31 times the input."""

    def work_beyond_the_tensors(length):
        net = Net()
        x = net.given(np.zeros((), np.float32), 1, 16, length)
        y = getattr(net, op)(x, net.normal(16, 16, 31), pads=[30, 30], dilations=[2])
        work, _ = ok(acl.mdl.query_size(convert(net.model(y), tmp_path)))
        return work - 2 * 16 * length * 4  # each is copied to or from channels last

    assert work_beyond_the_tensors(1 << 20) <= work_beyond_the_tensors(1 << 12)


def test_no_library_needs_onednn_or_openmp():
    home = Path(os.environ["ASCEND_HOME_PATH"])
    files = [*home.glob("lib64/*.so"), home / "bin/hostcann"]
    loaded = subprocess.run(["ldd", *files], capture_output=True, text=True, check=True).stdout
    assert "libhostcann.so" in loaded
    assert not [name for name in ("libdnnl", "libgomp", "libomp", "libiomp") if name in loaded]
