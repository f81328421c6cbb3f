"""Writes each target's first inputs, from the files that our tests make as they run.

usage: seeds.py FOLDER, with the toolkit's set_env.sh sourced
"""

import contextlib
import hashlib
import socket
import struct
import sys
import tarfile
import tempfile
from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper

from hostcann import backend
from hostcann.backend import _convert

TESTS = Path(__file__).resolve().parents[1]
OUTPUT = Path(sys.argv[1])
LARGEST = 8192
CHOSEN = [
    "graph/test_onnx_nodes.py",
    "ops/test_onnx_operators.py",
    "graph/test_compiler.py",
    "graph/test_shapes.py",
    "apps/test_atc.py",
    "graph/test_aipp.py",
    "aclop/test_models.py",
    "comm/test_hccl_faults.py::test_a_bad_table_names_the_field",
    "comm/test_hccl_faults.py::test_a_table_may_have_a_byte_order_mark_and_numbers",
    "tools/test_service_recording.py::test_edits_take_effect_at_once_and_bad_ones_do_not",
]


def save(target, data):
    if len(data) <= LARGEST:
        (OUTPUT / target).mkdir(parents=True, exist_ok=True)
        (OUTPUT / target / hashlib.sha1(data).hexdigest()).write_bytes(data)


def contents(path):
    return Path(path).read_bytes() if Path(path).is_file() else b""


def save_with_configs(model):
    """The layouts are in targets/accuracy.c."""
    if not model:
        return
    dump = b'{"dump": {"dump_path": ".", "dump_mode": "all", "dump_step": "0-1", '
    dump += b'"dump_list": [{"model_name": "net"}, {"layer": ["Relu2"]}]}}'
    save("dump", dump + b"\0" + model)
    types = b"OpType::Conv:InputDtype:float16,float32,OutputDtype:float16"
    lists = b'{"black-list": {"to-add": ["Add"], "to-remove": ["Pow"]}}'
    save("precision", b"\0".join([b"Relu2\nOpType::Mul", types, lists, model]))


def save_conversion(event, details):
    """Hears of each command that a test starts."""
    if event != "subprocess.Popen" or details[0] != "atc":
        return
    arguments = [str(argument) for argument in details[1][1:]]
    flags = dict(argument.partition("=")[::2] for argument in arguments)
    model = contents(flags.get("--model", ""))
    aipp = contents(flags.get("--insert_op_conf", "")).replace(b"\0", b"")
    save("onnx", model)
    save_with_configs(model)
    if "--singleop" in flags:
        save("singleop", contents(Path(details[2] or "", flags["--singleop"])))
    for target in ["atc", "aipp"] if aipp else ["atc"]:
        save(target, b"\0".join(["\n".join(arguments).encode(), aipp, model]))


def save_model(model):
    save("onnx", model.SerializeToString())
    save_with_configs(model.SerializeToString())
    with tempfile.NamedTemporaryFile() as file, contextlib.suppress(backend.UnsupportedError):
        onnx.save(model, file.name)
        image = _convert(file.name, {})
        save("om", backend.acl.util.ptr_to_bytes(*backend.compiler.get_model_data(image)))
        backend.compiler.destroy_model(image)


def record_backend():
    prepare, run = backend.Backend.prepare, backend.BackendRep.run

    def prepare_and_save(model, *arguments, **flags):
        prepared = prepare(model, *arguments, **flags)
        prepared.source = model
        return prepared

    def run_and_save(prepared, inputs):
        """Also with the inputs after the first as constants, since many must have sound values."""
        results, model = run(prepared, inputs), onnx.ModelProto()
        model.CopyFrom(prepared.source)
        if model.ByteSize() <= LARGEST:
            save_model(model)
            for port, x in list(zip(model.graph.input, prepared._in_order(inputs)))[1:]:
                tensor = x if isinstance(x, onnx.TensorProto) else numpy_helper.from_array(x)
                model.graph.initializer.append(tensor)
                model.graph.initializer[-1].name = port.name
            save_model(model)
        return results

    backend.prepare = backend.Backend.prepare = prepare_and_save
    backend.BackendRep.run = run_and_save


def save_handshakes():
    """These never reach a file. The layout is in targets/handshake.c, and every digest is zero."""
    address = struct.pack("<HH4s20x", socket.AF_INET, 1, socket.inet_aton("127.0.0.1"))
    root_info = struct.pack("46s18s28s36x", b"127.0.0.1", b"hostcann root 1", address)
    welcome, verdict, offer = b"hccl/hc4".ljust(9 + 32 + 32, b"\0"), bytes(404), bytes(16 + 1)

    def script(*parts):
        return b"".join(struct.pack("<H", len(part)) + part for part in parts)

    for size in 1, 2, 3, 5:
        infos = [
            struct.pack("<4I32s", r, size, 1, 1, bytes([r + 1])) + address + bytes(32)
            for r in range(size)
        ]
        hellos = [info + bytes(64) for info in infos]
        save("handshake", bytes(3) + script(*hellos))
        for rank in range(size):
            peers = [(welcome if r < rank else hellos[r]) + offer for r in range(size) if r != rank]
            rendezvous = welcome + verdict + b"".join(infos)
            save("handshake", bytes([1, rank, size]) + root_info + script(rendezvous, *peers))


def main():
    sys.addaudithook(save_conversion)
    record_backend()
    with tempfile.TemporaryDirectory() as folder:
        tests = [str(TESTS / name) for name in CHOSEN]
        status = pytest.main([*tests, f"--basetemp={folder}", "-k", "not never_crash and not long"])
        for pattern, target in [
            ("*.om", "om"),
            ("table.json", "rank_table"),
            ("config.json", "profiler"),
        ]:
            for path in [*Path(folder).rglob(pattern), *(TESTS / "data").glob(pattern)]:
                save(target, contents(path))
    with tarfile.open(TESTS / "data/format1_operators.tar.xz") as archive:
        for member in archive:
            if member.name.endswith(".om"):
                save("om", archive.extractfile(member).read())
    save("rewriter", b"k<<<1, x, y>>>(z);")
    for pixel_format in range(21):
        save(
            "pictures", bytes([pixel_format, pixel_format, 64, 48, 0, 0, 0, 1, 80, 64]) + bytes(12)
        )
    save("profiler", b'{"profiler": {"switch": "on", "output": "profiles", "task_time": "on"}}')
    save_handshakes()
    sys.exit(status)


main()
