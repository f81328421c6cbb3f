"""Building Ascend C, and calling what was built."""

import ctypes
import os
import subprocess

import numpy as np

import acl
from support.harness import ROOT, download, ok, upload

PROGRAMS = ROOT / "tests/programs/kernels"
# Compilers gain nothing from a sanitizer's library.
FOR_BUILDING = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}


def tool(*words, cwd=None, status=0):
    """Gives all that it printed."""
    result = subprocess.run(
        [*map(str, words)],
        cwd=cwd,
        env=FOR_BUILDING,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def build_program(source, folder, *flags):
    program = folder / source.stem
    tool("bisheng", "--npu-arch=dav-2201", "-Wall", "-Werror", *flags, source, "-o", program)
    return program


def build_library(source, folder, *flags):
    return ctypes.CDLL(str(build_program(source, folder, "-shared", "-fPIC", *flags)))


def launch(function, *arguments):
    """Calls a host function that launches a kernel. Arrays go to the device, and are updated."""
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    pointers = {id(array): upload(array) for array in arrays}
    function(*(ctypes.c_void_p(pointers.get(id(argument), argument)) for argument in arguments))
    ok(acl.rt.synchronize_stream(0))
    for array in arrays:
        array[...] = download(pointers[id(array)], array.shape, array.dtype)
        ok(acl.rt.free(pointers[id(array)]))
