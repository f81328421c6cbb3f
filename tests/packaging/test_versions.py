"""The oldest onnx that pip allows is also the oldest that runs."""

import re
import subprocess
import sys

import numpy as np
import onnx

from hostcann import backend
from support.harness import ROOT, Net


def import_with(version):
    source = f"import onnx; onnx.__version__ = {version!r}; import hostcann.backend"
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)


def test_an_older_onnx_is_refused_on_import():
    minor = int(re.search(r'"onnx>=1\.(\d+)"', (ROOT / "pyproject.toml").read_text())[1])
    assert f"onnx>=1.{minor}\n" in (ROOT / "requirements/demo.txt").read_text()
    assert import_with(f"1.{minor}.0rc1").returncode == 0
    assert f"needs onnx 1.{minor} or later" in import_with(f"1.{minor - 1}.9").stderr


def test_bfloat16_comes_back_as_bfloat16():
    net = Net()
    model = net.model(net.Cast(net.given(np.float32([1, 2, 3, 4])), to=onnx.TensorProto.BFLOAT16))
    (y,) = backend.run_model(model, net.inputs)
    assert y.dtype.name == "bfloat16" and y.astype(float).tolist() == [1, 2, 3, 4]
