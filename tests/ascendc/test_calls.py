"""Each call that works on local memory, against NumPy.

A case is a statement on the tensors d, a, b and c, and a function that does the same to arrays. All
the bytes of all four are compared, so a call that writes too much fails too.
"""

import math
from dataclasses import dataclass
from typing import Callable

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support.kernels import build_library, launch

BYTES = 4096
f4, f2, bf, i1, u1, i2, u2, i4, u4, i8 = map(
    np.dtype, ("f4", "f2", bfloat16, "i1", "u1", "i2", "u2", "i4", "u4", "i8")
)
NAMES = {f4: "float", f2: "half", bf: "bfloat16_t"}
BITS = (0x8F00_FF0F_1234_5671, 0x0000_F0F0_0000_00FF)

SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;
uint64_t bits[2] = {%#x, %#x};
template <class T> LocalTensor<T> part(int index) {
    return {TPosition::VECCALC, uint32_t(index * 4096), 4096 / sizeof(T)};
}
%s
__global__ __aicore__ void run(GM_ADDR memory, int64_t index) {
    GlobalTensor<uint8_t> global;
    global.SetGlobalBuffer(memory);
    DataCopy(part<uint8_t>(0), global, 4 * 4096);
    PipeBarrier<PIPE_ALL>();
    cases[index](memory);
    PipeBarrier<PIPE_ALL>();
    DataCopy(global, part<uint8_t>(0), 4 * 4096);
}
extern "C" void run_case(uint8_t *memory, int64_t index) {
    run<<<1, nullptr, nullptr>>>(memory, index);
}
"""


@dataclass
class Case:
    statement: str
    types: tuple
    expect: Callable
    prepare: Callable
    is_exact: bool


CASES = []


def case(statement, types, expect, prepare=None, is_exact=True):
    """The last of the types stands for the remaining tensors."""
    types = types if isinstance(types, tuple) else (types,)
    CASES.append(Case(statement, (*types, *types[-1:] * 3)[:4], expect, prepare, is_exact))


def put(array, where, values):
    array[where] = values


def wide(array):
    return array.astype("i8" if array.dtype.kind in "iu" else "f8")


def lanes(dtype, mask, repeats, block_stride=1, repeat_stride=8, width=None):
    """The positions of the elements that take part, with a row for each repeat."""
    per_block, width = 32 // dtype.itemsize, width or 256 // dtype.itemsize
    number = (BITS[1] << 64 | BITS[0]) if mask == "bits" else (1 << mask) - 1
    on = np.array([lane for lane in range(width) if number >> lane & 1])
    in_repeat = on // per_block * block_stride * per_block + on % per_block
    return np.arange(repeats)[:, None] * repeat_stride * per_block + in_repeat


def between(low, high):
    def prepare(d, *inputs):
        for seed, array in enumerate(inputs):
            array[:] = np.random.default_rng(seed).uniform(low, high, len(array))

    return prepare


# ---- Elementwise ----


def elementwise(name, operands, function, dtypes, prepare=None, is_exact=True):
    """In both forms. `function` takes the elements of d, a and b."""
    is_binary = operands == "a, b"
    for dtype in dtypes:

        def expect(d, a, b, c, to=slice(300), left=slice(300), right=slice(300)):
            d[to] = function(wide(d[to]), wide(a[left]), wide(b[right]))

        case(f"{name}(d, {operands}, 300)", dtype, expect, prepare, is_exact)
        mask = "bits" if dtype == dtypes[0] else 37
        places = [lanes(dtype, mask, 3, *strides) for strides in ((2, 17), (1, 9), (0, 1))]
        strides = "{2, 1, 0, 17, 9, 1}" if is_binary else "{2, 1, 17, 9}"
        case(
            f"{name}(d, {operands}, {mask}, 3, {strides})",
            dtype,
            lambda *arrays, e=expect, p=places: e(*arrays, *p),
            prepare,
            is_exact,
        )


FLOATS, NUMBERS = (f2, f4), (f2, f4, i2, i4)
POSITIVE = between(0.1, 9)
elementwise("Abs", "a", lambda d, a, b: abs(a), FLOATS)
elementwise("Relu", "a", lambda d, a, b: np.maximum(a, 0), NUMBERS)
elementwise("Exp", "a", lambda d, a, b: np.exp(a), FLOATS, is_exact=False)
elementwise("Ln", "a", lambda d, a, b: np.log(a), FLOATS, POSITIVE, False)
elementwise("Sqrt", "a", lambda d, a, b: np.sqrt(a), FLOATS, POSITIVE)
elementwise("Rsqrt", "a", lambda d, a, b: a**-0.5, FLOATS, POSITIVE, False)
elementwise("Reciprocal", "a", lambda d, a, b: 1 / a, FLOATS, POSITIVE)
elementwise("Not", "a", lambda d, a, b: ~a, (i2, u2))
elementwise("Add", "a, b", lambda d, a, b: a + b, NUMBERS)
elementwise("Sub", "a, b", lambda d, a, b: a - b, NUMBERS)
elementwise("Mul", "a, b", lambda d, a, b: a * b, NUMBERS)
elementwise("Div", "a, b", lambda d, a, b: a / b, FLOATS, POSITIVE)
elementwise("Max", "a, b", lambda d, a, b: np.maximum(a, b), (f2, i4))
elementwise("Min", "a, b", lambda d, a, b: np.minimum(a, b), (f4, i2))
elementwise("And", "a, b", lambda d, a, b: a & b, (u2,))
elementwise("Or", "a, b", lambda d, a, b: a | b, (i2,))
elementwise("AddRelu", "a, b", lambda d, a, b: np.maximum(a + b, 0), (f2,))
elementwise("SubRelu", "a, b", lambda d, a, b: np.maximum(a - b, 0), (f4,))
elementwise("MulAddDst", "a, b", lambda d, a, b: d + a * b, FLOATS, is_exact=False)
elementwise("FusedMulAdd", "a, b", lambda d, a, b: d * a + b, (f4,), is_exact=False)
elementwise("FusedMulAddRelu", "a, b", lambda d, a, b: (d * a + b).clip(0), (f4,), is_exact=False)
elementwise("Adds", "a, 3", lambda d, a, b: a + 3, NUMBERS)
elementwise("Muls", "a, -3", lambda d, a, b: a * -3, (f2, i4))
elementwise("Maxs", "a, 1", lambda d, a, b: np.maximum(a, 1), (f4,))
elementwise("Mins", "a, 1", lambda d, a, b: np.minimum(a, 1), (i2,))
elementwise("LeakyRelu", "a, 0.25", lambda d, a, b: np.where(a < 0, a / 4, a), FLOATS)
elementwise("Axpy", "a, 0.5", lambda d, a, b: d + a / 2, FLOATS)
elementwise("ShiftLeft", "a, 5", lambda d, a, b: a << 5, (u2, i4))
elementwise("ShiftRight", "a, 5", lambda d, a, b: a >> 5, (i2, u4))

case("Axpy(d, a, 2, 99)", (f4, f2), lambda d, a, b, c: put(d, slice(99), d[:99] + 2 * wide(a[:99])))
case("Add(d, d, d, 0)", f4, lambda d, a, b, c: None)
case("d = a * b", f4, lambda d, a, b, c: put(d, ..., a * b))
case("d = a < b", (u1, f4), lambda d, a, b, c: put(d, slice(128), np.packbits(a < b, 0, "little")))
case("Duplicate(d, -2.5, 77)", bf, lambda d, a, b, c: put(d, slice(77), -2.5))
case(
    "Duplicate(d, 7, bits, 2, 2, 16)", i4, lambda d, a, b, c: put(d, lanes(i4, "bits", 2, 2, 16), 7)
)
case("CreateVecIndex(d, 5, 200)", f2, lambda d, a, b, c: put(d, slice(200), range(5, 205)))
case("ArithProgression(d, 5, -2, 70)", i4, lambda d, a, b, c: put(d, slice(70), range(5, -135, -2)))
case("Arange(d, 0, 0.5, 9)", f4, lambda d, a, b, c: put(d, slice(9), np.arange(9) / 2))
case(
    "Copy(d, a, 20, 4, {1, 2, 3, 16})",
    f4,
    lambda d, a, b, c: put(d, lanes(f4, 20, 4, 1, 3), a[lanes(f4, 20, 4, 2, 16)]),
)
# Each repeat reads what the one before it wrote.
case(
    "Add(d, d, a, 64, 5, {1, 1, 1, 0, 0, 8})",
    i4,
    lambda d, a, b, c: put(d, slice(64), d[:64] + a[:320].reshape(5, 64).sum(0)),
)
case(
    "SetVectorMask<float>(0, 5); Abs<float, false>(d, a, MASK_PLACEHOLDER, 2, {}); ResetMask();"
    "Abs<float, false>(c, a, MASK_PLACEHOLDER, 1, {})",
    f4,
    lambda d, a, b, c: (
        put(d, [0, 2, 64, 66], abs(a[[0, 2, 64, 66]])),
        put(c, slice(64), abs(a[:64])),
    ),
)
case(
    "SetMaskCount(); SetVectorMask<half, MaskMode::COUNTER>(300);"
    "Add<half, false>(d, a, b, MASK_PLACEHOLDER, 1, {}); SetMaskNorm()",
    f2,
    lambda d, a, b, c: put(d, slice(300), a[:300] + b[:300]),
)

# ---- Casts ----

ROUNDINGS = {
    "RINT": np.rint,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "TRUNC": np.trunc,
    "ROUND": lambda x: np.sign(x) * np.floor(abs(x) + 0.5),
}


def quarters(d, a, b, c):
    a[:200] = np.arange(-100, 100) / 4
    a[:4] = 300, -300, np.inf, -np.inf


def near_ties(dtype):
    def prepare(d, a, b, c):
        exact = a[:200].astype(dtype)
        after = np.nextafter(exact, dtype.type(np.inf))
        a[100:200] = ((wide(exact) + wide(after)) / 2)[100:]
        a[:3] = 1e-7, -1e-7, 1.0

    return prepare


def narrowed(values, dtype, mode):
    """By the two neighbours that NumPy finds."""
    nearest, values = values.astype(dtype), wide(values)
    low = np.where(wide(nearest) > values, np.nextafter(nearest, dtype.type(-np.inf)), nearest)
    high = np.where(wide(nearest) < values, np.nextafter(nearest, dtype.type(np.inf)), nearest)
    is_tie = values - wide(low) == wide(high) - values
    return {
        "NONE": nearest,
        "RINT": nearest,
        "FLOOR": low,
        "CEIL": high,
        "TRUNC": np.where(values < 0, high, low),
        "ROUND": np.where(is_tie, np.where(values < 0, low, high), nearest),
        "ODD": np.where(low.view(f"u{dtype.itemsize}") % 2 == 1, low, high),
    }[mode]


def cast(to, source, mode, convert, prepare=None):
    statement = f"Cast(d, a, RoundMode::CAST_{mode}, 200)"
    case(statement, (to, source), lambda d, a, b, c: put(d, slice(200), convert(a[:200])), prepare)


for mode, whole in ROUNDINGS.items():
    cast(f4, f4, mode, lambda a, whole=whole: whole(a), quarters)
    for to, source in (i4, f4), (i2, f2), (i1, f2), (u1, f2), (i4, bf):
        limits = np.iinfo(to).min, np.iinfo(to).max
        cast(to, source, mode, lambda a, w=whole, x=limits: w(wide(a)).clip(*x), quarters)
    cast(f4, i4, mode, lambda a, mode=mode: narrowed(a, f4, mode))
for mode in (*ROUNDINGS, "NONE", "ODD"):
    for to in f2, bf:
        cast(to, f4, mode, lambda a, to=to, mode=mode: narrowed(a, to, mode), near_ties(to))
for to, source in (f4, f2), (f4, bf), (f2, i1), (f2, u1), (f4, i2), (i8, i4):
    cast(to, source, "NONE", lambda a: a)
cast(i2, i4, "NONE", lambda a: a.clip(-32768, 32767))
case(
    "Cast(d, a, RoundMode::CAST_NONE, bits, 3, {1, 1, 8, 4})",
    (f4, f2),
    lambda d, a, b, c: put(d, lanes(f4, "bits", 3), a[lanes(f2, "bits", 3, 1, 4, width=64)]),
)
case(
    "SetDeqScale(0.25); Cast(d, a, RoundMode::CAST_NONE, 99)",
    (f2, i4),
    lambda d, a, b, c: put(d, slice(99), a[:99] / 4),
    between(-999, 999),
)
case(
    "Cast(d.ReinterpretCast<int4b_t>(), a, RoundMode::CAST_RINT, 200);"
    "Cast(b, d.ReinterpretCast<int4b_t>(), RoundMode::CAST_NONE, 200)",
    (u1, f2),
    lambda d, a, b, c: (
        put(b, slice(200), np.rint(a[:200]).clip(-8, 7)),
        put(d, slice(100), b[:200].astype(int).reshape(-1, 2) % 16 @ [1, 16]),
    ),
    quarters,
)
case(
    "d.SetValue(0, ScalarCast<float, int32_t, RoundMode::CAST_CEIL>(a(0)));"
    "d(1) = ScalarGetSFFValue<1>(40); d(2) = ScalarGetCountOfValue<0>(7);"
    "d(3) = ScalarCountLeadingZero(9); d(4) = AlignUp(33, 32) + Ceil(7, 2) + min(2, 3L)",
    (i4, f4),
    lambda d, a, b, c: put(d, slice(5), (math.ceil(a[0]), 3, 61, 60, 70)),
)
case(
    "for (int i = 0; i < 200; i++) { d(i) = ToBfloat16(a(i)); b(i) = ToFloat(d(i)); }",
    (bf, f4),
    lambda d, a, b, c: (put(d, slice(200), a[:200]), put(b, slice(200), d[:200])),
    near_ties(bf),
)

# ---- Comparing, choosing and gathering ----


def unpack(array):
    return np.unpackbits(array.view(u1), bitorder="little").astype(bool)


def small_whole(d, a, b, c):
    a[:], b[:] = np.rint(a), np.rint(b)


COMPARISONS = dict(LT="less", GT="greater", EQ="equal", NE="not_equal")
for mode, name in {**COMPARISONS, "LE": "less_equal", "GE": "greater_equal"}.items():
    for call, right in (
        ("Compare(d, a, b", lambda b: b[:256]),
        ("CompareScalar(d, a, 1", lambda b: 1),
    ):

        def expect(d, a, b, c, name=name, right=right):
            d[:32] = np.packbits(getattr(np, name)(a[:256], right(b)), bitorder="little")

        case(f"{call}, CMPMODE::{mode}, 256)", (u1, f2), expect, small_whole)
case(
    "Compare(d, a, b, CMPMODE::LT, 64, 2, {1, 1, 1, 8, 16, 0})",
    (u1, f4),
    lambda d, a, b, c: put(
        d, slice(16), np.packbits(a[lanes(f4, 64, 2, 1, 16)] < b[:64], None, "little")
    ),
)
case(
    "Select(d, c, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 300)",
    (f2, f2, f2, u1),
    lambda d, a, b, c: put(d, slice(300), np.where(unpack(c)[:300], a[:300], b[:300])),
)
case(
    "Select(d, c, a, b, SELMODE::VSEL_CMPMASK_SPR, 64, 3, {})",
    (f4, f4, f4, u1),
    lambda d, a, b, c: put(d, slice(192), np.where(np.tile(unpack(c)[:64], 3), a[:192], b[:192])),
)
case(
    "Select(d, c, a, 9, SELMODE::VSEL_TENSOR_SCALAR_MODE, bits, 3, {})",
    (f4, f4, f4, u1),
    lambda d, a, b, c: put(d, on := lanes(f4, "bits", 3), np.where(unpack(c)[on], a[on], 9)),
)
for dtype in f2, f4:
    case(
        "Gather(d, a, b, 32, 150)",
        (dtype, dtype, u4),
        lambda d, a, b, c: put(d, slice(150), a[(b[:150] + 32) // a.itemsize]),
        lambda d, a, b, c: put(b, ..., b % 900 * 4),
    )
for pattern, picked in enumerate(np.s_[::2, 1::2, ::4, 1::4, 2::4, 3::4, :], start=1):

    def expect(d, a, b, c, picked=picked):
        c[0] = len(kept := a[:192][picked])
        d[: len(kept)] = kept

    statement = f"uint64_t n; GatherMask(d, a, {pattern}, false, 0, {{1, 3, 8, 0}}, n); c(0) = n"
    case(statement, f4, expect)


def gathered_by_bits(d, a, b, c):
    kept = [*a[:150][unpack(b)[:150]], *a[160:310][unpack(b)[256:406]]]
    d[: len(kept)], c[0] = kept, len(kept)


case(
    "uint64_t n; GatherMask(d, a, b, true, 150, {1, 2, 10, 1}, n); c(0) = n",
    (f2, f2, u2),
    gathered_by_bits,
)


# ---- Reductions ----

for dtype in FLOATS:
    on = lanes(dtype, "bits", 3, 2, 17)
    width, index_type = 256 // dtype.itemsize, f"u{dtype.itemsize}"
    lane_numbers = lanes(dtype, "bits", 1)[0]
    for name, fold in ("Sum", np.sum), ("Max", np.max), ("Min", np.min):
        only_value = "" if name == "Sum" else ", ReduceOrder::ORDER_ONLY_VALUE"
        for statement, expect in {
            f"Reduce{name}(d[3], a, b, 700)": lambda d, a, b, c, f=fold: put(
                d, 3, f(wide(a[:700]))
            ),
            f"Reduce{name}(d, a, b, 20, 4, 9)": lambda d, a, b, c, f=fold: put(
                d, 0, f(wide(a[lanes(a.dtype, 20, 4, 1, 9)]))
            ),
            f"WholeReduce{name}(d, a, bits, 3, 2, 2, 17{only_value})": (
                lambda d, a, b, c, f=fold, on=on: put(d, slice(0, 6, 2), f(wide(a[on]), 1))
            ),
            f"BlockReduce{name}(d, a, 3, {width}, 1, 1, 8)": lambda d, a, b, c, f=fold, w=width: (
                put(d, slice(24), f(wide(a[: 3 * w]).reshape(24, -1), 1))
            ),
            f"uint32_t s[] = {{5, 13}}; Reduce{name}<T, Pattern::Reduce::AR>(d, a, s, true)": (
                lambda d, a, b, c, f=fold: put(
                    d, slice(5), f(wide(a[:80]).reshape(5, 16)[:, :13], 1)
                )
            ),
            f"uint32_t s[] = {{5, 13}}; Reduce{name}<T, Pattern::Reduce::RA>(d, a, s, false)": (
                lambda d, a, b, c, f=fold: put(d, slice(13), f(wide(a[:65]).reshape(5, 13), 0))
            ),
        }.items():
            case(statement, dtype, expect)

    def value_and_index(d, a, b, c, t=index_type):
        d[0], d.view(t)[1] = a[:700].min(), a[:700].argmin()

    def of_each_repeat(d, a, b, c, t=index_type, on=on, numbers=lane_numbers):
        d[0:6:2], d.view(t)[1:6:2] = a[on].max(1), numbers[a[on].argmax(1)]
        b[1:6:2], b.view(t)[0:6:2] = d[0:6:2], d.view(t)[1:6:2]
        c.view(u4)[:3] = d.view(t)[1:6:2]

    case("ReduceMin(d, a, b, 700, true)", dtype, value_and_index)
    case(
        "WholeReduceMax(d, a, bits, 3, 1, 2, 17);"
        "WholeReduceMax(b, a, bits, 3, 1, 2, 17, ReduceOrder::ORDER_INDEX_VALUE);"
        "WholeReduceMax(c, a, bits, 3, 1, 2, 17, ReduceOrder::ORDER_ONLY_INDEX)",
        dtype,
        of_each_repeat,
    )


def rows(array, count, pitch, length=None):
    return array[: count * pitch].reshape(count, pitch)[:, :length]


def result(statement, types, function, prepare=None, is_exact=True):
    """A case that writes the first elements of d. `function` takes a, b and c."""

    def expect(d, a, b, c):
        values = np.ravel(function(wide(a), wide(b), wide(c)))
        d[: len(values)] = values

    case(statement, types, expect, prepare, is_exact)


result("PairReduceSum(d, a, 2, 64, 1, 1, 8)", f4, lambda a, b, c: rows(a, 64, 2).sum(1))
result("RepeatReduceSum(d, a, 5, 20, 0, 1, 1, 3)", f4, lambda a, b, c: rows(a, 5, 24, 20).sum(1))
result("Sum(d, a, {5, 24, 20})", f4, lambda a, b, c: rows(a, 5, 24, 20).sum(1))
result("Mean(d, a, c, {5, 32, 20})", (f2, f2, u1), lambda a, b, c: rows(a, 5, 32, 20).mean(1))
result(
    "uint32_t s[] = {3, 8}; ReduceProd<T, Pattern::Reduce::AR>(d, a, s, true)",
    f4,
    lambda a, b, c: rows(a, 3, 8).prod(1),
    is_exact=False,
)
result("CumSum(d, d[48], a, {3, 16})", f4, lambda a, b, c: rows(a, 3, 16).cumsum(1)[[0, 1, 2, 2]])
result(
    "static constexpr CumSumConfig down = {false}; CumSum<T, down>(d, b, a, {3, 16})",
    f4,
    lambda a, b, c: rows(a, 3, 16).cumsum(0),
)

# ---- The library ----


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


LIBRARY = {
    **{name: getattr(np, name.lower()) for name in "Sin Cos Tan Sinh Cosh Tanh Sign".split()},
    **{name: getattr(np, "arc" + name[1:]) for name in "Asin Acos Atan Asinh Atanh".split()},
    "Erf": np.vectorize(math.erf),
    "Erfc": np.vectorize(math.erfc),
    "Sigmoid": sigmoid,
    "Silu": lambda x: x * sigmoid(x),
    "Gelu": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "FasterGelu": lambda x: x * sigmoid(1.702 * x),
}
ABOVE_ONE = {
    **{name: getattr(np, name.lower()) for name in "Log Log2 Log10 Floor Ceil Trunc".split()},
    "Acosh": np.arccosh,
    "Round": np.rint,
    "Frac": lambda x: x % 1,
}
for functions, prepare in (LIBRARY, between(-0.9, 0.9)), (ABOVE_ONE, between(1, 9)):
    for name, f in functions.items():
        result(f"{name}(d, a, 99)", f4, lambda a, b, c, f=f: f(a[:99]), prepare, False)
result("Sin(d, a)", f2, lambda a, b, c: np.sin(a), is_exact=False)
result("Cos<T, false>(d, a, c, 9)", (f4, f4, u1), lambda a, b, c: np.cos(a[:9]), is_exact=False)
result("Power(d, a, b, 99)", f4, lambda a, b, c: a[:99] ** b[:99], POSITIVE, False)
result("Power(d, a, 2, 99)", f4, lambda a, b, c: a[:99] ** 2, is_exact=False)
result("Power(d, 2, a, 99)", f4, lambda a, b, c: 2 ** a[:99], is_exact=False)
result("Fmod(d, a, b, 99)", f4, lambda a, b, c: np.fmod(a, b)[:99])
result("Xor(d, a, b, 99)", u2, lambda a, b, c: (a ^ b)[:99])
result("ClampMin(d, a, 1, 99); ClampMax(d, d, 2, 99)", f4, lambda a, b, c: a[:99].clip(1, 2))
result("SwiGLU(d, a, b, 2, 99)", f4, lambda a, b, c: (a * b * sigmoid(2 * b))[:99], is_exact=False)
result(
    "uint32_t to[] = {5, 7}, from[] = {5, 1}; BroadCast<T, 2, 1>(d, a, to, from)",
    f2,
    lambda a, b, c: a[:5].repeat(7),
)
result(
    "uint32_t to[] = {5, 8}, from[] = {1, 8}; Broadcast<T, 2, 0>(d, a, to, from)",
    f4,
    lambda a, b, c: np.tile(a[:8], 5),
)
result("Brcb(d, a, 3, {1, 8})", f4, lambda a, b, c: a[:24].repeat(8))
for dtype in FLOATS:
    result(
        "LocalTensor<T> to[16], from[16];"
        "int n = 32 / sizeof(T);"
        "for (int i = 0; i < 16; i++) to[i] = d[i * n], from[i] = a[2 * i * n];"
        "TransDataTo5HD(to, from, {false, false, 2, 16, 1})",
        dtype,
        lambda a, b, c, size=dtype.itemsize: rows(a, 16, 64 // size).T,
    )
result("Transpose(d, a)", f2, lambda a, b, c: rows(a, 16, 16).T)
result(
    "Pad(d, a, {1, 4, 7}, {3, 16, 11})",
    f2,
    lambda a, b, c: np.pad(rows(a, 3, 16, 11), ((0, 0), (1, 4)), constant_values=7),
)
result("UnPad(d, a, {0, 5}, {3, 16})", f2, lambda a, b, c: rows(a, 3, 16, 11))
result(
    "SelectWithBytesMask(d, a, 5, c, c, {3, 16, 32})",
    (f2, f2, u1),
    lambda a, b, c: np.where(rows(c, 3, 32, 16), 5, rows(a, 3, 16)),
    lambda d, a, b, c: put(c, ..., c % 2),
)
result(
    "AscendQuant(d, a, 32, 3, 99)",
    (i1, f2),
    lambda a, b, c: np.rint(a[:99] * 32 + 3).clip(-128, 127),
)
result(
    "AscendDequant(d, a, b, {3, 16, 16})",
    (f4, i4, f4),
    lambda a, b, c: rows(a, 3, 16) * b[:16],
    is_exact=False,
)


def softmax(d, a, b, c):
    x = wide(rows(a, 3, 24, 20))
    weights = np.exp(x - x.max(1, keepdims=True))
    rows(d, 3, 24, 20)[:] = weights / weights.sum(1, keepdims=True)
    b[:24], c[:24] = weights.sum(1).repeat(8), x.max(1).repeat(8)


def softmax_in_two_parts(d, a, b, c):
    first, second = wide(rows(a, 3, 16)), wide(rows(a[48:], 3, 16))
    top = np.hstack([first, second]).max(1, keepdims=True)
    d[:48] = np.exp(second - top).ravel()
    b[:24] = np.exp(np.hstack([first, second]) - top).sum(1).repeat(8)
    c[:24], c[64:88] = top.repeat(8), np.exp(first.max(1) - top[:, 0]).repeat(8)


case("SoftMax(d, b, c, a, {}, {3, 24, 3, 20})", f4, softmax, is_exact=False)
case(
    "SoftmaxFlashV2<T, false>(d, b, c, a, c[64], b, c, {}, {3, 16, 3, 16});"
    "SoftmaxFlashV2<T, true>(d, b, c, a[48], c[64], b, c, {}, {3, 16, 3, 16})",
    f4,
    softmax_in_two_parts,
    is_exact=False,
)

# ---- Sorting ----


def descending(scores):
    return np.argsort(-wide(scores), axis=-1, kind="stable")


def write_records(records, scores, indices):
    records.view(u4)[: 2 * len(scores)] = 0
    records[:: 8 // scores.itemsize][: len(scores)] = scores
    records.view(u4)[1::2][: len(scores)] = indices


def sorted_in_parts(d, a, b, c):
    order = (descending(rows(a, 4, 32)) + np.arange(0, 128, 32)[:, None]).ravel()
    write_records(d, a[order], b[order])


def merged(d, a, b, c):
    sorted_in_parts(c, a, b, c)
    order = descending(a[:96])
    write_records(d, a[order], b[order])


def merged_until_one_ends(d, a, b, c):
    sorted_in_parts(c, a, b, c)
    order = descending(a[:64])
    count = min(np.flatnonzero(order < 32)[-1], np.flatnonzero(order >= 32)[-1]) + 1
    write_records(d, a[order[:count]], b[order[:count]])
    b[:2] = (order[:count] < 32).sum(), (order[:count] >= 32).sum()


def sorted_whole(d, a, b, c):
    order = descending(a[:96])
    write_records(c, a[order], b[order])
    d[:96], b[:96] = a[order], b[order]


def smallest(d, a, b, c):
    order = np.argsort(rows(a, 3, 64, 50), kind="stable")[:, :5]
    rows(b, 3, 8, 5)[:] = order
    rows(d, 3, 32 // a.itemsize, 5)[:] = np.take_along_axis(rows(a, 3, 64), order, 1)


for dtype in FLOATS:
    types = dtype, dtype, u4, dtype
    lists = "Sort32(c, a, b, 4); auto n = GetSortOffset<T>(32); uint16_t l[] = {32, 32, 32, 32};"
    lists += "MrgSortSrcList<T> s(c, c[n], c[2 * n], c[3 * n]);"
    case(
        "Sort32(d, a, b, 4)", types, sorted_in_parts, lambda d, a, b, c: put(a, ..., np.rint(a) + 0)
    )
    case(lists + "MrgSort(d, s, {l, false, 7, 1})", types, merged)
    case(
        lists + "MrgSort(d, s, {l, true, 3, 1}); GetMrgSortResult(l[0], l[1], l[2], l[3]);"
        "b(0) = l[0]; b(1) = l[1]",
        types,
        merged_until_one_ends,
    )
    case(
        "LocalTensor<T> s; Concat(s, a, c, 6); Sort<T, true>(c, s, b, d, 3); Extract(d, b, c, 3)",
        types,
        sorted_whole,
    )
    case("TopK<T>(d, b, a, b, {}, 5, {}, {3, 64, 50}, false)", (dtype, dtype, i4), smallest)

# ---- Copies. g is the global memory from which a was loaded. ----


def padded(d, a, b, c):
    d[:32] = 9
    rows(d, 2, 16)[:, 2:12] = rows(a, 2, 13, 10)


result("DataCopy(d, g, 43)", f4, lambda a, b, c: a[:40])
result("DataCopy(d, a, {3, 2, 1, 0})", f4, lambda a, b, c: rows(a, 3, 24, 16))
result("DataCopy(d, g[1], {3, 2, 1, 0})", f2, lambda a, b, c: rows(a[1:], 3, 48, 32))
result("DataCopyPad(d, g, {1, 20, 0, 0}, {})", f4, lambda a, b, c: a[[0, 1, 2, 3, 4, 0, 0, 0]])
case("DataCopyPad(d, g, {2, 40, 12, 0, 0}, {true, 2, 1, 9})", f4, padded)


def ragged_rows(d, a, b, c):
    d[:32] = a[:32]
    rows(d[1:], 3, 7, 5)[:] = rows(b, 3, 32, 5)


case(
    "DataCopyPad(g[1], b, {3, 10, 1, 4, 0}); PipeBarrier<PIPE_ALL>(); DataCopy(d, g, 32)",
    f2,
    ragged_rows,
)


READ_BACK = "PipeBarrier<PIPE_ALL>(); DataCopy(d, g, 64)"
for name, f in ("Add", np.add), ("Max", np.maximum), ("Min", np.minimum):
    for dtype in f2, i4:
        statement = f"SetAtomic{name}<T>(); DataCopy(g, b, 64); SetAtomicNone(); {READ_BACK}"
        result(statement, dtype, lambda a, b, c, f=f: f(a, b)[:64])
for name in "Fill", "InitGlobalMemory", "InitOutput":
    result(f"{name}(g, 61, 4); {READ_BACK}", f2, lambda a, b, c: [*[4] * 61, *a[61:64]])
result(f"g.SetValue(1, g.GetValue(70)); {READ_BACK}", i4, lambda a, b, c: a[[0, 70, *range(2, 64)]])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    def body(each):
        names = [NAMES.get(dtype, f"{dtype.name}_t") for dtype in each.types]
        lines = [f"using T = {names[0]}; GlobalTensor<T> g; g.SetGlobalBuffer((T *)(m + 4096));"]
        lines += (f"auto {v} = part<{n}>({i});" for i, (v, n) in enumerate(zip("dabc", names)))
        return f"[](uint8_t *m) {{ {' '.join(lines)} {each.statement}; }},\n"

    folder = tmp_path_factory.mktemp("calls")
    table = f"void (*cases[])(uint8_t *) = {{\n{''.join(map(body, CASES))}}};"
    (folder / "calls.asc").write_text(SOURCE % (*BITS, table))
    return build_library(folder / "calls.asc", folder, "-Wno-unused", "-g0")


def draw(dtype, random):
    count = BYTES // dtype.itemsize
    if dtype.kind in "iu":
        return np.frombuffer(random.bytes(BYTES), dtype).copy()
    return random.normal(0, 2, count).astype(dtype)


def run(library, index, each):
    random = np.random.default_rng(index)
    arrays = [draw(dtype, random) for dtype in each.types]
    if each.prepare:
        each.prepare(*arrays)
    memory = np.concatenate([array.view(u1) for array in arrays])
    launch(library.run_case, memory, index)

    each.expect(*arrays)
    for name, expected, actual in zip("dabc", arrays, memory.reshape(4, BYTES)):
        tolerance = 0 if each.is_exact else 4 * np.finfo(each.types[0]).eps
        np.testing.assert_allclose(
            wide(actual.view(expected.dtype)), wide(expected), tolerance, tolerance, err_msg=name
        )


@np.errstate(invalid="ignore")  # indices are stored among floats
def test_each_call_agrees_with_numpy(library):
    failures = []
    for index, each in enumerate(CASES):
        try:
            run(library, index, each)
        except AssertionError as failure:
            failures.append(f"{each.statement} on {each.types[:2]}: {str(failure)[:400]}")
    assert not failures, "\n".join(failures)
