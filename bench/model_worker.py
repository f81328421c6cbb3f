"""One contender in the model benchmark, in a process of its own.

usage: model_worker.py hostcann|onnxruntime|openvino MODEL INPUTS.npz OUTPUT.npy THREADS

It answers with a time and its peak memory: first the time from loading the model to its first
result, and then for each line on standard input the median of a round of runs.
"""

from __future__ import annotations

import importlib
import os
import statistics
import sys
import time
from typing import Any, Callable

import numpy as np

from processes import peak_mebibytes

SECONDS_IN_A_ROUND = 0.06
TO_DEVICE, TO_HOST = 1, 2


def with_onnxruntime(path: str, inputs: dict[str, Any], threads: int) -> Callable[[], Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)[0]


def with_openvino(path: str, inputs: dict[str, Any], threads: int) -> Callable[[], Any]:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(x.shape) for name, x in inputs.items()})
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_outputs=True)[0]


def with_hostcann(path: str, inputs: dict[str, Any], threads: int) -> Callable[[], Any]:
    """A run includes copying the inputs in and the outputs back."""
    os.environ["HOSTCANN_THREADS"] = str(threads)
    import acl

    def check(code: int) -> None:
        if code:
            raise RuntimeError(acl.get_recent_err_msg())

    def make_dataset(arrays: list[Any]) -> tuple[int, list[int]]:
        dataset = acl.mdl.create_dataset()
        pointers = [acl.rt.malloc(a.nbytes, 0)[0] for a in arrays]
        for pointer, a in zip(pointers, arrays):
            check(acl.mdl.add_dataset_buffer(dataset, acl.create_data_buffer(pointer, a.nbytes))[1])
        return dataset, pointers

    check(acl.init() or acl.rt.set_device(0))
    model, code = acl.mdl.load_from_file(path)
    desc = acl.mdl.create_desc()
    check(code or acl.mdl.get_desc(desc, model))
    indices = range(acl.mdl.get_num_outputs(desc))
    outputs = [np.empty(acl.mdl.get_output_dims(desc, i)[0]["dims"], np.float32) for i in indices]
    input_set, input_pointers = make_dataset(list(inputs.values()))
    output_set, output_pointers = make_dataset(outputs)

    def run() -> Any:
        for pointer, a in zip(input_pointers, inputs.values()):
            check(acl.rt.memcpy(pointer, a.nbytes, a.ctypes.data, a.nbytes, TO_DEVICE))
        check(acl.mdl.execute(model, input_set, output_set))
        for pointer, a in zip(output_pointers, outputs):
            check(acl.rt.memcpy(a.ctypes.data, a.nbytes, pointer, a.nbytes, TO_HOST))
        return outputs[0]

    return run


def time_of(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main(contender: str, path: str, inputs: str, output: str, threads: str) -> None:
    load = {"hostcann": with_hostcann, "onnxruntime": with_onnxruntime, "openvino": with_openvino}
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # it would call home
    importlib.import_module("acl" if contender == "hostcann" else contender)
    arrays = dict(np.load(inputs))

    start = time.perf_counter()
    run = load[contender](path, arrays, int(threads))
    first = run()
    times = [time.perf_counter() - start]
    np.save(output, first)

    while True:
        print(statistics.median(times) * 1000, peak_mebibytes(), flush=True)
        if not sys.stdin.readline():
            return
        times = [time_of(run)]
        if times[0] < SECONDS_IN_A_ROUND:
            times = []  # that run was brief enough to be spent on warming the caches
        while sum(times) < SECONDS_IN_A_ROUND:
            times.append(time_of(run))


if __name__ == "__main__":
    main(*sys.argv[1:])
