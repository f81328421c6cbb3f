"""Trains one small network on the CPU and on the NPU, and shows their losses side by side."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from typing import Any

import torch
import torch_npu  # noqa: F401
from torch import nn

STEPS, BATCH, SIDE = 40, 32, 12


def draw_batch() -> tuple[Any, Any]:
    """Noisy images, each with one brighter row. The label is that row."""
    labels = torch.randint(SIDE, (BATCH,))
    images = torch.randn(BATCH, 1, SIDE, SIDE)
    images[torch.arange(BATCH), 0, labels] += 2
    return images, labels


def train(model: Any, batches: list[tuple[Any, Any]], device: str) -> Iterator[float]:
    model = copy.deepcopy(model).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for images, labels in batches:
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def main() -> None:
    torch.manual_seed(0)
    batches = [draw_batch() for _ in range(STEPS)]
    model = nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(8 * (SIDE // 2) ** 2, SIDE),
    )

    print(f"Training on cpu and on npu, an emulated {torch.npu.get_device_name()}")
    losses = list(zip(train(model, batches, "cpu"), train(model, batches, "npu")))
    print("step  loss on cpu  loss on npu")
    for step in range(0, STEPS, 4):
        on_cpu, on_npu = losses[step]
        print(f"{step:4}  {on_cpu:11.5f}  {on_npu:11.5f}")

    if not all(abs(on_cpu - on_npu) < 1e-3 for on_cpu, on_npu in losses):
        sys.exit("The losses differ.")


if __name__ == "__main__":
    main()
