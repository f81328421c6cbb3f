"""Seeded random quantised graphs, with ONNX Runtime as their judge.

usage: python -m support.random_quantized_graphs FIRST_SEED COUNT

Most have scales that are powers of two. Float32 is then exact, so every level must agree, ties
included. The rest have one layer, and may differ by a level here and there. ONNX Runtime's own
integer products can saturate, so the judge's graph spells them out in floats.
"""

import sys
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from hostcann import backend
from support.harness import reference_session
from support.random_graphs import Graph, Value, check_seeds, optimizations_to_disable


class Levels(NamedTuple):
    value: Value
    scale: np.ndarray
    zero: np.ndarray

    @property
    def operands(self):
        return self.value.name, self.scale, self.zero


class Layer(NamedTuple):
    op: str
    weights: np.ndarray
    scale: np.ndarray
    zero: np.ndarray
    column_axis: int
    attributes: dict
    shapes: np.ndarray

    @property
    def columns(self):
        return self.weights.shape[self.column_axis]


class QuantizedGraph(Graph):
    def __init__(self, seed, is_for_judge):
        self.begin(seed)
        self.dtype, self.oddity, self.is_for_judge = np.float32, None, is_for_judge
        self.is_exact = self.chance(0.7)
        self.bytes = self.choose(np.uint8, np.int8)
        self.is_of_matrices = self.chance(0.3)
        x = self.quantize(self.matrix() if self.is_of_matrices else self.image())

        if not self.is_exact and self.chance(0.5):
            self.outputs.append(self.dynamic_layer(self.dequantize(x)))
            self.tolerance = 1e-4
            return
        for _ in range(self.choose(1, 2, 3) if self.is_exact else 1):
            y = self.choose(self.dequantized_layer, self.dequantized_layer, self.qlinear_layer)(x)
            x = self.between_layers(y, x) if self.is_exact else y
        self.tolerance = 0 if self.is_exact else 1
        if self.is_exact and self.chance(0.3):
            x, self.tolerance = self.quantize(self.activation(self.dequantize(x))), 1
        self.outputs.append(x.value.name)

    def image(self):
        axes = self.choose(1, 2, 2, 2, 3)
        channels = self.choose(1, 3, 16, 21, 70 // axes)
        sides = [self.free(self.dice.randint(1, (300, 24, 6)[axes - 1])) for _ in range(axes)]
        return self.input(self.shapes(self.choose(1, 1, 2), channels, *sides))

    def matrix(self):
        batch = [self.choose(1, 3)] * self.choose(0, 1)
        rows = self.free(self.choose(1, 2, 7, 50, 300))
        return self.input(self.shapes(*batch, rows, self.choose(1, 3, 16, 64, 385, 1100)))

    # ---- Levels ----

    def scales(self, about, *shape):
        exponents = np.round(np.log2(about)) + self.net.random.uniform(-1, 1, shape)
        return np.asarray(2 ** (np.round(exponents) if self.is_exact else exponents), np.float32)

    def zeros(self, dtype, *shape):
        """Near the middle of the type's range."""
        middle = np.iinfo(dtype).min + 128
        return np.asarray(middle + self.net.random.integers(-9, 9, shape), dtype)

    def new_levels(self):
        is_one_sided = self.chance(0.2)
        zero = np.iinfo(self.bytes).min if is_one_sided else self.zeros(self.bytes)
        return self.scales(1 / 32), np.asarray(zero, self.bytes)

    def quantize(self, x, like=None):
        scale, zero = (like.scale, like.zero) if like else self.new_levels()
        return Levels(x.named(self.net.QuantizeLinear(x.name, scale, zero)), scale, zero)

    def dequantize(self, x):
        return x.value.named(self.net.DequantizeLinear(*x.operands))

    # ---- Layers ----

    def draw_convolution(self, x):
        channels = x.size(1)
        groups = self.choose(*(n for n in (1, 1, 3, channels, channels) if channels % n == 0))
        columns = groups * (self.choose(1, 1, 1, 2) if groups > 1 else self.choose(1, 16, 40, 70))
        size, attributes, image = self.window(x.shapes[:, 2:], is_transposed=False)
        shapes = self.shapes(x.shapes[:, 0], columns, *image.T)
        return (
            "Conv",
            (columns, channels // groups, *size),
            0,
            {**attributes, "group": groups},
            shapes,
        )

    def draw_product(self, x):
        columns = self.choose(1, 7, 16, 48, 64, 200)
        return "MatMul", (x.size(-1), columns), 1, {}, self.shapes(*x.shapes.T[:-1], columns)

    def draw_layer(self, x):
        draw = self.draw_product if self.is_of_matrices else self.draw_convolution
        op, shape, axis, attributes, shapes = draw(x)
        dtype = self.choose(np.int8, np.int8, np.uint8)
        limits, each = np.iinfo(dtype), shape[axis : axis + self.choose(0, 1)]
        weights = self.net.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        is_symmetric = self.chance(0.6)
        zero = np.full(each, limits.min + 128, dtype) if is_symmetric else self.zeros(dtype, *each)
        scale = self.scales((weights.size / shape[axis]) ** -0.5 / 64, *each)
        return Layer(op, weights, scale, zero, axis, attributes, shapes)

    def whole_bias(self, layer):
        return self.net.random.integers(-3000, 3000, layer.columns, np.int32)

    def spelled_out(self, x, layer, bias=None):
        net = self.net
        operands = [net.DequantizeLinear(*x.operands)]
        is_gemm = layer.op == "MatMul" and x.value.rank == 2 and bias is not None
        if is_gemm:
            layer = layer._replace(op="Gemm", weights=layer.weights.T, column_axis=0)
            layer = layer._replace(attributes={"transB": 1})
        operands.append(
            net.DequantizeLinear(layer.weights, layer.scale, layer.zero, axis=layer.column_axis)
        )
        if bias is not None:
            operands.append(net.DequantizeLinear(bias, np.asarray(x.scale * layer.scale), axis=0))
        if layer.op == "MatMul" and bias is not None:
            return Value(net.Add(net.MatMul(*operands[:2]), operands[2]), layer.shapes)
        return Value(getattr(net, layer.op)(*operands, **layer.attributes), layer.shapes)

    def dequantized_layer(self, x):
        layer = self.draw_layer(x.value)
        y = self.spelled_out(x, layer, self.whole_bias(layer) if self.chance(0.7) else None)
        if np.array_equal(y.shapes, x.value.shapes) and self.chance(0.5):
            y = y.named(self.net.Add(y.name, self.dequantize(x).name))
        if self.chance(0.5):
            limits = self.scalar(-0.75), self.scalar(1.5)
            add = self.choose(self.net.Relu, lambda name: self.net.Clip(name, *limits))
            y = y.named(add(y.name)) if self.is_exact else self.activation(y)
        return self.quantize(y)

    def qlinear_layer(self, x):
        layer, (scale, zero) = self.draw_layer(x.value), self.new_levels()
        bias = [self.whole_bias(layer)] if layer.op == "Conv" and self.chance(0.7) else []
        if self.is_for_judge:
            return self.quantize(self.spelled_out(x, layer, *bias), Levels(None, scale, zero))
        operands = *x.operands, layer.weights, layer.scale, layer.zero, scale, zero, *bias
        name = getattr(self.net, f"QLinear{layer.op}")(*operands, **layer.attributes)
        return Levels(Value(name, layer.shapes), scale, zero)

    def dynamic_layer(self, x):
        net, layer = self.net, self.draw_layer(x)
        levels, scale, zero = net.DynamicQuantizeLinear(x.name, outputs=3)
        if self.is_for_judge:
            whole = layer._replace(scale=np.ones_like(layer.scale))
            sums = self.spelled_out(Levels(x.named(levels), self.scalar(1), zero), whole).name
        else:
            add = getattr(net, f"{layer.op}Integer")
            sums = add(levels, layer.weights, zero, layer.zero, **layer.attributes)
            sums = net.Cast(sums, to=TensorProto.FLOAT)

        trailing = [1] * (x.rank - 2 if layer.op == "Conv" else 0)
        y = net.Mul(sums, net.Mul(scale, layer.scale.reshape(-1, *trailing)))
        if self.chance(0.7):
            y = net.Add(self.constant(layer.columns, *trailing), y)
        return self.finish(Value(y, layer.shapes), x).name

    # ---- What lies between layers ----

    def between_layers(self, y, source):
        net, real = self.net, self.dequantize(y)
        if np.array_equal(real.shapes, source.value.shapes) and self.chance(0.7):
            total = net.Add(*self.dice.sample([real.name, self.dequantize(source).name], 2))
            return self.quantize(real.named(net.Relu(total) if self.chance(0.5) else total))
        if self.chance(0.2):
            other = self.dequantize(self.quantize(self.input(real.shapes)))
            return self.quantize(real.named(net.Add(other.name, real.name)))
        if self.chance(0.3):
            return y

        if self.chance(0.4):
            other = self.dequantize(self.quantize(real.named(net.Neg(real.name))))
            axis, shapes = -1 if self.is_of_matrices else 1, real.shapes.copy()
            shapes[:, axis] *= 2
            real = Value(net.Concat(real.name, other.name, axis=axis), shapes)
        elif self.chance(0.3):
            gate = self.quantize(
                self.input(self.shapes(*np.where(np.arange(real.rank) == 1, real.shapes, 1).T))
            )
            real = real.named(net.Mul(real.name, self.dequantize(gate).name))
        elif not self.is_of_matrices:
            real = self.pool(real, "MaxPool")
        return self.quantize(real, self.choose(y, y, None))


def check(seed):
    graph = QuantizedGraph(seed, is_for_judge=False)
    judge = reference_session(QuantizedGraph(seed, is_for_judge=True).model())
    names = [port.name for port in judge.get_inputs()]
    verdicts = [judge.run(None, dict(zip(names, feed))) for feed in graph.feeds]

    for flags in {}, {"disable_optimizations": optimizations_to_disable(seed)}:
        ours = backend.prepare(graph.model(), **flags)
        for feed, verdict in zip(graph.feeds, verdicts):
            for actual, expected in zip(ours.run(feed), verdict):
                assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), flags
                errors = np.abs(actual.astype(float) - expected)
                assert errors.max() <= graph.tolerance, f"{flags}: off by {errors.max()}"
                assert graph.is_exact or (errors >= 1).sum() <= 1 + errors.size / 100, flags


if __name__ == "__main__":
    sys.exit(check_seeds(check, *map(int, sys.argv[1:])))
