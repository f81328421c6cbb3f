"""What training does with a table of embeddings."""

import math

import torch

from support.aclnn_cases.draw import FLOATS, INDICES, case


def table(d):
    return d.tensor([d.randint(1, 50), d.choice([1, 3, 70, 300])], FLOATS)


@case("EmbeddingDenseBackward")
def dense_backward(d, name):
    weight = table(d)
    rows, width = weight.shape
    shape = d.choice([[], [0], [7], [3, 90]])
    given = dict(
        grad=d.tensor([*shape, width], [weight.dtype]),
        indices=d.integers(shape, 0, rows, d.choice(INDICES)),
        numWeights=rows,
        paddingIdx=d.choice([-1, d.randrange(rows)]),
        scaleGradByFreq=d.flag(),
    )
    return given, lambda **a: torch.ops.aten.embedding_dense_backward(*a.values())


@case("EmbeddingRenorm")
def renorm(d, name):
    weight = table(d)
    indices = d.integers([d.randint(0, 20)], 0, len(weight), d.choice(INDICES))
    norm_type = d.choice([1.0, 2.0, 3.0, math.inf])
    given = dict(self=weight, indices=indices, maxNorm=d.choice([0.7, 3.3]), normType=norm_type)
    return given, lambda **a: torch.embedding_renorm_(*a.values())


@case("EmbeddingBag")
def bag(d, name):
    weight, count, mode = table(d), d.choice([0, 5, 300]), d.randrange(3)
    starts = [0, *sorted(d.randint(0, count) for _ in range(d.randrange(8)))]
    has_last, padding = d.flag(), d.choice([-1, d.randrange(len(weight))])
    indices = d.integers([count], 0, len(weight))
    given = dict(
        weight=weight,
        indices=indices,
        offsets=torch.tensor(starts + [count] * has_last),
        scaleGradByFreq=False,
        mode=mode,
        sparse=False,
        perSampleWeights=d.maybe(d.tensor([count], [weight.dtype])) if mode == 0 else None,
        includeLastOffset=has_last,
        paddingIdx=padding,
    )

    def expect(**arguments):
        result, _, _, best = torch._embedding_bag(*arguments.values())
        bags = torch.bucketize(torch.arange(count), torch.tensor(starts), right=True) - 1
        sizes = bags[indices != padding].bincount(minlength=len(starts))
        best = best * (sizes > 0)[:, None] if mode == 2 else torch.zeros_like(sizes)
        return result, bags, sizes, best

    return given, expect
