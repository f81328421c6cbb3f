"""Following the manual as a reader would: its code blocks, and a shell with nothing set up."""

import os
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.harness import ROOT, reference

HOME = Path(os.environ["ASCEND_HOME_PATH"])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def shell(script, *arguments, status=0, cwd=None, **variables):
    command = ["bash", "-euo", "pipefail", "-c", script, "bash", *map(str, arguments)]
    environment = {"PATH": "/usr/bin:/bin", **variables}
    result = subprocess.run(
        command, env=environment, cwd=cwd, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def write_demo_model(path):
    onnx.save(runpy.run_path(ROOT / "examples/demo_model.py")["build"](), path)


def assert_demo_output(output, model):
    """`output` is that of examples/run_model.c."""
    ramp = np.arange(3 * 64 * 64, dtype="f") % 101 / 100
    (expected,) = reference(model, [ramp.reshape(1, 3, 64, 64)])
    printed = [float(x) for x in output.splitlines()[0].split(":")[1].split()]
    assert printed == pytest.approx(expected[0], rel=1e-3)
