"""The part of `hostcann doctor` about PyTorch. It runs as a script, and does not import torch."""

from __future__ import annotations

import os
import sys
from importlib import metadata

TESTED = ("2.13", "2.14")
INSTALL = f"pip install torch=={TESTED[-1]}.0 torch-npu=={TESTED[-1]}.0"


def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def series(version: str) -> str:
    return ".".join(version.split(".")[:2])


def main() -> int:
    torch, torch_npu = version_of("torch"), version_of("torch-npu")
    pair = f"torch {torch or 'missing'}, torch-npu {torch_npu or 'missing'}"
    print(f"{'PyTorch':16}{pair}, for {sys.executable}")

    def remark(text: str) -> None:
        print(f"{'':16}{text}")

    if not torch_npu:
        remark(f"To use it on npu: {INSTALL}")
        return 0
    if not torch or series(torch) != series(torch_npu):
        print(f"error: torch-npu {torch_npu} needs torch {series(torch_npu)}. Run: {INSTALL}")
        return 1

    if series(torch_npu) not in TESTED:
        remark(f"This pair is not tested. For one that is: {INSTALL}")
    if "ASCEND_HOME_PATH" not in os.environ:
        remark('Before you import torch: eval "$(hostcann env)"')
    return 0


if __name__ == "__main__":
    sys.exit(main())
