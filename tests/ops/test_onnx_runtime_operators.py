"""The operators of com.microsoft, and low-bit weights, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from hostcann import UnsupportedError, backend
from support.descriptions import describe
from support.harness import (
    Net,
    Run,
    assert_agree,
    convert,
    loaded,
    ok,
    output_of,
    reference,
    run_om,
)

MS = {"domain": "com.microsoft"}


def model_of(net, *outputs):
    model = net.model(*outputs)
    model.ir_version = 10
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def check(net, *outputs):
    model = model_of(net, *outputs)
    expected = reference(model, net.inputs)
    assert_agree(backend.prepare(model).run(net.inputs), expected)

    # With a free size, the shapes come from the range rules.
    first, sizes = net.ports[0], net.inputs[0].shape
    first.type.tensor_type.ClearField("shape")
    shape = f"{first.name}:{sizes[0] - 1}~{sizes[0]}," + ",".join(map(str, sizes[1:]))
    described = describe(model_of(net, *outputs), input_shape=shape)
    for (dims, _), y in zip(described, expected, strict=True):
        assert all(dim in (-1, size) for dim, size in zip(dims, y.shape, strict=True))


def refusal(net, *outputs):
    with pytest.raises((UnsupportedError, RuntimeError)) as error:
        backend.prepare(model_of(net, *outputs)).run(net.inputs)
    return str(error.value)


def pack(codes, bits):
    """Along the last axis, from the low end of each byte."""
    count = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % count)])
    shifted = codes.reshape(*codes.shape[:-1], -1, count) << bits * np.arange(count)
    return shifted.sum(-1).astype(np.uint8)


def blocked_product(net, x, depth, columns, bits=4, size=32, zeros=None, **attributes):
    """Gives the node's result, and the weights and bias as floats."""
    blocks = -(-depth // size)
    levels = net.random.integers(0, 1 << bits, (columns, blocks, size))
    scales, bias = net.normal(columns, blocks), net.normal(columns)
    zero_points, given = np.full(scales.shape, 1 << bits - 1), ""
    if zeros == "packed":
        zero_points = net.random.integers(0, 1 << bits, scales.shape)
        given = pack(zero_points, bits)
    if zeros == "float":
        zero_points = given = np.float32(zero_points + net.normal(*scales.shape))

    attributes.update(K=depth, N=columns, bits=bits, block_size=size, **MS)
    y = net.MatMulNBits(x, pack(levels, bits), scales, given, "", bias, **attributes)
    weights = (levels - zero_points[..., None]) * np.float64(scales[..., None])
    return y, weights.reshape(columns, -1)[:, :depth].T, bias


def rounded_by_blocks(x, size):
    blocks = np.pad(x, [(0, 0), (0, -x.shape[1] % size)]).reshape(len(x), -1, size)
    top = np.abs(blocks).max(-1, keepdims=True)
    rounded = np.rint(blocks * (np.float32(127) / top)) * np.float64(top / np.float32(127))
    return rounded.reshape(len(x), -1)[:, : x.shape[1]]


def check_blocked_products(seed):
    net = Net(seed, opset=21)
    choose = net.random.choice
    outputs, expected = [], []
    for _ in range(24):
        bits, size, level = (int(choose(x)) for x in ([2, 4, 8], [16, 32, 64, 256], [0, 4]))
        rows, depth, columns = (
            int(choose(x)) for x in ([1, 3, 15, 70], [5, 96, 300], [1, 64, 150])
        )
        x, zeros = net.input(rows, depth), choose([None, "packed", "float"])
        y, weights, bias = blocked_product(
            net, x, depth, columns, bits, size, zeros, accuracy_level=level
        )
        left = rounded_by_blocks(net.inputs[-1], size) if level and bits < 8 else net.inputs[-1]
        outputs.append(y)
        expected.append(np.float32(left @ weights + bias))
    assert_agree(backend.prepare(model_of(net, *outputs)).run(net.inputs), expected)


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
def test_blocked_products_on_each_instruction_set(isa):
    script = f"import runpy; runpy.run_path({__file__!r})['check_blocked_products'](len({isa!r}))"
    output_of(script, HOSTCANN_ISA=isa)


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
def test_blocked_products_mean_what_onnx_runtimes_do(zeros):
    net = Net(opset=21)
    check(net, blocked_product(net, net.input(2, 3, 80), 80, 70, zeros=zeros)[0])


@pytest.mark.parametrize("level", [0, 4])
def test_a_row_that_is_not_finite_stays_so_and_spoils_no_other(level):
    net = Net(opset=21)
    y = blocked_product(net, net.input(4, 64), 64, 8, accuracy_level=level)[0]
    net.inputs[0][0, 40], net.inputs[0][1, 3], net.inputs[0][2] = np.nan, np.inf, 0
    (result,) = backend.prepare(model_of(net, y)).run(net.inputs)
    assert not np.isfinite(result[:2]).any() and np.isfinite(result[2:]).all()


@pytest.mark.parametrize("shape", ["2,512", "-1,512"])
@pytest.mark.parametrize("dtype", [None, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2])
def test_weights_stay_packed_in_a_file(tmp_path, dtype, shape):
    net = Net(opset=25)
    x = net.input("rows", 512)
    if dtype is None:
        y, weights, bias = blocked_product(net, x, 512, 256)
    else:
        limits, scales = ml_dtypes.iinfo(dtype), net.normal(16, 256)
        levels = net.random.integers(limits.min, limits.max + 1, (512, 256))
        zero_points = net.random.integers(limits.min, limits.max + 1, scales.shape)
        given = [zero_points.astype(dtype)] if dtype != ml_dtypes.uint4 else []
        y = net.MatMul(
            x, net.DequantizeLinear(levels.astype(dtype), scales, *given, axis=0, block_size=32)
        )
        weights = (levels - zero_points.repeat(32, 0) * len(given)) * scales.repeat(32, 0)
        bias = 0
    path = convert(model_of(net, y), tmp_path, f"--input_shape=input0:{shape}")
    assert path.stat().st_size < 0.8 * weights.size
    assert_agree(run_om(path, net.inputs), [np.float32(net.inputs[0] @ weights + bias)])


def angles(net, pairs):
    turns = net.normal(40, pairs)
    return np.cos(turns), np.sin(turns)


def group_attention(net, lengths, new, past, packed=False, more=(), **attributes):
    """`lengths` count each sequence's tokens with the new ones. There are 6 heads of 16."""
    batch = len(lengths)
    parts = [net.input(batch, new, 160), "", ""] if packed else []
    parts = parts or [net.input(batch, new, width) for width in (96, 32, 32)]
    cache = [net.input(batch, 2, past, 16) for _ in range(2)]
    counts = net.given(np.int32(lengths) - 1), net.given(np.int32(max(lengths)))
    attributes.update(num_heads=6, kv_num_heads=2, outputs=3, **MS)
    return net.GroupQueryAttention(*parts, *cache, *counts, *more, **attributes)


STEPS = {
    "prompt": ([7, 7], 7, 0),
    "token": ([9, 9], 1, 8),
    "uneven": ([9, 4], 1, 8),
    "more prompt": ([9], 4, 5),
    "fixed cache": ([6, 3], 1, 20),
}
FEATURES = {
    "plain": lambda net, *_: {},
    "packed": lambda net, *_: {"packed": True, "more": angles(net, 8), "do_rotary": 1},
    "interleaved": lambda net, *_: {
        "more": angles(net, 8),
        "do_rotary": 1,
        "rotary_interleaved": 1,
    },
    "positions": lambda net, lengths, new: {
        "more": [*angles(net, 8), net.given(np.arange(new) + np.full((len(lengths), 1), 11))],
        "do_rotary": 1,
    },
    "window": lambda net, *_: {"local_window_size": 3, "scale": 0.5},
    "cap": lambda net, *_: {"softcap": 2.0},
    "smooth": lambda net, *_: {"smooth_softmax": 1},
    "both ways": lambda net, *_: {"causal": 0},
    "bias and sinks": lambda net, lengths, new: {
        "more": ["", "", "", net.input(1, 6, new, max(lengths)), net.normal(6)]
    },
}


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("step", STEPS)
def test_group_query_attention(step, feature):
    net = Net(opset=21)
    lengths, new, past = STEPS[step]
    check(net, *group_attention(net, lengths, new, past, **FEATURES[feature](net, lengths, new)))


def test_a_decoder_in_float16_with_bounded_shapes(tmp_path):
    def build(dtype):
        net = Net(opset=21)

        def half(x):
            return np.float16(x).astype(dtype)

        x = net.given(half(net.normal(1, 2, 64)), 1, "new", 64)
        past = [net.given(half(net.normal(1, 1, 3, 16)), 1, 1, "past", 16) for _ in range(2)]
        mask = net.given(np.ones((1, 5), np.int32), 1, "all")
        last = net.Sub(net.ReduceSum(mask, [1], keepdims=0), np.int32(1))
        total = net.Cast(net.Gather(net.Shape(mask), np.array(1)), to=6)
        y = net.SkipSimplifiedLayerNormalization(x, x, half(net.normal(64)), **MS)
        levels, scales = net.random.integers(0, 256, (64, 2, 16), np.uint8), net.normal(64, 2) / 32
        y = net.MatMulNBits(y, levels, half(scales), K=64, N=64, bits=4, block_size=32, **MS)
        options = {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1, "outputs": 3, **MS}
        tables = map(half, angles(net, 8))
        outputs = net.GroupQueryAttention(y, "", "", *past, last, total, *tables, **options)
        return model_of(net, *outputs), net.inputs

    model, inputs = build(np.float16)
    shapes = "input0:1,1~4,64;input1:1,1,0~7,16;input2:1,1,0~7,16;input3:1,1~8"
    with loaded(convert(model, tmp_path, f"--input_shape={shapes}")) as id, Run(id, inputs) as run:
        assert run.sizes == [2 * 4 * 32, 2 * 8 * 16, 2 * 8 * 16]
        ok(run.execute())
        for found, expected in zip(run.results(), reference(*build(np.float32)), strict=True):
            assert found.dtype == np.float16
            np.testing.assert_allclose(found, expected, atol=5e-3 * np.abs(expected).max())


def test_a_prompt_may_be_padded():
    net = Net(opset=21)
    model = model_of(net, group_attention(net, [7, 4], 7, 0)[0])
    (found,), (expected,) = backend.prepare(model).run(net.inputs), reference(model, net.inputs)
    assert_agree([found[0], found[1, :4]], [expected[0], expected[1, :4]])


def test_heads_may_be_normalised():
    net = Net(opset=23)
    scales = net.normal(16), net.normal(16)
    model = model_of(net, *group_attention(net, [5], 1, 4, more=[""] * 7 + [*scales]))
    found = backend.prepare(model).run(net.inputs)

    for i, scale in enumerate(scales):
        heads = net.inputs[i].reshape(-1, 16)
        heads *= scale / np.sqrt((heads * heads).mean(-1, keepdims=True) + 1e-6)
    del model.graph.node[0].input[7:]
    assert_agree(found, reference(model, net.inputs))


def test_lengths_that_do_not_fit_are_refused():
    def refused(lengths, new, past, **options):
        net = Net(opset=21)
        return refusal(net, *group_attention(net, lengths, new, past, **options))

    assert "has 8 earlier tokens, and the cache has 5" in refused([9], 1, 5)
    assert "seqlens_k is -1 for sequence 1" in refused([9, 0], 1, 8)
    assert "less than the 3 new tokens" in refused([2], 3, 0)
    tables = {"more": angles(Net(), 8), "do_rotary": 1}
    assert "position 40 is outside tables of 40 rows" in refused([41], 1, 40, **tables)
    assert "a quantised cache is not" in refused([2], 1, 1, more=[""] * 5 + [1.0])


MASKS = {
    "none": lambda net: "",
    "lengths": lambda net: net.given(np.int32([7, 4])),
    "keys": lambda net: net.given(np.int32([[1] * 7, [1, 0, 1, 1, 0, 1, 1]])),
    "pairs": lambda net: net.given(np.int32(net.normal(2, 3, 7) + 2 * np.eye(1, 7) > -1)),
}


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("mask", MASKS)
def test_attention_with_a_past(mask, unidirectional):
    net = Net(opset=21)
    options = {"num_heads": 2, "unidirectional": unidirectional, **MS}
    x, bias, padding = net.input(2, 3, 16), net.input(1, 2, 3, 7), MASKS[mask](net)
    past = [net.input(2, 2, 4, 8) for _ in range(2)]
    parts = x, net.input(2, 3, 16), net.input(2, 3, 16)
    separate = net.MultiHeadAttention(
        *parts, net.normal(48), padding, bias, *past, outputs=3, **options
    )
    weights = net.normal(16, 48) / 4, net.normal(48)
    projected = net.Attention(x, *weights, padding, net.input(2, 2, 2, 4, 8), outputs=2, **options)
    check(net, *separate, *projected)


def test_attention_to_another_sequence():
    net = Net(opset=21)
    x, options = net.input(2, 3, 16), {"num_heads": 2, "scale": 0.3, **MS}
    weights = net.normal(16, 38) / 4, net.normal(38), net.given(np.int32([3, 2, 1, 0]))
    check(
        net,
        net.MultiHeadAttention(x, net.input(2, 5, 16), net.input(2, 5, 6), **options),
        net.MultiHeadAttention(x, net.input(2, 2, 5, 8), net.input(2, 2, 5, 8), **options),
        net.Attention(x, *weights, qkv_hidden_sizes=[16, 16, 6], **options),
    )


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    net = Net(opset=21)
    listed, start = net.given(net.random.integers(0, 40, (2, 3))), net.given(np.array([5]))
    flat, options = net.input(2, 3, 32), {"interleaved": interleaved, **MS}
    part = {"num_heads": 2, "rotary_embedding_dim": 8, **options}
    check(
        net,
        net.RotaryEmbedding(flat, listed, *angles(net, 4), **options),
        net.RotaryEmbedding(flat, start, *angles(net, 4), **part),
        net.RotaryEmbedding(net.input(2, 4, 3, 8), listed, *angles(net, 4), **options),
    )


def test_normalisations_and_activations():
    net = Net(opset=21)
    x, skip, (scale, shift, bias) = net.input(2, 3, 8), net.input(1, 3, 8), net.normal(3, 8)
    layer = net.SkipLayerNormalization(x, skip, scale, shift, bias, outputs=4, **MS)
    rms = net.SkipSimplifiedLayerNormalization(x, skip, scale, bias, epsilon=0.1, outputs=4, **MS)
    words, mask = net.given(np.int32([[1, 4, 2], [0, 3, 3]])), np.int32([[1, 1, 0], [1, 0, 0]])
    tables = net.normal(5, 8), net.normal(4, 8), net.normal(2, 8)
    check(
        net,
        *layer[::3],
        *rms[::3],
        net.SimplifiedLayerNormalization(x, scale),
        *net.EmbedLayerNormalization(words, mask, *tables, scale, shift, mask, outputs=3, **MS),
        net.Gelu(x, **MS),
        net.BiasGelu(x, bias, **MS),
        net.FastGelu(x, **MS),
        net.FastGelu(x, bias, **MS),
        net.QuickGelu(x, **MS),
        net.FusedMatMul(x, skip, transB=1, alpha=0.5, transBatchA=0, **MS),
    )


def test_products_of_bytes():
    net = Net(opset=21)
    weights = net.random.integers(0, 128, (8, 5), np.uint8)
    scales, zero, bias = np.abs(net.normal(5)), np.uint8(60), net.normal(5)
    x = net.input(2, 3, 8)
    levels = net.QuantizeLinear(x, 0.05, zero, **MS)
    check(
        net,
        net.DequantizeLinear(levels, 0.05, zero, **MS),
        net.DynamicQuantizeMatMul(x, weights, scales, zero, bias, **MS),
        net.MatMulIntegerToFloat(levels, weights, 0.05, scales, zero, zero, bias, **MS),
    )


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits", "axes"),
    [
        (ml_dtypes.int4, 4, (0, 1)),
        (ml_dtypes.uint4, 4, (1, 0)),
        (ml_dtypes.int4, 4, (0, 0)),
        *((np.uint8, bits, (0, 1)) for bits in (2, 4, 8)),
    ],
)
def test_gathering_blocks(dtype, bits, axes, has_zero_points):
    def codes(*shape):
        levels = net.random.integers(0, 1 << bits, shape)
        return pack(levels, bits) if dtype == np.uint8 else levels.astype(dtype)

    net = Net(opset=21)
    blocks = (40, 3) if axes[1] else (3, 48)
    inputs = codes(40, 48), net.given(np.array([[0, 39, -2], [17, 5, 99]])), net.normal(*blocks)
    options = {"gather_axis": axes[0], "quantize_axis": axes[1], "block_size": 16, "bits": bits}
    zero_points = [codes(*blocks)] * has_zero_points
    check(net, net.GatherBlockQuantized(*inputs, *zero_points, **options, **MS))
