"""One contender in the PyTorch benchmark, in a process of its own.

usage: pytorch_worker.py language|convolutional|generation npu|cpu

For each line on standard input, it runs the workload once and answers with the milliseconds.
"""

from __future__ import annotations

import importlib
import sys
import time
from typing import Any, Callable

import torch

# Each ends by reading a result, and so by waiting for the device.
Workload = Callable[[], object]


def training(model: Any, optimizer: Any, **inputs: Any) -> Workload:
    def step() -> object:
        loss = model(**inputs).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def language(device: str) -> Workload:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=8192,
        hidden_size=512,
        intermediate_size=1536,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=4,
        use_cache=False,
    )
    model = LlamaForCausalLM(config).to(device)
    tokens = torch.randint(config.vocab_size, (4, 256)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    return training(model, optimizer, input_ids=tokens, labels=tokens)


def convolutional(device: str) -> Workload:
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], num_labels=100
    )
    model = ResNetForImageClassification(config).to(device)
    images, labels = torch.randn(8, 3, 128, 128), torch.randint(config.num_labels, (8,))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    return training(model, optimizer, pixel_values=images.to(device), labels=labels.to(device))


def generation(device: str) -> Workload:
    from transformers import AutoModelForCausalLM

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, device_map=device)
    prompt = torch.randint(100, 1000, (1, 16)).to(device)
    options = {"min_new_tokens": 16, "max_new_tokens": 16, "do_sample": False}
    return lambda: model.generate(prompt, attention_mask=torch.ones_like(prompt), **options).cpu()


def main() -> None:
    name, device = sys.argv[1:]
    if device == "npu":
        importlib.import_module("torch_npu")
    else:
        sys.modules["torch_npu"] = None  # type: ignore[assignment]  # or transformers loads it

    torch.manual_seed(0)
    builders = {"language": language, "convolutional": convolutional, "generation": generation}
    run = builders[name](device)
    for _ in sys.stdin:
        start = time.perf_counter()
        run()
        print(1000 * (time.perf_counter() - start), flush=True)


if __name__ == "__main__":
    main()
