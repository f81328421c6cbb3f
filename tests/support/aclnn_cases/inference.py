"""Attention for inference."""

import math
from itertools import accumulate

import torch

from support.aclnn_cases.attention import (
    SCALE,
    arguments_of,
    attend,
    outside_band,
    part_of,
    statistic_like,
    to_layout,
    typed_like,
)
from support.aclnn_cases.draw import INDICES, NARROW, case

PADDED_LAYOUTS = ["BNSD", "BSND", "BSH", "BNSD_BSND", "BSH_NBSD"]
PACKED_LAYOUTS = ["TND", "NTD_TND"]


def join(parts, is_packed, room, filler):
    """Sequences of [N, S, D], as [B, N, S, D]."""
    if is_packed:
        return torch.cat(parts, 1)[None]
    pad = torch.nn.functional.pad
    return torch.stack([pad(x, (0, 0, 0, room - x.shape[1]), value=filler) for x in parts])


class Pager:
    """Scatters sequences over the pages of a cache. What is not in use holds NaN, or -1."""

    def __init__(self, d, lengths):
        self.size, self.rank = d.choice([16, 128, 320]), d.choice([3, 4, 5])
        self.width = -(-max(lengths) // self.size) + 1
        self.places = torch.randperm(len(lengths) * self.width, generator=d.generator)
        is_used = torch.arange(self.width) * self.size < torch.tensor(lengths)[:, None]
        self.table = self.places.view(-1, self.width).where(is_used, -1).int()

    def cache(self, parts):
        whole = join(parts, False, self.width * self.size, math.nan)
        pages = whole.unflatten(2, (-1, self.size)).transpose(1, 2).flatten(0, 1)
        pages = pages[self.places.argsort()]
        if self.rank == 5:
            return pages.unflatten(3, (-1, 4)).transpose(2, 3)
        return to_layout(pages, "BSH" if self.rank == 3 else "BNSD")


def draw_lengths(d, count, choices, is_ragged):
    return [d.choice(choices) for _ in range(count)] if is_ragged else [d.choice(choices)] * count


@case(*(f"FusedInferAttentionScoreV{n}" for n in (2, 3, 4)))
@case("PromptFlashAttentionV3", "IncreFlashAttentionV4")
def inference(d, name):
    takes, is_step = arguments_of(name), name.startswith("Incre")
    layouts = d.choice(PADDED_LAYOUTS + PACKED_LAYOUTS * (not is_step))
    layout, is_packed = layouts.split("_")[0], layouts in PACKED_LAYOUTS
    count, key_heads, dtype = d.randint(1, 3), d.randint(1, 2), d.choice(NARROW)
    heads, width = key_heads * d.randint(1, 3), d.choice([8, 40, 64, 80])
    is_ragged, is_paged = is_packed or d.flag(), "blockTable" in takes and d.random() < 0.4
    queries = draw_lengths(d, count, [1] if is_step else [1, 1, 3, 20, 200], is_ragged)
    keys = draw_lengths(d, count, [1, 7, 64, 300, 600], is_ragged)
    rope = 4 * ("queryRope" in takes and d.flag())

    q = [d.normal([heads, length, width + rope], [dtype]) for length in queries]
    k, v = (
        [d.normal([key_heads, length, size], [dtype]) for length in keys]
        for size in (width + rope, d.choice([width, 24]))
    )
    given = dict(numHeads=heads, numKeyValueHeads=key_heads, scaleValue=SCALE, inputLayout=layouts)
    pager = Pager(d, keys)

    def as_queries(parts, layout, filler=math.nan):
        return to_layout(join(parts, is_packed, max(queries), filler), layout)

    def as_keys(parts):
        if is_paged:
            return pager.cache(parts)
        return to_layout(join(parts, is_packed, max(keys), math.nan), layout)

    key, value = as_keys([x[..., :width] for x in k]), as_keys(v)
    given["query"] = as_queries([x[..., :width] for x in q], layout)
    given |= dict(key=key, value=value) if "Prompt" in name else dict(key=[key], value=[value])
    if rope:
        given["queryRope"] = as_queries([x[..., width:] for x in q], layout)
        given["keyRope"] = as_keys([x[..., width:] for x in k])
    if is_paged:
        given |= dict(blockTable=pager.table, blockSize=pager.size)
    if is_ragged or is_paged:
        given["actualSeqLengths"] = list(accumulate(queries)) if is_packed else queries
        lengths = list(accumulate(keys)) if is_packed and not is_paged else keys
        given["actualSeqLengths" if is_step else "actualSeqLengthsKv"] = lengths

    most = [max(queries), max(keys)]
    bias = d.maybe(d.normal([d.choice([1, count]), d.choice([1, heads]), *most], [dtype]))
    mask = d.maybe(d.integers([*d.choice([[], [count], [count, 1]]), *most], 0, 4) == 0)
    sinks = d.maybe(d.normal([heads], [dtype])) if "learnableSink" in takes else None
    mode = 1 if is_step else d.choice([0, 0, 1, 2, 3, 4])
    before, after, log_sums = d.choice([5, 150, 2**31]), d.choice([0, 9, 2**31]), d.flag()
    given |= dict(pseShift=bias, attenMask=mask, learnableSink=sinks, softmaxLseFlag=log_sums)
    given |= dict(preTokens=before, nextTokens=after, sparseMode=mode)

    has_one_query = (sum(queries) if is_packed else max(queries)) == 1
    if mode == 0 and (mask is None or has_one_query):
        mode = 1

    def attend_one(i):
        lengths = queries[i], keys[i]
        hidden = outside_band(mode, *lengths, before, after)
        if mode < 2 and mask is not None:
            hidden = hidden | part_of(mask[:, None] if mask.dim() == 3 else mask, i, *lengths)
        added = 0 if bias is None else part_of(bias, i, *lengths).double()
        return attend(q[i].double(), k[i].double(), v[i].double(), added, hidden, sinks)

    results = [attend_one(i) for i in range(count)]
    y = as_queries([y for y, _, _ in results], layouts.split("_")[-1], 0)
    logs = [top + total.log() for _, top, total in results]
    log_sum = as_queries(logs, "TND" if is_packed else "BNSD", -math.inf)

    def expect(query, **_):
        if "softmaxLse" not in takes:
            return typed_like(query, y)
        return typed_like(query, y), statistic_like(query, log_sum) if log_sums else None

    return given, expect


@case("ScatterPaKvCache")
def write_caches(d, name):
    pages, size, heads, tokens = (
        d.randint(2, 5),
        d.choice([4, 16]),
        d.randint(1, 3),
        d.randint(0, 8),
    )
    mode, dtype = d.choice([None, "Norm", "PA_NZ"]), d.choice([*NARROW, torch.int8])
    slots = torch.randperm(pages * size, generator=d.generator)[:tokens]
    slots = slots.where(d.integers([tokens], 0, 4) > 0, -1).to(d.choice(INDICES))
    given = dict(slotMapping=slots, cacheMode=mode, scatterMode="None")
    for side, width in dict(key=16, value=8).items():
        shape = [heads * width // 8, size, 8] if mode == "PA_NZ" else [size, heads, width]
        given[side] = d.tensor([tokens, heads, width], [dtype])
        given[f"{side}Cache"] = d.tensor([pages, *shape], [dtype])

    def write(cache, new):
        by_slot = cache.transpose(1, 2) if mode == "PA_NZ" else cache
        for slot, token in zip(slots.tolist(), new):
            if slot >= 0:
                by_slot[divmod(slot, size)] = token.view(by_slot.shape[2:])
        return cache

    def expect(key, keyCache, value, valueCache, **_):
        return write(keyCache, key), write(valueCache, value)

    return given, expect


@case("AttentionUpdate")
def merge_attention(d, name):
    rows, count = d.randint(1, 9), d.randint(1, 4)
    first = d.normal([rows, d.choice([8, 40])], [torch.float32, torch.float16])
    given = dict(lse=[d.normal([rows], [torch.float32]) for _ in range(count)])
    given.update(localOut=[d.like(first) for _ in range(count)], updateType=d.randrange(2))

    def expect(lse, localOut, updateType):
        total = torch.stack(lse).logsumexp(0)
        merged = sum((own - total).exp()[:, None] * part for own, part in zip(lse, localOut))
        return merged.to(localOut[0].dtype), total if updateType else None

    return given, expect
