"""The public interface against tests/data/abi.txt."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.harness import ROOT

pytestmark = pytest.mark.plain_build
HOME = Path(os.environ["ASCEND_HOME_PATH"])
ONLY_ADDS, BREAKS = 3, 4


def compare(tree, *flags):
    command = [sys.executable, ROOT / "scripts/abi.py", tree, *flags]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return result.returncode, result.stdout.splitlines()[:-1]


@pytest.fixture
def tree(tmp_path):
    shutil.copytree(HOME / "include", tmp_path / "include", symlinks=True)
    (tmp_path / "lib64").mkdir()
    for library in HOME.glob("lib64/*.so"):
        shutil.copy(library, tmp_path / "lib64", follow_symlinks=False)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_interface_is_as_listed():
    assert compare(HOME) == (0, []), "see what changed, and run: make abi"


def test_additions_are_not_breaks(tree):
    edit(tree / "include/hostcann/graph.h", "HC_ATTRIBUTE_STRING\n", "HC_ATTRIBUTE_STRING, HC_NEW")
    assert compare(tree) == (ONLY_ADDS, ["addition: constant HC_NEW = 3"])


def test_every_kind_of_break_is_named_and_never_written(tree):
    graph, hccl = tree / "include/hostcann/graph.h", tree / "include/hccl/hccl_types.h"
    edit(graph, "const char *key, *value;", "const char *value, *key, *note;")
    edit(graph, "hcOperatorName(size_t index)", "hcOperatorName(int index)")
    edit(hccl, "HCCL_REDUCE_MIN = 3", "HCCL_REDUCE_MIN = 7")
    edit(hccl, "HCCL_COMM_CONFIG_VERSION 6", "HCCL_COMM_CONFIG_VERSION (6 + 1)")
    edit(tree / "include/aclnn/acl_meta.h", "aclnnStatus OK = 0", "aclnnStatus OK = 1")
    shutil.copy(tree / "lib64/libmspti.so", tree / "lib64/libascend_hal.so")
    listed = Path(shutil.copy(ROOT / "tests/data/abi.txt", tree))
    assert compare(tree, "--write", f"--list={listed}") == (
        BREAKS,
        [
            "addition: member hcOption.note = char const * at 16",
            "break: constant HCCL_COMM_CONFIG_VERSION was 6, and is 7",
            "break: constant HCCL_REDUCE_MIN was 3, and is 7",
            "break: constant OK was 0, and is 1",
            "break: library libascend_hal.so was libascend_hal.so, and is libmspti.so",
            "break: member hcOption.key was char const * at 0, and is char const * at 8",
            "break: member hcOption.value was char const * at 8, and is char const * at 0",
            "break: size hcOption was 16, and is 24",
            "break: symbol libascend_hal.so halGetAPIVersion was undeclared, and is gone",
            "break: symbol libhostcann.so hcOperatorName was char const * (size_t), "
            "and is char const * (int)",
        ],
    )
    assert listed.read_text() == (ROOT / "tests/data/abi.txt").read_text()
