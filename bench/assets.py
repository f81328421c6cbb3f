"""The benchmark models, fetched or exported once into build/models."""

from __future__ import annotations

import subprocess
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

BUILD = Path(__file__).resolve().parents[1] / "build"
FOLDER = BUILD / "models"


@dataclass
class Model:
    name: str
    onnx: Path
    inputs: dict[str, Any]

    def convert(self, *flags: str) -> Path:
        shapes = ";".join(f"{k}:{','.join(map(str, v.shape))}" for k, v in self.inputs.items())
        output = FOLDER / "".join([self.name, *flags])
        command = ["atc", "--framework=5", "--soc_version=Ascend910B3", f"--model={self.onnx}"]
        command += [f"--output={output}", f"--input_shape={shapes}", *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return Path(f"{output}.om")


def _export_resnet50(path: Path) -> None:
    import torch
    import transformers

    print("Exporting microsoft/resnet-50 to ONNX")
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model.eval(),
            (torch.zeros(1, 3, 224, 224),),
            partial,
            input_names=["pixel_values"],
            output_names=["logits"],
            opset_version=17,
            dynamo=False,
        )
    partial.rename(path)


def resnet50() -> Model:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / "resnet50.onnx"
    if not path.exists():
        _export_resnet50(path)
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    return Model("ResNet-50", path, {"pixel_values": image})


def minilm() -> Model:
    from huggingface_hub import hf_hub_download

    FOLDER.mkdir(parents=True, exist_ok=True)
    ids = np.random.default_rng(0).integers(1000, 30000, (1, 128))
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return Model("MiniLM", Path(path), inputs)
