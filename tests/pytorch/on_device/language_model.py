"""A pretrained language model generates, and is fine-tuned by transformers' Trainer."""

import pytest
import torch
import transformers

from support.on_npu import relative_error

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(NAME)


def load():
    return transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)


def test_it_generates_what_the_cpu_does(tokenizer):
    chat = [{"role": "user", "content": "What is the capital of France?"}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    model, texts = load(), []
    for device in "cpu", "npu":
        tokens = model.to(device).generate(**prompt.to(device), max_new_tokens=24, do_sample=False)
        texts.append(tokenizer.decode(tokens[0]))
    assert texts[1] == texts[0] and "Paris" in texts[0]


def test_trainer_saves_and_resumes(tokenizer, tmp_path):
    examples = [tokenizer(f"The harbour of Zembla has {count} red cranes.") for count in range(8)]

    def fine_tune(checkpoint=None):
        options = transformers.TrainingArguments(
            tmp_path,
            max_steps=4,
            per_device_train_batch_size=2,
            learning_rate=1e-4,
            logging_steps=1,
            save_steps=3,
            report_to="none",
        )
        collate = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
        trainer = transformers.Trainer(load(), options, collate, examples)
        trainer.train(checkpoint)
        assert trainer.model.device.type == "npu"
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        return losses, [p.detach().cpu() for p in trainer.model.model.layers[0].parameters()]

    losses, weights = fine_tune()
    assert losses[-1] < losses[0] - 1
    resumed_losses, resumed_weights = fine_tune(str(tmp_path / "checkpoint-3"))
    assert resumed_losses == pytest.approx(losses, rel=1e-5)
    assert relative_error(resumed_weights, weights) < 1e-7
