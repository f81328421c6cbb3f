"""One rank of a job. usage: ranks.py train|forget_to_wait|die"""

import copy
import os
import signal
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from support.on_npu import relative_error


def shard(model):
    for layer in model[0], model[3], model:
        fully_shard(layer)
    return model


def fit(model, batches):
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for batch in batches:
        nn.functional.mse_loss(model(batch), batch[:, :5]).backward()
        optimizer.step()
        optimizer.zero_grad()
    return [p.full_tensor() if hasattr(p, "full_tensor") else p for p in model.parameters()]


def train(rank):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 33), nn.LayerNorm(33), nn.GELU(), nn.Linear(33, 5))
    batches = torch.randn(3, 8, 16)
    expected = fit(copy.deepcopy(model), batches)

    own_batches = batches.chunk(dist.get_world_size(), dim=1)[rank].npu()
    for wrap in DistributedDataParallel, shard:
        error = relative_error(fit(wrap(copy.deepcopy(model).npu()), own_batches), expected)
        print(f"rank {rank}, {wrap.__name__}: {error:.1e}")
        assert error < 1e-5
    dist.destroy_process_group()


def forget_to_wait(_rank):
    gradient = torch.ones(64, device="npu")
    work = dist.all_reduce(gradient, async_op=True)
    time.sleep(1.5)  # in which torch_npu's watchdog could find it complete
    gradient.div_(2)
    work.wait()
    dist.destroy_process_group()


def die(rank):
    """Rank 1 is killed while rank 0 waits for it. Each prints the time."""
    x = torch.ones(4, device="npu")
    dist.all_reduce(x)
    assert x.tolist() == [2] * 4
    if rank == 1:
        time.sleep(0.3)
        print(time.monotonic(), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)

    try:
        dist.all_reduce(x)
        torch.npu.synchronize()
    except RuntimeError as error:
        print(time.monotonic(), error, flush=True)


if __name__ == "__main__":
    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl", init_method=os.environ.get("MEETING_FILE", "env://"))
    globals()[sys.argv[1]](dist.get_rank())
