"""scripts/check_layout.py, on a small tree with the real page. Lint runs it on the real tree."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.harness import ROOT

pytestmark = pytest.mark.plain_build


@pytest.fixture
def tree(tmp_path):
    for folder in filter(Path.is_dir, [*ROOT.iterdir(), *(ROOT / "src").iterdir()]):
        (tmp_path / folder.relative_to(ROOT)).mkdir()
        (tmp_path / folder.relative_to(ROOT) / "x.h").touch()
    (tmp_path / "src/x.h").unlink()
    shutil.copy(ROOT / "docs/architecture.md", tmp_path / "docs")
    return tmp_path


def complaints(tree):
    command = [sys.executable, ROOT / "scripts/check_layout.py", tree]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode != 0) == bool(result.stderr)
    return result.stderr.splitlines()


def test_only_includes_that_point_up_the_table_pass(tree):
    (tree / "src/api/y.c").write_text('#include "tools/x.h"\n#include "x.h"\n#include <stdio.h>')
    (tree / "include/y.h").write_text('#include "base/x.h"')
    (tree / "src/base/y.c").write_text('\n#  include <memory/x.h>\n#include "../../tests/x.h"')
    (tree / "src/tools/y.c").write_text('#include "runtime/x.h"\n#include "../graph/x.h"')
    assert complaints(tree) == [
        "include/y.h:1: include may not use src/base/x.h",
        "src/base/y.c:2: src/base may not use src/memory/x.h",
        "src/base/y.c:3: src/base may not use tests/x.h",
        "src/tools/y.c:2: src/tools may not use src/graph/x.h",
    ]


def test_the_folders_must_be_those_of_the_page(tree):
    assert not complaints(tree)
    (tree / "src/comm").rename(tree / "src/net")
    assert complaints(tree) == [
        "docs/architecture.md lists src/comm/, which does not exist",
        "src/net is in no folder that docs/architecture.md lists",
    ]
