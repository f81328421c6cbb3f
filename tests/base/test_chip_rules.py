"""What a chip refuses in the runtime, collectives and models."""

import configparser
import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from support.chips import on_chip
from support.harness import ROOT, Net


def test_streams_and_graphs_share_a_quota_that_each_device_has():
    on_chip("""
        ok(acl.rt.set_device(0))
        streams = [ok(acl.rt.create_stream()) for _ in range(1982)]  # beside the default one
        first, graph = C.c_void_p(streams[0]), C.c_void_p()
        ok(lib.aclmdlRICaptureBegin(first, 0))
        ok(lib.aclmdlRICaptureEnd(first, C.byref(graph)))
        fails(acl.rt.create_stream(), 207008, "an Ascend910B3, refuses more than 1984 streams")
        fails(lib.aclmdlRICaptureBegin(first, 0), 207008, "HOSTCANN_CHIP_RULES=off")
        ok(lib.aclmdlRIDestroy(graph))
        ok(acl.rt.create_stream())
        ok(acl.rt.destroy_stream(streams[1]))
        ok(acl.rt.create_stream())
        fails(acl.rt.create_stream(), 207008, "1985")
        ok(acl.rt.set_device(1))
        ok(acl.rt.create_stream())
        ok(acl.rt.reset_device_force(0))
        ok(acl.rt.set_device(0))
        [ok(acl.rt.create_stream()) for _ in range(1983)]
    """)


def test_the_runtime_and_collectives_keep_their_limits():
    on_chip(
        """
        ok(acl.rt.set_device(0))
        device, host = ok(acl.rt.malloc(4097, 0)), ok(acl.rt.malloc_host(4097))
        upload = {"dstLoc": {"id": 0, "type": 1}, "srcLoc": {"id": 0, "type": 0}}
        def copy(n):
            to, source = ([base + i for i in range(n)] for base in (device, host))
            return acl.rt.memcpy_batch(to, [1] * n, source, [1] * n, [upload], [0])
        ok(copy(4096))
        fails(copy(4097), 107000, "more than 4096 copies")

        import mmap
        pages = mmap.mmap(-1, 1 << 17)
        start = C.addressof(C.c_char.from_buffer(pages))
        def register(at):
            return lib.aclrtHostRegister(C.c_void_p(at), C.c_uint64(64), 0, C.byref(C.c_void_p()))
        fails(register(start + 16), 107000, "16 bytes into a page")
        ok(register(start))
        ok(register(host))

        hccl, root, comm = C.CDLL("libhccl.so"), (C.c_char * 8192)(), C.c_void_p()
        ok(hccl.HcclGetRootInfo(root))
        ok(hccl.HcclCommInitRootInfo(1, root, 0, C.byref(comm)))
        data, two = C.c_void_p(device), C.c_uint64(2)
        codes = [hccl.HcclAllReduce(data, data, two, t, 0, comm, None) for t in range(12)]
        assert codes == [0] * 6 + [5] * 5 + [0], codes  # the unsigned types and fp64
        ok(hccl.HcclBroadcast(data, two, 7, 0, comm, None))
        ok(acl.rt.synchronize_device())
        ok(hccl.HcclCommDestroy(comm))
        """,
        HCCL_IF_IP="127.0.0.1",
    )


@pytest.mark.parametrize(
    ("chip", "codes"),
    [("Ascend310B4", "207000 207000"), ("Ascend910A", "0 207000"), ("Ascend310P3", "0 0")],
)
def test_only_some_chips_capture(chip, codes):
    script = """
        ok(acl.rt.set_device(0))
        s = C.c_void_p(ok(acl.rt.create_stream()))
        asked = lib.aclmdlRICaptureGetInfo(s, C.byref(C.c_int()), None)
        print(asked, lib.aclmdlRICaptureBegin(s, 0))
    """
    assert on_chip(script, chip).strip() == codes


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("on", "207004 207004"),
        ("off:streams", "207004 207004"),
        ("OFF", "0 0"),
        ("off:streams,device-order", "0 0"),
        ("off:runtime", "0 0"),
        ("off:device", 'HOSTCANN_CHIP_RULES is "off:device", but must be'),
        ("no", 'HOSTCANN_CHIP_RULES is "no", but must be'),
    ],
)
def test_rules_are_lifted_by_name_by_topic_or_all_at_once(rules, expected):
    script = """
        print(acl.rt.get_device_count()[1], acl.rt.set_device(0), acl.get_recent_err_msg())
    """
    assert expected in on_chip(script, rules=rules, ASCEND_RT_VISIBLE_DEVICES="3,1")


def test_a_model_for_another_chip_is_refused_once_a_chip_is_chosen(tmp_path):
    net = Net()
    net.Relu(net.normal(2))
    onnx.save(net.model(net.nodes[-1].output[0]), tmp_path / "m.onnx")
    flags = "--framework=5 --model=m.onnx --output=m --soc_version=Ascend910B".split()
    subprocess.run(["atc", *flags], cwd=tmp_path, check=True)
    script = f"""
        ok(acl.rt.set_device(0))
        print(acl.mdl.load_from_file("{tmp_path}/m.om")[1], acl.get_recent_err_msg())
    """
    refusal = on_chip(script, "Ascend910B2")
    assert "507008" in refusal and "an Ascend910B2," in refusal and "an Ascend910B." in refusal
    for chip in "Ascend910B", "":
        assert on_chip(script, chip).endswith("0 None\n")


def test_a_script_finds_its_chip_and_family():
    script = """
        ask, name = C.CDLL("libruntime.so").rtGetSocVersion, C.create_string_buffer(12)
        fails(ask(name, 11), 107000, "12 bytes")
        ok(ask(name, 12))
        print(name.value.decode())
    """
    chip = on_chip(script, "Ascend910B4").strip()
    facts = configparser.ConfigParser()
    facts.read(Path(os.environ["ASCEND_HOME_PATH"], f"compiler/data/platform_config/{chip}.ini"))
    assert facts["version"]["Short_SoC_version"] == "Ascend910B"
    assert facts["SoCInfo"]["ai_core_cnt"] == "20"


def test_the_manuals_page_is_current(tmp_path):
    page = shutil.copy(ROOT / "docs/chips.md", tmp_path)
    subprocess.run([sys.executable, "-B", ROOT / "scripts/generate_chips.py", page], check=True)
    assert Path(page).read_text() == (ROOT / "docs/chips.md").read_text(), "make docs"
