"""Makes format1_operators.tar.xz: version 1 models that between them name every operator and
attribute of release 0.1.0, each with inputs and the outputs that an independent source gives.

Run it with that release's toolkit sourced, and tests/ on the path. Its argument is a file with a
line for each of that release's operators: "kernel" or "composite", the name, and the attributes.
The archive keeps that file as operators.txt. It leaves out Drift and RandomNormal, which the
release always expands before it writes a file.
"""

import io
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import acl
from ge import offline_compile
from ge.es import GraphBuilder
from ge.graph import DataType
from support.harness import Net, atc, ok, reference, run_om
from support.om_files import uses_in, uses_listed

FLOAT = 0  # ACL's
FOLDER = Path(tempfile.mkdtemp())
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def converted(model, *flags, is_open=True):
    """None if the release refuses it."""
    model = onnx.load_from_string(model.SerializeToString())
    for port in model.graph.input if is_open else []:
        for axis, dim in enumerate(port.type.tensor_type.shape.dim):
            dim.dim_param = f"{port.name}{axis}"
    onnx.save(model, FOLDER / "m.onnx")
    done = atc(FOLDER / "m.onnx", FOLDER / "m", "--free_shapes=true", *flags)
    return None if done.returncode else (FOLDER / "m.om").read_bytes()


def typed(model, outputs):
    """The release cannot work out an open model's types where its trial shapes do not fit."""
    for port, y in zip(model.graph.output, outputs):
        port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(y.dtype)
    return model


def as_array(x):
    if isinstance(x, TensorProto):
        return numpy_helper.to_array(x)
    return np.asarray(x) if isinstance(x, np.generic) else x


def is_plain(x):
    return isinstance(x, np.ndarray) and x.dtype.kind in "biuf" and x.dtype.isbuiltin == 1


def node_tests():
    warnings.simplefilter("ignore")
    for case in collect_testcases(None):
        inputs, outputs = ([as_array(x) for x in side] for side in case.data_sets[0])
        arrays = inputs + outputs
        if "expanded" in case.name or not all(map(is_plain, arrays)):
            continue
        if sum(x.nbytes for x in arrays) > 40000 or any(x.dtype == np.float16 for x in arrays):
            continue
        yield f"{case.name}_open", converted(case.model), inputs, outputs

        closed = onnx.load_from_string(case.model.SerializeToString())
        for port, x in list(zip(closed.graph.input, inputs))[1:]:
            closed.graph.initializer.append(numpy_helper.from_array(np.asarray(x), port.name))
        del closed.graph.input[1:]
        yield case.name, converted(closed, is_open=False), inputs[:1], outputs


class Kernels:
    """A graph of single kernels from the builder, with what PyTorch makes of each."""

    def __init__(self):
        self.builder, self.inputs, self.outputs, self.expected = GraphBuilder(), [], [], []

    def given(self, x):
        dtype = {"f": DataType.DT_FLOAT, "i": DataType.DT_INT64}[x.dtype.kind]
        self.inputs.append(x)
        return self.builder.create_input(len(self.inputs) - 1, None, dtype, x.shape)

    def add(self, op, function, x, *others, outputs=1, **attrs):
        results = self.builder.op(op, self.given(x), *others, outputs=outputs, **attrs)
        expected = function(*(a if a is None else torch.from_numpy(a) for a in (x, *others)))
        expected = expected if isinstance(expected, (tuple, list)) else [expected]
        self.outputs += (results if outputs > 1 else [results])[: len(expected)]
        self.expected += [e.numpy() for e in expected]

    def saved(self):
        offline_compile.build_initialize()
        graph = self.builder.build_and_reset(self.outputs)
        model = offline_compile.build_model(graph, {"disable_optimizations": "all"})
        offline_compile.save_model(FOLDER / "m", model)
        return (FOLDER / "m.om").read_bytes(), self.inputs, self.expected


def elementwise_kernels(k):
    a, b, c, d = (rng.uniform(0.1, 0.9, 5).astype(np.float32) for _ in range(4))
    unary = """Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Erf Erfc Exp Exp2 Expm1 Floor Log Log10
        Log1p Log2 Neg Reciprocal Relu Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Tan Tanh Trunc
        IsFinite IsInf IsNaN"""
    functions = {name: getattr(torch, name.lower()) for name in unary.split()}
    functions |= dict(Elu=F.elu, Gelu=F.gelu, HardSwish=F.hardswish, LeakyRelu=F.leaky_relu)
    functions |= dict(Mish=F.mish, Silu=F.silu, Not=torch.logical_not)
    functions |= dict(GeluTanh=lambda x: F.gelu(x, approximate="tanh"))
    functions |= dict(HardSigmoid=lambda x: 0.2 * x + 0.5)
    for name, function in functions.items():
        k.add(name, function, a, dtype=FLOAT)
    k.add("Acosh", torch.acosh, a + 1, dtype=FLOAT)
    k.add("Softplus", lambda x: F.softplus(x, 2, 1), a, beta=2, threshold=1, dtype=FLOAT)

    binary = dict(And="logical_and", Or="logical_or", Xor="logical_xor", Atan2="atan2", Equal="eq")
    binary |= dict(NotEqual="ne", Greater="gt", GreaterOrEqual="ge", Less="lt", LessOrEqual="le")
    binary |= dict(FloorDiv="floor_divide", Max="maximum", Min="minimum", Mod="remainder")
    binary |= dict(Mul="mul", Div="div", Sub="sub", Pow="pow")
    for name, function in binary.items():
        k.add(name, getattr(torch, function), a, b, dtype=FLOAT)
    k.add("Add", lambda x, y: x + 3 * y, a, b, alpha=3, dtype=FLOAT)
    k.add("Sub", lambda x, y: x - 3 * y, a, b, alpha=3)
    k.add("PRelu", lambda x, y: x.where(x > 0, x * y), a - 0.5, b, dtype=FLOAT)
    k.add("SiluMul", lambda x, y: F.silu(x) * y, a, b, dtype=FLOAT)
    k.add("Clip", torch.clamp, a, b / 2, c + 0.5, dtype=FLOAT)
    k.add("Where", lambda x, y, z: y.where(x != 0, z), a.round(), b, c, dtype=FLOAT)
    k.add("Threshold", lambda x, y, z: z.where(x <= y, x), a, b, c, dtype=FLOAT)
    k.add("AddProduct", lambda x, y, z: x + 2 * y * z, a, b, c, alpha=2, dtype=FLOAT)
    k.add("AddQuotient", lambda x, y, z: x + 2 * y / z, a, b, c, alpha=2, dtype=FLOAT)
    k.add("TwoProducts", lambda w, x, y, z: w * x - y * z, a, b, c, d, alpha=-1, dtype=FLOAT)

    i, j, int64 = rng.integers(0, 99, 5), rng.integers(0, 5, 5), 9
    k.add("BitwiseNot", torch.bitwise_not, i, dtype=int64)
    whole = dict(BitwiseAnd="and", BitwiseOr="or", BitwiseXor="xor")
    for name, function in (whole | dict(ShiftLeft="left_shift", ShiftRight="right_shift")).items():
        k.add(name, getattr(torch, f"bitwise_{function}"), i, j, dtype=int64)


def shape_kernels(k):
    x = normal(2, 3, 4)
    reductions = dict(L1=lambda x: x.abs().sum(1, True), L2=lambda x: x.norm(2, 1, True))
    reductions |= dict(Max=lambda x: x.amax(1, True), Min=lambda x: x.amin(1, True))
    reductions |= dict(Mean=lambda x: x.mean(1, True), Prod=lambda x: x.prod(1, True))
    reductions |= dict(Sum=lambda x: x.sum(1, True), SumSquare=lambda x: x.square().sum(1, True))
    for name, function in reductions.items():
        k.add(f"Reduce{name}", function, x, axes=[1], keepdims=1, noop_with_empty_axes=1)
    k.add("CumSum", lambda x: x.cumsum(1), x, axis=1)
    k.add("CumProd", lambda x: x.cumprod(1), x, axis=1)
    k.add("TopK", lambda x: x.topk(2), x, k=2, outputs=2)
    k.add("Identity", torch.clone, x)
    k.add("Slice", lambda x: x[..., ::2], x, starts=[0], ends=[4], axes=[2], steps=[2])
    k.add("Split", lambda x: x.split([1, 2], 1), x, axis=1, split=[1, 2], outputs=2)
    k.add("Split", lambda x: x.chunk(2, 2), x, axis=2, num_outputs=2, outputs=2)
    k.add("Tile", lambda x: x.repeat(1, 2, 1), x, repeats=[1, 2, 1])
    k.add("Trilu", lambda x: x.triu(1), x, k=1)
    k.add("NormalNoise", lambda x: torch.full_like(x, 3), x, mean=3.0, scale=0.0, seed=1.0)
    k.add("NonZeroPadded", lambda x: [x.nonzero().T.contiguous()], x, outputs=2)
    k.add("LinearIndex", lambda i: 3 * i[:, 0] + i[:, 1], np.int64([[1, 2], [0, 1]]), dims=[2, 3])

    boxes, scores = np.float32([[[1, 1, 1, 1], [5, 5, 1, 1]]]), np.float32([[[0.2, 0.9]]])
    chosen = torch.tensor([[0, 0, 1], [0, 0, 0]]), torch.tensor([2])
    k.add(
        "NonMaxSuppressionPadded",
        lambda *_: chosen,
        boxes,
        scores,
        center_point_box=1,
        limit=2,
        outputs=2,
    )


def layer_kernels(k):
    x, image, filters = normal(2, 3, 4), normal(1, 2, 6, 6), normal(2, 2, 3, 3)
    for name, function in dict(Softmax=F.softmax, LogSoftmax=F.log_softmax).items():
        k.add(
            name, lambda x, f=function: f(x.flatten(1), 1).view(x.shape), x, axis=1, through_last=1
        )
    k.add("LayerNormalization", lambda x: F.layer_norm(x, [4]), x, stash_type=1)
    k.add("RMSNormalization", lambda x: F.rms_norm(x, [4], eps=1e-5), x, stash_type=1)
    statistics = normal(3), normal(3), normal(3), np.abs(normal(3))
    inference = dict(momentum=0.9, spatial=1, training_mode=0)
    k.add(
        "BatchNormalization",
        lambda x, w, b, m, v: F.batch_norm(x, m, v, w, b),
        x,
        *statistics,
        **inference,
    )

    k.add(
        "AdaptiveAveragePool", lambda x: F.adaptive_avg_pool2d(x, [4, 2]), image, output_size=[4, 2]
    )
    k.add("MaxPool", lambda x: F.max_pool2d(x, 2, 1), image, kernel_shape=[2, 2], storage_order=0)
    clip = dict(activation="Clip", activation_alpha=-1.0, activation_beta=2.0)
    k.add(
        "Conv",
        lambda x, w: F.conv2d(x, w, dilation=2).clamp(-1, 2),
        image,
        filters,
        dilations=[2, 2],
        **clip,
    )
    k.add(
        "ConvTranspose", lambda x, w: F.conv_transpose2d(x, w).clamp(-1, 2), image, filters, **clip
    )
    for name in "MatMul", "Gemm":
        operands = normal(4, 3), normal(4, 5), normal(5)
        k.add(
            name,
            lambda a, b, c: (a.T @ b + 2 * c).clamp(-1, 2),
            *operands,
            transA=1,
            beta=2.0,
            **clip,
        )

    def solve(a, b):
        return torch.linalg.solve_triangular(a, b, upper=False, unitriangular=True)

    def dequantized(x, w, _bias, _residual, scale):
        return x @ (w * scale.repeat_interleave(32, 0))

    def banded(q, key, v):
        visible = torch.ones(5, 5).triu(-2).tril(1).bool()
        return F.scaled_dot_product_attention(q, key.mT, v, visible, scale=0.3)

    k.add("TriangularSolve", solve, normal(3, 3), normal(3, 2), upper=0, unit_diagonal=1)
    weights = rng.integers(-9, 9, (64, 4)).astype(np.int8)
    k.add(
        "QuantizedMatMul", dequantized, normal(2, 64), weights, None, None, normal(2, 4), group=32
    )
    heads = normal(1, 2, 5, 4), normal(1, 2, 4, 5), normal(1, 2, 5, 4)
    k.add("FlashAttention", banded, *heads, scale=0.3, behind=2, ahead=1, transposed_key=1)


def recurrent_layers(net):
    x = net.input(4, 2, 3)
    for op, gates, count, more in [
        (net.RNN, 1, 1, {}),
        (net.GRU, 3, 2, dict(linear_before_reset=1)),
        (net.LSTM, 4, 3, dict(input_forget=1)),
    ]:
        curves = dict(activation_alpha=[0.3] * count, activation_beta=[0.4] * count)
        weights = net.normal(1, gates * 2, 3), net.normal(1, gates * 2, 2)
        yield op(
            x,
            *weights,
            hidden_size=2,
            clip=1.5,
            activations=["HardSigmoid"] * count,
            **curves,
            **more,
        )


def old_forms(net):
    x = net.input(1, 2, 4, 4)
    yield net.Clip(x, min=-0.5, max=0.5)
    yield net.Hardmax(x, axis=1)
    yield net.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=3.0)
    yield net.ReduceLogSum(net.Abs(x), axes=[1])
    yield net.ReduceLogSumExp(x, axes=[1])
    yield net.Split(x, axis=2, split=[1, 3], outputs=2)[1]
    yield net.Upsample(x, scales=[1.0, 1.0, 2.0, 2.0])


def new_forms(net):
    x, scale, zero = net.input(1, 2, 6, 6), np.float32(0.05), np.uint8(128)
    window = dict(kernel_shape=[2, 2], strides=[2, 1], dilations=[1, 2], group=1)
    q, filters = (
        net.QuantizeLinear(x, scale, zero, saturate=1),
        rng.integers(0, 255, (2, 2, 2, 2), np.uint8),
    )
    yield net.ConvInteger(q, filters, auto_pad="VALID", **window)
    quantized = q, scale, zero, filters, scale, zero, np.float32(0.37), zero
    yield net.QLinearConv(*quantized, auto_pad="NOTSET", pads=[1, 0, 0, 1], **window)
    yield net.CastLike(x, np.float64(0), saturate=1)
    yield net.GroupNormalization(x, net.normal(2), net.normal(2), num_groups=2, stash_type=1)
    yield net.LpPool(x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    yield net.ReduceLogSum(net.Abs(x), np.int64([1]), noop_with_empty_axes=1)
    yield net.ReduceLogSumExp(x, np.int64([1]), noop_with_empty_axes=1)
    yield net.SequenceAt(net.SplitToSequence(x, axis=2, keepdims=0), np.int64(1))
    yield net.STFT(net.input(1, 16, 1), np.int64(4), net.normal(8), onesided=1)
    pooled = dict(kernel_shape=[2, 2], strides=[2, 2], pads=[0, 0, 0, 0])
    yield net.MaxUnpool(*net.MaxPool(x, outputs=2, storage_order=0, **pooled), **pooled)
    yield net.DFT(net.input(1, 8, 1), inverse=0)


def judged_by_onnx_runtime():
    for build, opset in (recurrent_layers, 17), (old_forms, 7), (new_forms, 21):
        net = Net(opset=opset)
        model = net.model(*build(net))
        expected = reference(model, net.inputs)
        yield build.__name__, converted(typed(model, expected)), net.inputs, expected
        yield f"{build.__name__}_closed", converted(model, is_open=False), net.inputs, expected


def newest_forms():
    """ONNX Runtime lacks some of these, so NumPy and PyTorch judge them."""
    net = Net(opset=24)
    x, scale = net.input(1, 2, 5, 5), np.float32(0.25)
    image, filters, update = net.inputs[0], normal(2, 1, 2, 2), normal(1, 2, 2, 5)
    window = dict(auto_pad="NOTSET", strides=[2, 1], dilations=[1, 2], group=2)
    q = net.QuantizeLinear(x, scale, np.int8(0), precision=TensorProto.FLOAT)
    outputs = {
        net.CastLike(x, np.float64(0), round_mode="up"): image.astype(np.float64),
        net.DequantizeLinear(q, scale, output_dtype=TensorProto.FLOAT): (image * 4).round() / 4,
        net.RandomNormalLike(x, dtype=TensorProto.FLOAT, mean=2.0, scale=0.0, seed=1.0): 0 * image
        + 2,
        net.TensorScatter(x, update, axis=2): np.concatenate([update, image[:, :, 2:]], 2),
        net.DeformConv(x, filters, np.zeros((1, 8, 2, 3), np.float32), **window): F.conv2d(
            *map(torch.from_numpy, (image, filters)), None, [2, 1], 0, [1, 2], 2
        ).numpy(),
    }
    expected = list(outputs.values())
    yield "newest_forms", converted(typed(net.model(*outputs), expected)), net.inputs, expected

    net = Net(opset=27)
    start = net.ReduceMax(net.Mul(net.input(2), np.float32(0)), keepdims=0)
    steps = net.Range(start, np.float32(4), np.float32(0.5), stash_type=1)
    expected = [np.arange(0, 4, 0.5, np.float32)]
    yield "range", converted(typed(net.model(steps), expected)), net.inputs, expected

    net = Net()
    model = net.model(net.Neg(net.input(7)))
    rounded = -net.inputs[0].astype(np.float16).astype(np.float32)
    yield "float16_preview", converted(model, "--precision_mode=force_fp16"), net.inputs, [rounded]


def aipp():
    settings = dict(aipp_mode="static", input_format="XRGB8888_U8", related_input_rank=0)
    settings |= dict(related_input_name='"input0"', src_image_size_h=6, src_image_size_w=6)
    settings |= dict(crop=1, load_start_pos_h=1, load_start_pos_w=2, crop_size_h=4, crop_size_w=2)
    settings |= dict(resize=1, resize_output_h=4, resize_output_w=2, padding=1, padding_value=7)
    settings |= dict(left_padding_size=1, right_padding_size=1, top_padding_size=0)
    settings |= dict(bottom_padding_size=0, rbuv_swap_switch=1, ax_swap_switch=0, csc_switch=1)
    settings |= dict(input_edge_idx=0, max_src_image_size=0, support_rotation=0)
    settings |= dict(single_line_mode=0, cpadding_value=0, raw_rgbir_to_f16_n=0)
    for i in range(3):
        settings |= {f"matrix_r{i}c{j}": 128 * (i == j) for j in range(3)}
        settings |= {f"input_bias_{i}": 2, f"output_bias_{i}": 5}
    for i in range(4):
        settings |= {f"mean_chn_{i}": 10, f"min_chn_{i}": 1, f"var_reci_chn_{i}": 0.5}
    lines = "".join(f"{name}: {value}\n" for name, value in settings.items())
    (FOLDER / "aipp.cfg").write_text(f"aipp_op {{\n{lines}}}\n")

    net = Net()
    model = net.model(net.Neg(net.input("n", 3, 4, 4)))
    raw = rng.integers(2, 255, (1, 6, 6, 4), np.uint8)
    pixels = (np.floor((raw[:, 1:5, 2:4, :0:-1] - 2.0) / 2) + 5 - 11) * 0.5
    padded = np.pad(pixels, [(0, 0), (0, 0), (1, 1), (0, 0)], constant_values=7)
    om = converted(model, f"--insert_op_conf={FOLDER / 'aipp.cfg'}", is_open=False)
    yield "aipp", om, [raw], [-padded.transpose(0, 3, 1, 2).astype(np.float32)]


def built():
    for build in elementwise_kernels, shape_kernels, layer_kernels:
        kernels = Kernels()
        build(kernels)
        yield build.__name__, *kernels.saved()


def ran_right(om, inputs, outputs):
    """In the release itself."""
    (FOLDER / "m.om").write_bytes(om)
    try:
        for actual, expected in zip(run_om(FOLDER / "m.om", inputs), outputs):
            assert actual.shape == np.shape(expected)
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
    except (AssertionError, KeyError) as error:
        print("left out:", " ".join(str(error).split())[:200])
        return False
    return True


def add_file(archive, name, data):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    archive.addfile(info, io.BytesIO(data))


def main(listing):
    ok(acl.rt.set_device(0))
    cases = [*built(), *judged_by_onnx_runtime(), *newest_forms(), *aipp(), *node_tests()]
    uses = {name: uses_in(om) for name, om, _, _ in cases if om}
    needed = uses_listed(listing)
    with tarfile.open(Path(__file__).with_suffix(".tar.xz"), "w:xz") as archive:
        add_file(archive, "operators.txt", listing.encode())
        while uses and needed:
            best = max(uses, key=lambda name: len(uses[name] & needed))
            _, om, inputs, outputs = next(case for case in cases if case[0] == best)
            covered = uses.pop(best) & needed
            if not covered or not ran_right(om, inputs, outputs):
                continue

            arrays = io.BytesIO()
            named = {f"in{i}": x for i, x in enumerate(inputs)}
            np.savez(arrays, **named, **{f"out{i}": y for i, y in enumerate(outputs)})
            add_file(archive, f"{best}.om", om)
            add_file(archive, f"{best}.npz", arrays.getvalue())
            needed -= covered
    print("not covered:", sorted(needed))


if __name__ == "__main__":
    main(Path(sys.argv[1]).read_text())
