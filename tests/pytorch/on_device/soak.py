"""Trains for a while, and fails if memory, threads or descriptors grow. usage: soak.py SECONDS"""

import itertools
import os
import sys
import time
from pathlib import Path

import torch
import torch_npu  # noqa: F401
from torch import nn

PERIODS = 10
SLACK = {"MiB": 16, "threads": 2, "descriptors": 0}  # idle compute threads come and go


def measure():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "MiB": pages * os.sysconf("SC_PAGESIZE") >> 20,
        "threads": len(os.listdir("/proc/self/task")),
        "descriptors": len(os.listdir("/proc/self/fd")),
    }


def steps():
    """The shapes vary, and each batch comes from pinned memory on a stream of its own."""
    stem = nn.Sequential(nn.Conv1d(8, 64, 3, padding=1), nn.BatchNorm1d(64), nn.GELU())
    encoder = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    head = nn.Linear(64, 10)
    optimizer = torch.optim.AdamW(nn.ModuleList([stem, encoder, head]).npu().parameters())
    main, side = torch.npu.current_stream(), torch.npu.Stream()

    for batch, length in itertools.cycle(itertools.product(range(2, 9), range(8, 64, 3))):
        with torch.npu.stream(side):
            x = torch.randn(batch, 8, length).pin_memory().to("npu", non_blocking=True)
        main.wait_stream(side)
        x.record_stream(main)

        scores = head(encoder(stem(x).transpose(1, 2)).mean(1))
        loss = nn.functional.cross_entropy(scores, torch.randint(10, [batch], device="npu"))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        assert loss.isfinite().item()
        yield


def main(seconds):
    training, readings = enumerate(steps(), 1), []
    for _ in range(PERIODS):
        end = time.monotonic() + seconds / PERIODS
        count = next(count for count, _ in training if time.monotonic() >= end)
        readings.append(measure())
        print(count, "steps:", readings[-1], flush=True)

    settled = readings[1]
    for name, slack in SLACK.items():
        assert max(reading[name] for reading in readings[2:]) <= settled[name] + slack, name


if __name__ == "__main__":
    main(float(sys.argv[1]))
