"""What pip installs as the commands that are written in C."""

from __future__ import annotations

import functools
import os
import signal
import sys

from ._toolkit import ROOT


def _become(name: str) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    os.environ.setdefault("HOSTCANN_PYTHON", sys.executable)  # which need not be in PATH
    os.execv(ROOT / "bin" / name, [name, *sys.argv[1:]])


atc = functools.partial(_become, "atc")
hostcann = functools.partial(_become, "hostcann")
npu_smi = functools.partial(_become, "npu-smi")
