"""Whether converting and loading take time in proportion to a graph's size."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

import acl
from processes import header, measure, row

SIZES = (10_000, 100_000)
ROUNDS = 3
Part = object  # a node, an initializer or a function


def node(op: str, inputs: list[str], index: int | str, domain: str | None = None) -> onnx.NodeProto:
    return helper.make_node(op, inputs, [f"v{index}"], domain=domain)


def weight(index: int, *shape: int) -> onnx.TensorProto:
    return numpy_helper.from_array(np.full(shape, 1 + index % 7, np.float32), f"w{index}")


def chain(count: int) -> Iterator[Part]:
    for i in range(count):
        yield node(("Relu", "Neg", "Tanh")[i % 3], [f"v{i}"], i + 1)


def wide(count: int) -> Iterator[Part]:
    """Every branch is live until the end."""
    for i in range(1, count):
        yield node("Neg", ["v0"], i)
    yield node("Max", [f"v{i}" for i in range(1, count)], count)


def initializers(count: int) -> Iterator[Part]:
    for i in range(count):
        yield weight(i, 4, 1, 1)
        yield node("Add", [f"v{i}", f"w{i}"], i + 1)


def fused(count: int) -> Iterator[Part]:
    """It all becomes one convolution."""
    yield weight(0, 4, 4, 1, 1)
    yield weight(1, 4, 1, 1)
    for i in range(count):
        yield node("Add" if i else "Conv", [f"v{i}", "w1" if i else "w0"], i + 1)


def functions(count: int) -> Iterator[Part]:
    """Each call counts as a node, and so does the one inside it."""
    opsets = [helper.make_opsetid("", 17)]
    for i in range(count // 2):
        yield helper.make_function("own", f"f{i}", ["x"], ["v"], [node("Neg", ["x"], "")], opsets)
        yield node(f"f{i}", [f"v{i}"], i + 1, domain="own")


GRAPHS: dict[str, tuple[Callable[[int], Iterator[Part]], int | str]] = {
    "A chain": (chain, 1),
    "A chain with a free batch size": (chain, "batch"),
    "Branches side by side": (wide, 1),
    "An initializer for each node": (initializers, 1),
    "A chain that fuses": (fused, 1),
    "A function for each call": (functions, 1),
}


def build(parts: list[Part], batch: int | str) -> onnx.ModelProto:
    nodes = [part for part in parts if isinstance(part, onnx.NodeProto)]
    graph = helper.make_graph(
        nodes,
        "large",
        [helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, [batch, 4, 2, 2])],
        [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [part for part in parts if isinstance(part, onnx.TensorProto)],
    )
    return helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("own", 1)],
        functions=[part for part in parts if isinstance(part, onnx.FunctionProto)],
    )


def time_loading(path: Path) -> float:
    start = time.perf_counter()
    model, code = acl.mdl.load_from_file(str(path))
    seconds = time.perf_counter() - start
    if code:
        raise RuntimeError(acl.get_recent_err_msg())
    acl.mdl.unload(model)
    return seconds


def time_model(model: onnx.ModelProto, folder: Path) -> tuple[float, float, float]:
    """The least seconds to convert and to load, and atc's peak MiB."""
    onnx.save(model, folder / "large.onnx")
    command = ["atc", "--framework=5", "--soc_version=Ascend910B3", "--free_shapes=true"]
    command += [f"--model={folder}/large.onnx", f"--output={folder}/large"]
    seconds, peak = min(measure(*command) for _ in range(ROUNDS))
    (converted,) = folder.glob("large*.om")
    loading = min(time_loading(converted) for _ in range(ROUNDS))
    converted.unlink()
    return seconds, loading, peak


def main() -> None:
    acl.rt.set_device(0)
    print(f"Seconds for {SIZES[0]:,} nodes, and for {SIZES[1]:,}.")
    header("Graph", "Converting", "Ratio", "Loading", "Ratio", "Peak, MiB")
    for name, (generate, batch) in GRAPHS.items():
        with tempfile.TemporaryDirectory() as folder:
            small, large = (time_model(build([*generate(n)], batch), Path(folder)) for n in SIZES)
        pairs = [(f"{a:.3f}, {b:.3f}", f"{b / a:.1f}") for a, b in zip(small[:2], large[:2])]
        row(name, *pairs[0], *pairs[1], f"{large[2]:.0f}")
    acl.rt.reset_device(0)
