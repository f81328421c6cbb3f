"""The random operators' distributions, and what decides their values."""

import itertools
import math
import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch

import acl
from hostcann import aclnn
from support import philox
from support.aclnn_harness import launch, placed, run, views_of
from support.harness import ok

COUNT = 200_000
KEY = dict(seed=2024, offset=12)


@pytest.fixture
def stream():
    return ok(acl.rt.create_stream())


def assert_follows(values, cumulative):
    """The Kolmogorov-Smirnov test, at a level of 0.001."""
    expected = cumulative(values.double().sort().values)
    ranks = torch.linspace(0, 1, len(values), dtype=torch.float64)
    assert (expected - ranks).abs().max() < 1.95 / math.sqrt(len(values))


def assert_has_frequencies(outcomes, probabilities):
    """Each count is within four standard deviations."""
    counts = Counter(outcomes)
    assert set(counts) <= set(probabilities)
    for outcome, p in probabilities.items():
        total = counts.total()
        assert abs(counts[outcome] - total * p) <= 4 * math.sqrt(total * p * (1 - p)), outcome


def test_the_reference_generator_gives_its_authors_known_answer():
    counter, key = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox.philox(counter, key).tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("name", "options", "distribution"),
    [
        ("InplaceUniform", {"from": -1.0, "to": 3.0}, torch.distributions.Uniform(-1.0, 3.0)),
        ("InplaceNormal", dict(mean=2.0, std=3.0), torch.distributions.Normal(2.0, 3.0)),
        (
            "SimThreadExponential",
            dict(count=COUNT, lambd=4.0),
            torch.distributions.Exponential(4.0),
        ),
    ],
)
def test_a_fill_has_its_distribution_and_no_correlation(name, options, distribution, dtype, stream):
    def draw(**key):
        return run(name, stream, self=torch.zeros(COUNT, dtype=dtype), **options, **KEY | key)

    values = draw()
    assert_follows(values, distribution.cdf)

    shifted = [values.roll(lag) for lag in (1, 2, 4, 512)]
    later = draw(offset=KEY["offset"] + 4)
    others = [*shifted, later, later.roll(4), later.roll(16), draw(seed=KEY["seed"] + 1)]
    assert torch.stack([values, *others]).corrcoef()[0, 1:].abs().max() < 4 / math.sqrt(COUNT)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_rounding_never_reaches_the_end_of_a_uniform_range(dtype, stream):
    x = torch.zeros(COUNT, dtype=dtype)
    values = run("InplaceUniform", stream, self=x, **{"from": 1.0, "to": 2.0}, **KEY)
    assert (values.min(), values.max()) == (1, 2 - torch.finfo(dtype).eps)


def test_integers_are_equally_likely(stream):
    x = torch.zeros(COUNT, dtype=torch.int8)
    values = run("InplaceRandom", stream, self=x, **{"from": -3, "to": 4}, **KEY)
    assert_has_frequencies(values.tolist(), dict.fromkeys(range(-3, 4), 1 / 7))


def test_bernoulli_and_dropout_have_their_probabilities(stream):
    ones = run("InplaceBernoulli", stream, self=torch.zeros(COUNT), p=0.3, **KEY)
    assert_has_frequencies(ones.tolist(), {0: 0.7, 1: 0.3})

    room = torch.zeros(COUNT // 8, dtype=torch.uint8)
    mask = run("DropoutGenMask", stream, shape=[COUNT], p=0.3, out=room, **KEY)
    pairs = np.unpackbits(mask.numpy()).reshape(-1, 2).tolist()
    assert_has_frequencies(
        map(tuple, pairs), {(0, 0): 0.09, (0, 1): 0.21, (1, 0): 0.21, (1, 1): 0.49}
    )


def test_permutations_are_equally_likely(stream):
    out = torch.zeros(3, dtype=torch.int64)
    orders = [run("Randperm", stream, n=3, seed=1, offset=4 * i, out=out) for i in range(600)]
    possible = dict.fromkeys(itertools.permutations(range(3)), 1 / 6)
    assert_has_frequencies((tuple(order.tolist()) for order in orders), possible)


def multinomial(stream, weights, count, replacement):
    out = torch.zeros(*weights.shape[:-1], count, dtype=torch.int64)
    return run(
        "Multinomial", stream, self=weights, count=count, replacement=replacement, out=out, **KEY
    )


@pytest.mark.parametrize("replacement", [False, True])
def test_pairs_of_categories_follow_their_weights(replacement, stream):
    weights = [5.0, 0.0, 1.0, 2.0, 0.0, 2.0, 0.0]
    samples = multinomial(stream, torch.tensor(weights).repeat(20_000, 1), 2, replacement)

    expected = {}
    for (i, first), (j, second) in itertools.product(enumerate(weights), repeat=2):
        if replacement or i != j:
            expected[i, j] = first / 10 * second / (10 if replacement else 10 - first)
    assert_has_frequencies(map(tuple, samples.tolist()), expected)


def test_categories_with_no_weight_come_last(stream):
    samples = multinomial(stream, torch.tensor([0.0, 1, 0, 1e-30, 0]), 4, replacement=False)
    assert samples.tolist() == [1, 3, 0, 2]


@pytest.mark.parametrize("weights", [[0.0, 0], [2, -1.0], [1, math.inf], [1, math.nan]])
def test_weights_that_are_no_distribution_fail_the_stream(weights, stream):
    arguments = dict(self=torch.tensor(weights), count=1, out=torch.zeros(1, dtype=torch.int64))
    with placed("Multinomial", arguments, 0) as tensors:
        call = aclnn.Call("Multinomial", views_of(tensors))
        ok(call.prepare())
        assert launch(call, stream) == 507015
        assert "a row of weights" in acl.get_recent_err_msg()


DIGEST = """
import hashlib, torch, acl
from support.aclnn_harness import run
acl.init(); acl.rt.set_device(0)
stream, _ = acl.rt.create_stream()
rows = torch.arange(1.0, 301).repeat(500, 1)
for name, arguments in dict(
    InplaceNormal=dict(self=torch.zeros(300_001), std=1.0),
    DropoutGenMask=dict(shape=[800_000], p=0.5, out=torch.zeros(100_001, dtype=torch.uint8)),
    Multinomial=dict(self=rows, count=7, out=torch.zeros(500, 7, dtype=torch.int64)),
).items():
    print(hashlib.sha256(run(name, stream, seed=5, **arguments).numpy()).hexdigest())
"""


@pytest.mark.plain_build
def test_values_do_not_depend_on_the_number_of_threads():
    def digests(threads):
        settings = {"HOSTCANN_THREADS": str(threads), "PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.check_output([sys.executable, "-c", DIGEST], env=os.environ | settings)

    alone = digests(1)
    assert len(alone.split()) == 3 and digests(5) == alone


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("sign", [1, -1])
def test_rounding_keeps_an_integer_in_its_range(dtype, sign, stream):
    middle = sign * 12 * round(1 / torch.finfo(dtype).eps)  # where the type holds every eighth
    bounds = {"from": middle - 15, "to": middle + 16}
    x = run("InplaceRandom", stream, self=torch.zeros(500, dtype=dtype), seed=1, **bounds)
    assert set(x.tolist()) == {middle - 8, middle, middle + 8}
