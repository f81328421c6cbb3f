"""Failures whose cause has been traced, and lies outside hostcann's operators."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatch


@dataclass(frozen=True)
class Known:
    cause: str
    entries: str  # patterns, with spaces between them
    symptom: str  # a regular expression, for the failure's cause and detail
    directions: str = "forward backward"


KNOWN = [
    Known("PyTorch: the entry is for CUDA only", "jiterator_*", "no sample runs"),
    Known(
        "PyTorch: the true gradient is 0, and both sides give rounding errors",
        "native_layer_norm",
        r"wrong values.* 1 / 1 .* absolute difference: 0\.000",
        "backward",
    ),
    Known("The emulated [chip](chips.md) refuses it", "*", "the chip, .* refuses"),
    Known("torch_npu refuses `channels_last`", "*", "Only contiguous_format or preserve_format"),
    Known("torch_npu has no such sparse operator", "sparse.*", "NotImplementedError"),
    Known(
        "torch_npu's gradient of a product fails on an empty matrix",
        "*",
        "cannot reshape tensor of 0 elements",
        "backward",
    ),
    Known("torch_npu has no gradient for the window", "stft", "not differentiable .* 'window'"),
    Known(
        "torch_npu gives the target a gradient of 0",
        "nn.functional.binary_cross_entropy_with_logits",
        r"wrong values\. result 1",
        "backward",
    ),
    Known(
        "torch_npu casts to float32 in place of float64",
        "double float_power to",
        "has torch.float32, not torch.float64",
    ),
    Known(
        "torch_npu gives the indices a narrower type",
        "nn.functional.*max_pool*",
        r"result 1 has torch\.int\d+, not torch\.int64",
    ),
    Known(
        "torch_npu gives the saved statistics another shape or type",
        "*native_batch_norm* native_layer_norm",
        r"wrong (shape|dtype)\. result 1",
    ),
    Known("torch_npu drops `approximate`", "nn.functional.gelu", "(?s)wrong values.*tanh"),
    Known(
        "torch_npu asks for a result of the input's type",
        "logit native_dropout_backward",
        "cannot go in out|cannot be (int64|bool)|has torch.(int64|bool), not torch.float32",
    ),
    Known(
        "torch_npu returns the gradient unmasked when the scale is 1",
        "native_dropout_backward",
        r"(?s)wrong values.*,1\.0\)",
    ),
    Known(
        "torch_npu drops fractions before it counts", "arange", r"(?s)wrong shape.*\d\.\d.*int64"
    ),
]


def known_cause(entry: str, direction: str, symptoms: str) -> str | None:
    for known in KNOWN:
        is_named = any(fnmatch(entry, pattern) for pattern in known.entries.split())
        if is_named and direction in known.directions and re.search(known.symptom, symptoms):
            return known.cause
    return None
