"""A Piper voice with free shapes beside ONNX Runtime. Every sentence has a new length."""

from __future__ import annotations

import os
import statistics
import sys
import time
from typing import Any, Callable

import numpy as np

import assets
from processes import ask, header, peak_mebibytes, ratio, row, running

CONTENDERS = "hostcann", "onnxruntime"
LENGTHS = range(60, 150, 8)  # in phonemes
WARM_UP_LENGTH = 101


def sentence(length: int) -> dict[str, Any]:
    """With no noise, so that both contenders say the same."""
    phonemes = np.random.default_rng(length).integers(3, 60, (1, length))
    scales = np.array([0, 1, 0], np.float32)
    return {"input": phonemes, "input_lengths": np.array([length]), "scales": scales}


def load(contender: str, threads: int) -> Callable[[dict[str, Any]], Any]:
    if contender == "hostcann":
        os.environ["HOSTCANN_THREADS"] = str(threads)
        from hostcann import backend

        model = backend.prepare(assets.piper(), free_shapes="true")
        return lambda inputs: model.run(inputs)[0]

    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(assets.piper(), options, ["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def serve(contender: str, threads: int) -> None:
    """Reads a length from each line, and answers with milliseconds. For 0 it gives its peak MiB."""
    speak = load(contender, threads)
    for line in sys.stdin:
        if int(line) == 0:
            print(peak_mebibytes(), flush=True)
            continue
        inputs = sentence(int(line))
        start = time.perf_counter()
        sound = speak(inputs)
        taken = time.perf_counter() - start
        np.save(assets.FOLDER / f"{contender}-speech.npy", sound)
        print(taken * 1000, flush=True)


def error() -> float:
    ours, peer = (np.load(assets.FOLDER / f"{n}-speech.npy") for n in CONTENDERS)
    return float(np.abs(ours - peer).max() / np.abs(peer).max())


def compare(threads: int) -> None:
    commands = [[sys.executable, __file__, name, str(threads)] for name in CONTENDERS]
    rounds: dict[str, list[list[float]]] = {"New": [], "Seen": []}
    with running(commands) as pair:
        for process in pair:
            ask(process, str(WARM_UP_LENGTH))
        # Each length is asked for twice: when it is new, and when it has just been seen.
        for length in LENGTHS:
            for times in rounds.values():
                times.append([ask(process, str(length)) for process in pair])
        peaks = [f"{ask(process, '0'):.0f}" for process in pair]

    for label, times in rounds.items():
        ours, peer = zip(*times)
        medians = (f"{statistics.median(column):.0f}" for column in (ours, peer))
        row(label, threads, *medians, ratio(ours, peer), f"{error():.1e}", *peaks)


def main() -> None:
    assets.FOLDER.mkdir(parents=True, exist_ok=True)
    peaks = "Our peak, MiB", "ONNX Runtime's"
    header("Length", "Threads", "Ours, ms", "ONNX Runtime", "Ratio (quartiles)", "Error", *peaks)
    for threads in 1, 2:
        compare(threads)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
