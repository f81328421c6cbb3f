"""The manual's case of t5-small: its commands, on the real model, print what it shows."""

import os
import re
import subprocess
import sys

import pytest

from support.harness import ROOT

pytestmark = pytest.mark.plain_build


def test_t5_is_found_located_cured_and_checked(tmp_path):
    page = (ROOT / "docs/accuracy.md").read_text()
    steps = re.findall(r"^```sh\n(.*?)^```\n(?:```text\n(.*?)^```)?", page, re.M | re.S)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (inputs,) = re.findall("^inputs=.*\n", page, re.M)
    assert len(steps) == 5
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])

    for script, shown in steps:
        result = subprocess.run(
            ["bash", "-euc", inputs + script],
            cwd=tmp_path,
            env={**os.environ, "PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == ("--write-keep-dtype" in script), result.stdout
        for excerpt in shown.split("...\n"):
            assert " ".join(excerpt.split()) in " ".join(result.stdout.split())
    assert 30 < len((tmp_path / "keep.txt").read_text().splitlines()) < 70
    for large in [*tmp_path.glob("*.om"), tmp_path / "t5.onnx"]:
        large.unlink()
