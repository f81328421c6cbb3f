"""Whole models, beside ONNX Runtime's CPU provider and OpenVINO, all in float32."""

from __future__ import annotations

import contextlib
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import assets
import chart
import roofline
from processes import header, ratio, row

ROUNDS, LOADS = 11, 3


class Contender:
    """Stopped between its rounds, so that its spinning threads cannot slow the others."""

    def __init__(self, name: str, model: Path, threads: int, tool: Sequence[str] = ()) -> None:
        self.output = assets.FOLDER / f"{name}-output.npy"
        worker = Path(__file__).with_name("model_worker.py")
        words = [sys.executable, worker, name, model, assets.FOLDER / "inputs.npz", self.output]
        self.process = subprocess.Popen(
            [*tool, *map(str, words), str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.times: list[float] = []
        self.load_time = self._answer()

    def _answer(self) -> float:
        assert self.process.stdout
        milliseconds, self.peak = map(float, self.process.stdout.readline().split())
        os.killpg(self.process.pid, signal.SIGSTOP)
        return milliseconds

    def run_round(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        print(file=self.process.stdin, flush=True)
        self.times.append(self._answer())

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def median(self) -> str:
        return f"{statistics.median(self.times):.1f}"


Entry = tuple[str, Path, int, Sequence[str]]


def race(model: assets.Model, entries: Sequence[Entry], rounds: int) -> list[Contender]:
    np.savez(assets.FOLDER / "inputs.npz", **model.inputs)
    with contextlib.ExitStack() as stack:
        contenders = [stack.enter_context(contextlib.closing(Contender(*e))) for e in entries]
        for _ in range(rounds):
            for contender in contenders:
                contender.run_round()
    return contenders


def under(model: assets.Model, *tool: str) -> tuple[str, str, str]:
    """Our median time under a tool and without it, and their ratio."""
    path = model.convert()
    watched, plain = race(model, [("hostcann", path, 2, t) for t in (tool, ())], 4 * ROUNDS)
    return watched.median, plain.median, ratio(watched.times, plain.times)


def _median_ratio(ours: Contender, peer: Contender) -> float:
    return statistics.median(a / b for a, b in zip(ours.times, peer.times))


def _error(ours: Contender, peer: Contender) -> str:
    expected = np.load(peer.output)
    return f"{np.abs(np.load(ours.output) - expected).max() / np.abs(expected).max():.1e}"


def benchmark_models() -> list[assets.Model]:
    images = [assets.resnet50(), assets.mobilenet(), assets.vit()]
    return [*images, assets.minilm(), assets.minilm(8), assets.distilgpt2_step()]


def main() -> None:
    versus = ("Ours ÷ ONNX Runtime", "Ours ÷ OpenVINO")
    header("Model", "Threads", "Ours, ms", "ONNX Runtime", "OpenVINO", *versus, "Our share of peak")
    ratios, costs = [], []
    bars: dict[int, dict[str, list[float]]] = {1: {}, 2: {}}
    for model in benchmark_models():
        paths = {"hostcann": model.convert(), "onnxruntime": model.onnx, "openvino": model.onnx}
        demand = roofline.demands(model)
        for threads in bars:
            entries = [(name, path, threads, ()) for name, path in paths.items()]
            ours, *peers = everyone = race(model, entries, ROUNDS)
            comparisons = (ratio(ours.times, peer.times) for peer in peers)
            share = roofline.share_of_peak(demand, threads, statistics.median(ours.times))
            row(model.name, threads, *(c.median for c in everyone), *comparisons, share)
            ratios.append([_median_ratio(ours, peer) for peer in peers])
            bars[threads][model.name] = [_median_ratio(c, peers[0]) for c in everyone]
        loads = zip(*(race(model, entries[:2], 0) for _ in range(LOADS)))
        times = [f"{statistics.median(c.load_time for c in tries):.0f}" for tries in loads]
        peaks = (f"{c.peak:.0f}" for c in everyone[:2])
        costs.append((model.name, *times, *peaks, _error(ours, peers[0])))
    means = (f"{statistics.geometric_mean(column):.3f}" for column in zip(*ratios))
    row("Geometric mean", *[""] * 4, *means, "")
    header("Model", "Our load, ms", "ONNX Runtime's", "Our peak, MiB", "ONNX Runtime's", "Error")
    for cells in costs:
        row(*cells)
    header("Threads", "FMA peak, GFLOP/s", "Memory peak, GB/s")
    for threads in bars:
        row(threads, *roofline.peaks(threads))
    chart.draw(bars, assets.FOLDER / "models.png")


def bfloat16() -> None:
    if "amx_bf16" not in Path("/proc/cpuinfo").read_text():
        print("This CPU has no AMX.")
        return
    header("Model", "Ours, ms", "ONNX Runtime in float32", "Ratio (quartiles)", "Error")
    for model in benchmark_models():
        path = model.convert("--precision_mode=allow_fp32_to_bf16")
        entries = [("hostcann", path, 2, ()), ("onnxruntime", model.onnx, 2, ())]
        ours, peer = race(model, entries, ROUNDS)
        row(model.name, ours.median, peer.median, ratio(ours.times, peer.times), _error(ours, peer))
