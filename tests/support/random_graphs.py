"""Seeded random graphs of products, convolutions and attention, with ONNX Runtime as their judge.

usage: python -m support.random_graphs FIRST_SEED COUNT

Each graph runs with every optimisation on, and then with some off. HOSTCANN_ISA chooses the
instruction set. The seeds that fail are printed.
"""

import random
import sys
from typing import NamedTuple

import numpy as np

from hostcann import backend
from support.harness import OPTIMIZATIONS, Net, reference_session

NOT_FINITE = np.nan, np.inf, -np.inf
SPIKE = 1e8


class Value(NamedTuple):
    name: str
    shapes: np.ndarray  # a row for each run: the free axes are those in which the rows differ

    @property
    def rank(self):
        return self.shapes.shape[1]

    def size(self, axis):
        """Of an axis that is not free, and otherwise None."""
        sizes = self.shapes[:, axis]
        return int(sizes[0]) if (sizes == sizes[0]).all() else None

    def named(self, name):
        return self._replace(name=name)


class Graph:
    """Weights are scaled so that values stay near 1, and one tolerance serves every output."""

    def __init__(self, seed):
        self.begin(seed)
        self.dtype = self.choose(*[np.float32] * 6, np.float16)
        self.oddity = self.choose(None, None, None, "not finite", "not finite", "spike")
        if self.dtype == np.float16 and self.oddity == "spike":
            self.oddity = None

        # A spike's or float16's rounding errors would swamp the tolerance in a second layer.
        is_shallow = self.oddity == "spike" or self.dtype == np.float16
        self.layers = 1 if is_shallow else self.choose(1, 2, 3)
        self.choose(self.add_convolutions, self.add_convolutions, self.add_products)()

    def begin(self, seed):
        self.net, self.dice = Net(seed, opset=20), random.Random(seed)
        self.feeds = [[] for _ in range(self.choose(1, 1, 2))]
        self.outputs = []

    def model(self):
        return self.net.model(*dict.fromkeys(self.outputs))

    # ---- Choices and operands ----

    def choose(self, *options):
        return self.dice.choice(options)

    def chance(self, probability):
        return self.dice.random() < probability

    def free(self, size):
        """A size that is different in the second run, if there is one."""
        return [size, size + self.choose(0, 1, 5)][: len(self.feeds)]

    def shapes(self, *sizes):
        columns = [np.broadcast_to(size, len(self.feeds)) for size in sizes]
        return np.array(columns, np.int64).reshape(len(sizes), len(self.feeds)).T

    def scalar(self, number):
        return np.array(number, self.dtype)

    def constant(self, *shape, scale=1):
        return np.asarray(self.net.normal(*shape) * scale, self.dtype)

    def spoil(self, array, odd_values):
        for _ in range(self.choose(1, 1, 3) if len(odd_values) > 1 else 1):
            array.flat[self.dice.randrange(array.size)] = self.choose(*odd_values)

    def input(self, shapes, scale=1, is_source=False):
        arrays = [self.constant(*shape, scale=scale) for shape in shapes]
        for array, feed in zip(arrays, self.feeds):
            if self.oddity == "not finite" and self.chance(0.8 if is_source else 0.15):
                self.spoil(array, NOT_FINITE)
            if self.oddity == "spike" and is_source:
                self.spoil(array, [SPIKE])
            feed.append(array)

        value = Value("", shapes)
        declared = [value.size(axis) for axis in range(value.rank)]
        return value.named(self.net.given(arrays[0], *declared))

    def weights(self, *shape, depth):
        if self.chance(0.25):
            return self.input(self.shapes(*shape), scale=depth**-0.5).name
        return self.constant(*shape, scale=depth**-0.5)

    # ---- What follows a layer ----

    def gelu_by_erf(self, x):
        net, number = self.net, self.scalar
        twice_cdf = net.Add(net.Erf(net.Div(x, number(2**0.5))), number(1))
        return net.Mul(net.Mul(x, twice_cdf), number(0.5))

    def formula(self, x):
        """ONNX Runtime's hard activations drop a NaN, and its others a spike's last bits."""
        net, number = self.net, self.scalar
        options = [lambda: net.Mul(net.Tanh(net.Abs(x)), net.Sub(number(0.5), net.Neg(x)))]
        if not self.oddity:
            options += [
                lambda: net.HardSwish(x),
                lambda: net.HardSigmoid(x, alpha=0.4),
                lambda: net.Mul(x, net.HardSigmoid(x, alpha=1 / 6)),
                lambda: net.Div(
                    net.Mul(x, net.Clip(net.Add(x, number(3)), number(0), number(6))), number(6)
                ),
                lambda: net.Sqrt(net.Add(net.Pow(x, number(2)), number(1))),
            ]
        return self.choose(*options)()

    def activation(self, y):
        net, x = self.net, y.name
        add = self.choose(
            lambda: net.Relu(x),
            lambda: net.Relu(x),
            lambda: net.Clip(x, self.scalar(-0.5), self.scalar(1)),
            lambda: net.LeakyRelu(x, alpha=0.1),
            lambda: net.Sigmoid(x),
            lambda: net.Tanh(x),
            lambda: net.Mul(x, net.Sigmoid(x)),
            lambda: net.Gelu(x, approximate=self.choose("none", "tanh")),
            lambda: self.gelu_by_erf(x),
            lambda: self.formula(x),
            lambda: self.formula(x),
        )
        return y.named(add())

    def residual(self, y, source):
        if np.array_equal(y.shapes, source.shapes) and self.oddity != "spike":
            other = source.name
        elif self.chance(0.25):
            keeps = [self.chance(0.5) for _ in range(y.rank)]
            other = self.input(np.where(keeps, y.shapes, 1)).name
        else:
            other = self.input(y.shapes).name
            other = (
                self.net.Neg(other) if self.chance(0.5) else other
            )  # one that may be overwritten
        return y.named(self.net.Add(*self.dice.sample([y.name, other], 2)))

    def channel_affine(self, y):
        net, channels = self.net, y.size(1)
        per_channel = self.constant(channels, *[1] * (y.rank - 2), scale=0.5)
        scale, bias, mean = (self.constant(channels, scale=0.5) for _ in range(3))
        variance = np.abs(self.constant(channels)) + self.scalar(0.5)
        add = self.choose(
            lambda: net.BatchNormalization(y.name, scale, bias, mean, variance),
            lambda: net.Mul(per_channel, y.name),
            lambda: net.Add(y.name, per_channel),
        )
        return y.named(add())

    def layer_norm(self, y):
        net, width = self.net, y.size(-1)
        centred = net.Sub(y.name, net.ReduceMean(y.name, [-1]))
        variance = net.ReduceMean(net.Mul(centred, centred), [-1])
        normal = net.Div(centred, net.Sqrt(net.Add(variance, self.scalar(0.25))))
        return y.named(net.Add(net.Mul(normal, self.constant(width)), self.constant(width)))

    def finish(self, y, source):
        if self.chance(0.1):
            self.outputs.append(y.name)  # so that it has two users
        if self.chance(0.5):
            y = self.residual(y, source)
        return self.activation(y) if self.chance(0.7) else y

    # ---- Convolutions ----

    def add_convolutions(self):
        axes = self.choose(1, 2, 2, 2, 3)
        channels = self.choose(
            *[(1, 3, 16, 21, 64), (1, 3, 6, 16, 16, 21, 32), (1, 4, 17)][axes - 1]
        )
        longest = (300, self.choose(8, 24, 44), 6)[axes - 1]
        image = [self.free(self.dice.randint(1, longest)) for _ in range(axes)]
        x = self.input(
            self.shapes(self.free(self.choose(1, 1, 2)), channels, *image), is_source=True
        )

        for _ in range(self.layers):
            y = self.convolution(x)
            while self.chance(0.3):
                y = self.channel_affine(y)
            x = self.finish(y, x)
            if not self.oddity and self.chance(0.5):
                x = self.choose(self.pool, self.excite, self.split_and_join)(x)
        self.outputs.append(x.name)

    def pool(self, x, op=None):
        axes, op = x.rank - 2, op or self.choose("MaxPool", "AveragePool")
        size, stride = self.choose(2, 3, 5), self.choose(1, 2)
        window = {"kernel_shape": [size] * axes, "strides": [stride] * axes}
        name = getattr(self.net, op)(x.name, pads=[size // 2] * 2 * axes, **window)
        image = (x.shapes[:, 2:] + size // 2 * 2 - size) // stride + 1
        return Value(name, self.shapes(*x.shapes.T[:2], *image.T))

    def excite(self, x):
        net, channels = self.net, x.size(1)
        weights = self.weights(channels, channels, *[1] * (x.rank - 2), depth=channels)
        gate = net.Sigmoid(net.Conv(net.GlobalAveragePool(x.name), weights))
        return x.named(net.Mul(gate, self.activation(x).name))

    def split_and_join(self, x):
        """A part of the channels goes through a layer, and is joined to all of them."""
        net, channels = self.net, x.size(1)
        first, columns = channels // 2, self.choose(3, 16, channels)
        part = net.Slice(x.name, [first], [channels], [1])
        size = [self.choose(1, 3)] * (x.rank - 2)
        weights = self.weights(columns, channels - first, *size, depth=channels * np.prod(size))
        y = net.Relu(net.Conv(part, weights, pads=[size[0] // 2] * 2 * len(size)))
        pieces = [part, net.Slice(x.name, [0], [first], [1])] if first else [part]
        parts = self.choose([x.name, y], [y, x.name], [*pieces, y])
        joined = net.Concat(*parts, axis=1)
        shapes = self.shapes(x.shapes[:, 0], channels + columns, *x.shapes.T[2:])
        if columns != channels:
            return Value(joined, shapes)

        halves = net.Reshape(joined, [0, 2, channels, -1])
        shuffled = net.Transpose(halves, perm=[0, 2, 1, 3])
        return Value(net.Reshape(shuffled, net.Shape(joined)), shapes)

    def window(self, image, is_transposed):
        """Gives the kernel's size, the attributes and the result's image."""
        axes = image.shape[1]
        if not is_transposed and axes < 3 and self.chance(0.3):
            size, stride = self.choose(3, 5, 7), self.choose(1, 2)
            usual = {"strides": [stride] * axes, "pads": [size // 2] * 2 * axes}
            return [size] * axes, usual, (image - 1) // stride + 1

        sizes = (1, 2, 3, 3, 5, 7)[: 8 - 2 * axes + 1]
        strides = (1, 1, 2) if is_transposed and image.prod(1).max() > 400 else (1, 1, 2, 3)
        size, stride, dilation, lead, trail = (
            np.array([self.choose(*options) for _ in range(axes)])
            for options in (sizes, strides, (1, 1, 2, 3), *[(0, 0, 1, 2, 6 - axes)] * 2)
        )
        reach, attributes = (size - 1) * dilation + 1, {}

        if is_transposed:
            extra = np.array([self.dice.randrange(step) for step in stride])
            whole = (image - 1) * stride + reach + extra
            lead = np.minimum(lead, whole.min(0) - 1)
            trail = np.minimum(trail, whole.min(0) - 1 - lead)
            result, attributes = whole - lead - trail, {"output_padding": extra}
        else:
            trail = np.maximum(trail, reach - image.min(0) - lead)
            result = (image + lead + trail - reach) // stride + 1
        attributes.update(strides=stride, dilations=dilation, pads=np.append(lead, trail))
        return size.tolist(), {name: a.tolist() for name, a in attributes.items()}, result

    def convolution(self, x):
        channels, image = x.size(1), x.shapes[:, 2:]
        divisors = [n for n in (1, 1, 1, 1, 2, 3, channels) if channels % n == 0]
        groups, is_transposed = self.choose(*divisors), self.chance(0.25)
        columns = self.choose(1, 1, 2, 9) if groups > 1 else self.choose(1, 5, 16, 32, 33, 70)

        suits_winograd = x.rank == 4 and channels % 16 == 0 and image.min() >= 3
        if suits_winograd and self.chance(0.6):
            pads = np.array([self.choose(0, 1, 1, 2) for _ in range(4)])
            groups, is_transposed, columns = 1, False, self.choose(16, 32, 80)
            size, attributes, image = (
                [3, 3],
                {"pads": pads.tolist()},
                image + pads[:2] + pads[2:] - 2,
            )
        else:
            size, attributes, image = self.window(image, is_transposed)

        inputs, outputs = channels // groups, columns * groups
        shape = (channels, columns) if is_transposed else (outputs, inputs)
        operands = [x.name, self.weights(*shape, *size, depth=inputs * np.prod(size))]
        operands += [self.weights(outputs, depth=1)] if self.chance(0.6) else []
        add = self.net.ConvTranspose if is_transposed else self.net.Conv
        name = add(*operands, group=groups, **attributes)
        return Value(name, self.shapes(x.shapes[:, 0], outputs, *image.T))

    # ---- Products and attention ----

    def add_products(self):
        batch = [self.free(self.choose(1, 2, 3)) for _ in range(self.choose(0, 0, 1, 1, 1, 2))]
        rows = self.free(self.choose(1, 1, 2, 5, 7, 13, 50, 200 // (1 + 3 * len(batch)), 270))
        depth = self.choose(1, 3, 16, 24, 64, 96, 385, *[] if batch else [1100, 2100])
        x = self.input(self.shapes(*batch, rows, depth), is_source=True)

        for _ in range(self.layers):
            may_attend = x.rank == 3 and x.size(-1) <= 96 and self.oddity != "spike"
            y = self.attention(x) if may_attend and self.chance(0.7) else self.product(x)
            x = self.finish(y, x)
            if self.layers > 1 and self.chance(0.2):
                x = self.layer_norm(x)
        is_narrowed = self.chance(0.2)
        self.outputs.append(self.net.Gather(x.name, -1, axis=-2) if is_narrowed else x.name)

    def gemm(self, x, columns):
        net, depth = self.net, x.size(-1)
        transposes_a, transposes_b = self.chance(0.3), self.chance(0.5)
        a = net.Transpose(x.name) if transposes_a else x.name
        b = self.weights(*((columns, depth) if transposes_b else (depth, columns)), depth=depth)
        rows = x.shapes[:, 0]
        bias = self.choose(None, (columns,), (columns,), (1,), (rows, 1), (rows, columns))
        operands = [a, b, self.input(self.shapes(*bias)).name] if bias else [a, b]
        factors = {"alpha": self.choose(1.0, 1.0, -0.5), "beta": self.choose(1.0, 1.0, 2.0)}
        return net.Gemm(*operands, transA=transposes_a, transB=transposes_b, **factors)

    def matmul(self, x, columns):
        net, depth = self.net, x.size(-1)
        batch = [self.choose(1, x.size(axis) or 1) for axis in range(x.rank - 2)]
        batch = batch[self.dice.randint(0, len(batch)) :]
        if self.chance(0.3):
            *outer, last_but_one, last = range(len(batch) + 2)
            stored = self.weights(*batch, columns, depth, depth=depth)
            b = net.Transpose(stored, perm=[*outer, last, last_but_one])
        else:
            b = self.weights(*batch, depth, columns, depth=depth)

        y = net.MatMul(x.name, b)
        if self.chance(0.2):
            y = self.choose(net.Mul, net.Div)(y, self.scalar(-1.5))
        return net.Add(y, self.constant(columns)) if self.chance(0.5) else y

    def product(self, x):
        columns = self.choose(1, 2, 7, 16, 24, 33, 64, 96, 200, 300)
        add = self.gemm if x.rank == 2 and self.chance(0.5) else self.matmul
        return Value(add(x, columns), self.shapes(*x.shapes.T[:-1], columns))

    def mask(self, batch, queries, keys):
        shape = self.choose((batch, 1, 1, keys), (queries, keys), (batch, 1, queries, keys))
        mask = self.input(self.shapes(*shape))
        hides_a_row = self.chance(0.5)
        for feed in self.feeds:
            array = feed[-1]
            array[self.net.random.random(array.shape) < 0.3] = -np.inf
            if hides_a_row:
                array.reshape(-1, array.shape[-1])[-1] = -np.inf
        return mask.name

    def attention(self, x):
        net, number = self.net, self.scalar
        batch, queries, width = *x.shapes.T[:2], x.size(-1)
        heads = self.choose(*(n for n in (1, 2, 3) if width % n == 0))
        keys, features = self.free(self.choose(1, 4, 20, 77, 300)), width // heads

        q = net.Transpose(net.Reshape(x.name, [0, 0, heads, features]), perm=[0, 2, 1, 3])
        k, v = (self.input(self.shapes(batch, keys, heads, features)).name for _ in "kv")
        k, v = net.Transpose(k, perm=[0, 2, 3, 1]), net.Transpose(v, perm=[0, 2, 1, 3])
        if self.chance(0.5):
            scores = net.Div(net.MatMul(q, k), number(features**0.5))
        else:
            root = number(features**-0.25)
            scores = net.MatMul(net.Mul(q, root), net.Mul(root, k))
        if self.chance(0.6):
            scores = net.Add(scores, self.mask(batch, queries, keys))

        weights = net.Softmax(scores, axis=-1)
        if self.chance(0.5):
            weights = net.Where(net.IsNaN(weights), number(0), weights)
        mixed = net.Transpose(net.MatMul(weights, v), perm=[0, 2, 1, 3])
        return x.named(net.Reshape(mixed, [0, 0, width]))


def optimizations_to_disable(seed):
    """Consecutive seeds go through each one alone, all of them, and a random few."""
    dice = random.Random(seed)
    choices = [*OPTIMIZATIONS, "all", ",".join(dice.sample(OPTIMIZATIONS, 4))]
    return choices[seed % len(choices)]


def check_graph(graph, disabled):
    """Gives all its outputs with every optimisation on, and then with those disabled."""
    model = graph.model()
    names = [port.name for port in model.graph.input]
    judge = reference_session(model)
    verdicts = [judge.run(None, dict(zip(names, feed))) for feed in graph.feeds]

    tolerance = 1e-2 if graph.dtype == np.float16 else 1e-4
    results = [], []
    for flags, outputs in zip([{}, {"disable_optimizations": disabled}], results):
        ours = backend.prepare(model, **flags)
        for feed, verdict in zip(graph.feeds, verdicts):
            for actual, expected in zip(ours.run(feed), verdict):
                assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), flags
                np.testing.assert_allclose(
                    actual, expected, tolerance, tolerance, err_msg=str(flags)
                )
                outputs.append(actual)
    return results


def check(seed):
    check_graph(Graph(seed), optimizations_to_disable(seed))


def check_seeds(check_one, first_seed, count):
    failures = 0
    for seed in range(first_seed, first_seed + count):
        try:
            check_one(seed)
        except (AssertionError, RuntimeError) as error:
            failures += 1
            print(f"seed {seed}: {error}", flush=True)
    return f"{failures} of {count} graphs failed" if failures else 0


if __name__ == "__main__":
    sys.exit(check_seeds(check, *map(int, sys.argv[1:])))
