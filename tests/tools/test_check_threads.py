"""A program with several threads gets one verdict, whichever of them is first."""

import os
import subprocess
import sys

import pytest

from support.checking import check

REPEATS = int(os.environ.get("HOSTCANN_TEST_REPEATS", "1"))
ORDERS = "future latch barrier atomic_wait pipe local_static".split()
ORDERS += ["openmp_region", "openmp_barrier", "openmp_critical"]
KINDS = {
    **dict.fromkeys(ORDERS, "race"),
    **dict.fromkeys(["host_memset", "host_stores", "host_read"], "host-race"),
    "freeing": "use-after-free",
}


# Under ASan, LD_PRELOAD has the C++ library ahead of ours.
WAYS = [pytest.param(w, marks=[pytest.mark.plain_build] * (w == "local_static")) for w in KINDS]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("timing", ["early", "late"])
def test_order_is_seen_and_its_lack_is_found(build, way, timing):
    program = build("host_threads.cpp", "-std=c++20", "-fopenmp", "-O1", "-fno-builtin")
    for _ in range(REPEATS):
        run = check(program, way, timing)
        assert (run.status, run.bugs) == (0, []), run.report
        twin = check(program, way, timing, "wrong")
        assert {finding["kind"] for finding in twin.bugs} == {KINDS[way]}, twin.report


@pytest.mark.plain_build
def test_each_library_keeps_its_own_copy_of_openmp(tmp_path):
    """As Python's packages have. With another's, every thread would take itself for the first."""
    source = """
        #include <omp.h>
        int sum_of_numbers(void) {
            int sum = 0;
            #pragma omp parallel num_threads(3) reduction(+ : sum)
            sum += omp_get_thread_num();
            return sum;
        }
    """
    runtime = subprocess.check_output(["cc", "-print-file-name=libgomp.so.1"], text=True).strip()
    with open(runtime, "rb") as original:
        (tmp_path / "libgamp.so.1").write_bytes(
            original.read().replace(b"libgomp.so", b"libgamp.so")
        )
    for name in "libgamp.so.1", "libgomp.so.1":
        command = [
            "cc",
            "-shared",
            "-fPIC",
            "-fopenmp",
            "-c",
            "-xc",
            "-",
            "-o",
            tmp_path / "user.o",
        ]
        subprocess.run(command, input=source, text=True, check=True)
        command = ["cc", "-shared", tmp_path / "user.o", f"-L{tmp_path}", f"-l:{name}"]
        subprocess.run(
            [*command, f"-Wl,-rpath,{tmp_path}", "-o", tmp_path / f"{name}.user"], check=True
        )

    program = f"""
import acl, ctypes
local = ctypes.CDLL("{tmp_path}/libgamp.so.1.user")
shared = ctypes.CDLL("{tmp_path}/libgomp.so.1.user", ctypes.RTLD_GLOBAL)
print(local.sum_of_numbers(), shared.sum_of_numbers())
"""
    assert check(sys.executable, "-c", program).output == "3 3\n"
