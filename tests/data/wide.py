"""Writes wide.onnx, for the C tests. Its convolutions are large enough to be chained, and its last
weights to be kept packed. For an image of ones, output i is 9 * i.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

TEXT = """
<ir_version: 8, opset_import: ["" : 17]>
wide (float[n, 1, 82, 82] x) => (float[n, 64] y) {
    expanded = Conv(x, spread)
    filtered = Conv<group = 64>(expanded, windows)
    pooled = GlobalMaxPool(filtered)
    row = Flatten(pooled)
    y = MatMul(row, head)
}"""
WEIGHTS = {
    "spread": np.ones((64, 1, 1, 1)),
    "windows": np.ones((64, 1, 3, 3)),
    "head": np.diag(np.arange(64)),
}

model = parser.parse_model(TEXT)
constants = (numpy_helper.from_array(w.astype("f"), name) for name, w in WEIGHTS.items())
model.graph.initializer.extend(constants)
onnx.save(model, Path(__file__).with_suffix(".onnx"))
