"""The commands in the README and the manual work as they are written."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.harness import ROOT, Net
from support.manual import HOME, blocks, shell, write_demo_model
from support.media import saved, scene

pytestmark = pytest.mark.plain_build
PAGES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md")),
]
# test_wheel.py runs the recipe, ascendc/test_building.py the kernels' page and test_real_case.py
# the page on accuracy.
NOT_RUN = {"docs/ci.md", "docs/kernels.md", "docs/accuracy.md"}
# onnxruntime-cann cannot be installed beside the onnxruntime that judges the other tests.
NEEDS_WHEEL = {"docs/single-operators.md"}
# Whatever builds or downloads is too slow. make only shows that it has the target, and a few
# traced lines stand in for the example server.
PRELUDE = """
    make() { command make --dry-run -C "$ROOT" "$@" >/dev/null; }
    pip() { :; }
    optimum-cli() { :; }
    pytest() { test -f "$ROOT/${@: -1}"; }
    python() { test -f "$ROOT/$1" && python3 -c "$TRACED"; }
    source "$HOME/hostcann/set_env.sh"
"""
NAMES = """
import numpy as np
ids = mask = np.ones((1, 128), np.int64)
rid, batch, run_model = "a", ["a"], print
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The files that the pages take a reader to have."""
    folder = tmp_path_factory.mktemp("project")
    write_demo_model(folder / "resnet50.onnx")
    net, tokens = Net(), np.ones((1, 128), np.int64)
    for name in "input_ids", "attention_mask":
        net.ports.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, "nm"))
    rows = net.Gather(net.normal(4, 8), net.Mul("input_ids", "attention_mask"))
    net.MatMul(rows, net.normal(8, 2))
    net.nodes[-1].output[0] = "logits"
    onnx.save(net.model("logits"), folder / "model.onnx")
    np.save(folder / "ids.npy", tokens)
    np.save(folder / "mask.npy", tokens)
    (folder / "operators.json").write_text(blocks("docs/single-operators.md", "json")[0])
    (folder / "picture.jpg").write_bytes(saved(scene(200, 150), "JPEG"))
    (folder / "labels.txt").write_text("a label\n" * 10)
    for name in "classify_jpeg.c", "classify_jpeg.cfg":
        shutil.copy(ROOT / "examples" / name, folder)
    (folder / "acl.json").write_text(blocks("docs/accuracy.md", "json")[0])
    shutil.copy(ROOT / "examples/missing_wait.c", folder / "app.c")
    script = """source "$1/set_env.sh"; ln -s "$1" hostcann
        flags=$(pkg-config --cflags --libs hostcann)
        cc app.c $flags -o app; cp app train
        (cd "$2"; cc -g examples/missing_wait.c $flags -o "$OLDPWD/missing_wait")"""
    shell(script, HOME, ROOT, cwd=folder)
    return folder


def follow(script, folder, status=0):
    traced = NAMES + blocks("docs/service-tracing.md", "python")[0]
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    variables = {"PATH": path, "HOME": str(folder), "ROOT": str(ROOT), "TRACED": traced}
    return shell(PRELUDE + script, cwd=folder, status=status, **variables)


@pytest.mark.parametrize("page", [p for p in PAGES if p not in NOT_RUN and blocks(p, "sh")])
def test_the_commands_succeed(project, page):
    follow("".join(blocks(page, "sh")), project)


@pytest.mark.parametrize("page", [p for p in PAGES if p not in NEEDS_WHEEL and blocks(p, "python")])
def test_the_python_runs(project, page):
    (project / "page.py").write_text(NAMES + "".join(blocks(page, "python")))
    follow("python3 page.py", project)


def test_the_readme_shows_the_checkers_real_report(project):
    def steady(text):
        return re.sub(r"0x\w+|\S*(?=examples/)", "", text)

    command, _, shown = blocks("README.md", "console")[0].partition("\n")
    assert steady(shown) in steady(follow(f"{command[2:]} 2>&1", project, status=1))


def test_the_chinese_readme_has_the_same_commands_links_and_figures():
    def essentials(page):
        text = (ROOT / page).read_text()
        code = [blocks(page, language) for language in ("sh", "python", "console")]
        commands = re.sub(r" +# .*", "", "".join(map("".join, code)))
        links = set(re.findall(r"\]\(([^)]*)\)", text)) - {"README.md", "README.zh-CN.md"}
        return commands, links, set(re.findall(r"\d+[.,]\d+|\d+%", text))

    assert essentials("README.zh-CN.md") == essentials("README.md")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / (path or os.path.basename(page))
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
    assert page == "README.md" or f"({page})" in (ROOT / "README.md").read_text()
