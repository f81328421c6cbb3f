"""Runs one entry's samples on the CPU and on the NPU, and says why they differ if they do."""

from __future__ import annotations

import random
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from known import known_cause
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

ENTRIES = {entry.full_name: entry for entry in op_db}

# Relative and absolute. Other types must be equal.
TOLERANCES = {
    torch.float16: (1e-2, 1e-2),
    torch.bfloat16: (4e-2, 4e-2),
    torch.float32: (1e-3, 1e-4),
    torch.complex64: (1e-3, 1e-4),
    torch.float64: (1e-6, 1e-7),
    torch.complex128: (1e-6, 1e-7),
}
HALVES = (torch.float16, torch.bfloat16)

# Their vectors are defined up to a sign, and each sample has a function that removes it.
UP_TO_A_SIGN = {"svd", "linalg.svd", "linalg.eig", "linalg.eigh", "svd_lowrank", "pca_lowrank"}
# They give values and indices, and may choose any of the indices of equal values.
FREE_AMONG_TIES = {"topk", "kthvalue", "median", "nanmedian", "mode", "sort"}
# PyTorch wants their arguments after the first on the CPU, wherever the first is.
ARGUMENTS_ON_THE_CPU = {"tensor_split"}


@dataclass(frozen=True)
class Case:
    name: str
    dtype: str
    direction: str  # "forward" or "backward"

    def is_supported(self) -> bool:
        entry, dtype = ENTRIES[self.name], getattr(torch, self.dtype)
        if dtype not in entry.supported_dtypes("cpu"):
            return False
        if self.direction == "forward":
            return True
        return bool(entry.supports_autograd and dtype in entry.supported_backward_dtypes("cpu"))


@dataclass(frozen=True)
class Failure:
    cause: str
    detail: str = ""


class Mismatch(Exception):
    """Its arguments are a cause and the detail."""


def copy_with_strides(tensor: Any, device: str) -> Any:
    """Tensor.to would close the gaps in a view, and expand its repeats."""
    source = tensor.detach().resolve_conj().resolve_neg()
    if source.layout != torch.strided or source.numel() == 0:
        copy = source.to(device, copy=True)
    else:
        storage = torch.empty(0, dtype=source.dtype).set_(source.untyped_storage())
        copy = storage.to(device, copy=True)
        copy = copy.as_strided(source.shape, source.stride(), source.storage_offset())
    return copy.requires_grad_(tensor.requires_grad)


def move(value: Any, device: str) -> Any:
    if isinstance(value, torch.Tensor):
        return copy_with_strides(value, device)
    is_a_device = isinstance(value, (str, torch.device)) and str(value) == "cpu"
    return device if is_a_device else value


def widen(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and value.dtype in HALVES:
        return value.detach().float().requires_grad_(value.requires_grad)
    return value


def map_arguments(function: Callable[[Any], Any], arguments: Any) -> Any:
    return tree_map(function, arguments, is_leaf=lambda value: isinstance(value, torch.Size))


def differentiable(values: Any) -> list[Any]:
    return [v for v in tree_leaves(values) if isinstance(v, torch.Tensor) and v.requires_grad]


def gradients(results: Any, arguments: Any) -> Any:
    outputs = differentiable(results)
    if not outputs:
        return []

    generator = torch.Generator().manual_seed(0)
    # Rounded, so that every type is given the same values.
    weights = [torch.randn(o.shape, generator=generator).mul(8).round().div(8) for o in outputs]
    weights = [w.to(o.dtype).to(o.device) for w, o in zip(weights, outputs)]
    return torch.autograd.grad(outputs, differentiable(arguments), weights, materialize_grads=True)


def evaluate(case: Case, sample: Any, device: str, is_widened: bool = False) -> list[Any]:
    """The results or the gradients, as a flat list on the CPU."""
    entry = ENTRIES[case.name]
    others_device = "cpu" if entry.name in ARGUMENTS_ON_THE_CPU else device
    arguments = (
        map_arguments(lambda value: move(value, device), sample.input),
        map_arguments(lambda value: move(value, others_device), sample.args),
        map_arguments(lambda value: move(value, device), sample.kwargs),
    )
    first, others, keywords = map_arguments(widen, arguments) if is_widened else arguments

    results = entry(first, *others, **keywords)
    if case.direction == "backward" or entry.name in UP_TO_A_SIGN:
        results = sample.output_process_fn_grad(results)
    if case.direction == "backward":
        results = gradients(results, (first, others, keywords))
    return [r.detach().cpu() if isinstance(r, torch.Tensor) else r for r in tree_leaves(results)]


def check_forms(actual: list[Any], expected: list[Any]) -> None:
    if len(actual) != len(expected):
        raise Mismatch("wrong number of results", f"{len(actual)}, and not {len(expected)}")

    for index, (ours, theirs) in enumerate(zip(actual, expected)):
        for quality in ("dtype", "shape") if isinstance(theirs, torch.Tensor) else ():
            found, wanted = getattr(ours, quality, None), getattr(theirs, quality)
            if found != wanted:
                raise Mismatch(f"wrong {quality}", f"result {index} has {found}, not {wanted}")


def find_difference(actual: list[Any], expected: list[Any], dtype: Any) -> str | None:
    for index, (ours, theirs) in enumerate(zip(actual, expected)):
        if not isinstance(theirs, (torch.Tensor, float, complex)):
            if ours != theirs:
                return f"result {index} is {ours}, not {theirs}"
            continue

        own = TOLERANCES.get(getattr(ours, "dtype", dtype), (0, 0))
        rtol, atol = max(own, TOLERANCES.get(dtype, own)) if any(own) else own
        try:
            torch.testing.assert_close(
                ours, theirs, rtol=rtol, atol=atol, equal_nan=True, check_dtype=False
            )
        except AssertionError as error:
            return f"result {index}: {' '.join(str(error).split())}"
    return None


def is_random(case: Case, sample: Any, expected: list[Any]) -> bool:
    """Entries seed the generator themselves, so this gives them other seeds.

    A few random bits often come out the same under one other seed.
    """

    def differs_under(seed: int) -> bool:
        with mock.patch("torch.manual_seed", lambda _: torch.default_generator.manual_seed(seed)):
            return find_difference(evaluate(case, sample, "cpu"), expected, None) is not None

    return any(map(differs_under, range(16)))


def is_near_float32(case: Case, sample: Any, actual: list[Any]) -> bool:
    """The CPU rounds to 16 bits at more steps than we do, so it can be the one that is off."""
    try:
        precise = evaluate(case, sample, "cpu", is_widened=True)
    except Exception:
        return False
    return find_difference(actual, precise, getattr(torch, case.dtype)) is None


def check_sample(case: Case, sample: Any, expected: list[Any]) -> None:
    entry, dtype = ENTRIES[case.name], getattr(torch, case.dtype)
    actual = evaluate(case, sample, "npu")
    torch.npu.synchronize()
    check_forms(actual, expected)
    if entry.has_nondeterministic_output:
        return

    ties_are_likely = dtype != torch.float32 and case.direction == "forward"
    compared = 1 if ties_are_likely and entry.name in FREE_AMONG_TIES else len(actual)
    difference = find_difference(actual[:compared], expected[:compared], dtype)
    if difference is None or is_random(case, sample, expected):
        return
    if dtype in HALVES and is_near_float32(case, sample, actual[:compared]):
        return
    raise Mismatch("wrong values", difference)


def explain(error: Exception) -> Failure:
    """torch_npu buries the cause in a long message."""
    text = str(error)
    if isinstance(error, Mismatch):
        return Failure(*error.args)
    if missing := re.search(r"(acl\w+)(?: or \w+)? not (?:found )?in ", text):
        return Failure(f"{missing[1]} is missing")
    if ours := re.search(r"E[A-Z]\d{4}: (\w+?)(?:GetWorkspaceSize)? failed with \d+: (.*)", text):
        return Failure(f"{ours[1]} fails", ours[2])

    first_line = text.strip().partition("\n")[0]
    return Failure(f"torch_npu raises {type(error).__name__}", first_line[:300])


def draw_samples(case: Case, limit: int, seed: int) -> Iterator[tuple[Any, list[Any]]]:
    """Samples that the CPU can run, each with its results."""
    torch.manual_seed(seed)
    dtype, is_backward = getattr(torch, case.dtype), case.direction == "backward"
    samples = list(ENTRIES[case.name].sample_inputs("cpu", dtype, requires_grad=is_backward))
    random.Random(seed).shuffle(samples)

    drawn = 0
    for sample in samples:
        try:
            expected = evaluate(case, sample, "cpu")
        except Exception:
            continue
        yield sample, expected
        drawn += 1
        if drawn == limit:
            return


def if_known(case: Case, failure: Failure) -> Failure | None:
    symptoms = f"{failure.cause}. {failure.detail}"
    cause = known_cause(case.name, case.direction, symptoms)
    return Failure(cause, symptoms) if cause else None


def run_case(case: Case, limit: int, seed: int) -> Failure | None:
    """Goes on past failures whose cause is known, so that they hide no other.

    A limit of 0 means all of the samples.
    """
    warnings.simplefilter("ignore")
    has_run, first_known = False, None
    for sample, expected in draw_samples(case, limit, seed):
        has_run = True
        try:
            check_sample(case, sample, expected)
        except Exception as error:
            found = explain(error)
            failure = Failure(found.cause, f"{found.detail}\n{sample.summary()}".strip())
            if not (known := if_known(case, failure)):
                return failure
            first_known = first_known or known

    if has_run:
        return first_known
    failure = Failure("no sample runs on the CPU")
    return if_known(case, failure) or failure


def device_is_usable() -> bool:
    try:
        return bool((torch.ones(1, device="npu") + 1).item() == 2)
    except RuntimeError:
        return False
