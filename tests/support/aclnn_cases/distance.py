"""Lengths and distances, and products of vectors."""

import math

import torch

from support.aclnn_cases.draw import FLOATS, NUMBERS, case, unary

ORDERS = [0.0, 0.5, 1.0, 2.0, 2.0, 3.0, math.inf]


def limits(d, x):
    return dict(p=d.choice(ORDERS), dim=d.axis(x), maxNorm=d.choice([0.7, 9.3]))


def renorm(x, p, dim, most):
    """PyTorch's CPU refuses the order 0, which torch_npu passes on."""
    if p > 0:
        return x.renorm(p, dim, most)
    norms = torch.linalg.vector_norm(x, 0, [a for a in range(x.dim()) if a != dim % x.dim()], True)
    return torch.where(norms > most, x * most / (norms + 1e-7), x)


unary("Renorm", limits, renorm, FLOATS, (2, 8), empty=False)


@case("LinalgCross")
def cross(d, name):
    shape, dtype = d.shape(1, 5), d.choice(NUMBERS)
    dim = d.randrange(-len(shape), len(shape))
    other = [size if d.flag() else 1 for size in shape]
    shape[dim] = other[dim] = 3
    given = dict(self=d.tensor(shape, [dtype]), other=d.tensor(other, [dtype]), dim=dim)
    return given, lambda self, other, dim: torch.linalg.cross(self, other, dim=dim)


def points(d, batch, width, dtype):
    return d.tensor([*batch, d.choice([0, 1, 4, 4, 7, 7, 30]), width], [dtype])


def cdist(x1, x2, p):
    return torch.cdist(x1.double(), x2.double(), p, "donot_use_mm_for_euclid_dist")


@case("Cdist", "CdistBackward", "Pdist")
def distances(d, name):
    batch, width = d.choice([[], [2], [2, 3]]), d.choice([1, 3, 40, 600])
    p, dtype = d.choice(ORDERS), d.choice(FLOATS)
    if name == "Pdist":
        given = dict(self=points(d, [], width, dtype), p=p)
        return given, lambda self, p: torch.pdist(self.double(), p).to(self.dtype)
    if name == "Cdist":
        x1, x2 = (points(d, d.narrower(batch), width, dtype) for _ in range(2))
        given = dict(x1=x1, x2=x2, p=p, computeMode=d.randrange(3))
        return given, lambda x1, x2, **_: cdist(x1, x2, p).to(x1.dtype)

    x1, x2 = (points(d, batch, width, dtype) for _ in range(2))
    measured = cdist(x1, x2, p)

    def expect(grad, **_):
        leaf = x1.double().clone().requires_grad_()
        return torch.autograd.grad(cdist(leaf, x2, p), leaf, grad.double())[0].to(grad.dtype)

    grad = d.tensor(measured.shape, [dtype])
    return dict(grad=grad, x1=x1, x2=x2, cdist=measured, p=-1 if p == math.inf else p), expect


@case("Addr", "Addmv", "Addbmm")
def add_product(d, name):
    m, k, n = (d.choice([0, 1, 2, 5, 7, 33, 70]) for _ in range(3))
    shapes = dict(
        Addr=dict(self=d.narrower([m, n]), vec1=[m], vec2=[n]),
        Addmv=dict(self=d.narrower([m]) if k * m else [m], mat=[m, k], vec=[k]),
        Addbmm=dict(self=d.narrower([m, n]), batch1=[3, m, k], batch2=[3, k, n]),
    )[name]
    dtype = d.choice([*FLOATS, torch.int32])
    given = {key: d.tensor(shape, [dtype], key == "self") for key, shape in shapes.items()}
    factors = dict(alpha=d.scalar([dtype]) or 1, beta=d.choice([0, 1, d.scalar([dtype])]))

    def expect(alpha, beta, **tensors):
        return getattr(torch, name.lower())(*tensors.values(), alpha=alpha, beta=beta)

    return dict(given, **factors), expect


@case("Einsum")
def einsum(d, name):
    equation = d.choice(["ij,jk->ik", "bij,bkj->bik", "ii->i", "i,j", "ijk->j"])
    sizes, dtype = {label: d.randint(1, 9) for label in "bijk"}, d.choice(FLOATS)
    terms = equation.split("->")[0].split(",")
    tensors = [d.tensor([sizes[label] for label in term], [dtype]) for term in terms]
    given = dict(tensors=tensors, equation=equation)
    return given, lambda tensors, equation: torch.einsum(equation, *tensors)
