"""What random cases do not show of attention and grouped products: memory, and bad tables."""

import os

import pytest
import torch
import torch.nn.functional as F

import acl
from hostcann import aclnn
from support.aclnn_harness import launch, placed, run, unplaced, views_of, workspace_of
from support.harness import fails, ok

DEVICE_FAULT, MIB = 507015, 1 << 20


@pytest.fixture
def stream():
    return ok(acl.rt.create_stream())


def test_the_gradient_needs_memory_that_is_linear_in_the_sequence():
    """Its scores alone would take 16 GiB, and each thread's sums take 32 MiB."""
    x, statistic = (unplaced(torch.float32, 1, 1, 65536, width) for width in (64, 8))
    views = dict.fromkeys("query key value dy attentionIn dqOut dkOut dvOut".split(), x)
    views |= dict(softmaxMax=statistic, softmaxSum=statistic, inputLayout="BNSD")
    size = workspace_of("FlashAttentionScoreGrad", **views, headNum=1, keepProb=1, scaleValue=1)
    assert size < 33 * MIB * os.cpu_count()


@pytest.mark.parametrize("mode", ["Norm", "PA_NZ"])
def test_a_cache_is_written_where_it_lies(mode):
    tokens = unplaced(torch.half, 3, 16, 16)
    caches = [unplaced(torch.half, 1024, 16, 16, 16) for _ in range(2)]
    caches[0].storage, caches[1].storage = 1 << 32, 2 << 32
    views = dict(key=tokens, value=tokens, keyCache=caches[0], valueCache=caches[1])
    slots = unplaced(torch.int64, 3)
    assert workspace_of("ScatterPaKvCache", **views, slotMapping=slots, cacheMode=mode) == 0


def test_tokens_after_the_last_sequence_give_zeros(stream):
    x = torch.randn(9, 2, 8, generator=torch.Generator().manual_seed(0))
    given = dict(query=x, key=[x], value=[x], numHeads=2, scaleValue=1, inputLayout="TND")
    given |= dict(actualSeqLengths=[6, 0], actualSeqLengthsKv=[6, 0], out=torch.ones_like(x))
    y = run("FusedInferAttentionScoreV3", stream, **given)

    used = x[:6].transpose(0, 1)
    expected = F.scaled_dot_product_attention(used, used, used, scale=1).transpose(0, 1)
    torch.testing.assert_close(y, F.pad(expected, (0, 0, 0, 0, 0, 3)))


def paged_attention(page):
    query, cache = torch.ones(1, 1, 8), [torch.ones(2, 16, 8)]
    given = dict(query=query, key=cache, value=cache, out=query, numHeads=1, inputLayout="BSH")
    return dict(given, blockTable=torch.tensor([[0, page]]), blockSize=16, actualSeqLengths=[17])


def cache_write(slot):
    token, cache = torch.ones(1, 1, 8), torch.ones(2, 16, 1, 8)
    given = dict(key=token, value=token, keyCache=cache, valueCache=cache)
    return dict(given, slotMapping=torch.tensor([slot]))


def grouped_product(*ends):
    x = [torch.ones(4, 3)]
    return dict(x=x, weight=[torch.ones(2, 3, 3)], groupList=torch.tensor(ends), out=x)


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("IncreFlashAttentionV4", paged_attention(2), "page 2, of sequence 0, is out of range"),
        ("IncreFlashAttentionV4", paged_attention(-1), "page -1, of sequence 0, is out of range"),
        ("ScatterPaKvCache", cache_write(32), "slot 32, at position 0, is out of range"),
        ("GroupedMatmulV5", grouped_product(3, 5), "group 1 ends at 5"),
        ("GroupedMatmulV5", grouped_product(3, 2), "group 1 ends at 2"),
    ],
)
def test_a_bad_table_fails_at_the_next_synchronise(name, arguments, words, stream):
    with placed(name, arguments, 0) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        ok(call.prepare())
        fails(launch(call, stream), DEVICE_FAULT, words)


def test_rows_after_the_last_group_are_zeros(stream):
    with placed("GroupedMatmulV5", grouped_product(1, 3), 0) as tensors:
        call = aclnn.Call("GroupedMatmulV5", views_of(tensors))
        ok(call.prepare())
        ok(launch(call, stream))
        assert tensors["out"][0].fetch(written=True).tolist() == [[3] * 3] * 3 + [[0] * 3]
