"""Operators on a million elements: their processor time beside PyTorch's, and their work memory.

Each case runs through torch_npu and on the CPU, with one thread, and so does its gradient. It
prints the worst, or else every case whose name matches the regular expression in $SWEEP.
"""

from __future__ import annotations

import math
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

from processes import header, row

ROUNDS, SECONDS_PER_ROUND, WORST = 3, 0.002, 10
TIME_LIMIT, MEMORY_LIMIT = 3, 4


class Result(NamedTuple):
    name: str
    microseconds: float
    time_ratio: float
    memory_ratio: float  # of work memory to the operands and results


class Contender(NamedTuple):
    run: Callable[[], Any]
    operands: list[Any]


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if hasattr(value, "nbytes") else []


def seconds_each(run: Callable[[], Any], calls: int) -> float:
    import torch

    start = time.process_time()
    for _ in range(calls):
        run()
    torch.npu.synchronize()
    return (time.process_time() - start) / calls


def memory_ratio(ours: Contender) -> float:
    import torch

    torch.npu.reset_peak_memory_stats()
    results = ours.run()
    work = torch.npu.max_memory_allocated() - torch.npu.memory_allocated()
    return float(work / sum(tensor.nbytes for tensor in tensors_in([ours.operands, results])))


def compare(name: str, ours: Contender, peer: Contender) -> Result:
    slowest = max(seconds_each(side.run, 1) for side in (ours, peer))
    calls = math.ceil(SECONDS_PER_ROUND / slowest)
    rounds = [[seconds_each(side.run, calls) for side in (ours, peer)] for _ in range(ROUNDS)]
    our_time, peer_time = map(min, zip(*rounds))
    return Result(name, our_time * 1e6, our_time / peer_time, memory_ratio(ours))


def forward(function: Callable[..., Any], operands: list[Any]) -> Contender:
    return Contender(lambda: function(*operands), operands)


def backward(function: Callable[..., Any], operands: list[Any]) -> Contender | None:
    """Of the first result, by the first operand."""
    import torch

    if not torch.is_tensor(operands[0]) or not operands[0].is_floating_point():
        return None
    leaf = operands[0].detach().requires_grad_()
    result = tensors_in(function(leaf, *operands[1:]))[0]
    if not result.requires_grad:
        return None
    upstream = torch.ones_like(result)
    return Contender(
        lambda: torch.autograd.grad(result, leaf, upstream, retain_graph=True),
        [operands, result, upstream],
    )


def moved(value: Any, device: str) -> Any:
    if isinstance(value, list):
        return [moved(item, device) for item in value]
    return value.to(device, copy=True)


def sweep(pattern: str) -> Iterator[Result]:
    import torch

    from sweep_cases import cases

    torch.autograd.set_multithreading_enabled(False)
    for case in cases():
        if not re.search(pattern, case.name):
            continue
        on_npu = case.extension or case.function, moved(case.operands, "npu")
        on_cpu = case.function, moved(case.operands, "cpu")
        yield compare(case.name, forward(*on_npu), forward(*on_cpu))

        ours = backward(*on_npu) if case.has_gradient else None
        peer = ours and backward(*on_cpu)
        if ours and peer:
            yield compare(f"{case.name}, backward", ours, peer)


def report(pattern: str) -> None:
    results = sorted(sweep(pattern), key=lambda result: -result.time_ratio)
    hungriest = sorted(results, key=lambda result: -result.memory_ratio)[:3]
    shown = results if pattern else dict.fromkeys(results[:WORST] + hungriest)
    header("Case", "Ours, µs", "Ours ÷ PyTorch", "Work memory ÷ operands")
    for name, microseconds, time_ratio, memory in shown:
        row(name, f"{microseconds:.0f}", f"{time_ratio:.2f}", f"{memory:.1f}")

    mean = statistics.geometric_mean(result.time_ratio for result in results)
    slow = sum(result.time_ratio > TIME_LIMIT for result in results)
    hungry = sum(result.memory_ratio > MEMORY_LIMIT for result in results)
    print(f"\nThe geometric mean of {len(results)} cases is {mean:.2f}.", end=" ")
    print(f"{slow} take over {TIME_LIMIT} times PyTorch's time,", end=" ")
    print(f"and {hungry} over {MEMORY_LIMIT} times their operands' memory.")


def main() -> None:
    """In a process of its own, since these are read only once. Like torch_npu's allocator, the C
    library's then keeps what is freed, so that neither side pays for new pages."""
    keeps_memory = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=2000000000"
    settings = {"HOSTCANN_THREADS": "1", "OMP_NUM_THREADS": "1", "TASK_QUEUE_ENABLE": "0"}
    environment = {**os.environ, **settings, "GLIBC_TUNABLES": keeps_memory}
    pattern = os.environ.get("SWEEP", "")
    subprocess.run([sys.executable, __file__, pattern], env=environment, check=True)


if __name__ == "__main__":
    report(sys.argv[1])
