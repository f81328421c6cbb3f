"""The benchmark models, fetched or exported once into build/models."""

from __future__ import annotations

import subprocess
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

BUILD = Path(__file__).resolve().parents[1] / "build"
FOLDER = BUILD / "models"


@dataclass
class Model:
    name: str
    onnx: Path
    inputs: dict[str, Any]
    is_quantised: bool = False

    def convert(self, *flags: str, tool: Sequence[str] = ()) -> Path:
        shapes = ";".join(f"{k}:{','.join(map(str, v.shape))}" for k, v in self.inputs.items())
        output = FOLDER / "".join([self.name, *flags, "-peer" if tool else ""])
        command = ["atc", "--framework=5", "--soc_version=Ascend910B3", f"--model={self.onnx}"]
        command += [f"--output={output}", f"--input_shape={shapes}", *flags]
        subprocess.run([*tool, *command], check=True, stdout=subprocess.DEVNULL)
        return Path(f"{output}.om")


def _exported(name: str, create: Callable[[], Any], inputs: dict[str, Any]) -> Model:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        import torch

        print(f"Exporting {name} to ONNX", file=sys.stderr)
        torch.manual_seed(0)
        partial, examples = path.with_suffix(".partial"), tuple(map(torch.tensor, inputs.values()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            options = {"input_names": list(inputs), "opset_version": 17, "dynamo": False}
            torch.onnx.export(create().eval(), examples, partial, **options)
        partial.rename(path)
    return Model(name, path, inputs)


def _classifier(name: str, create: Callable[[Any], Any]) -> Model:
    def create_it() -> Any:
        import transformers

        return create(transformers)

    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    return _exported(name, create_it, {"pixel_values": image})


def _pretrained(name: str, source: str) -> Model:
    return _classifier(name, lambda t: t.AutoModelForImageClassification.from_pretrained(source))


def resnet50() -> Model:
    return _pretrained("ResNet-50", "microsoft/resnet-50")


def vit() -> Model:
    return _pretrained("ViT-base", "google/vit-base-patch16-224")


def mobilenet() -> Model:
    """Seeded weights, large enough that the signal does not fade into denormals."""

    def create(transformers: Any) -> Any:
        config = transformers.MobileNetV2Config(tf_padding=False, num_labels=1000)
        model = transformers.MobileNetV2ForImageClassification(config)
        for weights in model.parameters():
            if weights.dim() > 1:
                weights.data.normal_(0, (2 / weights[0].numel()) ** 0.5)
        return model

    return _classifier("MobileNetV2", create)


def _seeded(name: str, architecture: str, side: int = 224) -> Model:
    """Its normalisations are fitted to one batch, so that every layer's values are near 1."""

    def create() -> Any:
        import torch

        import architectures

        model = getattr(architectures, architecture)()
        with torch.no_grad():
            model(torch.randn(2, 3, side, side))
        return model

    image = np.random.default_rng(0).standard_normal((1, 3, side, side), np.float32)
    return _exported(name, create, {"pixel_values": image})


def mobile_networks() -> list[Model]:
    kinds = {"MobileNetV3": "mobilenet_v3", "EfficientNet-B0": "efficientnet"}
    return [
        mobilenet(),
        *map(_seeded, kinds, kinds.values()),
        _seeded("ShuffleNetV2", "shufflenet"),
    ]


def detector() -> Model:
    return _seeded("Detector", "Detector", 416)


def unet() -> Model:
    return _seeded("U-Net", "unet", 256)


def with_static_int8(model: Model) -> Model:
    """In ONNX's QDQ form, with the types that ONNX Runtime is quickest with on x86."""
    name = f"{model.name}-QDQ"
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        from onnxruntime import quantization

        print(f"Quantising {model.name}", file=sys.stderr)
        batches, partial = iter([model.inputs]), path.with_suffix(".partial")
        reader = SimpleNamespace(get_next=lambda: next(batches, None))
        quantization.quant_pre_process(model.onnx, partial, skip_symbolic_shape=True)
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            partial, partial, reader, per_channel=True, activation_type=unsigned
        )
        partial.rename(path)
    return Model(name, path, model.inputs, is_quantised=True)


def with_dynamic_int8(model: Model) -> Model:
    name = f"{model.name}-int8"
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        import onnx
        from onnxruntime import quantization

        print(f"Quantising {model.name}", file=sys.stderr)
        partial = path.with_suffix(".partial")
        quantization.quantize_dynamic(onnx.load(model.onnx), partial, per_channel=True)
        partial.rename(path)
    return Model(name, path, model.inputs, is_quantised=True)


def distilgpt2_step() -> Model:
    """One token, after 127 whose keys and values are given, as they are in a server."""

    def create() -> Any:
        import torch
        import transformers

        model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

        def forward(token: Any, *past: Any) -> Any:
            body, present = model.transformer, []
            x = body.wte(token) + body.wpe.weight[past[0].shape[2]]
            for block, keys, values in zip(body.h, past[::2], past[1::2]):
                parts = block.attn.c_attn(block.ln_1(x)).split(768, dim=2)
                q, k, v = (part.view(1, 1, 12, 64).transpose(1, 2) for part in parts)
                present += [torch.cat([keys, k], 2), torch.cat([values, v], 2)]
                mixed = torch.nn.functional.scaled_dot_product_attention(q, *present[-2:])
                x = x + block.attn.c_proj(mixed.transpose(1, 2).reshape(1, 1, 768))
                x = x + block.mlp(block.ln_2(x))
            return model.lm_head(body.ln_f(x)), *present

        model.forward = forward
        return model

    cache = np.random.default_rng(0).standard_normal((12, 1, 12, 127, 64), np.float32)
    past = {f"past{i}": part for i, part in enumerate(cache)}
    return _exported("DistilGPT-2-step", create, {"token": np.array([[464]]), **past})


def tiny_add() -> Model:
    import onnx

    FOLDER.mkdir(parents=True, exist_ok=True)
    text = """<ir_version: 8, opset_import: ["": 17]>
        add (float[4] a, float[4] b) => (float[4] y) { y = Add(a, b) }"""
    onnx.save(onnx.parser.parse_model(text), FOLDER / "Add.onnx")
    return Model("Add", FOLDER / "Add.onnx", {name: np.zeros(4, np.float32) for name in "ab"})


def piper() -> Path:
    from huggingface_hub import hf_hub_download

    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return Path(hf_hub_download("rhasspy/piper-voices", voice))


def minilm(batch: int = 1) -> Model:
    from huggingface_hub import hf_hub_download

    FOLDER.mkdir(parents=True, exist_ok=True)
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, 128))
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return Model(f"MiniLM-{batch}x128", Path(path), inputs)
