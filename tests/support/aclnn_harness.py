"""Running an aclnn case on the device, in random layouts, and comparing it with PyTorch."""

import contextlib
import math
import random
from dataclasses import replace

import numpy as np
import torch

import acl
from hostcann import aclnn
from support.aclnn_cases import CASES, Draw, Nibbles, Words
from support.harness import download, ok, upload

GUARD, FILLER = 64, 0xA5
# Half a unit in the last place for the 16-bit types, since they are rounded only once.
RELATIVE = {torch.float16: 2**-11, torch.bfloat16: 2**-8, torch.float32: 2e-6, torch.float64: 1e-12}


def each(function, value):
    if isinstance(value, list):
        return [each(function, item) for item in value]
    return function(value) if isinstance(value, (torch.Tensor, Placed)) else value


def members(value):
    return value if isinstance(value, list) else [value]


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple) else (results,)


def is_inexact(x):
    return x.is_floating_point() or x.is_complex()


def in_double(x):
    return x.to(
        torch.promote_types(x.dtype, torch.float64) if is_inexact(x) else x.dtype, copy=True
    )


def evaluate(name, arguments, function):
    """Types come from PyTorch's own result, and float values from running it in float64."""

    def run(convert):
        return as_tuple(function(**{key: each(convert, x) for key, x in arguments.items()}))

    natural = run(torch.clone)
    precise = run(in_double)
    names = [p.name for p in aclnn.OPERATORS[name] if p.role]
    assert len(names) == len(natural)
    return {
        key: (n, p if is_inexact(members(n)[0]) else n)
        for key, n, p in zip(names, natural, precise)
        if n is not None
    }


def draw_case(name, seed, draw_type=Draw):
    """The arguments, outputs included, and the expected value of each one that is written."""
    plain = name if name in CASES else name.removeprefix("Inplace")
    draw = draw_type(f"{name} {seed}")
    while True:
        arguments, function = CASES[plain](draw, plain)
        results = evaluate(plain, arguments, function)
        if plain != name:
            results["self"] = result, _ = results.pop("out")
            target = arguments["self"]
            types = {result.dtype, target.dtype}
            if result.shape != target.shape or len(types - {torch.bool}) > 1:
                continue
            if not torch.can_cast(result.dtype, target.dtype):
                continue
        blanks = {key: each(torch.zeros_like, natural) for key, (natural, _) in results.items()}
        return {**blanks, **arguments}, {key: precise for key, (_, precise) in results.items()}


def random_strides(rng, shape, repeated):
    """Dense, or in any order with gaps and reversals. Gives the strides, offset and extent."""
    order, wild = list(range(len(shape))), rng.random() < 0.6
    if wild and rng.random() < 0.6:
        rng.shuffle(order)
    strides, extent, offset = [0] * len(shape), 1, 0
    for axis in reversed(order):
        if axis in repeated:
            continue
        step = extent * rng.choice([1, 1, 2]) + rng.choice([0, 0, 1]) if wild else extent
        reach = step * max(shape[axis] - 1, 0)
        backwards = wild and rng.random() < 0.1
        strides[axis] = -step if backwards else step
        offset += reach * backwards
        extent += reach
    return strides, offset, extent


class Placed:
    """A tensor in device memory, with filler in every byte around and between its elements."""

    def __init__(self, rng, tensor, written=False):
        self.dtype, self.shape, size = tensor.dtype, tuple(tensor.shape), tensor.element_size()
        repeated = [] if written else [d for d, s in enumerate(tensor.stride()) if s == 0]
        self.strides, offset, extent = random_strides(rng, self.shape, repeated)
        if isinstance(tensor, Words):
            self.strides, offset, extent = list(tensor.stride()), 0, tensor.numel()
        self.offset = GUARD + offset
        self.bytes = np.full((extent + 2 * GUARD) * size, FILLER, np.uint8)
        dense = torch.empty(tensor.numel(), dtype=self.dtype).copy_(tensor.reshape(-1))
        if tensor.numel():
            raw = dense.view(torch.uint8).numpy().view(f"V{size}")
            self.elements(self.bytes)[...] = raw.reshape(self.shape)
        self.view = aclnn.View(aclnn.DTYPES[self.dtype], self.shape, self.strides, self.offset, 0)
        if isinstance(tensor, Nibbles):
            order = rng.choice("CF")
            flat = np.append(tensor.numpy().ravel(order), [0] * (tensor.numel() % 2)).astype("u1")
            self.bytes = flat[0::2] & 15 | flat[1::2] << 4
            strides = [self.shape[1], 1] if order == "C" else [1, self.shape[0]]
            self.view = replace(self.view, dtype=aclnn.INT4, strides=strides, offset=0)
        self.view.storage = upload(self.bytes)

    def elements(self, raw):
        size = self.dtype.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, f"V{size}", raw, self.offset * size, strides)

    def fetch(self, written):
        """The elements, having checked that no other byte changed."""
        raw = download(self.view.storage, self.bytes.size, np.uint8)
        values = None
        if written:
            flat = torch.zeros(math.prod(self.shape), dtype=self.dtype)
            if flat.numel():
                flat = torch.from_numpy(self.elements(raw).flatten().view("u1")).view(self.dtype)
            values = flat.reshape(self.shape)
            self.elements(raw)[...] = self.elements(self.bytes)
        assert np.array_equal(raw, self.bytes), "memory outside the outputs changed"
        return values


@contextlib.contextmanager
def placed(name, arguments, seed):
    rng = random.Random(seed)
    written = {p.name for p in aclnn.OPERATORS[name] if p.role}
    tensors = []

    def place(tensor, key):
        tensors.append(Placed(rng, tensor, key in written))
        return tensors[-1]

    yield {key: each(lambda t, key=key: place(t, key), x) for key, x in arguments.items()}
    for tensor in tensors:
        ok(acl.rt.free(tensor.view.storage))


def views_of(arguments):
    return {key: each(lambda tensor: tensor.view, x) for key, x in arguments.items()}


def launch(call, stream, captured=False):
    """Runs a prepared call, with its descriptors gone before the work starts. Gives the status."""
    size = call.size.value
    memory = upload(np.full(size + 2 * GUARD, 0xFF, np.uint8))  # which reads as NaN
    if captured:
        ok(acl.mdl.ri_capture_begin(stream, 0))
    status = call.launch(memory + GUARD if size else 0, stream)
    call.destroy_descriptors()
    if captured:
        graph = ok(acl.mdl.ri_capture_end(stream))
        ok(acl.mdl.ri_execute_async(graph, stream))
        ok(acl.mdl.ri_destroy(graph))
    status = status or acl.rt.synchronize_stream(stream)
    after = download(memory, size + 2 * GUARD, np.uint8)
    assert (after[:GUARD] == 0xFF).all() and (after[-GUARD:] == 0xFF).all()
    ok(acl.rt.free(memory))
    return status


def assert_matches(actual, expected, precision):
    if actual.is_complex():
        expected = expected.to(torch.complex128).resolve_conj()
        actual, expected = torch.view_as_real(actual), torch.view_as_real(expected)
    if not actual.is_floating_point():
        assert torch.equal(actual, expected.to(actual.dtype)), f"{actual} is not {expected}"
        return
    expected = expected.double()
    expected = torch.where(expected.to(actual.dtype).isinf(), expected * math.inf, expected)
    largest = expected.nan_to_num(0, 0, 0).abs().max().item() if expected.numel() else 0
    relative = RELATIVE[actual.dtype]
    absolute = RELATIVE[precision] * max(largest, 1)  # for cancellation in the working precision
    torch.testing.assert_close(
        actual.double(), expected, rtol=relative, atol=absolute, equal_nan=True
    )


def trimmed(tensor, padded, shape):
    """A dense output stays dense as it shrinks, and any other keeps its strides."""
    if torch.empty_strided(tensor.shape, [max(s, 0) for s in tensor.strides]).is_contiguous():
        return padded.flatten()[: math.prod(shape)].reshape(shape)
    return padded[tuple(map(slice, shape))]


def verify(arguments, expected, is_padded=False):
    """A padded output has room for the most that it could need, and only its start counts."""
    for key, value in arguments.items():
        for i, tensor in enumerate(members(value)):
            actual = tensor.fetch(key in expected) if isinstance(tensor, Placed) else None
            if actual is not None:
                precision = (
                    torch.float64 if actual.dtype.to_real() == torch.float64 else torch.float32
                )
                wanted = members(expected[key])[i]
                if is_padded:
                    actual = trimmed(tensor, actual, wanted.shape)
                assert_matches(actual, wanted, precision)


def run(name, stream, wanted="out", **arguments):
    """Gives what the wanted argument then holds, or "self" if there is no such."""
    with placed(name, arguments, 0) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        ok(call.prepare())
        ok(launch(call, stream))
        return tensors[wanted if wanted in tensors else "self"].fetch(written=True)


def unplaced(dtype, *dims):
    return aclnn.View(aclnn.DTYPES[dtype], dims, torch.empty(dims, device="meta").stride(), 0, None)


def workspace_of(name, **views):
    call = aclnn.Call(name, views)
    ok(call.prepare())
    assert aclnn.opapi.handle.aclDestroyAclOpExecutor(call.executor) == 0
    call.destroy_descriptors()
    return call.size.value
