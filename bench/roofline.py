"""The least time that a model could take here, if it were computed by the book."""

from __future__ import annotations

import functools
import json
import math
import subprocess
from pathlib import Path

import assets
from processes import program


@functools.cache
def peaks(threads: int) -> tuple[float, float]:
    """GFLOP/s of multiply-adds, and GB/s read from memory."""
    arithmetic, memory = subprocess.check_output([program("peak"), str(threads)]).split()
    return float(arithmetic), float(memory)


def demands(model: assets.Model) -> tuple[int, int]:
    """The operations in its products and convolutions, and the bytes of their right factors."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")  # it hides their shapes
    options.enable_profiling, options.profile_file_prefix = True, str(assets.FOLDER / "shapes")
    session = onnxruntime.InferenceSession(str(model.onnx), options, ["CPUExecutionProvider"])
    session.run(None, model.inputs)
    profile = Path(session.end_profiling())

    operations = size = 0
    for node in (event.get("args", {}) for event in json.loads(profile.read_text())):
        if node.get("op_name") in ("Conv", "Gemm", "MatMul") and "input_type_shape" in node:
            left, right, *_ = (shape["float"] for shape in node["input_type_shape"])
            depth = math.prod(right[1:]) if node["op_name"] == "Conv" else left[-1]
            operations += 2 * depth * math.prod(node["output_type_shape"][0]["float"])
            size += 4 * math.prod(right)
    profile.unlink()
    return operations, size


def share_of_peak(demand: tuple[int, int], threads: int, milliseconds: float) -> str:
    shares = (amount / peak / milliseconds / 1e6 for amount, peak in zip(demand, peaks(threads)))
    share, limit = max(zip(shares, ("FMA", "memory")))
    return f"{share:.0%} of {limit}"
