import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from support.harness import ROOT, assert_agree, convert, execute, loaded, reference, run_om

pytestmark = pytest.mark.plain_build
MINILM = "Xenova/all-MiniLM-L6-v2"


def test_minilm_agrees_with_onnx_runtime(tmp_path):
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_padding(length=128)
    tokens = tokenizer.encode("The quick brown fox jumps over the lazy dog. " * 6)
    inputs = [np.array([row]) for row in (tokens.ids, tokens.attention_mask, tokens.type_ids)]
    path = hf_hub_download(MINILM, "onnx/model.onnx")
    shapes = "--input_shape=input_ids:1,128;attention_mask:1,128;token_type_ids:1,128"
    single = run_om(convert(path, tmp_path, shapes), inputs)
    assert_agree(single, reference(path, inputs))
    spread = run_om(convert(path, tmp_path, shapes, "--enable_single_stream=false"), inputs)
    np.testing.assert_array_equal(spread[0], single[0])


def test_minilm_with_free_batch_and_length(tmp_path):
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_padding()
    path = hf_hub_download(MINILM, "onnx/model.onnx")
    shapes = "--input_shape=input_ids:-1,-1;attention_mask:-1,-1;token_type_ids:-1,-1"
    with loaded(convert(path, tmp_path, shapes)) as model:
        for texts in (
            ["A dog runs."],
            ["Yes.", "The quick brown fox jumps over the lazy dog.", "No"],
        ):
            rows = [(t.ids, t.attention_mask, t.type_ids) for t in tokenizer.encode_batch(texts)]
            inputs = list(np.array(rows).swapaxes(0, 1))
            assert_agree(execute(model, inputs), reference(path, inputs))


def test_the_similarity_example():
    command = [sys.executable, ROOT / "examples/sentence_similarity.py"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    same, related, unrelated = (float(line.split()[0]) for line in lines[-3:])
    assert same == 1 and related > 0.5 and unrelated < 0.2
