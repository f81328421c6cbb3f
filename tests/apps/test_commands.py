"""What every command offers, and hostcann doctor."""

import re
import sys
import venv
from pathlib import Path

import pytest

from support.harness import ROOT
from support.manual import HOME, shell

pytestmark = pytest.mark.plain_build
VERSION = re.search('\nversion = "(.*)"', (ROOT / "pyproject.toml").read_text())[1]
COMMANDS = [
    *sorted(path.name for path in HOME.glob("bin/*") if path.name != "setenv.bash"),
    *sorted(f"hostcann {p.stem.replace('_', '-')}" for p in ROOT.glob("apps/hostcann/commands/*")),
    *("msprof op", "msserviceprofiler parse", "npu-smi info"),
]


def in_toolkit(script, *arguments, **options):
    options.setdefault("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    return shell(f'source "$1/set_env.sh"; shift; {script}', HOME, *arguments, **options)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_version_the_version(command):
    assert command in in_toolkit(f"{command} --help").partition("\nexample: ")[2]
    assert re.fullmatch(rf".*hostcann\)? {VERSION}\n", in_toolkit(f"{command} --version"))


def test_doctor_shows_what_is_in_force():
    settings = {"HOSTCANN_ISA": "portable", "HOSTCANN_THREADS": "3", "HOSTCANN_MEMORY": "1G"}
    output = in_toolkit(
        "hostcann doctor", ASCEND_RT_VISIBLE_DEVICES="2,3", HOSTCANN_JOB="secret", **settings
    )
    rows = {line[:16].strip(): line[16:] for line in output.splitlines()}
    assert rows["hostcann"].startswith(VERSION) and rows["Installed in"] == str(HOME.resolve())
    assert re.fullmatch(r"2\.\d+", rows["glibc"]) and rows["UCX"].startswith("1.")
    assert rows["Instructions"] == "portable" and rows["Threads"].startswith("3,")
    assert rows["Devices"] == "2 visible of 8, each an Ascend910B3 with 1024 MiB"
    assert "HOSTCANN_MEMORY=1G" in output and "secret" not in output
    assert output.endswith("No problems found.\n")


@pytest.mark.parametrize(
    ("packages", "status", "words"),
    [
        ("torch-2.16.0", 0, "To use it on npu: pip install torch=="),
        ("torch-2.13.0+cpu torch_npu-2.13.0", 0, "torch 2.13.0+cpu, torch-npu 2.13.0"),
        ("torch-2.10.0 torch_npu-2.10.0.post4", 0, "This pair is not tested"),
        ("torch-2.16.0 torch_npu-2.14.0", 1, "needs torch 2.14. Run: pip install torch=="),
    ],
)
def test_doctor_judges_the_pytorch_pair(tmp_path, packages, status, words):
    venv.create(tmp_path)
    (site,) = tmp_path.glob("lib/*/site-packages")
    for package in packages.split():
        name, version = package.split("-")
        (site / f"{package}.dist-info").mkdir()
        (site / f"{package}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    assert words in in_toolkit("PATH=$1/bin:$PATH hostcann doctor", tmp_path, status=status)


@pytest.mark.parametrize("name", ["HOSTCANN_THREADS", "HCCL_CONNECT_TIMEOUT"])
def test_doctor_names_a_bad_setting(name):
    assert f'error: {name} is "x"' in in_toolkit("hostcann doctor", status=1, **{name: "x"})


@pytest.mark.parametrize(
    ("setting", "file"),
    [
        ("PATH=$PATH:$1/bin", "bin/atc"),
        ("LD_LIBRARY_PATH=$1/lib64:$LD_LIBRARY_PATH", "lib64/libascendcl.so"),
        ("PYTHONPATH=$PYTHONPATH::$1/python", "python/acl.so"),
        ("ASCEND_TOOLKIT_HOME=$1", "lib64/libascendcl.so"),
    ],
)
def test_doctor_warns_of_another_toolkit(tmp_path, setting, file):
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_bytes(b"\x7fELF, and a vendor's")
    output = in_toolkit(f"{setting} hostcann doctor", tmp_path, status=1)
    warnings = re.findall(r"warning: (\w+) leads to (.*),", output)
    assert warnings == [(setting.partition("=")[0], str(tmp_path / file))]
