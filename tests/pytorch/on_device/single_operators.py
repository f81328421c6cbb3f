"""What torch_npu sends to aclopCompileAndExecute, and the recurrent layers that go either way."""

import copy

import pytest
import torch
import torch_npu
from torch import nn
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

from support.on_npu import relative_error

TOLERANCES = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}
STACKS = [
    {},
    dict(num_layers=2),
    dict(num_layers=2, bidirectional=True, batch_first=True, bias=False),
]


def results_and_gradients(module, x):
    x = x.clone().requires_grad_()
    results, noise = tree_leaves(module(x)), torch.Generator().manual_seed(1)
    weights = [torch.randn(y.shape, generator=noise).to(y) for y in results]
    return results, torch.autograd.grad(results, [x, *module.parameters()], weights)


def assert_trains_alike(module, x, dtype=torch.float32):
    """The CPU computes in float32, from the same rounded values."""
    on_npu = results_and_gradients(copy.deepcopy(module).to("npu", dtype), x.to("npu", dtype))
    on_cpu = results_and_gradients(module.to(dtype).float(), x.to(dtype).float())
    for actual, expected in zip(tree_leaves(on_npu), tree_leaves(on_cpu), strict=True):
        assert relative_error([actual], [expected]) < TOLERANCES[dtype]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("settings", STACKS, ids=lambda settings: "-".join(settings))
@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU, nn.RNN])
def test_a_recurrent_layer(layer, settings, dtype):
    assert_trains_alike(layer(10, 24, **settings), torch.randn(7, 5, 10), dtype)


class TwoSteps(nn.Sequential):
    def forward(self, x):
        (cell,) = self
        return cell(x, cell(x))


@pytest.mark.parametrize("cell", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_a_cell(cell):
    assert_trains_alike(TwoSteps(cell(10, 24)), torch.randn(5, 10))


@pytest.mark.parametrize("settings", [{}, dict(num_layers=2), dict(bidirectional=True)], ids=str)
@torch.no_grad()
def test_packed_sequences(settings):
    lstm, x = nn.LSTM(10, 24, **settings).eval(), torch.randn(7, 5, 10)

    def run(device):
        y, states = lstm.to(device)(
            nn.utils.rnn.pack_padded_sequence(x.to(device), [7, 6, 4, 4, 1])
        )
        return nn.utils.rnn.pad_packed_sequence(y)[0], states

    assert_close(run("npu"), run("cpu"), check_device=False)


@pytest.mark.parametrize("p", [0.5, -2, 4])
def test_a_norm_of_an_unusual_order(p):
    x = torch.randn(4, 5)
    assert_close(x.npu().norm(p, 1).cpu(), x.norm(p, 1))


def test_a_small_network_with_jit_compile():
    layers = nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(64, 5), nn.Tanh()
    torch_npu.npu.set_compile_mode(jit_compile=True)
    try:
        assert_trains_alike(nn.Sequential(*layers), torch.randn(2, 3, 8, 8))
    finally:
        torch_npu.npu.set_compile_mode(jit_compile=False)
