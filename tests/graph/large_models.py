"""Optimum's exports against ONNX Runtime. These are too large for the default run, so name this
file to run them. docs/onnx.md says what the folder $EXPORTS must hold."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor

from support.harness import assert_agree, convert, execute, loaded

EXPORTS = Path(os.environ["EXPORTS"])


class Pair:
    """A model on both runtimes, with every dimension that it leaves open free."""

    def __init__(self, path, folder):
        self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        self.names = [port.name for port in self.session.get_inputs()]
        shapes = [
            ",".join(str(d) if isinstance(d, int) else "-1" for d in port.shape)
            for port in self.session.get_inputs()
        ]
        self.om = convert(
            path, folder, "--input_shape=" + ";".join(map(":".join, zip(self.names, shapes)))
        )
        self.error = 0.0

    def run(self, model, feed):
        """Gives our outputs, by name."""
        actual = execute(model, [feed[name] for name in self.names])
        expected = self.session.run(None, {name: feed[name] for name in self.names})
        assert_agree(actual, expected)
        self.error = max(
            self.error, float(abs(actual[0] - expected[0]).max() / abs(expected[0]).max())
        )
        return {port.name: y for port, y in zip(self.session.get_outputs(), actual)}


def run_once(path, folder, feed):
    pair = Pair(path, folder)
    with loaded(pair.om) as model:
        outputs = pair.run(model, feed)
    print(f"{path}: error {pair.error:.1e}")
    return outputs


def generate(pair, feed, tokens, count):
    """Greedily, feeding our own cache back."""
    known = 0
    with loaded(pair.om) as model:
        for _ in range(count):
            positions = np.arange(known, len(tokens))
            feed.update(
                input_ids=np.array([tokens[known:]]),
                position_ids=positions[None],
                cache_position=positions,
            )
            feed.update(
                attention_mask=np.ones((1, len(tokens)), np.int64),
                use_cache_branch=np.array([known > 0]),
            )
            outputs = pair.run(model, feed)
            feed.update(
                {
                    name.replace("present", "past_key_values"): y
                    for name, y in outputs.items()
                    if y.size
                }
            )
            known = len(tokens)
            tokens.append(int(outputs["logits"][0, -1].argmax()))
    print(f"error {pair.error:.1e}")
    return tokens


def test_vit(tmp_path):
    picture = np.load(EXPORTS / "picture.npy").transpose(2, 0, 1)[None] / 127.5 - 1
    outputs = run_once(EXPORTS / "vit/model.onnx", tmp_path, {"pixel_values": np.float32(picture)})
    print("class", outputs["logits"].argmax())


def test_distilgpt2_with_a_cache(tmp_path):
    tokenizer = Tokenizer.from_file(str(EXPORTS / "gpt2/tokenizer.json"))
    pair = Pair(EXPORTS / "gpt2/model.onnx", tmp_path)
    feed = dict.fromkeys(pair.names, np.zeros((1, 12, 0, 64), np.float32))
    print(
        tokenizer.decode(
            generate(pair, feed, tokenizer.encode("The history of computing began").ids, 32)
        )
    )


@pytest.mark.parametrize("decoder", ["decoder_model", "decoder_model_merged"])
def test_whisper(tmp_path, decoder):
    folder = EXPORTS / "whisper"
    features = WhisperFeatureExtractor.from_pretrained(folder)(
        np.load(EXPORTS / "speech.npy"), sampling_rate=16000
    )
    (states,) = run_once(
        folder / "encoder_model.onnx",
        tmp_path,
        {"input_features": np.float32(features.input_features)},
    ).values()
    prompt = [50258, 50259, 50359, 50363]  # English, transcribed, without timestamps
    if decoder == "decoder_model":
        run_once(
            folder / f"{decoder}.onnx",
            tmp_path,
            {"input_ids": np.array([prompt]), "encoder_hidden_states": states},
        )
        return
    pair = Pair(folder / f"{decoder}.onnx", tmp_path)
    feed = {
        **dict.fromkeys(pair.names, np.zeros((1, 6, 0, 64), np.float32)),
        "encoder_hidden_states": states,
    }
    print(
        Tokenizer.from_file(str(folder / "tokenizer.json")).decode(generate(pair, feed, prompt, 10))
    )
