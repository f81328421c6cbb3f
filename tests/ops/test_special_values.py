"""An optimisation may change rounding and nothing else: NaN and infinity go where the graph sends
them, and integers stay exact."""

import numpy as np
import pytest
import torch

from hostcann import backend
from support.harness import Net, reference

NOT_FINITE = np.inf, -np.inf, np.nan


def run(net, output, **flags):
    return backend.prepare(net.model(output), **flags).run(net.inputs)[0]


def assert_close(actual, expected):
    """NaN and the infinities must be in the same places."""
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def check(net, output):
    result = run(net, output)
    assert_close(result, reference(net.model(output), net.inputs)[0])
    return result


# ---- Attention ----


@pytest.mark.parametrize("keys", [8, 600])
@pytest.mark.parametrize("is_guarded", [False, True])
def test_a_guard_is_kept_and_a_missing_one_is_not_supplied(is_guarded, keys):
    net = Net()
    q, k, v = net.input(1, 2, 8, 16), net.input(1, 2, 16, keys), net.input(1, 2, keys, 16)
    mask = np.zeros((8, keys), np.float32)
    mask[3] = -np.inf
    mask[4, :-1] = -np.inf
    net.inputs[0][:, :, 1, 0], net.inputs[0][:, :, 6, 0] = np.inf, np.nan
    weights = net.Softmax(net.Add(net.MatMul(q, k), net.given(mask)))
    if is_guarded:
        weights = net.Where(net.IsNaN(weights), 0.0, weights)

    result = check(net, net.MatMul(weights, v))
    np.testing.assert_array_equal(result[:, :, [1, 3, 6]], 0 if is_guarded else np.nan)
    assert np.isfinite(result[:, :, [0, 2, 4, 5, 7]]).all()


# ---- Fused activations ----

LAYERS = {
    "1-D": ("Conv", (1, 4, 9), (4, 4, 1), {}),
    "2-D": ("Conv", (1, 4, 5, 5), (20, 4, 1, 1), {}),
    "winograd": ("Conv", (1, 16, 16, 16), (16, 16, 3, 3), {}),
    "grouped": ("Conv", (1, 4, 5, 5), (4, 2, 1, 1), {"group": 2}),
    "depthwise": ("Conv", (1, 20, 5, 5), (20, 1, 3, 3), {"group": 20}),
    "transposed": ("ConvTranspose", (1, 4, 5, 5), (4, 4, 2, 2), {}),
    "one row": ("MatMul", (1, 40), (40, 300), {}),
    "tiny": ("MatMul", (2, 3), (3, 2), {}),
    "batched": ("MatMul", (2, 300, 8), (2, 8, 300), {}),
}


@pytest.mark.parametrize("activation", "Relu Clip LeakyRelu Sigmoid Tanh Gelu".split())
@pytest.mark.parametrize("layer", LAYERS)
def test_a_fused_activation_passes_on_what_is_not_finite(layer, activation):
    op, shape, weights, attributes = LAYERS[layer]
    net = Net(opset=20)
    y = getattr(net, op)(net.input(*shape), net.normal(*weights) / 4, **attributes)
    y = getattr(net, activation)(y, *[0.0, 6.0] if activation == "Clip" else [])
    for odd in NOT_FINITE:
        net.inputs[0].flat[0] = odd
        result = check(net, y)
    assert np.isnan(result.flat[0])


# ---- Convolutions ----


@pytest.mark.parametrize("odd", [*NOT_FINITE, 1e8, 1e37])
@pytest.mark.parametrize("side", [14, 40])
def test_winograd_changes_only_the_outputs_that_read_a_pixel(side, odd):
    net = Net()
    weights = (np.abs(net.normal(32, 32, 3, 3)) + np.float32(0.1)) / 16
    y = net.Conv(net.input(1, 32, side, side), weights, pads=[1] * 4)
    direct = run(net, y, disable_optimizations="winograd")
    assert not np.array_equal(run(net, y), direct), "Winograd's method was not used"

    for row, column in (0, 0), (7, 4), (10, 10), (side - 1, 3):
        net.inputs[0][0, 5, row, column] = odd
    assert np.isclose(check(net, y), direct, atol=1e-4).sum() == 32 * (side**2 - 4 - 9 - 9 - 6)


def convolve_by_taps(x, weights, groups, is_transposed):
    """With a stride of 2 and padding of 1, which in a transposed one adds no terms."""
    x, weights = torch.tensor(x), torch.tensor(weights)
    ins = x.shape[1] // groups
    x = x.unflatten(1, (groups, ins))[:, :, :, None]
    if is_transposed:
        weights = weights.unflatten(0, (groups, ins))
        y = torch.zeros(1, groups, weights.shape[2], 2 * x.shape[-1] + 1)
        for tap in range(3):
            y[..., tap : tap + 2 * x.shape[-1] : 2] += (x * weights[..., tap, None]).sum(2)
        return y[..., 1:-1].flatten(1, 2).numpy()

    weights = weights.unflatten(0, (groups, -1)).transpose(1, 2)
    windows = torch.nn.functional.pad(x, (1, 1)).unfold(-1, 3, 2)
    return (windows * weights[..., None, :]).sum((2, -1)).flatten(1, 2).numpy()


@pytest.mark.parametrize("off", ["reuse", "kernels", "packing"])
@pytest.mark.parametrize("groups", [1, 2, 20])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_an_infinite_weight_reaches_only_its_own_terms(is_transposed, groups, off):
    net = Net()
    x, weights = net.input(1, 20, 9), net.normal(20, 20 // groups, 3)
    weights[3, 0, 0], weights[17, 0, 2] = np.inf, -np.inf
    layer = net.ConvTranspose if is_transposed else net.Conv
    y = net.Relu(layer(x, weights, group=groups, strides=[2], pads=[1, 1]))

    expected = np.maximum(convolve_by_taps(net.inputs[0], weights, groups, is_transposed), 0)
    assert np.isinf(expected).any() and np.isfinite(expected).any()
    assert_close(run(net, y, disable_optimizations=off), expected)


@pytest.mark.parametrize("channels", [3, 16, 64, 240, 512])
@pytest.mark.parametrize("is_extreme", [False, True])
def test_an_integer_convolution_is_exact(channels, is_extreme):
    net = Net()
    x = net.random.integers(250 if is_extreme else 0, 256, (1, channels, 16, 16), np.uint8)
    weights = net.random.integers(-128, -120 if is_extreme else 128, (16, channels, 3, 3), np.int8)
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.int64), (3, 3), (2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows, weights.astype(np.int64))
    np.testing.assert_array_equal(run(net, net.ConvInteger(net.given(x), weights)), expected)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_a_float64_convolution_keeps_its_precision(op):
    net = Net()
    x, weights = (net.random.standard_normal(shape) for shape in [(1, 6, 9, 8), (6, 6, 3, 3)])
    peer = torch.conv2d if op == "Conv" else torch.conv_transpose2d
    expected = peer(torch.tensor(x), torch.tensor(weights)).numpy()
    result = run(net, getattr(net, op)(net.given(x), weights))
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-12)


# ---- Folding and fusing ----


@pytest.mark.parametrize(
    ("x", "weight", "bias", "scale"),
    [
        (0, 1e30, 1, 1e30),  # the folded weight would overflow
        (-1e20, 1, 1e20, 1e20),  # the folded bias would
        (np.inf, 1e-30, 0, 1e-30),  # the folded weight would be 0
        (0, 1, 1, np.inf),
    ],
)
def test_a_scale_is_not_folded_if_that_would_make_a_nan(x, weight, bias, scale):
    net = Net()
    x, weight, bias, scale = (np.float32(number) for number in (x, weight, bias, scale))
    y = net.Conv(net.given(np.full((1, 1, 4), x)), np.full((2, 1, 1), weight), np.full(2, bias))
    result = run(net, net.Mul(y, np.full((2, 1), scale)))
    np.testing.assert_array_equal(result, (x * weight + bias) * scale)


def half(*values):
    return np.array(values, np.float16)


@pytest.mark.parametrize(
    ("follow", "expected"),
    [
        (lambda net, y: net.Mul(y, half(0.25)), [np.inf, -np.inf]),
        (lambda net, y: net.Add(y, half(-60000, 60000)), [np.inf, -np.inf]),
        (lambda net, y: net.Add(y, net.given(half([-60000, 60000]))), [np.inf, -np.inf]),
        (lambda net, y: net.LeakyRelu(y, alpha=0.1), [np.inf, -np.inf]),
        (lambda net, y: net.Mul(y, net.Sigmoid(y)), [np.inf, np.nan]),
        (lambda net, y: net.Gelu(y), [np.inf, np.nan]),
        (lambda net, y: net.Relu(y), [np.inf, 0]),
        (lambda net, y: net.Tanh(y), [1, -1]),
    ],
)
def test_fusion_does_not_hide_a_float16_overflow(follow, expected):
    net = Net(opset=20)
    y = net.MatMul(net.given(half([300])), net.given(half([300, -300])))
    np.testing.assert_array_equal(run(net, follow(net, y)), [expected])


def test_a_recognised_pattern_does_not_hide_a_float16_overflow():
    net = Net()
    x = net.given(half(300, -300))
    centred = net.Sub(x, net.ReduceMean(x))
    spread = net.Sqrt(net.Add(net.ReduceMean(net.Mul(centred, centred)), half(0)))
    np.testing.assert_array_equal(run(net, net.Div(centred, spread)), [0, 0])

    net = Net()
    x = net.given(half(40000))
    twice_cdf = net.Add(net.Erf(net.Div(x, half(2**0.5))), half(1))
    np.testing.assert_array_equal(run(net, net.Mul(net.Mul(x, twice_cdf), half(0.5))), [np.inf])

    net = Net()
    normal = net.LayerNormalization(net.given(half(9, 0, 0, 0, 0)), half(*[40000] * 5))
    assert run(net, net.Add(normal, half(*[-40000] * 5)))[0] == np.inf
