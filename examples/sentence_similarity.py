"""Compares sentences with MiniLM, converted by atc and run through acl.

pip install numpy huggingface_hub 'tokenizers<1'
python sentence_similarity.py "A cat sleeps." "The kitten is napping." "Taxes are due."
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import acl

MODEL = "Xenova/all-MiniLM-L6-v2"
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
TOKENS, WIDTH = 128, 384
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2


def check(result: Any) -> Any:
    """Raises on a failure code, and gives the output that came with it."""
    *outputs, code = result if isinstance(result, tuple) else (None, result)
    if code:
        raise RuntimeError(acl.get_recent_err_msg())
    return outputs[0]


def load_model(batch: int = 1, tokens: int = TOKENS) -> int:
    with tempfile.TemporaryDirectory() as folder:
        flags = {
            "framework": 5,
            "model": hf_hub_download(MODEL, "onnx/model.onnx"),
            "output": f"{folder}/minilm",
            "soc_version": "Ascend910B3",
            "precision_mode": "must_keep_origin_dtype",  # its mask would overflow float16
            "input_shape": ";".join(f"{name}:{batch},{tokens}" for name in INPUTS),
        }
        subprocess.run(["atc", *(f"--{k}={v}" for k, v in flags.items())], check=True)
        return int(check(acl.mdl.load_from_file(f"{folder}/minilm.om")))


def make_dataset(sizes: list[int]) -> tuple[int, list[int]]:
    dataset = acl.mdl.create_dataset()
    pointers = [check(acl.rt.malloc(size, 0)) for size in sizes]
    for pointer, size in zip(pointers, sizes):
        check(acl.mdl.add_dataset_buffer(dataset, acl.create_data_buffer(pointer, size)))
    return dataset, pointers


def destroy_dataset(dataset: int) -> None:
    for index in range(acl.mdl.get_dataset_num_buffers(dataset)):
        buffer = acl.mdl.get_dataset_buffer(dataset, index)
        check(acl.rt.free(acl.get_data_buffer_addr(buffer)))
        check(acl.destroy_data_buffer(buffer))
    check(acl.mdl.destroy_dataset(dataset))


def main(sentences: list[str]) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding(length=TOKENS)
    tokenizer.enable_truncation(TOKENS)
    check(acl.init())
    check(acl.rt.set_device(0))
    model = load_model()
    hidden = np.empty((TOKENS, WIDTH), np.float32)
    inputs, input_pointers = make_dataset([TOKENS * 8] * len(INPUTS))
    outputs, (result,) = make_dataset([hidden.nbytes])

    embeddings = []
    for tokens in map(tokenizer.encode, sentences):
        rows = np.array([tokens.ids, tokens.attention_mask, tokens.type_ids], np.int64)
        for pointer, row in zip(input_pointers, rows):
            source = acl.util.numpy_to_ptr(row)
            check(acl.rt.memcpy(pointer, row.nbytes, source, row.nbytes, HOST_TO_DEVICE))
        check(acl.mdl.execute(model, inputs, outputs))
        target = acl.util.numpy_to_ptr(hidden)
        check(acl.rt.memcpy(target, hidden.nbytes, result, hidden.nbytes, DEVICE_TO_HOST))
        mean = hidden[rows[1] == 1].mean(axis=0)
        embeddings.append(mean / np.linalg.norm(mean))

    for sentence, embedding in zip(sentences, embeddings):
        print(f"{embedding @ embeddings[0]:6.3f}  {sentence}")
    destroy_dataset(inputs)
    destroy_dataset(outputs)
    check(acl.mdl.unload(model))
    check(acl.rt.reset_device(0))
    check(acl.finalize())


if __name__ == "__main__":
    main(sys.argv[1:] or ["A cat sleeps.", "The kitten is napping.", "Taxes are due."])
