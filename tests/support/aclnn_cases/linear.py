"""Products."""

import torch

from hostcann.aclnn import OPERATORS
from support.aclnn_cases.draw import (
    FLOATS,
    NARROW,
    case,
    unary,
)


def product_sizes(d):
    """Three sizes on both sides of each tile's edge. At most two are large."""
    sizes = [d.choice([0, *[1, 2, 5, 7, 33, 64, 70, 200, 1100] * 3]) for _ in range(2)]
    return d.sample([*sizes, d.choice([1, 4, 9, 70])], 3)


unary("Ger", lambda d, x: dict(other=d.like(x, [d.randint(0, 70)])), torch.outer, FLOATS, (1, 1))


@case("Matmul", "Mm", "BatchMatMul", "Mv", "Dot", "Addmm", "Baddbmm", "Gemm")
def product(d, name):
    m, k, n = product_sizes(d)
    batch = [d.randint(1, 3) for _ in range(d.randrange(3))]
    left, right = dict(
        Matmul=(d.choice([[k], [*d.narrower(batch), m, k]]), d.choice([[k], [*batch, k, n]])),
        BatchMatMul=([2, m, k], [2, k, n]),
        Baddbmm=([2, m, k], [2, k, n]),
        Mv=([m, k], [k]),
        Dot=([k], [k]),
    ).get(name, ([m, k], [k, n]))
    dtype = d.choice([*FLOATS, *NARROW, torch.int32])
    a, b = d.tensor(left, [dtype]), d.tensor(right, [dtype])
    if "alpha" not in [p.name for p in OPERATORS[name]]:
        return dict(
            self=a, other=b, cubeMathType=d.randrange(5)
        ), lambda self, other, **_: torch.matmul(self, other)
    flips = dict(transA=d.flag(), transB=d.flag()) if name == "Gemm" else {}
    a, b = (t.mT if flips.get(key) else t for t, key in ((a, "transA"), (b, "transB")))

    def expect(self, mat1, mat2, alpha, beta, transA=False, transB=False):
        function = torch.baddbmm if name == "Baddbmm" else torch.addmm
        factors = mat1.mT if transA else mat1, mat2.mT if transB else mat2
        return function(self, *factors, alpha=alpha, beta=beta)

    bias = d.tensor(d.narrower([*left[:-1], n]), [dtype])
    alpha, beta = (d.choice([1, d.scalar([dtype])]) for _ in range(2))
    return dict(self=bias, mat1=a, mat2=b, alpha=alpha, beta=beta, **flips), expect


@case("TransMatmulWeight")
def keep_weight(d, name):
    return dict(weight=d.normal(d.shape(2))), lambda weight: weight


@case("TriangularSolve")
def solve(d, name):
    size, batch = d.randint(1, 20), [d.randint(1, 3) for _ in range(d.randrange(3))]
    a = d.normal([*d.narrower(batch), size, size], [torch.float32, torch.float64]) / size
    b = d.like(a, [*d.narrower(batch), size, d.randint(1, 9)])
    flags = dict(upper=d.flag(), transpose=d.flag(), unitriangular=d.flag())

    def expect(self, A, upper, transpose, unitriangular):
        x = torch.linalg.solve_triangular(
            A.mT if transpose else A, self, upper=upper != transpose, unitriangular=unitriangular
        )
        return x, A.expand(*x.shape[:-1], size)

    return dict(self=b, A=a + 2 * torch.eye(size), **flags), expect


@case("TransposeBatchMatMul")
def permuted_product(d, name):
    rows, depth, columns, parts = (
        d.randint(1, 9),
        d.randint(1, 20),
        d.randint(1, 9),
        d.randint(1, 2),
    )
    left, first, second = d.normal([4, rows, depth]), d.choice([[0, 1, 2], [1, 0, 2]]), [0, 2, 1]
    given = dict(self=left.permute(first), other=d.like(left, [4, columns, depth]))
    given.update(permX1=first, permX2=second, permY=[1, 0, 2], batchSplitFactor=parts)

    def expect(self, other, **_):
        y = (self.permute(first) @ other.mT).transpose(0, 1)
        return y if parts == 1 else y.reshape(rows, parts, -1).transpose(0, 1)

    return given, expect
