"""What commands write: names stay text, and output that is lost fails the command."""

import csv
import ctypes
import json
import os
import random
import shutil
import subprocess
import sys
import unicodedata

import onnx
import pytest

from hostcann._native import Library
from hostcann.report.tables import write_csv
from support.harness import Net, convert

PLACEHOLDER = b"Q" * 16
NAMES = {
    b'\x1b[2J\n\xc2\x9b\xe2\x80\xae\xe4\xb8\xad"\\/': '\x1b[2J\n\x9b\u202e\u4e2d"\\/',
    b"\x1b]0;ab\x07\xb2\xe2\xed\xa0\x80\xc0\x80..": r"\x1b]0;ab\x07\xb2\xe2\xed\xa0\x80\xc0\x80..",
}
ATC = "atc --framework=5 --soc_version=Ascend310"
RECORD = "from ms_service_profiler import *; Profiler(Level.INFO).res('r').event('httpReq')"
PROFILED = "hostcann run model.om --runs 0"


def shell(folder, script, **options):
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(script, shell=True, cwd=folder, stderr=subprocess.PIPE, **options)


def is_inert(character):
    reorders = unicodedata.bidirectional(character) in "LRE RLE LRO RLO PDF LRI RLI FSI PDI".split()
    return unicodedata.category(character) not in ("Cc", "Zl", "Zp") and not reorders


def save_with_name(path, operator, name):
    """The graph, its input, its node and its output all begin with the name."""
    net, text = Net(), PLACEHOLDER.decode()
    model = net.model(getattr(net, operator)(net.input(2, 2)))
    (node,) = model.graph.node
    model.graph.name = node.name = text
    model.graph.input[0].name = node.input[0] = f"{text}i"
    model.graph.output[0].name = node.output[0] = f"{text}o"
    assert len(name) == len(PLACEHOLDER)
    path.write_bytes(model.SerializeToString().replace(PLACEHOLDER, name))


@pytest.mark.parametrize("name", NAMES, ids=["UTF-8", "bytes"])
def test_a_models_names_stay_text(tmp_path, name):
    save_with_name(tmp_path / "m.onnx", "Sin", name)
    save_with_name(tmp_path / "bad.onnx", "Unknown", name)
    scripts = [
        f"{ATC} --model=m.onnx --output=m && atc --mode=6 --om=m.om",
        f"! {ATC} --model=m.onnx --output=n --input_shape=other:1 --log=error",
        f"! {ATC} --model=bad.onnx --mode=3 --check_report=report.json",
        "hostcann run m.om --runs 0 --output saved && atc --mode=1 --om=m.om --json=m.json",
        "! hostcann run m.om --input other=x.npy",
        "! hostcann compare m.onnx --tolerance 0",
    ]
    for script in scripts:
        result = shell(tmp_path, script)
        text = (result.stdout + result.stderr).decode()
        assert result.returncode == 0 and r"\x1b" in text, text
        assert all(map(is_inert, text.replace("\n", ""))), text

    graph = json.loads((tmp_path / "m.json").read_text("ascii"))
    report = json.loads((tmp_path / "report.json").read_text("ascii"))
    assert graph["name"] == graph["nodes"][0]["name"] == report["op"][0]["name"] == NAMES[name]
    (saved,) = os.listdir(tmp_path / "saved")
    assert saved.isprintable()


def test_escaping_agrees_with_pythons_decoder():
    escape = Library("libhostcann.so").handle["hc_text_escape"]

    def escaped(data, size=400):
        buffer = ctypes.create_string_buffer(b"#" * size)
        escape(data, buffer, ctypes.c_size_t(size))
        assert len(buffer.value) < size
        return buffer.value.decode()

    def expected_for(character):
        as_bytes = "".join(f"\\x{byte:02x}" for byte in character.encode())
        return character if is_inert(character) else as_bytes

    rng = random.Random(0)
    codes = [*range(1, 0xA2), *range(0x2020, 0x2070), 0x7FF, 0x800, 0xD7FF, 0xD800, 0x10FFFF]
    pieces = [chr(code).encode(errors="surrogatepass") for code in codes]
    pieces += [bytes([byte]) for byte in range(0x80, 0x100)] * 3
    for _ in range(3000):
        data = b"".join(rng.choices(pieces, k=rng.randrange(12)))
        whole = "".join(map(expected_for, data.decode(errors="backslashreplace")))
        assert escaped(data) == whole == escaped(whole.encode())
        short = escaped(data, rng.randrange(4, 40))
        assert short == whole or (short.endswith("...") and whole.startswith(short[:-3]))


def test_csv_cells_stay_text(tmp_path):
    write_csv(tmp_path / "t.csv", ["=a"], [["\x1b[2J\x9b\0"], ["-1+1"], [-1], ['a,"b"\n\u4e2d']])
    with open(tmp_path / "t.csv", encoding="utf-8", newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=a", r"\x1b[2J\x9b\x00", "'-1+1", "-1", 'a,"b"\n\u4e2d']


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder, net = tmp_path_factory.mktemp("prepared"), Net()
    model = net.model(net.Sin(net.input(2)))
    onnx.save(model, folder / "m.onnx")
    convert(model, folder)
    (folder / "config.json").write_text('{"enable": 1, "prof_dir": "trace"}')
    variables = {**os.environ, "SERVICE_PROF_CONFIG_PATH": "config.json"}
    subprocess.run([sys.executable, "-c", RECORD], cwd=folder, env=variables, check=True)
    return folder


@pytest.fixture
def folder(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "copy")


@pytest.mark.plain_build
@pytest.mark.parametrize(
    "command",
    [
        *("atc --help", "atc --mode=6 --om=model.om", "npu-smi info", "hostcann --version"),
        *("hostcann doctor", "hostcann env", "hostcann check --help", "hostcann compare m.onnx"),
        *("hostcann run model.om --runs 0", "hostcann launch -n 2 echo hello"),
        *("msprof --help", "msprof true", "msserviceprofiler parse --input-path trace"),
    ],
)
def test_lost_output_fails_the_command(folder, command):
    reader, writer = os.pipe()
    os.close(reader)
    results = {
        "No space left on device": shell(folder, f"exec {command} >/dev/full"),
        "Bad file descriptor": shell(folder, f"exec {command} >&-"),
        "Broken pipe": shell(folder, f"exec {command}", stdout=writer),
    }
    os.close(writer)
    for reason, result in results.items():
        assert result.returncode > 0
        assert f"cannot write to standard output: {reason}\n" in result.stderr.decode()


def test_launch_fails_if_a_ranks_errors_are_lost(tmp_path):
    assert shell(tmp_path, "hostcann launch -n 1 sh -c 'echo x >&2' 2>/dev/full").returncode == 1


def test_programs_that_a_command_starts_keep_their_signals(tmp_path):
    show = "grep SigIgn /proc/self/status"
    launched = shell(tmp_path, f"hostcann launch -n 1 {show}").stdout
    assert launched == b"[0] " + shell(tmp_path, show).stdout


@pytest.mark.parametrize(
    "command",
    [
        f"{ATC} --model=m.onnx --output=m.onnx/a/b",
        f"{ATC} --model=m.onnx --output=m --check_report=m.onnx/a/b",
        "atc --mode=1 --om=model.om --json=m.onnx/a/b",
        "hostcann run model.om --output m.onnx/a/b",
        "hostcann check --json m.onnx/a/b true",
        "msprof --output=m.onnx/a/b true",
        "msserviceprofiler parse --input-path trace --output-path m.onnx/a/b",
    ],
)
def test_a_folder_that_cannot_be_written_is_named(folder, command):
    result = shell(folder, command)
    text = (result.stdout + result.stderr).decode()
    assert result.returncode > 0 and "m.onnx/a/b" in text and "Not a directory" in text


def test_a_link_to_a_descriptor_is_refused(folder):
    (folder / "stdout").symlink_to("/proc/self/fd/1")
    assert shell(folder, "atc --mode=1 --om=model.om --json=stdout >log").returncode == 1
    assert (folder / "stdout").is_symlink() and "not a regular file" in (folder / "log").read_text()


@pytest.mark.plain_build
@pytest.mark.parametrize(
    ("command", "obstacle", "words"),
    [
        ("msprof", "touch $FOLDER/mindstudio_profiler_output", "File exists"),
        ("msprof", "ln -s ../other $FOLDER/mindstudio_profiler_output", "is a symbolic link"),
        ("msprof op", "mkdir $FOLDER/OpBasicInfo.csv", "Not a regular file"),
    ],
)
def test_msprof_fails_without_its_report(folder, command, obstacle, words):
    (folder / "other").mkdir()
    script = f"FOLDER=$HOSTCANN_MSPROF_FOLDER; {obstacle}; {PROFILED}"
    result = shell(folder, f"{command} sh -c '{script}'")
    assert result.returncode == 1 and words in result.stderr.decode()
    assert not os.listdir(folder / "other")


@pytest.mark.parametrize("formats", ["csv", "db"])
def test_the_service_parser_says_which_file_did_not_fit(folder, formats):
    (folder / "scratch").mkdir()
    parse = f"msserviceprofiler parse --input-path trace --format {formats}"
    variables = "TMPDIR=scratch PYTHONDONTWRITEBYTECODE=1"  # or the limit would cut that short
    result = shell(folder, f"ulimit -f 4; {variables} {parse}")
    assert result.returncode == 1 and b"output/" in result.stderr
    assert not os.listdir(folder / "scratch")
    assert not list(folder.glob("output/.*"))


def test_the_service_parser_follows_no_link(folder):
    (folder / "output").mkdir()
    (folder / "precious").write_text("mine")
    for name in ("request.csv", "profiler.db", "chrome_tracing.json", "report.html"):
        (folder / "output" / name).symlink_to("../precious")
    assert shell(folder, "msserviceprofiler parse --input-path trace").returncode == 0
    assert (folder / "precious").read_text() == "mine"
    assert not any(path.is_symlink() for path in folder.glob("output/*"))


def test_the_service_tracer_follows_no_link(tmp_path):
    plant = """if True:
        import os, socket, time
        for moment in (time.time(), time.time() + 60):
            folder = time.strftime("trace/%m%d-%H%M", time.localtime(moment))
            os.makedirs(folder)
            name = f"ms_service_{socket.gethostname()}-{os.getpid()}.db"
            os.symlink("../../elsewhere", f"{folder}/{name}")
    """
    (tmp_path / "config.json").write_text('{"enable": 1, "prof_dir": "trace"}')
    result = subprocess.run(
        [sys.executable, "-c", f"{plant}\n{RECORD}"],
        cwd=tmp_path,
        env={**os.environ, "SERVICE_PROF_CONFIG_PATH": "config.json"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0 and "unable to open database" in result.stderr
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="makes another user's link")
@pytest.mark.parametrize(("owner", "enable"), [(0, 0), (54321, 1)])
def test_the_service_config_is_written_only_through_the_users_own_link(tmp_path, owner, enable):
    link, target = tmp_path / "config.json", tmp_path / "target.json"
    target.write_text('{"enable": 1, "prof_dir": "trace", "profiler_step_num": 1}')
    link.symlink_to(target)
    os.lchown(link, owner, owner)
    step_until_off = """if True:
        import json, pathlib, time
        from ms_service_profiler.profiler import prof_step
        while json.loads(pathlib.Path("config.json").read_text())["enable"]:
            prof_step()
            time.sleep(0.01)
    """
    variables = {**os.environ, "SERVICE_PROF_CONFIG_PATH": "config.json"}
    command = [sys.executable, "-c", f"{RECORD}\n{step_until_off}"]
    subprocess.run(command, cwd=tmp_path, env=variables, check=True, timeout=60)
    assert json.loads(target.read_text())["enable"] == enable
