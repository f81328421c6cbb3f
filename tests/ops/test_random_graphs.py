"""Random graphs against ONNX Runtime, on every form of the microkernels."""

import os
import subprocess
import sys

import pytest

from support.harness import INSTRUCTION_SETS, ROOT

GRAPHS_EACH = int(os.environ.get("RANDOM_GRAPHS", "70"))
# A chain's images are large, so fewer are drawn.
COUNTS = {
    "random_graphs": GRAPHS_EACH,
    "random_quantized_graphs": GRAPHS_EACH,
    "random_chains": GRAPHS_EACH // 7,
}


@pytest.mark.parametrize("kind", COUNTS)
@pytest.mark.parametrize(("index", "isa"), list(enumerate(INSTRUCTION_SETS)))
def test_random_graphs_agree(index, isa, kind):
    seeds = [str(index * COUNTS[kind]), str(COUNTS[kind])]
    settings = {"HOSTCANN_ISA": isa, "HOSTCANN_THREADS": str(1 + index % 3)}
    command = [sys.executable, "-m", f"support.{kind}", *seeds]
    subprocess.run(command, cwd=ROOT / "tests", env={**os.environ, **settings}, check=True)
