"""The C++ calls through which ONNX Runtime's Ascend provider compiles a model."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.harness import assert_agree, reference, run_om

pytestmark = pytest.mark.plain_build
MODEL = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 17]>
    network (float[batch, 3] x) => (float[batch, 3] y) { y = Softmax(x) }""")
# As the provider's binary has them. It names only the parser's library.
IMPORTED = """
    _ZN2ge12AscendStringC1EPKc _ZNK2ge12AscendStringltERKS0_ _ZN2ge5GraphC1EPKc
    _ZN2ge23aclgrphParseONNXFromMemEPKcmRKSt3mapINS_12AscendStringES3_St4lessIS3_ESaISt4pairIKS3_S3_EEERNS_5GraphE
    _ZN2ge22aclgrphBuildInitializeERSt3mapINS_12AscendStringES1_St4lessIS1_ESaISt4pairIKS1_S1_EEE
    _ZN2ge17aclgrphBuildModelERKNS_5GraphERKSt3mapINS_12AscendStringES4_St4lessIS4_ESaISt4pairIKS4_S4_EEERNS_15ModelBufferDataE
    _ZN2ge16aclgrphSaveModelEPKcRKNS_15ModelBufferDataE _ZN2ge20aclgrphBuildFinalizeEv"""


@pytest.fixture
def convert(build, tmp_path):
    program = build("graph_engine.cpp")

    def run(data, shape):
        return subprocess.run([program, shape, tmp_path / "net"], input=data, capture_output=True)

    return run


def test_the_parsers_library_leads_to_every_symbol():
    parser = ctypes.CDLL(Path(os.environ["ASCEND_HOME_PATH"], "lib64/libfmk_onnx_parser.so"))
    assert [name for name in IMPORTED.split() if not hasattr(parser, name)] == []


def test_the_model_in_memory_is_the_saved_one_and_runs(convert, tmp_path):
    result = convert(MODEL.SerializeToString(), "x:2,3")
    assert result.returncode == 0, result.stderr
    assert result.stdout == (tmp_path / "net.om").read_bytes() and b"Ascend310P3" in result.stdout
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_agree(run_om(tmp_path / "net.om", [x]), reference(MODEL, [x]))


@pytest.mark.parametrize(
    ("data", "shape", "words"),
    [
        (b"", "x:2,3", b"ONNX"),
        (b"junk", "x:2,3", b"ONNX"),
        (MODEL.SerializeToString(), "z:2", b'"z"'),
    ],
    ids=["empty", "junk", "shape"],
)
def test_a_failure_has_a_cause_and_leaves_no_file(convert, tmp_path, data, shape, words):
    result = convert(data, shape)
    assert result.returncode == 1 and words in result.stderr and not list(tmp_path.iterdir())
