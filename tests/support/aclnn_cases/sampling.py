"""Choosing a token from logits."""

import math

import torch
import torch.nn.functional as F

from support.aclnn_cases.draw import NARROW, case


def candidates_of(row, k, p, min_p, is_logits):
    """The tokens that pass the filters, and their probabilities."""
    values, tokens = row.sort(descending=True, stable=True)
    has_k = 1 <= k <= len(row)
    if has_k:
        values, tokens = values[:k], tokens[:k]
    chances = values.softmax(0) if is_logits else values
    is_kept = (chances.cumsum(0) - chances < p) | (p >= 1)
    is_kept &= (chances >= chances[0] * min_p) & (min_p < 1)
    is_kept[0] = True
    tokens, chances = tokens[is_kept], chances[is_kept]
    order = torch.arange(len(tokens)) if has_k or p < 1 else tokens.argsort()
    return tokens[order], chances[order]


@case("TopKTopPSample", "TopKTopPSampleV2")
def sample(d, name):
    rows, width = d.randint(1, 5), d.choice([1, 7, 60])
    is_logits, lists = (d.flag(), d.flag()) if "V2" in name else (True, False)
    logits = d.tensor([rows, width], NARROW)
    given = dict(logits=logits if is_logits else logits.abs() / 16, eps=1e-8, isNeedLogits=d.flag())
    given.update(topK=d.integers([rows], -width, width + 2, torch.int32))
    given.update(topP=d.integers([rows], -1, 12) / 8 + 0.0123)
    given.update(q=d.maybe(d.normal([rows, width], [torch.float32])))
    if "V2" in name:
        given.update(minPs=d.maybe(d.integers([rows], -1, 9) / 8 + 0.0123), ksMax=1024)
        given.update(inputIsLogits=is_logits, isNeedSampleResult=lists)

    def expect(logits, topK, topP, q, eps, isNeedLogits, minPs=None, **_):
        logits = logits.to(topP.dtype)
        filtered = torch.full_like(logits, -math.inf if is_logits else 0)
        selected, all_tokens, all_chances = [], [], []
        for i, row in enumerate(logits):
            min_p = 0 if minPs is None else minPs[i]
            tokens, chances = candidates_of(row, topK[i], topP[i], min_p, is_logits)
            filtered[i, tokens] = row[tokens]
            merits = chances if q is None else chances / (q[i, : len(tokens)].abs() + eps)
            selected.append(tokens[merits.argmax()])
            all_tokens.append(F.pad(tokens, [0, width - len(tokens)]))
            all_chances.append(F.pad(chances, [0, width - len(tokens)]))

        filtered = filtered if isNeedLogits else None
        if lists:
            return None, filtered, torch.stack(all_tokens), torch.stack(all_chances)
        return (torch.stack(selected), filtered, None, None)[: 4 if "V2" in name else 2]

    return given, expect
