"""npu-smi and libdcmi.so, read as monitors read them."""

import contextlib
import ctypes as C
import os
import re
import subprocess
import sys

import pytest

from hostcann._native import Library, struct
from support.harness import forks_with_threads

# No other test uses so high a number, so its figures are these tests' own.
DEVICES = {**os.environ, "HOSTCANN_DEVICES": "64", "HOSTCANN_MEMORY": "2G"}
HOLDER = """
import acl, os, sys
acl.rt.set_device(0)
acl.rt.free(acl.rt.malloc(1 << 20, 0)[0])
acl.rt.malloc(int(sys.argv[1]) << 20, 0)
with open("/proc/self/comm", "w") as name:
    name.write("my job|1")
if os.fork():  # a child has the record's descriptor, and no device
    print(flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def holding(device, megabytes):
    command = [sys.executable, "-c", HOLDER, str(megabytes)]
    variables = {**DEVICES, "ASCEND_RT_VISIBLE_DEVICES": str(device)}
    with subprocess.Popen(command, env=variables, stdin=-1, stdout=-1) as process:
        process.stdout.readline()
        yield process


def smi(*words):
    return subprocess.run(["npu-smi", *words], env=DEVICES, capture_output=True, text=True)


def rows_of(section):
    rows = (line for line in section.splitlines() if line.startswith("|"))
    return [re.findall(r"[^\s|/]+", row) for row in rows]


@forks_with_threads
def test_the_table_has_the_memory_of_live_processes():
    with holding(61, 100) as first, holding(61, 30) as second:
        table = smi("info").stdout
        _, devices, _, processes, _ = table.split("=+\n")
        assert rows_of(devices)[122:124] == [
            ["61", "910B3", "OK", "NA", "0", "0", "0"],
            ["0", "61", "NA", "0", "130", "2048"],
        ]
        listed = {row[2]: row[3:] for row in rows_of(processes) if row[0] == "61"}
        assert listed == {str(first.pid): ["my_job_1", "100"], str(second.pid): ["my_job_1", "30"]}
        assert "Version:" in table and "not measured" in table
        assert len({len(line) for line in table.splitlines()}) == 1

        first.kill()
        first.wait()
        assert re.search(r"Usage\(MB\) +: 30\n", smi("info", "-t", "memory", "-i", "61").stdout)
    assert "No running processes found in NPU 61" in smi("info").stdout


def test_the_other_forms():
    assert re.search(r"\(W\) +: 0.0 \(not measured\)", smi("info", "-t", "power", "-i", "0").stdout)
    assert smi("info", "-m").stdout.splitlines()[-1].split() == ["63", "0", "63", "Ascend", "910B3"]
    assert re.match(r"\tTotal Count +: 64\n", smi("info", "-l").stdout)


@pytest.mark.parametrize("words", ["", "info -t fans", "info -t power -i 64", "info -i 0", "set"])
def test_a_bad_command_line_is_refused(words):
    result = smi(*words.split())
    assert (result.returncode, result.stdout) == (2, "") and "usage" in result.stderr


@forks_with_threads
def test_the_library_gives_the_same_answers():
    bind = Library("libdcmi.so").bind
    count, cards = C.c_int(), (C.c_int * 64)()
    assert bind("dcmi_init")() == 0
    assert bind("dcmi_get_card_num_list", has_outputs=False)(C.byref(count), cards, 64) == 0
    assert cards[: count.value] == list(range(8))

    chip, memory = struct("dcmi_chip_info_v2")(), struct("dcmi_hbm_info")()
    processes = (struct("dcmi_proc_mem_info") * 64)()
    with holding(7, 100) as process:
        assert bind("dcmi_get_device_chip_info_v2")(7, 0, C.byref(chip)) == 0
        assert bind("dcmi_get_device_hbm_info")(7, 0, C.byref(memory)) == 0
        found, code = bind("dcmi_get_device_resource_info")(7, 0, processes)
    assert bytes(chip.npu_name).rstrip(b"\0") == b"910B3"
    assert 100 <= memory.memory_usage <= memory.memory_size
    assert code == 0 and (process.pid, 100) in [
        (p.proc_id, p.proc_mem_usage >> 20) for p in processes[:found]
    ]
    assert bind("dcmi_get_device_power_info")(7, 0)[1] == -8255
    assert bind("dcmi_get_device_health")(8, 0)[1] == -8007
