"""SmolLM2-135M as ONNX Runtime's own model builder lays it out, and then quantised to 4 bits."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

import assets

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
POSITIONS = 2048


def config() -> dict[str, Any]:
    return dict(json.loads(Path(hf_hub_download(SOURCE, "config.json")).read_text()))


def cache_shape(length: int | str) -> list[Any]:
    settings = config()
    width = settings["hidden_size"] // settings["num_attention_heads"]
    return [1, settings["num_key_value_heads"], length, width]


class _Builder:
    def __init__(self) -> None:
        import ml_dtypes  # noqa: F401  (it teaches NumPy the weights' type)
        from safetensors.numpy import load_file

        self.config = config()
        self.stored = load_file(hf_hub_download(SOURCE, "model.safetensors"))
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def weight(self, name: str, transposed: bool = False) -> str:
        array = self.stored[f"model.{name}.weight"].astype(np.float32)
        return self.constant(array.T if transposed else array)

    def add(self, op: str, *inputs: str, more: tuple[str, ...] = (), **attributes: Any) -> str:
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name, *more], name, **attributes))
        return name

    def project(self, x: str, name: str) -> str:
        return self.add("MatMul", x, self.weight(name, transposed=True))

    def normalize(self, x: str, skip: str | None, name: str) -> tuple[str, str]:
        """Gives the normalised sum, and the sum."""
        scale, epsilon = self.weight(name), self.config["rms_norm_eps"]
        if skip is None:
            return self.add("SimplifiedLayerNormalization", x, scale, epsilon=epsilon, axis=-1), x
        op, outputs = "SkipSimplifiedLayerNormalization", ("", "", f"{name}.sum")
        y = self.add(op, x, skip, scale, more=outputs, epsilon=epsilon, domain="com.microsoft")
        return y, outputs[-1]

    def lengths_and_angles(self) -> list[str]:
        one, width = self.constant(np.array([1])), cache_shape(0)[-1]
        last = self.add("Sub", self.add("ReduceSum", "attention_mask", one, keepdims=0), one)
        total = self.add("Gather", self.add("Shape", "attention_mask"), self.constant(np.array(1)))
        theta = self.config["rope_theta"]
        angles = np.outer(np.arange(POSITIONS), theta ** (-np.arange(0, width, 2) / width))
        lengths = [self.add("Cast", x, to=TensorProto.INT32) for x in (last, total)]
        return lengths + [self.constant(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]

    def attend(self, x: str, layer: int, shared: list[str]) -> str:
        mixed = self.add(
            "GroupQueryAttention",
            *(self.project(x, f"layers.{layer}.self_attn.{part}_proj") for part in "qkv"),
            f"past.{2 * layer}",
            f"past.{2 * layer + 1}",
            *shared,
            more=(f"present.{2 * layer}", f"present.{2 * layer + 1}"),
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=self.config["num_key_value_heads"],
            do_rotary=1,
            domain="com.microsoft",
        )
        return self.project(mixed, f"layers.{layer}.self_attn.o_proj")

    def feed_forward(self, x: str, layer: int) -> str:
        gate, up = (self.project(x, f"layers.{layer}.mlp.{part}_proj") for part in ("gate", "up"))
        gated = self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up)
        return self.project(gated, f"layers.{layer}.mlp.down_proj")

    def model(self) -> onnx.ModelProto:
        layers, shared = self.config["num_hidden_layers"], self.lengths_and_angles()
        x, total = self.add("Gather", self.weight("embed_tokens"), "input_ids"), None
        for layer in range(layers):
            x, total = self.normalize(x, total, f"layers.{layer}.input_layernorm")
            x = self.attend(x, layer, shared)
            x, total = self.normalize(x, total, f"layers.{layer}.post_attention_layernorm")
            x = self.feed_forward(x, layer)
        logits = self.project(self.normalize(x, total, "norm")[0], "embed_tokens")

        port, cached = helper.make_tensor_value_info, range(2 * layers)
        inputs = [port("input_ids", TensorProto.INT64, [1, "new"])]
        inputs += [port("attention_mask", TensorProto.INT64, [1, "all"])]
        inputs += [port(f"past.{i}", TensorProto.FLOAT, cache_shape("past")) for i in cached]
        outputs = [port(logits, TensorProto.FLOAT, [1, "new", self.config["vocab_size"]])]
        outputs += [port(f"present.{i}", TensorProto.FLOAT, cache_shape("all")) for i in cached]
        graph = helper.make_graph(self.nodes, "SmolLM2", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def quantised(accuracy_level: int) -> Path:
    """By ONNX Runtime's quantiser, in blocks of 32. At level 4, activations are rounded to int8."""
    path = assets.FOLDER / f"SmolLM2-q4-level{accuracy_level}.onnx"
    if path.exists():
        return path
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    logging.disable(logging.INFO)
    quantizer = MatMulNBitsQuantizer(
        _Builder().model(), block_size=32, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantizer.process()
    assets.FOLDER.mkdir(parents=True, exist_ok=True)
    onnx.save(quantizer.model.model, path.with_suffix(".partial"), format="protobuf")
    return path.with_suffix(".partial").rename(path)
