"""Factorisations at sizes where LAPACK works in blocks, and on matrices that have none."""

import math
import os
import subprocess

import pytest
import torch

import acl
from hostcann import aclnn
from support.aclnn_harness import launch, placed, run, unplaced, views_of, workspace_of
from support.harness import fails, ok

INVALID, DEVICE_FAULT = 161002, 507015
REAL = [torch.float32, torch.float64]
every_type = pytest.mark.parametrize("dtype", [*REAL, torch.complex64, torch.complex128], ids=str)
torch.set_num_threads(1)


@pytest.fixture
def stream():
    return ok(acl.rt.create_stream())


def drawn(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def results_of(name, stream, **arguments):
    with placed(name, arguments, 1) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        ok(call.prepare())
        ok(launch(call, stream))
        return [tensors[p.name].fetch(written=True) for p in aclnn.OPERATORS[name] if p.role]


def assert_near(actual, expected):
    """Within the backward error of a stable method, in the largest element's terms."""
    bound = 2 * max(expected.shape) * torch.finfo(actual.dtype).eps * expected.abs().max()
    assert (actual - expected).abs().max() <= bound


def assert_orthonormal(columns):
    assert_near(columns.mH @ columns, torch.eye(columns.shape[-1]))


@every_type
@pytest.mark.parametrize("shape", [(530, 530), (3, 70, 70)], ids=str)
def test_square_matrices(shape, dtype, stream):
    side = shape[-1]
    x = (drawn(*shape, dtype=dtype) + 4 * math.sqrt(side) * torch.eye(side)).flip(-1)
    assert_near(run("Inverse", stream, self=x, out=x), torch.linalg.inv(x))

    expected = torch.linalg.slogdet(x)
    found = results_of("Slogdet", stream, self=x, signOut=expected[0], logOut=expected[1])
    assert (found[0] - expected.sign).abs().max() <= 2 * side * torch.finfo(dtype).eps
    torch.testing.assert_close(found[1], expected.logabsdet)

    positive = x @ x.mH
    for upper in (False, True):
        factor = run("LinalgCholesky", stream, self=positive, upper=upper, out=x)
        assert_near(factor, torch.linalg.cholesky(positive, upper=upper))


@every_type
@pytest.mark.parametrize("shape", [(300, 170), (170, 600)], ids=str)
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr(shape, dtype, mode, stream):
    x = drawn(*shape, dtype=dtype)
    blanks = dict(zip("QR", map(torch.zeros_like, torch.linalg.qr(x, mode))))
    q, r = results_of("LinalgQr", stream, self=x, mode=int(mode == "complete"), **blanks)
    assert torch.equal(r, r.triu())
    assert_orthonormal(q)
    assert_near(q @ r, x)


@pytest.mark.parametrize("dtype", REAL, ids=str)
@pytest.mark.parametrize("shape", [(200, 180), (60, 300), (2, 3, 40, 9), (3, 0), (0, 2)], ids=str)
@pytest.mark.parametrize("full", [False, True])
def test_svd(shape, dtype, full, stream):
    x = drawn(*shape, dtype=dtype)
    expected = torch.linalg.svd(x, full)
    blanks = dict(sigma=expected.S * 0, u=expected.U * 0, v=expected.Vh.mT * 0)
    s, u, v = results_of("Svd", stream, self=x, fullMatrices=full, computeUV=True, **blanks)
    for vectors in filter(torch.numel, (u, v)):
        assert_orthonormal(vectors)
    if count := s.shape[-1]:
        assert_near(s, expected.S)
        assert_near(u[..., :count] * s[..., None, :] @ v[..., :count].mT, x)


@pytest.mark.parametrize("upper", [False, True])
def test_triangular_solve(upper, stream):
    a, b = drawn(150, 150) + 50 * torch.eye(150), drawn(150, 600)
    x, _ = results_of("TriangularSolve", stream, self=b, A=a, upper=upper, xOut=b, mOut=a)
    assert_near(x, torch.linalg.solve_triangular(a, b, upper=upper))


def test_halves_are_factorised_in_float32(stream):
    x = (drawn(9, 9) + 9 * torch.eye(9)).half()
    torch.testing.assert_close(run("Inverse", stream, self=x, out=x), x.float().inverse().half())


def test_a_singular_matrix_has_no_sign(stream):
    blank = torch.ones(())
    sign, logarithm = results_of(
        "Slogdet", stream, self=torch.ones(3, 3), signOut=blank, logOut=blank
    )
    assert (sign, logarithm) == (0, -math.inf)


@pytest.mark.parametrize(
    ("name", "bad", "words"),
    [
        ("Inverse", 1.0, "matrix 1 is singular"),
        ("LinalgCholesky", -1.0, "matrix 1 is not positive definite"),
        ("LinalgCholesky", math.nan, "matrix 1 is not positive definite"),
        ("Svd", math.inf, "matrix 1 has an infinity or a NaN"),
        ("Svd", math.nan, "matrix 1 has an infinity or a NaN"),
    ],
)
def test_a_matrix_that_cannot_be_factorised_is_named(name, bad, words, stream):
    x = torch.stack([torch.eye(3), torch.full((3, 3), bad)])
    arguments = dict(self=x, sigma=x[:, 0]) if name == "Svd" else dict(self=x, out=x)
    with placed(name, arguments, 0) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        ok(call.prepare())
        size = call.size.value
        workspace = ok(acl.rt.malloc(size, 0))
        ok(call.launch(workspace, stream))
        fails(acl.rt.synchronize_stream(stream), DEVICE_FAULT, words)
        call.destroy_descriptors()
        ok(acl.rt.free(workspace))


def test_a_matrix_too_large_for_lapack_is_refused():
    x = unplaced(torch.float32, 20000, 20000)
    call = aclnn.Call("Inverse", dict(self=x, out=x))
    fails(call.prepare(), INVALID, "more than 268435456 elements")
    call.destroy_descriptors()


@pytest.mark.parametrize("shape", [(2000, 2000), (100000, 6, 6)], ids=str)
def test_work_memory_is_a_few_copies_of_the_input(shape):
    x, values = unplaced(torch.float32, *shape), unplaced(torch.float32, *shape[:-1])
    size = workspace_of("Svd", self=x, computeUV=True, sigma=values, u=x, v=x)
    assert size < 8 * 4 * math.prod(shape)


@pytest.mark.parametrize("points", [4096, 4099, 3 * 1031])
@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_long_transforms_keep_their_precision(points, dtype, stream):
    x = drawn(2, 3 * points, dtype=dtype)
    options = dict(center=False, window=torch.ones(points).double(), return_complex=True)
    expected = torch.stft(x.double(), points, points, **options)
    sizes = dict(nFft=points, hopLength=points, winLength=points)
    blank = torch.zeros_like(expected, dtype=dtype.to_complex())
    found = run("aclStft", stream, self=x, out=blank, onesided=True, returnComplex=True, **sizes)
    assert (found - expected).abs().max() < 10 * torch.finfo(dtype).eps * expected.abs().max()


def test_lapack_is_hidden_from_clients():
    command = ["nm", "-D", "-j", f"{os.environ['ASCEND_HOME_PATH']}/lib64/libhostcann.so"]
    symbols = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert [name for name in symbols if name.endswith("_") and name[0] != "_"] == []
    assert [name for name in symbols if "gfortran" in name] == []
