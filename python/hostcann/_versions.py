"""set_env.sh bypasses pip, so a version that would give wrong results is refused here too."""

from __future__ import annotations

import re

# Before this, onnx takes bfloat16 data for float32. pyproject.toml has the same floor.
_OLDEST_ONNX = (1, 19)


def require_onnx(version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_ONNX:
        oldest = ".".join(map(str, _OLDEST_ONNX))
        raise ImportError(
            f"hostcann.backend needs onnx {oldest} or later, since {version} gives wrong results"
            f" for bfloat16. Run: pip install 'onnx>={oldest}'"
        )
