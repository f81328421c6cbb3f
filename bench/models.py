"""Whole models, beside ONNX Runtime's CPU provider and OpenVINO."""

from __future__ import annotations

import contextlib
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import assets
import chart
import roofline
from processes import header, median_ratio, ratio, row

ROUNDS, LOADS = 7, 3
INPUTS = assets.FOLDER / "inputs.npz"


class Entry(NamedTuple):
    runtime: str
    model: Path
    threads: int
    tool: Sequence[str] = ()  # a prefix of the command


def _keep_to_one_core() -> None:
    """Virtual cores differ in speed by a third, as their neighbours come and go."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


class Contender:
    """Stopped between its rounds, so that its spinning threads cannot slow the others."""

    def __init__(self, entry: Entry, has_one_core: bool) -> None:
        self.entry = entry
        self.output = assets.FOLDER / f"{entry.runtime}-output.npy"
        worker = Path(__file__).with_name("model_worker.py")
        arguments = entry.runtime, entry.model, INPUTS, self.output, entry.threads
        self.process = subprocess.Popen(
            [*entry.tool, sys.executable, worker, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=_keep_to_one_core if has_one_core else None,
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
        return f"{statistics.median(self.times):.2f}"


def race(model: assets.Model, entries: Sequence[Entry], rounds: int) -> list[Contender]:
    np.savez(INPUTS, **model.inputs)
    share_a_core = all(entry.threads == 1 for entry in entries)
    with contextlib.ExitStack() as stack:
        started = (contextlib.closing(Contender(entry, share_a_core)) for entry in entries)
        contenders = [stack.enter_context(contender) for contender in started]
        for _ in range(rounds):
            for contender in contenders:
                contender.run_round()
    return contenders


def under(model: assets.Model, *tool: str) -> tuple[str, str, str]:
    """Our median time under a tool and without it, and their ratio."""
    path = model.convert()
    entries = [Entry("hostcann", path, 2, tool), Entry("hostcann", path, 2)]
    watched, plain = race(model, entries, 6 * ROUNDS)
    return watched.median, plain.median, ratio(watched.times, plain.times)


def _error(ours: Contender, peer: Contender) -> str:
    expected = np.load(peer.output)
    return f"{np.abs(np.load(ours.output) - expected).max() / np.abs(expected).max():.1e}"


def benchmark_models() -> list[assets.Model]:
    resnet, minilm = assets.resnet50(), assets.minilm()
    plain = [resnet, assets.vit(), minilm, assets.minilm(8), assets.distilgpt2_step()]
    images = [assets.detector(), assets.unet(), *assets.mobile_networks()]
    static = map(assets.with_static_int8, (resnet, assets.mobilenet()))
    return [*plain, *images, *static, assets.with_dynamic_int8(minilm)]


def _costs(model: assets.Model, ours: Contender, peer: Contender) -> list[str]:
    """Load times, peak memory and the error, beside ONNX Runtime."""
    later = (race(model, [ours.entry, peer.entry], rounds=0) for _ in range(LOADS - 1))
    loads = zip([ours, peer], *later)
    times = (f"{statistics.median(c.load_time for c in tries):.0f}" for tries in loads)
    return [model.name, *times, f"{ours.peak:.0f}", f"{peer.peak:.0f}", _error(ours, peer)]


def main() -> None:
    versus = ("Ours ÷ ONNX Runtime", "Ours ÷ OpenVINO")
    header("Model", "Threads", "Ours, ms", "ONNX Runtime", "OpenVINO", *versus, "Our share of peak")
    ratios, costs = [], []
    bars: dict[int, dict[str, list[float]]] = {1: {}, 2: {}}
    for model in benchmark_models():
        paths = {"hostcann": model.convert(), "onnxruntime": model.onnx, "openvino": model.onnx}
        demand = None if model.is_quantised else roofline.demands(model)
        for threads in bars:
            everyone = race(
                model, [Entry(name, path, threads) for name, path in paths.items()], ROUNDS
            )
            ours, *peers = everyone
            comparisons = (ratio(ours.times, peer.times) for peer in peers)
            taken = statistics.median(ours.times)
            share = roofline.share_of_peak(demand, threads, taken) if demand else ""
            row(model.name, threads, *(c.median for c in everyone), *comparisons, share)

            ratios.append([median_ratio(ours.times, peer.times) for peer in peers])
            bars[threads][model.name] = [median_ratio(c.times, peers[0].times) for c in everyone]
        costs.append(_costs(model, ours, peers[0]))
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
    for model in (m for m in benchmark_models() if not m.is_quantised):
        path = model.convert("--precision_mode=allow_fp32_to_bf16")
        entries = [Entry("hostcann", path, 2), Entry("onnxruntime", model.onnx, 2)]
        ours, peer = race(model, entries, ROUNDS)
        row(model.name, ours.median, peer.median, ratio(ours.times, peer.times), _error(ours, peer))
