"""HOSTCANN_FAULT."""

import subprocess

import pytest

from support.harness import run_script
from support.hccl_jobs import ENVIRONMENT, rank_command


def with_fault(rules):
    return {**ENVIRONMENT, "HOSTCANN_FAULT": rules}


@pytest.mark.parametrize(
    ("rules", "codes"),
    [
        ("aclrtMalloc:3", "0 0 207001 0 | 0 | 0 0"),
        ("alloc:3+, aclrtSynchronizeStream:2:107000", "0 0 207001 207001 | 207001 | 0 107000"),
        ("aclrtMallocHost:1", "0 0 0 0 | 207001 | 0 0"),
        ("device:2", "0 0 0 0 | 0 | 0 507010"),
        ("device@1:1", "0 0 0 0 | 0 | 0 0"),
    ],
)
def test_calls_and_devices(rules, codes):
    source = """
        from acl import rt
        rt.set_device(0)
        memory = [rt.malloc(8, 0) for _ in range(4)]
        print(*(code for _, code in memory), "|", rt.malloc_host(8)[1], "|", end=" ")
        fill = lambda: rt.memset_async(memory[0][0], 8, 0, 8, 0) or rt.synchronize_stream(0)
        print(fill(), fill())
    """
    assert run_script(source, env=with_fault(rules)).stdout.strip() == codes


def test_a_rule_that_never_strikes_is_named():
    source = "import acl; acl.rt.set_device(0); acl.rt.malloc(8, 0)"
    said = run_script(source, env=with_fault("aclrtMaloc:1,alloc:1")).stderr
    assert said.count("never struck") == 1 and "never struck aclrtMaloc:1" in said


def test_a_kernel(build):
    command = [build("profiled.c"), "pipeline"]
    result = subprocess.run(
        command, env=with_fault("kernel@Matmul:2"), capture_output=True, text=True
    )
    assert "gave 507015" in result.stderr and "Matmul_MatMul: HOSTCANN_FAULT" in result.stderr


def test_a_stalled_rank():
    source = """
        me = join()
        for _ in range(2):
            me.queue("Barrier"), me.wait(), print("met", flush=True)
    """
    command = ["hostcann", "launch", "-n", "2", *rank_command(source)]
    environment = {**with_fault("stall@1:2"), "HCCL_EXEC_TIMEOUT": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    printed = result.stdout + result.stderr
    assert printed.count("] met") == 2 and "rank 1 has not arrived" in printed


@pytest.mark.parametrize(
    "rules", ["aclrtMalloc", "aclrtMalloc:0", "malloc:1", "alloc:1,", "device:1x"]
)
def test_a_bad_rule_fails_every_call(rules):
    source = "import acl; print(acl.init(), acl.get_recent_err_msg())"
    printed = run_script(source, env=with_fault(rules)).stdout
    assert printed.startswith("100000") and "HOSTCANN_FAULT has" in printed
