"""What the random cases do not show about indices: bad ones, empty ones, and many of them."""

import os
import subprocess
import sys

import pytest
import torch

import acl
from hostcann import aclnn
from support.aclnn_harness import launch, placed, verify, views_of
from support.harness import fails, ok

INVALID, DEVICE_FAULT = 161002, 507015
TABLE, NOTHING = torch.arange(12.0).reshape(4, 3), torch.zeros(0, dtype=torch.int64)
BAG = dict(weight=TABLE, out=TABLE[:2], offset2bag=NOTHING, bagSize=NOTHING, maxIndices=NOTHING)


def ints(*values):
    return torch.tensor(values)


@pytest.fixture
def stream():
    return ok(acl.rt.create_stream())


def check(name, stream, expected, **arguments):
    with placed(name, arguments, 0) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        ok(call.prepare())
        ok(launch(call, stream))
        verify(tensors, expected)


BAD = [
    ("Index", dict(self=TABLE, indices=[ints(0, 1), ints(2, -4)], out=torch.zeros(2)), "index -4"),
    ("IndexPutImpl", dict(self=TABLE, indices=[ints(0, 4)], values=TABLE[0]), "index 4"),
    ("Take", dict(self=TABLE, index=ints(2**62), out=torch.zeros(1)), f"index {2**62}"),
    ("Bincount", dict(self=ints(1, -1), out=ints(0, 0)), "index -1"),
    (
        "OneHot",
        dict(self=ints(2), numClasses=2, onValue=ints(1), offValue=ints(0), axis=-1)
        | dict(out=ints([0, 0])),
        "index 2",
    ),
    (
        "EmbeddingDenseBackward",
        dict(grad=TABLE[:1], indices=ints(4), numWeights=4, paddingIdx=-1, out=TABLE),
        "index 4",
    ),
    ("EmbeddingBag", dict(BAG, indices=ints(0, 7), offsets=ints(0, 1)), "index 7"),
    ("EmbeddingBag", dict(BAG, indices=ints(0, 1), offsets=ints(0, 3)), "offset 1 is 3"),
    ("InplaceMaskedScatter", dict(self=TABLE, mask=TABLE > 8, source=torch.ones(2)), "index 3"),
    ("RepeatInterleaveTensor", dict(repeats=ints(3, -1), outputSize=4, out=ints(0, 0, 0, 0)), "-1"),
    ("RepeatInterleaveTensor", dict(repeats=ints(1, 2), outputSize=2, out=ints(0, 0)), "more than"),
]


@pytest.mark.parametrize(("name", "arguments", "words"), BAD, ids=[row[0] for row in BAD])
def test_a_bad_index_fails_at_the_synchronise_and_writes_nothing(name, arguments, words, stream):
    with placed(name, arguments, 0) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        ok(call.prepare())
        workspace = ok(acl.rt.malloc(call.size.value + 1, 0))
        ok(call.launch(workspace, stream))
        fails(acl.rt.synchronize_stream(stream), DEVICE_FAULT, words)
        if name != "RepeatInterleaveTensor":
            verify(tensors, {})
        call.destroy_descriptors()
        ok(acl.rt.free(workspace))


def test_a_mask_is_not_a_subscript():
    arguments = dict(self=TABLE, indices=[TABLE[:, 0] > 0], out=TABLE[1:])
    with placed("Index", arguments, 0) as tensors:
        call = aclnn.Call("Index", views_of(tensors))
        fails(call.prepare(), INVALID, "the indices cannot be bool")
        call.destroy_descriptors()


def test_an_empty_index_of_an_int64_tensor_is_told_from_a_gap(stream):
    x, seven, column = TABLE.long(), torch.tensor(7), ints(1, 2)
    for indices in ([NOTHING], [NOTHING, NOTHING], [ints(1), NOTHING]):
        check("IndexPutImpl", stream, dict(self=x), self=x, indices=indices, values=seven)

    filled = x.index_fill(1, column, 7)
    check(
        "IndexPutImpl", stream, dict(self=filled), self=x, indices=[NOTHING, column], values=seven
    )
    chosen = x[:, column]
    check("Index", stream, dict(out=chosen), self=x, indices=[NOTHING, column], out=chosen * 0)


def test_large_scatters_add_in_order(stream):
    """Threads share these, and every sum still has the bits of a serial one."""
    generator = torch.Generator().manual_seed(0)
    for shape, dim in [((400, 300), 0), ((300, 400), 1), ((1, 120000), 1)]:
        x, src = (torch.randn(shape, generator=generator) for _ in range(2))
        index = torch.randint(7, shape, generator=generator)
        arguments = dict(self=x, dim=dim, index=index, src=src, out=x)
        with placed("ScatterAdd", arguments, 0) as tensors:
            call = aclnn.Call("ScatterAdd", views_of(tensors))
            ok(call.prepare())
            ok(launch(call, stream))
            assert torch.equal(tensors["out"].fetch(written=True), x.scatter_add(dim, index, src))


@pytest.mark.plain_build
def test_large_scatters_add_in_order_on_many_threads():
    command = [sys.executable, "-m", "pytest", f"{__file__}::test_large_scatters_add_in_order"]
    subprocess.run(command, env={**os.environ, "HOSTCANN_THREADS": "7"}, check=True)
