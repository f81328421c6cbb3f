"""Complex numbers, FFTs and factorisations on `npu` beside `cpu`, on about a million elements."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any, Callable

from processes import header, ratio, row

ROUNDS = 3
SIDE = 1000


def cases() -> dict[str, tuple[Callable[..., Any], Sequence[Any]]]:
    import torch

    torch.manual_seed(0)
    x, batch = torch.randn(SIDE, SIDE), torch.randn(SIDE * SIDE // 64, 8, 8)
    z, w = torch.randn(2, SIDE, SIDE, dtype=torch.complex64)
    positive = x @ x.T + SIDE * torch.eye(SIDE)

    def stft(signal: Any, window: Any) -> Any:
        return torch.stft(signal, 400, 160, window=window, return_complex=True)

    return {
        "complex product": (torch.mul, [z, w]),
        "complex magnitude": (torch.abs, [z]),
        "complex sum": (torch.sum, [z]),
        "complex running sum": (torch.cumsum, [z, 1]),
        "complex matrix product": (torch.matmul, [z, w]),
        "FFT of each row": (torch.fft.fft, [z]),
        "real FFT of each row": (torch.fft.rfft, [x]),
        "one long FFT": (torch.fft.fft, [z.flatten()]),
        "FFT in two dimensions": (torch.fft.fft2, [z]),
        "STFT": (stft, [x.flatten(), torch.hann_window(400)]),
        "inverse": (torch.inverse, [x]),
        "inverses of 8 by 8": (torch.inverse, [batch]),
        "determinant": (torch.slogdet, [x]),
        "triangular solve": (
            lambda a, b: torch.linalg.solve_triangular(a, b, upper=True),
            [positive, x],
        ),
        "Cholesky": (torch.linalg.cholesky, [positive]),
        "QR": (torch.linalg.qr, [x]),
        "SVD": (torch.linalg.svd, [x]),
    }


def compare() -> None:
    import torch
    import torch_npu

    def milliseconds(function: Callable[..., Any], arguments: Sequence[Any]) -> float:
        start = time.process_time()
        function(*arguments)
        torch_npu.npu.synchronize()
        return 1000 * (time.process_time() - start)

    header("Operator", "Ours, ms", "Ratio (quartiles)")
    for name, (function, on_cpu) in cases().items():
        on_npu = [value.npu() if torch.is_tensor(value) else value for value in on_cpu]
        rounds = [
            [milliseconds(function, side) for side in (on_npu, on_cpu)] for _ in range(1 + ROUNDS)
        ]
        ours, peer = zip(*rounds[1:])
        row(name, round(statistics.median(ours), 1), ratio(ours, peer))


def main() -> None:
    one_thread = dict(HOSTCANN_THREADS="1", OMP_NUM_THREADS="1", TASK_QUEUE_ENABLE="0")
    subprocess.run([sys.executable, __file__], check=True, env={**os.environ, **one_thread})


if __name__ == "__main__":
    compare()
