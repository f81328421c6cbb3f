"""Every operator in operators.txt, against PyTorch and against bad arguments."""

import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import acl
from hostcann import aclnn
from support.aclnn_harness import Placed, draw_case, launch, members, placed, verify, views_of
from support.harness import fails, ok

NULL, INVALID, DEVICE_FAULT = 161001, 161002, 507015
CASES_EACH = int(os.environ.get("ACLNN_CASES", "16"))
# The data decides the length of their results.
PADDED = {
    name for name in aclnn.OPERATORS if name.startswith(("Nonzero", "MaskedSelect", "Unique"))
}
every_operator = pytest.mark.parametrize("name", aclnn.OPERATORS)
pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")
torch.set_num_threads(1)


@pytest.fixture
def stream():
    return ok(acl.rt.create_stream())


@every_operator
def test_agrees_with_pytorch(name, stream):
    for seed in range(CASES_EACH):
        arguments, expected = draw_case(name, seed)
        with placed(name, arguments, seed) as tensors:
            print("seed", seed, views_of(tensors))
            call = aclnn.Call(name, views_of(tensors))
            ok(call.prepare())
            ok(launch(call, stream, captured=seed % 2))
            verify(tensors, expected, name in PADDED)


def is_twin(a, b):
    return torch.is_tensor(a) and torch.is_tensor(b) and (a.shape, a.dtype) == (b.shape, b.dtype)


@pytest.mark.parametrize("name", [name for name in aclnn.OPERATORS if "Inplace" not in name])
def test_an_output_may_overlap_an_input(name, stream):
    """The output is the input's own view, or the same memory walked backwards."""
    parameters = aclnn.OPERATORS[name]
    for seed in range(CASES_EACH // 2):
        arguments, expected = draw_case(name, seed)
        pairs = [
            (i.name, o.name)
            for i in parameters
            for o in parameters
            if (i.role, o.role) == ("", ">") and is_twin(*map(arguments.get, (i.name, o.name)))
        ]
        if not pairs:
            continue
        source, target = pairs[seed % len(pairs)]
        arguments[target] = arguments[source]
        if seed % 2:
            arguments[target] = arguments[source].flip(list(range(arguments[source].dim())))
        with placed(name, arguments, seed) as tensors:
            view = tensors[target].view
            if seed % 2:
                far = sum(max(size - 1, 0) * step for size, step in zip(view.dims, view.strides))
                view = replace(view, strides=[-s for s in view.strides], offset=view.offset + far)
            call = aclnn.Call(name, {**views_of(tensors), source: view})
            ok(call.prepare())
            ok(launch(call, stream))
            verify(tensors, expected, name in PADDED)


def refuses(name, views, code, words):
    call = aclnn.Call(name, views)
    fails(call.prepare(), code, words)
    assert f"{aclnn.symbol_of(name)}GetWorkspaceSize" in acl.get_recent_err_msg()
    assert not call.executor
    call.destroy_descriptors()


def change(value, **changes):
    return (
        [change(value[0], **changes), *value[1:]]
        if isinstance(value, list)
        else replace(value, **changes)
    )


@every_operator
def test_bad_arguments_are_named(name):
    arguments, _ = draw_case(name, 0)
    with placed(name, arguments, 0) as tensors:
        views = views_of(tensors)
        for p in aclnn.OPERATORS[name]:
            if p.kind not in aclnn.VALUE_TYPES and not p.optional:
                refuses(name, {**views, p.name: None}, NULL, f"{p.name} is NULL")
            if not p.kind.startswith("tensor") or views.get(p.name) is None:
                continue
            for changes, words in [
                (dict(dtype=13), "string is not supported")
                if p.takes_complex
                else (dict(dtype=16), "complex64 is not supported"),
                (dict(dims=[1] * 9, strides=[1] * 9), "a tensor has 9 dimensions"),
                (dict(dims=[2, -3], strides=[1, 1]), "the shape [2, -3] has a negative"),
                (dict(dims=[3], strides=[2**62]), "the strides"),
            ]:
                bad = change(views[p.name], **changes)
                refuses(name, {**views, p.name: bad}, INVALID, f"{p.name}: {words}")
            if p.role == ">" and p.name != "softmaxLse" and name != "NormalFloatFloat":
                bad = change(views[p.name], dims=[13, 19, 23], strides=[437, 23, 1])
                refuses(name, {**views, p.name: bad}, INVALID, "[13, 19, 23]")


def damage(rng, kind, value):
    extremes = [-(2**63), -(2**31), -9, -1, 0, 1, 2, 3, 8, 2**31, 2**45, 2**63 - 1]
    if kind == "ints":
        length = rng.choice([len(value or []), rng.randrange(20)])
        return [
            rng.choice(extremes[2:9] if rng.random() < 0.7 else extremes) for _ in range(length)
        ]
    if kind == "bools":
        return [rng.random() < 0.5 for _ in range(rng.choice([0, 3, 3, 3, 4]))]
    if kind == "scalar":
        return rng.choice([*extremes, float("nan"), float("inf"), -0.5, True])
    if kind == "scalars":
        return [damage(rng, "scalar", None) for _ in range(rng.choice([len(value), 0, 5]))]
    if kind == "text":
        return rng.choice(["", "BSH", "BNSD", "TND"])
    if kind.startswith("tensor"):
        shape = [rng.choice([0, 1, 1, 2, 3, 4]) for _ in range(rng.choice([0, 1, 2, 3, 4, 8]))]
        if value is not None and members(value) and rng.random() < 0.5:
            shape = members(value)[0].shape
        tensor = torch.full(shape, rng.choice([0, 1, 100])).to(rng.choice(list(aclnn.DTYPES)))
        return [tensor] * rng.randrange(3) if kind == "tensors" else tensor
    return rng.choice(extremes)


@every_operator
def test_damaged_calls_stay_inside_their_outputs(name, stream):
    rng, parameters = random.Random(name), aclnn.OPERATORS[name]
    for seed in range(CASES_EACH // 2):
        arguments, _ = draw_case(name, seed)
        for p in rng.choices(parameters, k=rng.randint(1, 2)):
            arguments[p.name] = damage(rng, p.kind, arguments.get(p.name))
        with placed(name, arguments, seed) as tensors:
            print("seed", seed, views_of(tensors), flush=True)
            call = aclnn.Call(name, views_of(tensors))
            status = call.prepare()
            if status == 0:
                assert launch(call, stream) in (0, DEVICE_FAULT)
            else:
                assert status == INVALID
                call.destroy_descriptors()
            for p in parameters:
                for tensor in members(tensors.get(p.name)):
                    if isinstance(tensor, Placed):
                        tensor.fetch(written=bool(p.role) and status == 0)


@pytest.mark.plain_build
@pytest.mark.parametrize(
    ("isa", "better"), [("portable", "avx2"), ("avx2", "avx512vl"), ("avx512", "amx_bf16")]
)
def test_each_instruction_set_agrees(isa, better):
    if better not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the other tests use the best set that this CPU has")
    command = [sys.executable, "-m", "pytest", __file__, "-k", "with_pytorch and not Inplace"]
    subprocess.run(command, env={**os.environ, "HOSTCANN_ISA": isa}, check=True)


@pytest.mark.plain_build
@pytest.mark.parametrize("isa", ["avx2-twin", "amx-twin"])
def test_each_twin_agrees(isa):
    """AMX's twin uses AVX-512's for all but 16-bit floats."""
    products = "with_pytorch and (mm or Matmul or MatMul or Convolution or Attention)"
    command = [sys.executable, "-m", "pytest", __file__, "-k", products]
    subprocess.run(command, env={**os.environ, "HOSTCANN_ISA": isa}, check=True)
