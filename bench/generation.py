"""Greedy generation with a 4-bit language model, beside ONNX Runtime. The two take turns, token by
token, and each follows its own choices. Every token has a shape that the model has not yet seen."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

import language_model
from processes import header, ratio, row

QUESTION = "Explain in a few sentences why the sky is blue, and why sunsets are red."
PROMPT = f"<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
TOKENS = 64
TO_DEVICE, TO_HOST = 1, 2
FLOAT, INT64, ND = 0, 9, 2


class Peer:
    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Or its threads would take a core during our turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.names = [port.name for port in self.session.get_inputs()]
        self.cache = [np.empty(language_model.cache_shape(0), np.float32)] * (len(self.names) - 2)

    def step(self, ids: Any, mask: Any) -> Any:
        logits, *self.cache = self.session.run(
            None, dict(zip(self.names, [ids, mask, *self.cache]))
        )
        return logits[0, -1]


class Ours:
    """Two pairs of datasets take turns, so that one step's cache is the next one's past."""

    def __init__(self, path: Path, longest: int) -> None:
        import acl

        self.acl = acl
        command = ["atc", "--framework=5", "--soc_version=Ascend910B3", "--free_shapes=true"]
        command += [f"--model={path}", f"--output={path.with_suffix('')}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        self.model = self.checked(
            acl.mdl.load_from_file(next(path.parent.glob(f"{path.stem}_*.om")))
        )

        settings, self.shape = language_model.config(), language_model.cache_shape(0)
        self.logits = np.empty(settings["vocab_size"], np.float32)
        cached = range(2 * settings["num_hidden_layers"])
        size = 4 * int(np.prod(language_model.cache_shape(longest)))
        caches = [[self.allocate(size) for _ in cached] for _ in range(2)]
        self.tokens = [self.allocate(8 * longest) for _ in range(2)]
        self.scores = self.allocate(longest * self.logits.nbytes)
        self.turns = [
            (self.dataset([*self.tokens, *past]), self.dataset([self.scores, *present]))
            for past, present in (caches, caches[::-1])
        ]

    def checked(self, result: Any) -> Any:
        value, code = result if isinstance(result, tuple) else (None, result)
        if code:
            raise RuntimeError(self.acl.get_recent_err_msg())
        return value

    def allocate(self, size: int) -> tuple[int, int]:
        return self.checked(self.acl.rt.malloc(size, 0)), size

    def dataset(self, buffers: list[tuple[int, int]]) -> int:
        dataset = int(self.acl.mdl.create_dataset())
        for buffer in buffers:
            self.checked(
                self.acl.mdl.add_dataset_buffer(dataset, self.acl.create_data_buffer(*buffer))
            )
        return dataset

    def describe(self, dataset: int, indices: range, dtype: int, shape: Any) -> None:
        description = self.acl.create_tensor_desc(dtype, list(shape), ND)
        for index in indices:
            self.checked(self.acl.mdl.set_dataset_tensor_desc(dataset, description, index))
        self.acl.destroy_tensor_desc(description)

    def step(self, ids: Any, mask: Any) -> Any:
        acl, (inputs, outputs) = self.acl, self.turns[0]
        for index, ((address, size), x) in enumerate(zip(self.tokens, (ids, mask))):
            self.checked(acl.rt.memcpy(address, size, x.ctypes.data, x.nbytes, TO_DEVICE))
            self.describe(inputs, range(index, index + 1), INT64, x.shape)
        self.describe(inputs, range(2, acl.mdl.get_dataset_num_buffers(inputs)), FLOAT, self.shape)
        self.checked(acl.mdl.execute(self.model, inputs, outputs))

        size = self.logits.nbytes
        last = self.scores[0] + (ids.size - 1) * size
        self.checked(acl.rt.memcpy(self.logits.ctypes.data, size, last, size, TO_HOST))
        self.shape[2] = mask.size
        self.turns.reverse()
        return self.logits


def race(path: Path, threads: int) -> list[Any]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(language_model.SOURCE, "tokenizer.json"))
    prompt = tokenizer.encode(PROMPT).ids
    runtimes: list[Ours | Peer] = [Ours(path, len(prompt) + TOKENS), Peer(path, threads)]
    texts = [list(prompt) for _ in runtimes]
    times: list[list[float]] = [[] for _ in runtimes]
    for step in range(TOKENS):
        for runtime, text, taken in zip(runtimes, texts, times):
            ids, mask = np.array([text[-1:] if step else text]), np.ones((1, len(text)), np.int64)
            start = time.perf_counter()
            text.append(int(runtime.step(ids, mask).argmax()))
            taken.append(1000 * (time.perf_counter() - start))

    print(repr(tokenizer.decode(texts[0][len(prompt) :])), file=sys.stderr)
    agreements = [a == b for a, b in zip(*texts)]
    same = [*agreements, False].index(False) - len(prompt)
    ours, theirs = (taken[1:] for taken in times)
    medians = (f"{statistics.median(taken):.2f}" for taken in (ours, theirs))
    prompts = (f"{taken[0]:.0f}" for taken in times)
    return [f"{same} of {TOKENS}", *medians, ratio(ours, theirs), *prompts]


def run_races(threads: int) -> None:
    import acl

    if acl.init() or acl.rt.set_device(0):
        raise RuntimeError(acl.get_recent_err_msg())
    for level in 0, 4:
        row(level, threads, *race(language_model.quantised(level), threads))


def main() -> None:
    speeds = "Our token, ms", "ONNX Runtime's", "Ratio (quartiles)"
    header("Accuracy level", "Threads", "Same tokens", *speeds, "Our prompt, ms", "ONNX Runtime's")
    for threads in "12":  # a process keeps the number that it started with
        environment = {**os.environ, "HOSTCANN_THREADS": threads}
        subprocess.run([sys.executable, __file__], env=environment, check=True)


if __name__ == "__main__":
    run_races(int(os.environ["HOSTCANN_THREADS"]))
