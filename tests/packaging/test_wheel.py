"""The wheel, installed by the recipe in docs/ci.md. It is slow to pack, so this is one test."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.harness import ROOT
from support.manual import HOME, assert_demo_output, blocks, shell, write_demo_model

pytestmark = pytest.mark.plain_build
OF_THE_SYSTEM = {"libc", "libm", "libmvec", "libstdc++", "libgcc_s", "libz"}
OTHER_JOBS = """
import torch, torch_npu
from support.media import *

weights = torch.tensor([1.0, 2.0], device="npu", requires_grad=True)
weights.square().sum().backward()

file, picture = saved(np.full((32, 128, 3), 77, np.uint8), "JPEG"), Picture(NV12, 128, 32)
with image_channel() as channel:
    ok(finish(media.dvpp_jpeg_decode_async(channel, *on_device(file), picture.desc, 0)))
print(np.unique(picture.read()[0]), weights.grad.tolist(), sep="\\n")
"""


def check_recipe(run, folder):
    (folder / "CMakeLists.txt").write_text(*blocks("docs/install.md", "cmake"))
    shutil.copy(ROOT / "examples/missing_wait.c", folder / "app.c")
    recipe, _for_pytorch = blocks("docs/ci.md", "sh")
    assert "100% tests passed" in run(recipe, status=1)
    (finding,) = json.loads((folder / "findings.json").read_text())
    assert finding["kind"] == "race"
    mend = "sed -i 's/aclrtMemcpyAsync/aclrtSynchronizeStream(producer); &/' app.c\n"
    run(mend + recipe[recipe.index("eval") :])


def check_main_job(run, folder):
    write_demo_model(folder / "demo.onnx")
    run("""venv/bin/atc --framework=5 --model=demo.onnx --output=demo --soc_version=Ascend910B3
        venv/bin/python -c 'import acl; assert acl.mdl.query_size("demo.om")[-1] == 0'
        venv/bin/npu-smi info; venv/bin/msserviceprofiler --version""")
    build = """eval "$(venv/bin/hostcann env)"; test -d "$ASCEND_OPP_PATH"
        cc "$1" -include aclnnop/level2/aclnn_add.h -I"$DDK_PATH/latest/runtime/include" \\
            -L"$NPU_HOST_LIB" -Wl,-rpath,"$NPU_HOST_LIB" -lascendcl -o run_model"""
    run(build, ROOT / "examples/run_model.c")
    output = run("venv/bin/msprof ./run_model demo.om")
    assert_demo_output(output, folder / "demo.onnx")
    assert "Softmax" in output and list(folder.glob("PROF_*/*/report.html"))


def check_other_jobs(run, commands):
    """A kernel, a JPEG decode and a PyTorch step, with the tree that `commands` belongs to."""
    script = """eval "$("$1/hostcann" env)"; [[ $(realpath "$ASCEND_HOME_PATH") == "$PWD"/* ]]
        bisheng "$2/examples/silu/main.asc" -o silu; ./silu
        PYTHONPATH+=:$2/tests "$3" -c "$4" """
    kernel, grey, gradient = run(script, commands, ROOT, sys.executable, OTHER_JOBS).splitlines()
    assert kernel.startswith("0 of ") and (grey, gradient) == ("[77]", "[2.0, 4.0]")


def check_libraries(run, tree):
    loaded = re.findall(r"=> (.*) \(", run('ldd "$1"', tree / "bin/hostcann"))
    outside = {Path(path) for path in loaded if tree not in Path(path).parents}
    assert {path.name.partition(".")[0] for path in outside} <= OF_THE_SYSTEM
    (notices,) = tree.parent.glob("hostcann-*.dist-info/licenses/bundled")
    index = dict(re.findall(r"(.*): see (.*);", (notices / "README.txt").read_text()))
    carried = {
        path.name for path in tree.glob("lib64/*") if not (HOME / "lib64" / path.name).exists()
    }
    assert any("jansson" in name for name in carried)
    for name in carried:
        assert "copyright" in (notices / index[name]).read_text().lower()


def check_without_a_cache(run, tree):
    script = 'exec 2>&1; eval "$(HOME=/dev/null venv/bin/hostcann env)"; echo "$ASCEND_HOME_PATH"'
    warning, home = run(script).splitlines()
    assert "XDG_CACHE_HOME" in warning and home == str(tree)


def test_the_wheel_does_the_main_job_in_a_clean_environment(tmp_path):
    def run(script, *arguments, status=0):
        return shell(script, *arguments, status=status, cwd=tmp_path, HOME=str(tmp_path / "home"))

    run(
        'PYTHONPATH=$1 "${@:2}" .',
        ROOT / "python",
        sys.executable,
        ROOT / "scripts/make_wheel.py",
        HOME,
    )
    check_recipe(run, tmp_path)
    check_main_job(run, tmp_path)
    (tree,) = tmp_path.glob("venv/lib/*/site-packages/hostcann_toolkit")
    check_libraries(run, tree)
    check_without_a_cache(run, tree)

    run("venv/bin/pip install --no-index --no-compile --target target hostcann-*.whl")
    run("venv/bin/pip uninstall --yes hostcann")
    check_other_jobs(run, "target/hostcann_toolkit/bin")
