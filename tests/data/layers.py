"""Writes layers.onnx: a small network of many kinds of layer, for the C tests.

Its second output is a constant: what ONNX Runtime gives as the first, for x[i] = i % 17 / 8 - 1.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser

TEXT = """
<ir_version: 8, opset_import: ["" : 17]>
layers (float[1, 4, 8, 8] x) => (float[1, 6] y) {
    wide = Conv<pads = [1, 1, 1, 1]>(x, filters)
    normal = BatchNormalization(wide, scale, shift, shift, scale)
    active = Relu(normal)
    grouped = Conv<group = 4>(active, pairs)
    skipped = Add(grouped, active)
    pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(skipped)
    factors = Constant<value = float[4] {1, 1, 1, 2}>()
    larger = Resize<mode = "linear">(pooled, , factors)
    shape = Constant<value = int64[3] {1, 8, 32}>()
    columns = Reshape(larger, shape)
    rows = Transpose<perm = [0, 2, 1]>(columns)
    tokens = LayerNormalization(rows, scale, shift)
    scores = MatMul(tokens, columns)
    weights = Softmax(scores)
    mixed = Einsum<equation = "bij,bjk->bik">(weights, tokens)
    mean = ReduceMean<axes = [1], keepdims = 0>(mixed)
    logits = Gemm(mean, head)
    y = Sigmoid(logits)
}"""
SHAPES = {"filters": (8, 4, 3, 3), "pairs": (8, 2, 1, 1), "shift": (8,), "head": (8, 6)}

random = np.random.default_rng(0)
weights = {name: random.normal(0, 0.2, shape) for name, shape in SHAPES.items()}
weights["scale"] = random.uniform(0.5, 1.5, 8)
model = parser.parse_model(TEXT)
graph = model.graph
graph.initializer.extend(numpy_helper.from_array(w.astype("f"), n) for n, w in weights.items())
x = (np.arange(256, dtype="f") % 17 / 8 - 1).reshape(1, 4, 8, 8)
(y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
graph.node.append(
    onnx.helper.make_node("Constant", [], ["known"], value=numpy_helper.from_array(y))
)
graph.output.append(onnx.helper.make_tensor_value_info("known", onnx.TensorProto.FLOAT, y.shape))
onnx.save(model, Path(__file__).with_suffix(".onnx"))
