"""What random cases do not reach in the layers and losses."""

import pytest
import torch
import torch.nn.functional as F

import acl
from hostcann import aclnn
from support.aclnn_harness import launch, placed, verify, views_of
from support.harness import fails, ok

DEVICE_FAULT = 507015
SCORES, ONE = torch.zeros(2, 3), torch.zeros([])
IMAGE = torch.zeros(1, 1, 1, 2)


def likelihood(label):
    given = dict(self=SCORES, target=torch.tensor([0, label]), reduction=1, ignoreIndex=-100)
    return dict(given, out=ONE, totalWeightOut=ONE)


def unpooling(index):
    indices = torch.tensor([[[[0, index]]]])
    return dict(self=IMAGE, indices=indices, outputSize=[2, 2], out=torch.zeros(1, 1, 2, 2))


MARGIN = dict(self=SCORES, target=torch.tensor([[0, -1, 0], [3, -1, 0]]), out=ONE, isTarget=SCORES)
CTC = dict(logProbs=SCORES[:, None], targets=torch.tensor([[3]]), negLogLikelihoodOut=ONE)
CTC.update(inputLengths=[2], targetLengths=[1], logAlphaOut=torch.zeros(1, 2, 8))
BAD = [
    ("NLLLoss", likelihood(3), "target 3, at position 1, is out of range for 3 classes"),
    ("NLLLoss", likelihood(-1), "target -1, at position 1"),
    ("MaxUnpool2d", unpooling(4), "index 4 is out of range for planes of 4 elements"),
    ("MaxUnpool2d", unpooling(-1), "index -1 is out of range"),
    ("MultilabelMarginLoss", dict(MARGIN, reduction=1), "target 3, at position 3"),
    ("CtcLoss", CTC, "label 3 of sequence 0 is out of range for 3 classes"),
]


@pytest.mark.parametrize(("name", "arguments", "words"), BAD)
def test_a_label_or_index_out_of_range_fails_at_the_synchronise(name, arguments, words):
    with placed(name, arguments, 0) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        ok(call.prepare())
        fails(launch(call, ok(acl.rt.create_stream())), DEVICE_FAULT, words)


def check(name, given, **expected):
    arguments = {**given, **{key: torch.zeros(y.shape) for key, y in expected.items()}}
    with placed(name, arguments, 0) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        ok(call.prepare())
        ok(launch(call, ok(acl.rt.create_stream())))
        verify(tensors, expected)


@pytest.mark.parametrize("area", [4, 400])
def test_batch_statistics_survive_a_large_mean(area):
    x = 1000 + torch.randn(16, 5, area, generator=torch.Generator().manual_seed(0))
    variance, mean = torch.var_mean(x.double(), [0, 2], correction=0)
    check("BatchNormStats", dict(self=x, eps=0.0), meanOut=mean, invstdOut=variance.rsqrt())


@pytest.mark.parametrize("scale", [1.1, 1.3, 1.7, 2.3])
def test_a_float_scale_picks_the_neighbours_that_the_double_does(scale):
    x = torch.arange(300.0).view(1, 1, -1)
    y = F.interpolate(x, scale_factor=scale)
    check("UpsampleNearest1dV2", dict(self=x, outputSize=[y.shape[2]], scales=scale), out=y)
