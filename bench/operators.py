"""aclnn operators at transformer sizes, beside PyTorch on the CPU."""

from __future__ import annotations

import os
import statistics
import sys
import time
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from processes import ask, count_threads, header, median_ratio, row, running

ROUNDS = 15
SECONDS_PER_ROUND = 0.04
TO_DEVICE, TO_HOST = 1, 2
TOKENS, WIDTH, HIDDEN, HEADS = 512, 1024, 4096, 16
NAMES = ["add", "GELU", "softmax", "layer norm", "RMS norm", "sum", "transpose copy"]
NAMES += ["matmul", "matmul, one row", "attention", "attention, one query"]


class Result(NamedTuple):
    ratio: float
    microseconds: float


def describe(name: str, dtype: Any) -> tuple[str, dict[str, Any], Callable[[], Any]]:
    """The operator, its inputs, and the same work in PyTorch, into a ready output where it can."""
    import torch
    import torch.nn.functional as F

    def normal(*shape: int) -> Any:
        return torch.randn(shape).to(dtype)

    torch.manual_seed(0)
    x, y, out = (normal(TOKENS, WIDTH) for _ in range(3))
    w, b = normal(WIDTH), normal(WIDTH)
    if name == "add":
        return "Add", dict(self=x, other=y, alpha=1), lambda: torch.add(x, y, out=out)
    if name == "GELU":
        x, out = normal(TOKENS, HIDDEN), normal(TOKENS, HIDDEN)
        return "Gelu", dict(self=x), lambda: torch.ops.aten.gelu.out(x, out=out)
    if name == "softmax":
        x, out = normal(HEADS, TOKENS, TOKENS), normal(HEADS, TOKENS, TOKENS)
        return "Softmax", dict(self=x, dim=-1), lambda: torch.softmax(x, -1, out=out)
    if name == "layer norm":
        given = dict(self=x, normalizedShape=[WIDTH], weight=w, bias=b, eps=1e-5)
        return "LayerNorm", given, lambda: F.layer_norm(x, [WIDTH], w, b)
    if name == "RMS norm":
        return "RmsNorm", dict(self=x, gamma=w, eps=1e-5), lambda: F.rms_norm(x, [WIDTH], w, 1e-5)
    if name == "sum":
        return "ReduceSum", dict(self=x, dim=[1], dtype=dtype), lambda: x.sum(1)
    if name == "transpose copy":
        out = normal(WIDTH, TOKENS)
        return "Permute", dict(self=x, dims=[1, 0]), lambda: out.copy_(x.T)
    if name.startswith("matmul"):
        x, w = x[: TOKENS if name == "matmul" else 1], normal(HIDDEN, WIDTH).T
        out = x @ w
        return "Matmul", dict(self=x, other=w), lambda: torch.matmul(x, w, out=out)
    queries, keys = (TOKENS, TOKENS) if name == "attention" else (1, 2048)
    q, k, v = (normal(1, HEADS, length, 64) for length in (queries, keys, keys))
    given = dict(query=q, key=[k], value=[v], numHeads=HEADS, scaleValue=0.125, inputLayout="BNSD")
    return "FusedInferAttentionScoreV2", given, lambda: F.scaled_dot_product_attention(q, k, v)


def prepare_ours(name: str, dtype: Any, stream: int) -> Callable[[], None]:
    """Both phases are timed for every call. The result is checked first."""
    import torch

    import acl
    from hostcann import aclnn

    def allocate(size: int) -> Any:
        return acl.rt.malloc(max(size, 1), 0)[0]

    def upload(value: Any) -> Any:
        if isinstance(value, list):
            return [upload(item) for item in value]
        if not torch.is_tensor(value):
            return value
        address = allocate(value.nbytes)
        acl.rt.memcpy(address, value.nbytes, value.data_ptr(), value.nbytes, TO_DEVICE)
        return aclnn.View(aclnn.DTYPES[value.dtype], value.shape, value.stride(), 0, address)

    op, given, peer = describe(name, dtype)
    expected = peer().contiguous()
    actual = torch.zeros_like(expected)
    views = {key: upload(value) for key, value in dict(given, out=actual).items()}
    call = aclnn.Call(op, views)
    call.prepare()
    workspace = allocate(call.size.value)

    def run() -> None:
        if call.prepare() or call.launch(workspace, stream):
            sys.exit(acl.get_recent_err_msg())

    run()
    acl.rt.synchronize_stream(stream)
    acl.rt.memcpy(actual.data_ptr(), actual.nbytes, views["out"].storage, actual.nbytes, TO_HOST)
    torch.testing.assert_close(actual, expected, rtol=0, atol=2e-3 * expected.abs().max().item())
    return run


def serve(contender: str, threads: int) -> None:
    """Reads the name of a case from each line, and answers with microseconds for each call."""
    os.environ["HOSTCANN_THREADS"] = str(threads)
    os.environ["HOSTCANN_CHIP_RULES"] = "off"  # a chip has no float32 attention for inference
    # Cores differ in what else they are doing, so both contenders get the same ones.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    import torch

    import acl

    ours = contender == "hostcann"
    torch.set_num_threads(1 if ours else threads)
    acl.rt.set_device(0)
    stream = acl.rt.create_stream()[0]
    ready: dict[str, tuple[Callable[[], Any], int]] = {}

    def measure(run: Callable[[], Any], calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            run()
        if ours and acl.rt.synchronize_stream(stream):
            sys.exit(acl.get_recent_err_msg())
        return (time.perf_counter() - start) / calls

    for line in sys.stdin:
        if line not in ready:
            dtype_name, name = line.strip().split(maxsplit=1)
            dtype = getattr(torch, dtype_name)
            run = prepare_ours(name, dtype, stream) if ours else describe(name, dtype)[2]
            seconds = min(measure(run, 2), measure(run, 2))
            ready[line] = run, 1 + int(SECONDS_PER_ROUND / seconds)

        run, calls = ready[line]
        measure(run, 1)  # to wake the threads
        print(measure(run, calls) * 1e6, flush=True)


def compare(threads: int, cases: list[str], other_build: Sequence[str]) -> dict[str, Result]:
    server = [sys.executable, __file__]
    peer_command = [*other_build, *server, "hostcann"] if other_build else [*server, "torch"]
    commands = [[*command, str(threads)] for command in ([*server, "hostcann"], peer_command)]
    results = {}
    with running(commands) as pair:
        for case in cases:
            rounds = [[ask(process, case) for process in pair] for _ in range(ROUNDS)]
            ours, peer = zip(*rounds)
            results[case] = Result(median_ratio(ours, peer), statistics.median(ours))
    return results


def main(names: list[str] = NAMES, other_build: Sequence[str] = ()) -> None:
    """The peer is PyTorch, unless there is a prefix that runs a command in another build."""
    dtypes = ["float32", "float16"]
    cases = [f"{dtype} {name}" for name in names for dtype in dtypes]
    results = {threads: compare(threads, cases, other_build) for threads in (1, 2)}
    columns = {
        f"{dtype}, {count_threads(threads)}": [by_case[f"{dtype} {name}"] for name in names]
        for dtype in dtypes
        for threads, by_case in results.items()
    }

    header("Ratio (our µs)", *columns)
    for name, *cells in zip(names, *columns.values()):
        row(name, *(f"{cell.ratio:.2f} ({cell.microseconds:.0f})" for cell in cells))
    means = (statistics.geometric_mean(c.ratio for c in cells) for cells in columns.values())
    row("Geometric mean", *(f"{mean:.2f}" for mean in means))


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
