"""Philox4x32-10 from its paper, and the numbers that docs/operators.md says are made from it."""

import numpy as np
import torch

LOW = 0xFFFFFFFF


def philox(counter, key):
    c0, c1, c2, c3 = (np.asarray(word, np.uint64) for word in np.broadcast_arrays(*counter))
    k0, k1 = key
    for _ in range(10):
        first, second = c0 * 0xD2511F53, c2 * 0xCD9E8D57
        c0, c1, c2, c3 = second >> 32 ^ c1 ^ k0, second & LOW, first >> 32 ^ c3 ^ k1, first & LOW
        k0, k1 = k0 + 0x9E3779B9 & LOW, k1 + 0xBB67AE85 & LOW
    return np.stack([c0, c1, c2, c3], -1)


def words(key, count):
    seed, offset = (number % 2**64 for number in key)
    counter = np.arange(-(-count // 4)), 0, offset & LOW, offset >> 32
    return philox(counter, (seed & LOW, seed >> 32)).ravel()[:count]


def pairs(key, count):
    halves = words(key, 2 * count)
    return halves[0::2] | halves[1::2] << 32


def units(key, count, dtype, is_positive=False):
    """From 0 up to 1, with the precision that `dtype` is computed in."""
    if dtype == torch.float64:
        bits, precision = pairs(key, count) >> 11, 53
    else:
        bits, precision = words(key, count) >> 8, 24
    return torch.from_numpy((bits | int(is_positive)).astype(np.float64) * 2.0**-precision)


def exponentials(key, count, dtype):
    return -units(key, count, dtype, is_positive=True).log()


def normals(key, count, dtype):
    radius = (2 * exponentials(key, 2 * count, dtype)[0::2]).sqrt()
    return radius * (torch.pi * units(key, 2 * count, dtype)[1::2]).cos()
