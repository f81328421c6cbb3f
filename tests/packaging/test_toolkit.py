"""The installed tree, as build scripts use it."""

import re
import shutil
import subprocess
import sys

import pytest

from support.harness import ROOT, convert
from support.manual import HOME, assert_demo_output, shell, write_demo_model

pytestmark = pytest.mark.plain_build


def test_a_moved_tree_builds_and_runs_the_demo(tmp_path):
    tree = shutil.copytree(HOME, tmp_path / "my toolkit", symlinks=True)
    write_demo_model(tmp_path / "demo.onnx")
    script = """
        source "$1/set_env.sh"; before=$(env); source "$1/set_env.sh"; [ "$before" = "$(env)" ]
        cc "$2" -I"$DDK_PATH/runtime/include" -L"$NPU_HOST_LIB" -lascendcl -o "$3/app"
        "$4" -S -c 'import acl; assert "my toolkit" in acl.__file__ and acl.init() == 0'
        "$3/app" "$5"
    """
    model = convert(tmp_path / "demo.onnx", tmp_path)
    output = shell(script, tree, ROOT / "examples/run_model.c", tmp_path, sys.executable, model)
    assert_demo_output(output, tmp_path / "demo.onnx")
    needed = re.findall(r"NEEDED\s+(\S+)", shell('objdump -p "$1"', tmp_path / "app"))
    assert needed == ["libascendcl.so", "libc.so.6"]


@pytest.mark.parametrize("interpreter", ["bash", "dash"])
def test_env_keeps_a_path_as_text(tmp_path, interpreter):
    tree = shutil.copytree(HOME, tmp_path / "it's $(touch x) `touch x` \\ \"*\n", symlinks=True)
    script = """eval "$("$1/bin/hostcann" env)"; printf %s "$ASCEND_HOME_PATH"; npu-smi -v"""
    output = shell('"$1" -euc "$2" - "$3"', interpreter, script, tree, cwd=tmp_path)
    assert output.startswith(f"{tree}npu-smi") and not (tmp_path / "x").exists()


def test_env_refuses_a_path_that_no_search_path_can_hold(tmp_path):
    tree = shutil.copytree(HOME, tmp_path / "a:b", symlinks=True)
    script = """export LD_LIBRARY_PATH=$2; exec 2>&1; eval "$("$1/bin/hostcann" env)"; echo on"""
    output = shell(script, tree, HOME / "lib64", status=1)
    assert output.endswith("because of its colon or semicolon\n")


def test_a_build_names_all_that_is_missing(tmp_path):
    script = """CC="absent -O2" cmake -S "$1" -B "$2" -DCMAKE_FIND_ROOT_PATH="$2" \\
        -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \\
        -DPROTOC_C=OFF 2>&1"""
    (line,) = re.findall("apt-get install (.*)", shell(script, ROOT, tmp_path, status=1))
    listed = re.findall(r"^lib\S+", (ROOT / "cmake/libraries.txt").read_text(), re.MULTILINE)
    assert "libjansson-dev" in listed
    assert {*listed, "gcc", "protobuf-c-compiler"} <= set(line.split())


# Ascend C's headers are for bisheng.
INCLUDE_EACH = """find "$1" -name ascendc -prune -o -name '*.h' -printf '#include "%P"\\n'"""


@pytest.mark.parametrize("compiler", ["cc -x c -std=c99", "c++ -x c++ -std=c++11"])
def test_every_header_stands_alone(compiler):
    script = f"""{INCLUDE_EACH} | while read -r line; do
        echo "$line
            int main(void);" | {compiler} -I"$1" -Wall -Wextra -pedantic -Werror -fsyntax-only -
    done"""
    shell(script, HOME / "include")


def symbols(*libraries):
    return set(shell('nm -D --defined-only -j "$@"', *libraries).split())


def test_headers_declare_exactly_what_is_exported():
    script = f"""{INCLUDE_EACH} | cc -E -P -I"$1" -x c -"""
    declared = set(
        re.findall(r"\b((?:[aA]cl|hc|Hccl)[a-zA-Z]\w+)\((?!\*)", shell(script, HOME / "include"))
    )
    exported = {
        s for s in symbols(*HOME.glob("lib64/*.so")) if re.match("([aA]cl|hc|Hccl)[a-zA-Z]", s)
    }
    assert declared - exported == {"HcclCommConfigInit"}  # which is inline
    assert not exported - declared
    assert "aclrtMalloc" in symbols(HOME / "lib64/libacl_rt.so")


def test_the_coverage_page_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/coverage.py", tmp_path / "page"], check=True)
    assert (tmp_path / "page").read_text() == (ROOT / "docs/coverage.md").read_text(), "make docs"


def test_npu_smi_has_the_chip_where_build_scripts_look():
    script = """source "$1/set_env.sh"; npu-smi info | awk -F' ' 'NR==7 {print $3}'"""
    assert shell(script, HOME) == "910B3\n"


def test_a_cpp_client_frees_shapes_with_delete(tmp_path):
    (tmp_path / "app.cpp").write_text("""
        #include <cstdio>
        #include "aclnnop/level2/aclnn_gemm.h"
        int main() {
            int64_t dims[] = {2, 3}, steps[] = {1, 2}, extent = 6, *values;
            auto *t = aclCreateTensor(dims, 2, ACL_FLOAT, steps, 0, ACL_FORMAT_ND, &extent, 1, 0);
            for (auto get : {aclGetViewShape, aclGetViewStrides, aclGetStorageShape}) {
                uint64_t count;
                if (get(t, &values, &count) != OK) return 1;
                for (uint64_t i = 0; i < count; i++) std::printf("%d ", (int)values[i]);
                delete[] values;
            }
        }""")
    script = """source "$1/set_env.sh"; cd "$2"
        c++ -fsanitize=address -include initializer_list app.cpp -I"$1/include" -L"$1/lib64" \\
            -lnnopbase
        ASAN_OPTIONS=detect_leaks=0 ./a.out"""
    assert shell(script, HOME, tmp_path) == "2 3 1 2 6 "
