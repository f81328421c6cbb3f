"""Seven kinds of model infer and train as they do on the CPU."""

import copy

import diffusers
import pytest
import torch
import torch_npu
import transformers

from support.on_npu import assert_same_step, first_output, loss_of, relative_error, to_device

SMALL = dict(hidden_size=64, intermediate_size=128, num_hidden_layers=2, num_attention_heads=4)
NO_DROPOUT = dict(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)


def text(is_padded):
    tokens = torch.randint(1, 100, (2, 24))
    mask = torch.ones_like(tokens)
    if is_padded:
        mask[1, 17:] = 0
    return dict(input_ids=tokens, attention_mask=mask, labels=tokens.masked_fill(mask == 0, -100))


def resnet18():
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], num_labels=10
    )
    inputs = dict(pixel_values=torch.randn(2, 3, 64, 64), labels=torch.tensor([3, 7]))
    return transformers.ResNetForImageClassification(config), inputs


def gpt2():
    no_dropout = dict(resid_pdrop=0.0, embd_pdrop=0.0, attn_pdrop=0.0)
    config = transformers.GPT2Config(vocab_size=100, n_embd=64, n_layer=2, n_head=4, **no_dropout)
    return transformers.GPT2LMHeadModel(config), text(is_padded=True)


def llama():
    config = transformers.LlamaConfig(vocab_size=100, num_key_value_heads=2, **SMALL)
    return transformers.LlamaForCausalLM(config), text(is_padded=False)


def bert():
    config = transformers.BertConfig(vocab_size=100, **SMALL, **NO_DROPOUT)
    return transformers.BertForMaskedLM(config), text(is_padded=True)


def vit():
    config = transformers.ViTConfig(image_size=32, patch_size=8, num_labels=10, **SMALL)
    inputs = dict(pixel_values=torch.randn(2, 3, 32, 32), labels=torch.tensor([3, 7]))
    return transformers.ViTForImageClassification(config), inputs


def unet():
    model = diffusers.UNet2DConditionModel(
        block_out_channels=(32, 64),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=32,
    )
    sample, context = torch.randn(2, 4, 16, 16), torch.randn(2, 5, 32)
    return model, dict(
        sample=sample, timestep=torch.tensor([10, 50]), encoder_hidden_states=context
    )


def lstm():
    return torch.nn.LSTM(16, 32, num_layers=2), dict(input=torch.randn(9, 3, 16))


@pytest.fixture(autouse=True)
def geglu_on_the_cpu_too(monkeypatch):
    """Where torch_npu is installed, diffusers calls this whatever the device."""
    on_npu = torch_npu.npu_geglu

    def geglu(x, dim, approximate):
        if x.is_npu:
            return on_npu(x, dim=dim, approximate=approximate)
        value, gate = x.chunk(2, dim)
        return [value * torch.nn.functional.gelu(gate, approximate=("none", "tanh")[approximate])]

    monkeypatch.setattr(torch_npu, "npu_geglu", geglu)


@pytest.fixture(params=[resnet18, gpt2, llama, bert, vit, unet, lstm], ids=lambda f: f.__name__)
def workload(request):
    torch.manual_seed(0)
    return request.param()


def train(model, inputs, device, dtype=None):
    """Gives the losses of three steps."""
    model, inputs = copy.deepcopy(model).to(device), to_device(inputs, device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    scaler = torch.amp.GradScaler(device, init_scale=256, enabled=dtype is not None)
    losses = []
    for _ in range(3):
        with torch.autocast(device, dtype, enabled=dtype is not None):
            loss = loss_of(first_output(model, inputs))
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


@torch.inference_mode()
def test_inference(workload):
    model, inputs = workload
    inputs.pop("labels", None)
    expected = first_output(model.eval(), inputs)
    actual = first_output(model.to("npu"), to_device(inputs, "npu"))
    assert relative_error([actual], [expected]) < 1e-4


def test_gradients(workload):
    assert_same_step(*workload)


def test_training(workload):
    expected = train(*workload, "cpu")
    progress = expected[0] - expected[-1]
    assert progress > 0
    assert train(*workload, "npu") == pytest.approx(expected, abs=progress / 100)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_mixed_precision(workload, dtype):
    expected, actual = train(*workload, "cpu"), train(*workload, "npu", dtype)
    assert actual[0] == pytest.approx(expected[0], rel=0.05)
    assert actual[0] - actual[-1] == pytest.approx(expected[0] - expected[-1], rel=0.2)


def test_the_scaler_skips_a_step_that_overflows():
    weight = torch.nn.Parameter(torch.ones(4, 4, device="npu"))
    optimizer = torch.optim.SGD([weight], lr=1)
    scaler = torch.amp.GradScaler("npu", init_scale=2.0**20)
    with torch.autocast("npu", torch.float16):
        loss = (weight @ weight).sum()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    assert scaler.get_scale() == 2.0**19 and weight.eq(1).all()
