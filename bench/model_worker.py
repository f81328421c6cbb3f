"""One contender in the model benchmark, in a process of its own.

usage: model_worker.py hostcann|onnxruntime MODEL INPUTS.npz OUTPUT.npy THREADS

For each line on standard input it does a round of runs, and answers with their median time and
its peak memory.
"""

from __future__ import annotations

import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable

import numpy as np

WARM_RUNS, TIMED_RUNS = 2, 7


def with_onnxruntime(path: str, inputs: dict[str, Any], threads: int) -> Callable[[], Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)[0]


def with_hostcann(path: str, inputs: dict[str, Any], threads: int) -> Callable[[], Any]:
    """A run includes copying the inputs in and the output back."""
    os.environ["HOSTCANN_THREADS"] = str(threads)
    import acl

    def check(code: int) -> None:
        if code:
            raise RuntimeError(acl.get_recent_err_msg())

    def make_dataset(arrays: list[Any]) -> tuple[int, list[int]]:
        dataset, pointers = (
            acl.mdl.create_dataset(),
            [acl.rt.malloc(a.nbytes, 0)[0] for a in arrays],
        )
        for pointer, a in zip(pointers, arrays):
            check(acl.mdl.add_dataset_buffer(dataset, acl.create_data_buffer(pointer, a.nbytes))[1])
        return dataset, pointers

    check(acl.init() or acl.rt.set_device(0))
    model, code = acl.mdl.load_from_file(path)
    desc = acl.mdl.create_desc()
    check(code or acl.mdl.get_desc(desc, model))
    output = np.empty(acl.mdl.get_output_dims(desc, 0)[0]["dims"], np.float32)
    input_set, input_pointers = make_dataset(list(inputs.values()))
    output_set, (result,) = make_dataset([output])

    def run() -> Any:
        for pointer, a in zip(input_pointers, inputs.values()):
            check(acl.rt.memcpy(pointer, a.nbytes, a.ctypes.data, a.nbytes, 1))
        check(acl.mdl.execute(model, input_set, output_set))
        check(acl.rt.memcpy(output.ctypes.data, output.nbytes, result, output.nbytes, 2))
        return output

    return run


def peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main(contender: str, path: str, inputs: str, output: str, threads: str) -> None:
    load = with_hostcann if contender == "hostcann" else with_onnxruntime
    run = load(path, dict(np.load(inputs)), int(threads))
    np.save(output, run())
    for _ in sys.stdin:
        times = []
        for _ in range(WARM_RUNS + TIMED_RUNS):
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        print(statistics.median(times[WARM_RUNS:]) * 1000, peak_megabytes(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
