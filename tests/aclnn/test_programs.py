"""What holds for the program that any aclnn call becomes: its shapes, numbers and workspace."""

import ctypes
import random

import pytest
import torch

import acl
from hostcann import aclnn
from support.aclnn_harness import Placed, launch, placed, run, unplaced, views_of, workspace_of
from support.harness import download, ok, upload

MIB = 1 << 20


@pytest.fixture
def stream():
    return ok(acl.rt.create_stream())


def view_shape(descriptor):
    dims, rank = ctypes.POINTER(ctypes.c_int64)(), ctypes.c_uint64()
    ok(aclnn.opapi.handle.aclGetViewShape(descriptor, ctypes.byref(dims), ctypes.byref(rank)))
    return dims[: rank.value]


@pytest.mark.parametrize("chance", [0, 0.3, 1])
@pytest.mark.parametrize("name", ["Nonzero", "MaskedSelect"])
def test_a_launch_writes_a_data_dependent_shape_back(name, chance, stream):
    mask = torch.rand(7, 9, generator=torch.Generator().manual_seed(1)) < chance
    x = torch.arange(1.0, 64).reshape(7, 9)
    if name == "Nonzero":
        arguments = dict(self=x * mask, out=torch.zeros(63, 2, dtype=torch.int64))
    else:
        arguments = dict(self=x, mask=mask, out=torch.zeros(63))
    expected = mask.nonzero() if name == "Nonzero" else x[mask]

    with placed(name, arguments, 0) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        ok(call.prepare())
        workspace = upload(torch.zeros(call.size.value, dtype=torch.uint8).numpy())
        ok(call.launch(workspace, stream))
        ok(acl.rt.synchronize_stream(stream))
        assert view_shape(call.arguments[-1]) == list(expected.shape)
        assert torch.equal(tensors["out"].fetch(written=True)[: len(expected)], expected)
        call.destroy_descriptors()
        ok(acl.rt.free(workspace))


def test_a_dense_output_stays_dense_as_an_inner_axis_shrinks(stream):
    mask = torch.rand(7, 9, generator=torch.Generator().manual_seed(1)) < 0.3
    expected, room = mask.nonzero().T, torch.full([2, 63], -1)
    views = dict(self=unplaced(torch.bool, 7, 9), out=unplaced(torch.int64, 2, 63))
    views["self"].storage, views["out"].storage = upload(mask.numpy()), upload(room.numpy())

    call = aclnn.Call("NonzeroV2", views)
    ok(call.prepare())
    workspace = upload(torch.zeros(call.size.value, dtype=torch.uint8).numpy())
    ok(call.launch(workspace, stream))
    ok(acl.rt.synchronize_stream(stream))
    assert view_shape(call.arguments[-1]) == list(expected.shape)
    found = download(views["out"].storage, expected.numel(), "int64")
    assert found.tolist() == expected.flatten().tolist()

    call.destroy_descriptors()
    for memory in (workspace, views["self"].storage, views["out"].storage):
        ok(acl.rt.free(memory))


def test_a_long_sum_reuses_its_temporary():
    term = unplaced(torch.float32, MIB)
    assert workspace_of("Sum", tensors=[term] * 64, out=term) <= 8 * MIB


def test_results_are_written_where_they_belong():
    """Neither a view on the way out nor the halves of a rotation cost a temporary."""
    x = unplaced(torch.float16, 8, 4, 16, 64)
    for mode in (0, 1):
        assert workspace_of("RotaryPositionEmbedding", x=x, cos=x, sin=x, mode=mode, out=x) == 0
    assert (
        workspace_of("Stack", tensors=[x, x], dim=1, out=unplaced(torch.half, 8, 2, 4, 16, 64)) == 0
    )


def test_an_int64_alpha_keeps_every_bit(stream):
    big, x = 2**53 + 1, torch.tensor([1, 2, -3])
    assert torch.equal(run("Add", stream, self=x, other=x, alpha=big, out=x), x.add(x, alpha=big))

    eye = torch.eye(3, dtype=torch.int64)
    given = dict(self=x, mat1=eye, mat2=eye, alpha=big, beta=big + 2)
    assert torch.equal(run("Addmm", stream, **given, out=eye), x * (big + 2) + eye * big)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["ScatterAdd", "IndexAdd"])
def test_a_scatter_rounds_once(name, dtype, stream):
    """Rounded at each step, the total would stop at 2048 or at 256."""
    x, ones = torch.zeros(2, dtype=dtype), torch.ones(4096, dtype=dtype)
    given = dict(src=ones) if name == "ScatterAdd" else dict(source=ones, alpha=1)
    result = run(name, stream, self=x, index=torch.ones(4096, dtype=torch.int64), **given, out=x)
    assert result.tolist() == [0, 4096]


@pytest.mark.parametrize("dim", [0, -1])
def test_tensors_with_no_axes(dim, stream):
    x, y, place = torch.tensor(3.0), torch.tensor(5.0), torch.tensor(0)
    twice = torch.tensor([0, 0])
    for name, arguments, expected in [
        ("Gather", dict(index=place), x.gather(dim, place)),
        ("Gather", dict(index=twice), x.gather(dim, twice)),
        ("IndexSelect", dict(index=place), x.index_select(dim, place)),
        ("IndexCopy", dict(index=place, source=y), x.index_copy(dim, place, y)),
        ("IndexAdd", dict(index=place, source=y, alpha=2), x.index_add(dim, place, y, alpha=2)),
        ("IndexFillTensor", dict(index=[0], value=7), x.index_fill(dim, place, 7)),
        ("ScatterValue", dict(index=place, src=7), x.scatter(dim, place, 7)),
        ("ScatterAdd", dict(index=place, src=y), x.scatter_add(dim, place, y)),
        ("Flip", dict(dims=[dim]), x.flip(dim)),
        ("Roll", dict(shifts=[1], dims=[]), x.roll(1)),
        ("Prelu", dict(weight=y), torch.prelu(x, y)),
        ("Softmax", {}, x.softmax(dim)),
    ]:
        result = run(name, stream, self=x, dim=dim, **arguments, out=torch.zeros_like(expected))
        assert torch.equal(result, expected), name


@pytest.mark.parametrize("seed", range(40))
def test_many_outputs_may_overlap_the_input_anywhere(seed, stream):
    """The parts of a split land in its own input, in a random order."""
    rng = random.Random(seed)
    sizes = [rng.randint(1, 9) for _ in range(rng.randint(2, 12))]
    x = torch.arange(float(sum(sizes)))
    whole = Placed(rng, x, written=True)
    order = rng.sample(range(len(sizes)), len(sizes))

    views, start, step = [None] * len(sizes), 0, whole.strides[0]
    for i in order:
        offset = whole.offset + start * step
        views[i] = aclnn.View(whole.view.dtype, [sizes[i]], [step], offset, whole.view.storage)
        start += sizes[i]
    call = aclnn.Call("SplitWithSize", dict(self=whole.view, splitSize=sizes, out=views))
    ok(call.prepare())
    ok(launch(call, stream))

    parts = x.split(sizes)
    assert torch.equal(whole.fetch(written=True), torch.cat([parts[i] for i in order]))
    ok(acl.rt.free(whole.view.storage))
