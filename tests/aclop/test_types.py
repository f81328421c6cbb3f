"""Every operator type, against PyTorch."""

import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from support.harness import ROOT, fails
from support.recurrent import Stack
from support.single_operators import HWCN, NCDHW, NCHW, NHWC, Call, Tensor, host, run

INVALID = 100000
GENERATOR = torch.Generator().manual_seed(0)
CASES = []


def normal(*shape):
    return torch.randn(shape, generator=GENERATOR)


def case(op_type, inputs, expected, **attributes):
    CASES.append(pytest.param(op_type, inputs, expected, attributes, id=f"{op_type}-{len(CASES)}"))


def in_format(tensor, data_format):
    return Tensor(as_array(tensor), data_format)


def as_array(value):
    return value.detach().contiguous().numpy() if torch.is_tensor(value) else value


A, B, C = normal(2, 3, 4), normal(3, 4), normal(2, 3, 4)
FRACTION, MASK = A.sigmoid(), C > 0
WHOLE = (A * 5).int()

# ---- Element by element ----

for name in "Abs Neg Sign Ceil Floor Trunc Round Square Relu Sigmoid IsFinite IsNan".split():
    case(name, [A * 3], getattr(torch, name.lower())(A * 3))
for name in "Reciprocal Sqrt Rsqrt Exp Expm1 Log Log1p Erf Erfc Sin Cos Tan Sinh Cosh Tanh".split():
    case(name, [FRACTION], getattr(torch, name.lower())(FRACTION))
for name in "Asin Acos Atan Asinh Atanh".split():
    case(name, [FRACTION], getattr(torch, name.lower())(FRACTION))
for name in "Gelu Mish HardSwish".split():
    case(name, [A], getattr(F, name.lower())(A))
case("Acosh", [FRACTION + 1], (FRACTION + 1).acosh())
case("Exp", [A], 2 ** (3 * A + 1), base=2.0, scale=3.0, shift=1.0)
case("Log", [FRACTION], (3 * FRACTION + 1).log10(), base=10.0, scale=3.0, shift=1.0)
case("LeakyRelu", [A], F.leaky_relu(A, 0.25), negative_slope=0.25)
case("Swish", [A], A * (2 * A).sigmoid(), scale=2.0)
case("ReluGrad", [C, A], C * (A > 0))
case("ThresholdGradV2D", [C, A], C * (A > 0.5), threshold=0.5)
case("SigmoidGrad", [FRACTION, C], torch.ops.aten.sigmoid_backward(C, FRACTION))
case("TanhGrad", [FRACTION, C], torch.ops.aten.tanh_backward(C, FRACTION))
case("DropoutV2", [A, torch.tensor([5.0])], [A, A == A, torch.tensor([6.0])], p=0)
case("LogicalNot", [MASK], ~MASK)
case("Cast", [A * 3], (A * 3).int(), dst_type=3)

BINARY = dict(Add="add", AddV2="add", Sub="sub", Mul="mul", Div="div", RealDiv="div", Atan2="atan2")
BINARY |= dict(Maximum="maximum", Minimum="minimum", Mod="fmod", FloorMod="remainder")
BINARY |= dict(FloorDiv="floor_divide", Equal="eq", NotEqual="ne", Less="lt", LessEqual="le")
BINARY |= dict(Greater="gt", GreaterEqual="ge", LogicalAnd="logical_and", LogicalOr="logical_or")
for name, function in BINARY.items():
    left, right = (A * 2).round(), B.round() * 2 + 1
    case(name, [left, right], getattr(torch, function)(left, right))
for name in "And", "Or", "Xor":
    function = getattr(torch, f"bitwise_{name.lower()}")
    case(f"Bitwise{name}", [WHOLE, WHOLE[0]], function(WHOLE, WHOLE[0]))
case("Add", [A.half(), host(2, np.float16)], A.half() + 2)
case("Pow", [WHOLE, WHOLE.abs() % 4], WHOLE ** (WHOLE.abs() % 4))
case("Adds", [A], A + 1.5, value=1.5)
case("Muls", [A], A * 1.5, value=1.5)
case("Axpy", [A, B], A + 1.5 * B, alpha=1.5)
case("AxpyV2", [A, B, host(1.5, np.float32)], A + 1.5 * B)
case("Addcmul", [A, B, C, host(1.5, np.float32)], A + 1.5 * B * C)
case("Addcdiv", [A, B, C, host(1.5, np.float32)], A + 1.5 * B / C)
case("SelectV2", [MASK, A, B], A.where(MASK, B))
case("MaskedFill", [A, MASK, host(9, np.float32)], A.masked_fill(MASK, 9))
for name in "ClipByValue", "ClipByValueV2":
    case(name, [A, host(-0.5, np.float32), host(1, np.float32)], A.clamp(-0.5, 1))

case("MishGrad", [C, A], torch.ops.aten.mish_backward(C, A))
case("SwishGrad", [C, A, F.silu(A)], torch.ops.aten.silu_backward(C, A))

# ---- Training ----


def after_fourth_step(optimizer_type, **options):
    weight, momentum, variance = A.clone(), C.clone(), FRACTION.clone()
    weight.grad = B.expand_as(A).clone()
    optimizer = optimizer_type([weight], lr=0.25, betas=(0.5, 0.75), **options)
    optimizer.state[weight] = dict(step=torch.tensor(3.0), exp_avg=momentum, exp_avg_sq=variance)
    optimizer.step()
    return [weight, momentum, variance]


def adam_inputs(*factors):
    return [A, C, FRACTION, *(host(x, np.float32) for x in factors), B.expand_as(A)]


expected = after_fourth_step(torch.optim.Adam, eps=0.125 / (1 - 0.75**4) ** 0.5)
case("ApplyAdamD", adam_inputs(0.5**4, 0.75**4, 0.25, 0.5, 0.75, 0.125), expected)
expected = after_fourth_step(torch.optim.AdamW, eps=0.125, weight_decay=0.5, maximize=True)
case(
    "ApplyAdamW", adam_inputs(0.5**3, 0.75**3, 0.25, 0.5, 0.5, 0.75, 0.125), expected, maximize=True
)

labels = C[0].softmax(1)
expected = [F.cross_entropy(B, labels, reduction="none"), B.softmax(1) - labels]
case("SoftmaxCrossEntropyWithLogits", [B, labels], expected)
spoken, lengths = [A.log_softmax(2), torch.tensor([[1], [3], [2]])], [[2] * 3, [1] * 3]
found = torch._ctc_loss(*spoken, *lengths)
case("CTCLossV2", [*spoken, *map(host, lengths)], list(found), blank=4)
expected = torch.ops.aten._ctc_loss_backward(B[:, 0], *spoken, *lengths, *found, 0)
case("CTCLossV2Grad", [B[:, 0], *spoken, *map(host, lengths), *found], expected, blank=0)

# ---- Layout ----

case("Pad", [B, host([[1, 0], [2, 3]])], F.pad(B, [2, 3, 1, 0]))
case("SortV2", [A], A.sort(1, descending=True).values, axis=1, descending=True)
case("ConfusionTransposeD", [A], A.view(6, 4).T, perm=[1, 0], shape=[6, 4], transpose_first=False)
expected = A.permute(2, 0, 1).reshape(8, 3)
case("ConfusionTransposeD", [A], expected, perm=[2, 0, 1], shape=[8, 3], transpose_first=True)
case("Identity", [A], A)
case("Flatten", [A], A.flatten(0, 1), axis=2)
case("Reshape", [A, host([4, -1])], A.reshape(4, 6))
case("BroadcastTo", [B, host([2, 3, 4])], B.expand(2, 3, 4))
case("BroadcastToD", [B], B.expand(2, 3, 4), shape=[2, 3, 4])
case("Transpose", [A, host([2, 0, 1])], A.permute(2, 0, 1))
case("TransposeD", [A], A.permute(2, 0, 1), perm=[2, 0, 1])
case("Tile", [B, host([2, 1, 2])], B.repeat(2, 1, 2))
case("Fill", [host([2, 3]), torch.tensor([4.0])], torch.full([2, 3], 4.0))
case("ZerosLike", [A], torch.zeros_like(A))
case("OnesLike", [WHOLE], torch.ones_like(WHOLE))
case(
    "Slice", [A, torch.tensor([1, 0, 1]), torch.tensor([1, -1, 2])], A[1:, :, 1:3]
)  # on the device
case("SliceD", [A], A[1:, :, 1:3], offsets=[1, 0, 1], size=[1, -1, 2])
bounds = [host([-1, 2, 1]), host([0, 0, 4]), host([1, -1, 2])]
case("StridedSlice", [A, *bounds], A[-1, :, 1::2].flip(0), end_mask=2, shrink_axis_mask=1)
case("AsStrided", [A, host([3, 2]), host([1, 7]), host(2)], A.as_strided([3, 2], [1, 7], 2))
views = [A, host([2, 2]), host([12, 2]), host(1), B, host([2, 2]), host([1, 4]), host(0)]
case("ViewCopy", views, A.as_strided_scatter(B[:2, :2].T, [2, 2], [12, 2], 1))
case("ReverseV2", [A, host([0, -1])], A.flip(0, 2))
case("ConcatD", [A, C[:, :1]], torch.cat([A, C[:, :1]], 1), concat_dim=1, N=2)
case("Pack", [A, C], torch.stack([A, C], -1), axis=-1, N=2)
case("GatherV2", [A, torch.tensor([2, 0]), host([1])], A[:, [2, 0]], batch_dims=0)
case("GatherElements", [A, C.argsort(2)], A.gather(2, C.argsort(2)), dim=2)

# ---- Reductions ----

for name, function in dict(Sum=torch.sum, Mean=torch.mean, Max=torch.amax, Min=torch.amin).items():
    case(f"Reduce{name}", [A, host([0, -1])], function(A, [0, 2], True), keep_dims=True)
case("ReduceProd", [A, host([1])], A.prod(1))
case("ReduceAny", [MASK, host([0])], MASK.any(0))
case("ReduceAll", [MASK, host([0])], MASK.all(0))
case("ReduceSumD", [A], A.sum(), axes=[], noop_with_empty_axes=False)
case("ReduceMeanD", [A], A.mean(1), axes=[1])
case("ArgMaxV2", [A, host(1, np.int32)], A.argmax(1).int())
case("ArgMin", [A, host(-1, np.int32)], A.argmin(2))
case("ArgMaxWithValue", [A], [A.argmax(1).int(), A.amax(1)], dimension=1)
case("ArgMinWithValue", [A], [A.argmin(1).int(), A.amin(1)], dimension=1)
case("SoftmaxV2", [A], A.softmax(2))
case("LogSoftmaxV2", [A], A.log_softmax(1), axes=[1])
case("LpNormReduceV2", [A], A.abs().pow(1.5).sum(1), p=1.5, axes=[1])
case("LpNormReduceV2", [A], A.abs().min(), p=-(2.0**31), axes=[])
case("LpNormUpdateV2", [FRACTION], FRACTION.pow(-0.5), p=-2.0, epsilon=0.0)
rows, others, weights = A.clone().requires_grad_(), normal(2, 5, 4), normal(2, 3, 5)
distances = torch.cdist(rows, others, 1.5)
spread = weights[..., None], rows[:, :, None], others[:, None], distances[..., None]
(gradient,) = torch.autograd.grad(distances, rows, weights)
case("CdistGrad", [*torch.broadcast_tensors(*spread)], gradient, p=1.5)
shared_rows = A[:1].clone().requires_grad_()
distances = torch.cdist(shared_rows, others, 1.5)
spread = weights[..., None], shared_rows[:, :, None], others[:, None], distances[..., None]
(gradient,) = torch.autograd.grad(distances, shared_rows, weights)
case("CdistGrad", [*torch.broadcast_tensors(*spread)], gradient, p=1.5)

# ---- Products ----

case("MatMul", [A[0], B], A[0].T @ B, transpose_x1=True)
case("MatMulV2", [A[0], B, B[:, 0], None], A[0] @ B.T + B[:, 0], transpose_x2=True, offset_x=0)
case("BatchMatMul", [A, B], A @ B.T, adj_x1=False, adj_x2=True)
case("BatchMatMulV2", [A, C], A.mT @ C, adj_x1=True)
two, zero = torch.tensor(2.0), torch.tensor(0.0)
case("GEMM", [A[0], B, B[:, :3], two, -two], 2 * A[0] @ B.T - 2 * B[:, :3], transpose_b=True)
case("GEMM", [A[0], B, B[:, :3] / 0, two, zero], 2 * A[0] @ B.T, transpose_b=True)
bytes_ = (WHOLE[0] * 9).to(torch.int8)
squares = bytes_.int() @ bytes_.int().T
case("GEMM", [bytes_, bytes_, squares, two.int(), two.int()], 4 * squares, transpose_b=True)

# ---- Images ----

IMAGE, FILTER, BIAS = normal(2, 4, 7, 6), normal(6, 2, 3, 2), normal(6)
LAST = (0, 2, 3, 1)
convolved = F.conv2d(F.pad(IMAGE, [2, 3, 0, 1]), FILTER, BIAS, (2, 1), 0, (1, 2), 2)
window = dict(strides=[1, 1, 2, 1], dilations=[1, 1, 1, 2])
case("Conv2D", [IMAGE, FILTER, BIAS], convolved, pads=[0, 1, 2, 3], groups=2, **window)
from_onnx = dict(pads=[0, 2, 1, 3], group=2, auto_pad="NOTSET", dim_size=4, trans_2d=True)
case("Conv2D", [IMAGE, FILTER, BIAS], convolved, **from_onnx, **window)
for order, filter_format in [((0, 1, 2, 3), NCHW), (LAST, NHWC), ((2, 3, 1, 0), HWCN)]:
    operands = [
        in_format(IMAGE.permute(LAST), NHWC),
        in_format(FILTER.permute(order), filter_format),
    ]
    window = dict(strides=[1, 2, 1, 1], dilations=[1, 1, 2, 1], pads=[0, 1, 2, 3], groups=2)
    case("Conv2D", [*operands, BIAS], convolved.permute(LAST), **window)

for axes, convolve, data_format in [(2, F.conv2d, NCHW), (3, F.conv3d, NCDHW)]:
    x, w = normal(2, 3, *[6] * axes).requires_grad_(), normal(4, 3, *[3] * axes).requires_grad_()
    y = convolve(x, w, None, 2, 1)
    dy = normal(*y.shape)
    dx, dw = torch.autograd.grad(y, [x, w], dy)
    window = dict(strides=[1, 1, *[2] * axes], pads=[1] * 2 * axes)
    case(f"Conv{axes}D", [in_format(x, data_format), w], y, **window)
    case(f"Conv{axes}DBackpropInput", [host(x.shape), w, dy], dx, **window)
    case(f"Conv{axes}DBackpropFilter", [x, host(w.shape), dy], dw, **window)

w = normal(4, 6, 3, 3)
y = F.conv_transpose2d(IMAGE, w, BIAS, 2, 1, (1, 0))
window = dict(strides=[1, 1, 2, 2], pads=[1] * 4, output_padding=[0, 0, 1, 0])
case("Conv2DTranspose", [host(y.shape), IMAGE, w, BIAS], y, **window)

window = dict(ksize=[1, 1, 3, 2], strides=[1, 1, 2, 2], pads=[1, 1, 0, 0], data_format="NCHW")
case("MaxPoolV3", [IMAGE], F.max_pool2d(IMAGE, (3, 2), 2, (1, 0)), **window)
case("MaxPoolV3", [IMAGE], F.max_pool2d(IMAGE, (3, 2), 2), padding_mode="VALID", **window)
case("MaxPoolV3", [IMAGE], IMAGE.amax([2, 3], True), global_pooling=True)
for counts in False, True:
    y = F.avg_pool2d(IMAGE, (3, 2), 2, (1, 0), count_include_pad=counts)
    case("AvgPoolV2", [IMAGE], y, exclusive=not counts, **window)
case("AvgPoolV2", [IMAGE], IMAGE.mean([1, 2], True), global_pooling=True, data_format="NHWC")

scale, offset, mean, variance = *B, FRACTION[0, 0]
y = F.batch_norm(IMAGE, mean, variance, scale, offset, eps=0.5)
case("BatchNorm", [IMAGE, scale, offset, mean, variance], y, epsilon=0.5, is_training=False)
y = F.batch_norm(IMAGE, None, None, scale, offset, True, eps=0.5)
mean, unbiased, biased = (
    IMAGE.mean([0, 2, 3]),
    *(IMAGE.var([0, 2, 3], flag) for flag in (True, False)),
)
case("BatchNorm", [IMAGE, scale, offset], [y, mean, unbiased, mean, biased], epsilon=0.5)

# ---- Recurrent layers ----

STEPS, SIZES = normal(4, 5, 3), torch.tensor([5, 4, 2, 1])
RUNNING = (torch.arange(5) < SIZES[:, None])[..., None].expand(4, 5, 6).half()
DY, DH, DC, H0, C0 = normal(4, 5, 6), *normal(4, 1, 5, 6)

w_ih, w_hh, bias = normal(24, 3), normal(24, 6), normal(24)
joined = torch.cat([w_ih, w_hh], 1).T
for sizes, mask in [(None, None), (SIZES, RUNNING)]:
    stack = Stack(True, STEPS, [w_ih, w_hh, bias, 0 * bias], [H0, C0], 1, False, batchSizes=None)
    if sizes is not None:
        packed = STEPS.flatten(0, 1)
        stack = Stack(True, packed, stack.params, [H0, C0], 1, False, batchSizes=sizes)
    y, (h, c, *gates) = stack.results[0], (stack.saved[key][0] for key in [*"hcijfo", "tanhc"])
    dx, dh, dc, (dw_ih, dw_hh, db, _) = stack.backward(DY, DH, DC)
    others = [db, dx.reshape(STEPS.shape), dh[0], dc[0]]
    saved = [y, H0[0], C0[0], h, c, DY, DH[0], DC[0], *gates, zero if mask is None else mask]

    results, order = [y, h, c, *gates], dict(gate_order="ifjo")
    case("DynamicRNN", [STEPS, joined, bias, mask, H0, C0], results, **order)
    case("DynamicRNNV2", [STEPS, w_ih.T, w_hh.T, bias, mask, H0, C0], results, gate_order="ifco")
    dw = torch.cat([dw_ih, dw_hh], 1).T
    case("DynamicRNNGrad", [STEPS, joined, bias, *saved], [dw, *others], cell_type=True, **order)
    case("DynamicRNNV2Grad", [STEPS, w_ih.T, w_hh.T, *saved], [dw_ih.T, dw_hh.T, *others], **order)

module = torch.nn.LSTM(3, 6, bias=False).requires_grad_(False)
module.weight_ih_l0[:], module.weight_hh_l0[:] = w_ih, w_hh
ijfo = joined.unflatten(1, (4, 6))[:, [0, 2, 1, 3]].flatten(1)
y = module(STEPS.flip(0))[0].flip(0)
case("DynamicRNN", [STEPS, ijfo, 0 * bias], y, direction="REDIRECTIONAL")

params = [normal(18, 3), normal(18, 6), normal(18), normal(18)]
weights = [params[0].T, params[1].T]
stack = Stack(False, STEPS, params, H0, 1, False)
y, (h, *gates) = stack.results[0], (stack.saved[key][0] for key in [*"hzrn", "hn"])
dx, dh, (dw_ih, dw_hh, *db) = stack.backward(DY, DH)
case("DynamicGRUV2", [STEPS, *weights, *params[2:], None, H0[0]], [y, h, *gates], gate_order="rzh")
inputs = [STEPS, *weights, y, H0[0], h, DY, DH[0], *gates]
case("DynamicGRUV2Grad", inputs, [dw_ih.T, dw_hh.T, *db, dx, dh[0]], gate_order="rzh")


def arrays(values):
    return [as_array(value) for value in (values if isinstance(values, list) else [values])]


@pytest.mark.parametrize(("op_type", "inputs", "expected", "attributes"), CASES)
def test_agrees_with_pytorch(op_type, inputs, expected, attributes):
    expected = arrays(expected)
    for result, wanted in zip(run(op_type, arrays(inputs), expected, **attributes), expected):
        np.testing.assert_allclose(result, wanted, rtol=2e-5, atol=2e-5, strict=True)


@pytest.mark.parametrize(("op_type", "inputs", "expected", "attributes"), CASES)
def test_no_input_of_another_rank_crashes(op_type, inputs, expected, attributes):
    for position in range(len(inputs)):
        for shape in [(), (0,), (1,) * 8]:
            damaged = arrays(inputs)
            damaged[position] = np.ones(shape, np.int32 if position % 2 else np.float32)
            with Call(op_type, damaged, arrays(expected), **attributes) as call:
                assert call.compile_and_execute() in (0, INVALID)


def test_dropout_keeps_a_share_that_its_seed_picks():
    ones = np.ones(4000, np.float32)
    first, second = (
        run("DropoutV2", [ones, np.float32([seed])], [ones, ones > 0], p=0.75) for seed in (1, 2)
    )
    for y, kept in first, second:
        assert 900 < kept.sum() < 1100 and np.array_equal(y, 4 * kept)
    assert not np.array_equal(first[1], second[1])


def test_every_type_has_a_case_and_is_in_the_manual():
    sources = "".join(path.read_text() for path in (ROOT / "src/aclop/types").glob("*.c"))
    defined = set(re.findall(r"\b[A-Z_]+\(([A-Z]\w*), (?:\d|[A-Z][a-z])", sources))
    assert defined == {param.values[0] for param in CASES}
    manual = (ROOT / "docs/single-operators.md").read_text()
    assert not defined - set(re.findall(r"\w+", manual))


@pytest.mark.parametrize("op_type", ["LSTM", "GRU"])
def test_the_stepwise_reference_is_pytorchs_module(op_type):
    module = getattr(torch.nn, op_type)(3, 6, 2, bidirectional=True)
    packed = torch.nn.utils.rnn.pack_padded_sequence(STEPS, [4, 3, 2, 2, 1])
    y, states = module(packed)
    params = list(module.parameters())
    stack = Stack(op_type == "LSTM", STEPS.flatten(0, 1), params, None, 2, True, batchSizes=SIZES)
    expected = [torch.nn.utils.rnn.pad_packed_sequence(y)[0]]
    torch.testing.assert_close(
        stack.results, expected + ([*states] if op_type == "LSTM" else [states])
    )


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "words"),
    [
        ("Slice", [A, host([1, 0, 0]), host([2, 3, 4])], {}, "2 elements from 1 on do not fit"),
        ("Conv2D", [IMAGE, FILTER], {"strides": [1, 1]}, "strides must have 4 values"),
        ("DynamicRNN", [STEPS, joined, bias], {"num_proj": 2}, "only the default of num_proj"),
        ("Relu", [in_format(A, 29)], {}, "tiled ones are not supported"),
    ],
)
def test_what_is_not_supported_is_named(op_type, inputs, attributes, words):
    with Call(op_type, arrays(inputs), arrays(A), **attributes) as call:
        fails(call.compile_and_execute(), INVALID, words)
