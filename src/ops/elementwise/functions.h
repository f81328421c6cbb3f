/* Every elementwise operator is one row here:
 *
 *     FLOAT(name, inputs, rule, parameters, expression)            integers become float32
 *     MIXED(name, inputs, rule, parameters, float expression, integer expression)
 *     WHOLE(name, inputs, rule, parameters, integer expression)    floats are refused
 *
 * The inputs are a, b, c and d, and the parameters p, q and r. Float expressions serve float and
 * double alike, with T for the type. Integer ones are int64_t, wrap on overflow, and set `fault`
 * on a division by zero. */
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
    MIXED(Mod,            2, PROMOTES, HC_ONE(fmod, 0), p != 0 ? fmod(a, b) : float_modulo(a, b), \
          p ? a - quotient(a, b, &fault) * b : modulo(a, b, &fault)) \
    MIXED(Pow,            2, KEEPS_FIRST, HC_NONE, pow(a, b), power(a, b)) \
    FLOAT(Atan2,          2, PROMOTES, HC_NONE, atan2(a, b)) \
    MIXED(Max,            2, PROMOTES, HC_NONE, larger(a, b), a > b ? a : b) \
    MIXED(Min,            2, PROMOTES, HC_NONE, smaller(a, b), a < b ? a : b) \
    MIXED(PRelu,          2, PROMOTES, HC_NONE, a < 0 ? a * b : a, a < 0 ? a * b : a) \
    FLOAT(SiluMul,        2, PROMOTES, HC_NONE, a * sigmoid(a) * b) \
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
    MIXED(Clip,           3, PROMOTES, HC_NONE, smaller(larger(a, b), c), HC_MIN(HC_MAX(a, b), c)) \
    MIXED(Where,          3, SELECTS,  HC_NONE, a != 0 ? b : c, a ? b : c) \
    MIXED(Threshold,      3, PROMOTES, HC_NONE, a <= b ? c : a, a <= b ? c : a) \
    MIXED(AddProduct,     3, PROMOTES, HC_ONE(alpha, 1), a + p * b * c, a + p * b * c) \
    FLOAT(AddQuotient,    3, PROMOTES, HC_ONE(alpha, 1), a + p * b / c) \
    FLOAT(TwoProducts,    4, PROMOTES, HC_ONE(alpha, 1), a * b + p * c * d)
// clang-format on

typedef enum hc_function {
#define X(name, ...) HC_FN_##name,
    HC_FUNCTIONS(X, X, X)
#undef X
        HC_FUNCTION_COUNT
} hc_function;
