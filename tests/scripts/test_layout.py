"""scripts/check_layout.py, on a small tree with the real layers. Lint runs it on the real tree."""

import json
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
    (tmp_path / "apps/hostcann/model").mkdir(parents=True)
    (tmp_path / "src/x.h").unlink()
    shutil.copy(ROOT / "scripts/layers.ini", tmp_path / "scripts")
    return tmp_path


def complaints(tree, *options):
    command = [sys.executable, ROOT / "scripts/check_layout.py", tree, *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode != 0) == bool(result.stderr)
    return result.stderr.splitlines()


def test_only_includes_that_point_down_the_layers_pass(tree):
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


def test_the_folders_must_be_those_of_the_layers(tree):
    assert not complaints(tree)
    (tree / "src/comm").rename(tree / "src/net")
    assert complaints(tree) == [
        "scripts/layers.ini lists src/comm/, which does not exist",
        "src/net is in no folder that scripts/layers.ini lists",
    ]


def test_a_circle_of_calls_is_named(tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/layers.ini").write_text("[src/a]\nacyclic = yes")
    (tmp_path / "src/a").mkdir(parents=True)

    def with_calls(**calls):
        entries = []
        for name, callee in calls.items():
            source = tmp_path / f"src/a/{name}.c"
            source.write_text(f"void {callee}(void); void {name}(void) {{ {callee}(); }}")
            command = f"cc -o {name}.o -c src/a/{name}.c"
            subprocess.run(command.split(), cwd=tmp_path, check=True)
            entries.append({"directory": str(tmp_path), "file": str(source), "command": command})
        (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
        return complaints(tmp_path, "--build", tmp_path)

    assert not with_calls(x="y", y="z", z="elsewhere")
    (circle,) = with_calls(w="x", x="y", y="z", z="x")
    assert set(circle.removeprefix("src/a has a circle: ").split("; ")) == {
        "x.c uses y of y.c",
        "y.c uses z of z.c",
        "z.c uses x of x.c",
    }
    assert with_calls() == [f"{tmp_path} has no objects of src/a"]
