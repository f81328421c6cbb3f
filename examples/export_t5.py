"""Writes the encoder of t5-small as t5.onnx, and one sentence as ids.npy and mask.npy.

It needs torch, transformers and onnx, and downloads 240 MB the first time.
"""

import warnings

import numpy as np
import torch
from transformers import AutoTokenizer, T5EncoderModel

NAME = "google-t5/t5-small"
SENTENCE = "translate English to German: The house is wonderful."


def main() -> None:
    tokens = AutoTokenizer.from_pretrained(NAME)(SENTENCE, return_tensors="pt")
    np.save("ids.npy", tokens.input_ids.numpy())
    np.save("mask.npy", tokens.attention_mask.numpy())

    warnings.simplefilter("ignore")  # the tracer warns of every size that it takes as fixed
    torch.onnx.export(
        T5EncoderModel.from_pretrained(NAME, attn_implementation="eager").eval(),
        (tokens.input_ids, tokens.attention_mask),
        "t5.onnx",
        input_names=["input_ids", "attention_mask"],
        output_names=["hidden"],
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
