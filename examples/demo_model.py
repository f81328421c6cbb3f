"""Writes the demo's model, a small residual network with seeded weights, to the path given.

With --shapes, prints an --input_shape value for an existing model instead, taking 1 for each
dimension that the model leaves open.
"""

from __future__ import annotations

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper


def build() -> onnx.ModelProto:
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def weight(*shape: int, low: float = -0.3, high: float = 0.3) -> str:
        values = random.uniform(low, high, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"weight{len(weights)}"))
        return str(weights[-1].name)

    def node(op: str, *inputs: str, name: str = "", **attributes: list[int]) -> str:
        name = name or f"{op.lower()}{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [name], name, None, None, None, **attributes))
        return name

    def conv_norm(x: str, channels: int) -> str:
        y = node("Conv", x, weight(16, channels, 3, 3), pads=[1, 1, 1, 1])
        statistics = weight(16), weight(16), weight(16), weight(16, low=0.5, high=1.5)
        return node("BatchNormalization", y, *statistics)

    x = node("Relu", conv_norm("image", 3))
    x = node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = node("Relu", node("Add", conv_norm(x, 16), x))
    x = node("Flatten", node("GlobalAveragePool", x))
    node("Softmax", node("Gemm", x, weight(16, 10, low=-2, high=2), weight(10)), name="scores")

    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 64, 64])
    scores = helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, [1, 10])
    graph = helper.make_graph(nodes, "demo", [image], [scores], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def input_shapes(path: str) -> str:
    graph = onnx.load(path, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    shapes = {x.name: x.type.tensor_type.shape.dim for x in graph.input if x.name not in weights}
    return ";".join(
        f"{name}:{','.join(str(max(dim.dim_value, 1)) for dim in dims)}"
        for name, dims in shapes.items()
    )


if __name__ == "__main__":
    if sys.argv[1] == "--shapes":
        print(input_shapes(sys.argv[2]))
    else:
        onnx.save(build(), sys.argv[1])
