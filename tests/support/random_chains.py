"""Seeded random runs of convolutions on images large enough to be chained.

usage: python -m support.random_chains FIRST_SEED COUNT

ONNX Runtime is their judge, and each result must also have the bits that it has unchained.
"""

import sys

import numpy as np

from support.random_graphs import Graph, Value, check_graph, check_seeds


class ChainGraph(Graph):
    def __init__(self, seed):
        self.begin(seed)
        self.dtype, self.oddity = np.float32, self.choose(None, None, "not finite")
        image = [self.free(self.dice.randint(100, 170)), self.free(self.dice.randint(70, 120))]
        shapes = self.shapes(self.choose(1, 1, 2), self.choose(3, 16, 24), *image)
        x = first = self.input(shapes, is_source=True)

        for _ in range(self.choose(2, 3, 5)):
            y = self.choose(self.pointwise, self.depthwise, self.three_by_three, self.any_window)(x)
            x = self.finish(y, self.choose(first, first, x))
        self.outputs.append(x.name)

    def weights(self, *shape, depth):
        return self.constant(*shape, scale=depth**-0.5)

    def layer(self, x, columns, groups, window):
        size, attributes, image = window
        inputs = x.size(1) // groups
        operands = [x.name, self.weights(columns, inputs, *size, depth=inputs * np.prod(size))]
        operands += [self.constant(columns)] if self.chance(0.6) else []
        name = self.net.Conv(*operands, group=groups, **attributes)
        return Value(name, self.shapes(x.shapes[:, 0], columns, *image.T))

    def pointwise(self, x):
        return self.layer(x, self.choose(16, 24, 48, 72), 1, ([1, 1], {}, x.shapes[:, 2:]))

    def depthwise(self, x):
        return self.layer(x, x.size(1), x.size(1), self.window(x.shapes[:, 2:], False))

    def three_by_three(self, x):
        pads = np.array([self.choose(0, 1, 1, 2) for _ in range(4)])
        if x.shapes[:, 2:].min() < 3:
            pads[:] = 1
        image = x.shapes[:, 2:] + pads[:2] + pads[2:] - 2
        return self.layer(x, self.choose(16, 32), 1, ([3, 3], {"pads": pads.tolist()}, image))

    def any_window(self, x):
        groups = self.choose(1, 2 - x.size(1) % 2)
        return self.layer(x, self.choose(16, 20, 32), groups, self.window(x.shapes[:, 2:], False))


def check(seed):
    chained, unchained = check_graph(ChainGraph(seed), "chains")
    for ours, alone in zip(chained, unchained):
        np.testing.assert_array_equal(ours, alone)


if __name__ == "__main__":
    sys.exit(check_seeds(check, *map(int, sys.argv[1:])))
