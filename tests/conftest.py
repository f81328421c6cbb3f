import functools
import os
import subprocess
from pathlib import Path

import pytest

import acl
from support import reports
from support.harness import ROOT, ok

# Otherwise every `import torch` would load torch_npu, which only tests/pytorch wants.
os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
# Most tests hold an operator to every type that we compute. Those of the rules turn them on again.
os.environ["HOSTCANN_CHIP_RULES"] = "off:runtime,collectives,operators"


@pytest.fixture(autouse=True)
def device():
    ok(acl.rt.set_device(0))
    yield
    ok(acl.rt.reset_device_force(0))


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Builds a file of tests/programs against the installed tree, and gives the program."""
    folder, home = tmp_path_factory.mktemp("programs"), os.environ["ASCEND_HOME_PATH"]
    libraries = "ascendcl opapi hccl msprofiler ms_tools_ext ms_service_profiler hostcann m".split()
    libraries += ["fmk_onnx_parser", "ge_compiler", "graph"]

    @functools.cache
    def build_once(source, *flags):
        program = folder / Path(source).stem
        compiler = "c++" if source.endswith(".cpp") else "cc"
        command = [compiler, "-g", "-Wall", "-Werror", *flags, ROOT / "tests/programs" / source]
        command += ["-o", program, f"-I{home}/include", f"-L{home}/lib64", "-pthread"]
        plain = {k: v for k, v in os.environ.items() if k != "LD_PRELOAD"}
        subprocess.run([*command, *(f"-l{name}" for name in libraries)], check=True, env=plain)
        return program

    return build_once


@pytest.fixture(scope="session")
def browser():
    with reports.start_browser() as driver:
        yield driver
