/* Every elementwise operator is one row here:
 *
 *     FLOAT(name, inputs, rule, parameters, expression)            integers become float32
 *     MIXED(name, inputs, rule, parameters, float expression, integer expression)
 *     WHOLE(name, inputs, rule, parameters, integer expression)    floats are refused
 *
 * The inputs are a, b, c and d, and the parameters p, q and r. Float expressions serve float and
 * double alike, with T for the type. Integer ones are int64_t, wrap on overflow, and set `fault`
 * on a division by zero. Each table is compiled in a file of its own, simd/map*.c, so that the
 * build runs in parallel. That file has the helpers that its expressions use. */
#pragma once

typedef enum hc_type_rule {
    HC_PROMOTES,   /* the result has the inputs' common type */
    HC_COMPARES,   /* the result is bool */
    HC_SELECTS,    /* the first input is a condition, and has no say in the type */
    HC_KEEPS_FIRST /* the result has the first input's type */
} hc_type_rule;

#define HC_NONE ("", {0}, {0})
#define HC_ONE(p, p0) (#p ":f ", {#p}, {p0})
#define HC_TWO(p, p0, q, q0) (#p ":f " #q ":f ", {#p, #q}, {p0, q0})
#define HC_THREE(p, p0, q, q0, r, r0) (#p ":f " #q ":f " #r ":f ", {#p, #q, #r}, {p0, q0, r0})

// clang-format off
#define HC_FUNCTIONS(FLOAT, MIXED, WHOLE) \
    HC_BASIC_FUNCTIONS(FLOAT, MIXED, WHOLE) \
    HC_SPECIAL_FUNCTIONS(FLOAT, MIXED, WHOLE) \
    HC_GRADIENT_FUNCTIONS(FLOAT, MIXED, WHOLE)

#define HC_BASIC_FUNCTIONS(FLOAT, MIXED, WHOLE) \
    MIXED(Abs,            1, PROMOTES, HC_NONE, fabs(a), a < 0 ? -a : a) \
    MIXED(Neg,            1, PROMOTES, HC_NONE, -a, -a) \
    MIXED(Sign,           1, PROMOTES, HC_NONE, (T)((a > 0) - (a < 0)), (a > 0) - (a < 0)) \
    MIXED(Ceil,           1, PROMOTES, HC_NONE, ceil(a), a) \
    MIXED(Floor,          1, PROMOTES, HC_NONE, floor(a), a) \
    MIXED(Round,          1, PROMOTES, HC_NONE, rint(a), a) \
    MIXED(Trunc,          1, PROMOTES, HC_NONE, trunc(a), a) \
    FLOAT(Reciprocal,     1, PROMOTES, HC_NONE, 1 / a) \
    FLOAT(Sqrt,           1, PROMOTES, HC_NONE, sqrt(a)) \
    FLOAT(Rsqrt,          1, PROMOTES, HC_NONE, 1 / sqrt(a)) \
    FLOAT(Exp,            1, PROMOTES, HC_NONE, exp(a)) \
    FLOAT(Exp2,           1, PROMOTES, HC_NONE, exp2(a)) \
    FLOAT(Expm1,          1, PROMOTES, HC_NONE, expm1(a)) \
    FLOAT(Log,            1, PROMOTES, HC_NONE, log(a)) \
    FLOAT(Log2,           1, PROMOTES, HC_NONE, log2(a)) \
    FLOAT(Log10,          1, PROMOTES, HC_NONE, log10(a)) \
    FLOAT(Log1p,          1, PROMOTES, HC_NONE, log1p(a)) \
    FLOAT(Sin,            1, PROMOTES, HC_NONE, sin(a)) \
    FLOAT(Cos,            1, PROMOTES, HC_NONE, cos(a)) \
    FLOAT(Tan,            1, PROMOTES, HC_NONE, tan(a)) \
    FLOAT(Asin,           1, PROMOTES, HC_NONE, asin(a)) \
    FLOAT(Acos,           1, PROMOTES, HC_NONE, acos(a)) \
    FLOAT(Atan,           1, PROMOTES, HC_NONE, atan(a)) \
    FLOAT(Sinh,           1, PROMOTES, HC_NONE, sinh(a)) \
    FLOAT(Cosh,           1, PROMOTES, HC_NONE, cosh(a)) \
    FLOAT(Tanh,           1, PROMOTES, HC_NONE, tanh(a)) \
    FLOAT(Asinh,          1, PROMOTES, HC_NONE, asinh(a)) \
    FLOAT(Acosh,          1, PROMOTES, HC_NONE, acosh(a)) \
    FLOAT(Atanh,          1, PROMOTES, HC_NONE, atanh(a)) \
    FLOAT(Erf,            1, PROMOTES, HC_NONE, erf(a)) \
    FLOAT(Erfc,           1, PROMOTES, HC_NONE, erfc(a)) \
    MIXED(Relu,           1, PROMOTES, HC_NONE, a < 0 ? 0 : a, a < 0 ? 0 : a) \
    FLOAT(LeakyRelu,      1, PROMOTES, HC_ONE(alpha, 0.01), a < 0 ? p * a : a) \
    FLOAT(Elu,            1, PROMOTES, HC_THREE(alpha, 1, scale, 1, input_scale, 1), \
          q * choose(a > 0, a, p * expm1(a * r))) \
    FLOAT(Sigmoid,        1, PROMOTES, HC_NONE, sigmoid(a)) \
    FLOAT(Silu,           1, PROMOTES, HC_NONE, a * sigmoid(a)) \
    FLOAT(Gelu,           1, PROMOTES, HC_NONE, a * normal_cdf(a)) \
    FLOAT(GeluTanh,       1, PROMOTES, HC_NONE, \
          a * sigmoid((T)1.5957691216057308 * (a + (T)0.044715 * a * a * a))) \
    FLOAT(HardSigmoid,    1, PROMOTES, HC_TWO(alpha, 0.2, beta, 0.5), clamp(p * a + q, 0, 1)) \
    FLOAT(HardSwish,      1, PROMOTES, HC_NONE, a * clamp(a + 3, 0, 6) / 6) \
    FLOAT(Softplus,       1, PROMOTES, HC_TWO(beta, 1, threshold, 36), \
          choose(a * p > q, a, log1p(exp(a * p)) / p)) \
    FLOAT(Mish,           1, PROMOTES, HC_NONE, a * tanh(log1p(exp(a)))) \
    MIXED(IsNaN,          1, COMPARES, HC_NONE, a != a, 0) \
    MIXED(IsInf,          1, COMPARES, HC_TWO(detect_negative, 1, detect_positive, 1), \
          ((a == -INFINITY) & (p != 0)) | ((a == INFINITY) & (q != 0)), 0) \
    MIXED(IsFinite,       1, COMPARES, HC_NONE, fabs(a) < INFINITY, 1) \
    MIXED(Not,            1, COMPARES, HC_NONE, a == 0, a == 0) \
    WHOLE(BitwiseNot,     1, PROMOTES, HC_NONE, ~a) \
    MIXED(Add,            2, PROMOTES, HC_ONE(alpha, 1), a + p * b, a + p * b) \
    MIXED(Sub,            2, PROMOTES, HC_ONE(alpha, 1), a - p * b, a - p * b) \
    MIXED(Mul,            2, PROMOTES, HC_NONE, a * b, a * b) \
    MIXED(Div,            2, PROMOTES, HC_NONE, a / b, quotient(a, b, &fault)) \
    MIXED(FloorDiv,       2, PROMOTES, HC_NONE, floor_divide(a, b), \
          quotient(a, b, &fault) - (modulo(a, b, &fault) != a - quotient(a, b, &fault) * b)) \
    MIXED(Mod,            2, PROMOTES, HC_ONE(fmod, 0), float_modulo(a, b, p != 0), \
          p ? a - quotient(a, b, &fault) * b : modulo(a, b, &fault)) \
    MIXED(Pow,            2, KEEPS_FIRST, HC_NONE, pow(a, b), power(a, b)) \
    FLOAT(Atan2,          2, PROMOTES, HC_NONE, atan2(a, b)) \
    MIXED(Max,            2, PROMOTES, HC_NONE, larger(a, b), a > b ? a : b) \
    MIXED(Min,            2, PROMOTES, HC_NONE, smaller(a, b), a < b ? a : b) \
    MIXED(PRelu,          2, PROMOTES, HC_NONE, a < 0 ? a * b : a, a < 0 ? a * b : a) \
    FLOAT(SiluMul,        2, PROMOTES, HC_NONE, a * sigmoid(a) * b) \
    FLOAT(SquaredError,   2, PROMOTES, HC_NONE, (a - b) * (a - b)) \
    FLOAT(SquaredErrorGradient, 3, PROMOTES, HC_NONE, 2 * (a - b) * c) \
    FLOAT(SmoothL1,       2, PROMOTES, HC_ONE(beta, 1), \
          choose(fabs(a - b) < p, (a - b) * (a - b) / (2 * p), fabs(a - b) - p / 2)) \
    FLOAT(SmoothL1Gradient, 3, PROMOTES, HC_ONE(beta, 1), \
          c * choose(fabs(a - b) >= p, choose(a == b, 0, copysign((T)1, a - b)), (a - b) / p)) \
    FLOAT(SoftMargin,     2, PROMOTES, HC_NONE, \
          larger(-a * b, 0) + log1p(exp(-fabs(a * b)))) \
    FLOAT(SoftMarginGradient, 3, PROMOTES, HC_NONE, -b * sigmoid(-a * b) * c) \
    FLOAT(BinaryCrossEntropy, 2, PROMOTES, HC_NONE, \
          (b - 1) * clamp(log1p(-a), -100, 0) - b * clamp(log(a), -100, 0)) \
    FLOAT(BinaryCrossEntropyGradient, 3, PROMOTES, HC_NONE, \
          c * (a - b) / clamp((1 - a) * a, (T)1e-12F, 1)) \
    FLOAT(LogitCrossEntropy, 3, PROMOTES, HC_NONE, \
          (1 - b) * a + (1 + (c - 1) * b) * (larger(-a, 0) + log1p(exp(-fabs(a))))) \
    FLOAT(LogitCrossEntropyGradient, 4, PROMOTES, HC_NONE, \
          ((1 + (c - 1) * b) * sigmoid(a) - c * b) * d) \
    FLOAT(Divergence,     2, PROMOTES, HC_NONE, choose(b == 0, 0, b * log(b)) - b * a) \
    FLOAT(LogDivergence,  2, PROMOTES, HC_NONE, exp(b) * (b - a)) \
    MIXED(Equal,          2, COMPARES, HC_NONE, a == b, a == b) \
    MIXED(NotEqual,       2, COMPARES, HC_NONE, a != b, a != b) \
    MIXED(Greater,        2, COMPARES, HC_NONE, a > b, a > b) \
    MIXED(GreaterOrEqual, 2, COMPARES, HC_NONE, a >= b, a >= b) \
    MIXED(Less,           2, COMPARES, HC_NONE, a < b, a < b) \
    MIXED(LessOrEqual,    2, COMPARES, HC_NONE, a <= b, a <= b) \
    MIXED(And,            2, COMPARES, HC_NONE, (a != 0) & (b != 0), (a != 0) & (b != 0)) \
    MIXED(Or,             2, COMPARES, HC_NONE, (a != 0) | (b != 0), (a != 0) | (b != 0)) \
    MIXED(Xor,            2, COMPARES, HC_NONE, (a != 0) ^ (b != 0), (a != 0) ^ (b != 0)) \
    WHOLE(BitwiseAnd,     2, PROMOTES, HC_NONE, a & b) \
    WHOLE(BitwiseOr,      2, PROMOTES, HC_NONE, a | b) \
    WHOLE(BitwiseXor,     2, PROMOTES, HC_NONE, a ^ b) \
    WHOLE(ShiftLeft,      2, PROMOTES, HC_NONE, (uint64_t)b < 64 ? (uint64_t)a << b : 0) \
    WHOLE(ShiftRight,     2, PROMOTES, HC_NONE, a >> ((uint64_t)b < 64 ? b : 63)) \
    MIXED(Clip,           3, PROMOTES, HC_NONE, clip(a, b, c), HC_MIN(HC_MAX(a, b), c)) \
    MIXED(Where,          3, SELECTS,  HC_NONE, a != 0 ? b : c, a ? b : c) \
    MIXED(Threshold,      3, PROMOTES, HC_NONE, a <= b ? c : a, a <= b ? c : a) \
    MIXED(AddProduct,     3, PROMOTES, HC_ONE(alpha, 1), a + p * b * c, a + p * b * c) \
    FLOAT(AddQuotient,    3, PROMOTES, HC_ONE(alpha, 1), a + p * b / c) \
    FLOAT(TwoProducts,    4, PROMOTES, HC_ONE(alpha, 1), a * b + p * c * d)

#define HC_SPECIAL_FUNCTIONS(FLOAT, MIXED, WHOLE) \
    FLOAT(FirstPower,     1, PROMOTES, HC_NONE, a) \
    FLOAT(Square,         1, PROMOTES, HC_NONE, a * a) \
    FLOAT(Cube,           1, PROMOTES, HC_NONE, a * a * a) \
    FLOAT(InverseSquare,  1, PROMOTES, HC_NONE, (1 / a) * (1 / a)) \
    FLOAT(HalfPower,      1, PROMOTES, HC_NONE, half_power(a)) \
    FLOAT(MinusHalfPower, 1, PROMOTES, HC_NONE, 1 / half_power(a)) \
    FLOAT(Frac,           1, PROMOTES, HC_NONE, a - trunc(a)) \
    FLOAT(RoundDecimals,  1, PROMOTES, HC_TWO(power_of_ten, 1, divides, 0), \
          choose(q != 0, rint(a / p) * p, rint(a * p) / p)) \
    FLOAT(Sinc,           1, PROMOTES, HC_NONE, \
          choose(a == 0, 1, sin((T)M_PI * a) / ((T)M_PI * a))) \
    FLOAT(Erfinv,         1, PROMOTES, HC_NONE, inverse_erf(a)) \
    FLOAT(Logit,          1, PROMOTES, HC_ONE(eps, -1), \
          logit(choose(p < 0, a, clamp(a, p, 1 - p)))) \
    FLOAT(LogSigmoid,     1, PROMOTES, HC_NONE, choose(a < 0, a, 0) - log1p(exp(-fabs(a)))) \
    FLOAT(QuickGelu,      1, PROMOTES, HC_NONE, a * sigmoid((T)1.702 * a)) \
    FLOAT(HardShrink,     1, PROMOTES, HC_ONE(lambd, 0.5), fabs(a) <= p ? 0 : a) \
    FLOAT(SoftShrink,     1, PROMOTES, HC_ONE(lambd, 0.5), a - clamp(a, -p, p)) \
    FLOAT(NanToNum,       1, PROMOTES, HC_THREE(nan, 0, posinf, 0, neginf, 0), \
          a != a ? p : a == INFINITY ? q : a == -INFINITY ? r : a) \
    MIXED(Signbit,        1, COMPARES, HC_NONE, copysign((T)1, a) < 0, a < 0) \
    FLOAT(RoundByMode,    2, KEEPS_FIRST, HC_NONE, round_by_mode(a, b)) \
    FLOAT(LogAddExp,      2, PROMOTES, HC_NONE, larger(a, b) + log1p(exp(-distance(a, b)))) \
    FLOAT(LogAddExp2,     2, PROMOTES, HC_NONE, \
          larger(a, b) + log1p(exp2(-distance(a, b))) * (T)M_LOG2E) \
    FLOAT(XLogY,          2, PROMOTES, HC_NONE, choose((a == 0) & (b == b), 0, a * log(b))) \
    FLOAT(ScaledProduct,  2, PROMOTES, HC_ONE(alpha, 1), a * b * p) \
    MIXED(Heaviside,      2, PROMOTES, HC_NONE, a == 0 ? b : (T)(a > 0), a == 0 ? b : a > 0) \
    WHOLE(Gcd,            2, PROMOTES, HC_NONE, greatest_common_divisor(a, b)) \
    FLOAT(IsClose,        2, COMPARES, HC_THREE(rtol, 1e-5, atol, 1e-8, equal_nan, 0), \
          is_close(a, b, q + p * fabs(b)) | ((r != 0) & (a != a) & (b != b))) \
    FLOAT(Lerp,           3, PROMOTES, HC_NONE, \
          choose(fabs(c) < (T)0.5, a + c * (b - a), b - (1 - c) * (b - a)))

/* In these, a is the gradient of an activation's result. b is the activation's argument, or its
 * result for Sigmoid, Tanh and EluResult. */
#define HC_GRADIENT_FUNCTIONS(FLOAT, MIXED, WHOLE) \
    FLOAT(SigmoidGradient,     2, PROMOTES, HC_NONE, a * (1 - b) * b) \
    FLOAT(TanhGradient,        2, PROMOTES, HC_NONE, a * (1 - b * b)) \
    FLOAT(SiluGradient,        2, PROMOTES, HC_NONE, a * silu_slope(b)) \
    FLOAT(QuickGeluGradient,   2, PROMOTES, HC_NONE, a * silu_slope((T)1.702 * b)) \
    FLOAT(GeluGradient,        2, PROMOTES, HC_NONE, a * gelu_slope(b)) \
    FLOAT(GeluTanhGradient,    2, PROMOTES, HC_NONE, a * gelu_tanh_slope(b)) \
    FLOAT(MishGradient,        2, PROMOTES, HC_NONE, a * mish_slope(b)) \
    FLOAT(LogSigmoidGradient,  2, PROMOTES, HC_NONE, a * sigmoid(-b)) \
    FLOAT(SoftplusGradient,    2, PROMOTES, HC_TWO(beta, 1, threshold, 36), \
          choose(b * p > q, a, a * sigmoid(b * p))) \
    FLOAT(EluGradient,         2, PROMOTES, HC_THREE(alpha, 1, scale, 1, input_scale, 1), \
          a * q * choose(b <= 0, p * r * exp(b * r), 1)) \
    FLOAT(EluResultGradient,   2, PROMOTES, HC_THREE(alpha, 1, scale, 1, input_scale, 1), \
          a * choose(b <= 0, r * (b + p * q), q)) \
    FLOAT(LogitGradient,       2, PROMOTES, HC_ONE(eps, -1), logit_gradient(a, b, p)) \
    FLOAT(HardSigmoidGradient, 2, PROMOTES, HC_NONE, choose(fabs(b) < 3, a / 6, 0)) \
    FLOAT(HardSwishGradient,   2, PROMOTES, HC_ONE(includes_ends, 0), \
          choose(is_between(b, -3, 3, p != 0), a * (b / 3 + (T)0.5), b < 0 ? 0 : a)) \
    FLOAT(ClipGradient,        2, PROMOTES, HC_TWO(min, -1, max, 1), \
          choose((b <= p) | (b >= q), 0, a)) \
    FLOAT(ShrinkGradient,      2, PROMOTES, HC_ONE(lambd, 0.5), fabs(b) <= p ? 0 : a) \
    MIXED(ThresholdGradient,   2, PROMOTES, HC_ONE(threshold, 0), b <= p ? 0 : a, b <= p ? 0 : a) \
    FLOAT(PReluGradient,       3, PROMOTES, HC_NONE, choose(b > 0, a, a * c))
// clang-format on

/* The second input of RoundByMode. Any other number gives NaN. */
typedef enum hc_rounding {
    HC_ROUND_TO_EVEN = 1,
    HC_ROUND_DOWN = 2,
    HC_ROUND_UP = 3,
    HC_ROUND_TOWARD_ZERO = 5,
    HC_ROUND_FRACTION = 7, /* what rounding toward zero takes away */
} hc_rounding;

typedef enum hc_function {
#define X(name, ...) HC_FN_##name,
    HC_FUNCTIONS(X, X, X)
#undef X
        HC_FUNCTION_COUNT
} hc_function;
