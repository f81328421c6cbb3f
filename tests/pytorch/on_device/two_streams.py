"""A program for the checker. usage: two_streams.py correct|missing_wait"""

import sys

import torch
import torch_npu  # noqa: F401

model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.Linear(32, 32)).npu()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)
main, side = torch.npu.current_stream(), torch.npu.Stream()

for batch in torch.randn(10, 4, 32):
    side.wait_stream(main)
    with torch.npu.stream(side):
        x = batch.pin_memory().to("npu", non_blocking=True) * 2
    if sys.argv[1] == "correct":
        main.wait_stream(side)
    x.record_stream(main)

    loss = (model(x) - batch.npu()).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    loss.item()
