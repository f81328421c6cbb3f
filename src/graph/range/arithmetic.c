/* Range rules for elementwise operators and reductions, with the arithmetic that models do on their
 * shapes. */
#include <math.h>

#include "graph/range/rule.h"

enum { ADD, SUB, MUL, DIV, MOD, MIN, MAX, NEG, FLOOR, CEIL, SQRT, KEEP, CAST, CAST_LIKE };
enum { EQUAL = CAST_LIKE + 1, LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL, NOT, AND, OR, WHERE };
enum { MOST_OPERANDS = 3 };

static void broadcast(hc_rule_call *c) {
    c->out[0] = hc_facts_shape(hc_input_facts(c, 0));
    for (int i = 1; i < c->node->input_count; i++)
        if (hc_has_input(c, i)) c->out[0] = hc_facts_broadcast(c->t, c->out, hc_input_facts(c, i));
}

static bool is_real(hc_dtype dtype) {
    return dtype == ACL_FLOAT || dtype == ACL_DOUBLE;
}

static bool is_whole(hc_dtype dtype) {
    return dtype == ACL_INT64 || dtype == ACL_INT32;
}

/* Rounding keeps the order of numbers, so bounds are rounded just as the numbers are. */
static const hc_term *rounded(hc_terms *t, hc_dtype dtype, double low, double high) {
    if (dtype == ACL_FLOAT) return hc_term_between(t, (float)low, (float)high);
    return hc_term_between(t, low, high);
}

static const hc_term *real_result(hc_terms *t, int function, hc_dtype dtype, const hc_term *a,
                                  const hc_term *b) {
    switch (function) {
    case ADD: return rounded(t, dtype, a->low + b->low, a->high + b->high);
    case SUB: return rounded(t, dtype, a->low - b->high, a->high - b->low);
    case MUL:
        if (a->low < 0 || b->low < 0) break;
        return rounded(t, dtype, a->low * b->low, a->high * b->high);
    case DIV:
        if (a->low < 0 || b->low <= 0) break;
        return rounded(t, dtype, a->low / b->high, a->high / b->low);
    case NEG: return hc_term_between(t, -a->high, -a->low);
    case FLOOR: return hc_term_between(t, floor(a->low), floor(a->high));
    case CEIL: return hc_term_between(t, ceil(a->low), ceil(a->high));
    case SQRT: return rounded(t, dtype, sqrt(a->low), sqrt(a->high));
    default: break;
    }
    return &hc_any_number;
}

static const hc_term *remainder_of(const hc_rule_call *c, const hc_term *a, const hc_term *b) {
    if (b->low < 0 || b->high < 1) return &hc_any_number;
    if (a->low < 0) {
        bool keeps_sign = hc_attr_int(c->attrs, "fmod", 0);
        return hc_term_between(c->t, keeps_sign ? 1 - b->high : 0, b->high - 1);
    }
    if (a->high < b->low) return a;
    if (hc_term_is_constant(a) && hc_term_is_constant(b) && fmax(a->low, b->low) < 0x1p53)
        return hc_term_constant(c->t, fmod(a->low, b->low));
    return hc_term_between(c->t, 0, fmin(a->high, b->high - 1));
}

static const hc_term *whole_result(const hc_rule_call *c, const hc_term *a, const hc_term *b) {
    switch (c->variant) {
    case ADD: return hc_term_sum(c->t, a, b);
    case SUB: return hc_term_difference(c->t, a, b);
    case MUL: return hc_term_product(c->t, a, b);
    case DIV: return hc_term_quotient(c->t, a, b);
    case MOD: return remainder_of(c, a, b);
    case NEG: return hc_term_times(c->t, a, -1);
    default: return &hc_any_number;
    }
}

static bool is_zero(const hc_term *a) {
    return a->low == 0 && a->high == 0;
}

static const hc_term *truth(hc_terms *t, bool is_certain, bool is_impossible) {
    return hc_term_between(t, is_certain, !is_impossible);
}

/* A length is taken to fit in int32, as the exporters that cast it to that take it to. */
static const hc_term *cast(hc_terms *t, const hc_term *a, hc_dtype from, hc_dtype to) {
    if (from == to) return a;
    if (to == ACL_BOOL) return truth(t, a->low > 0 || a->high < 0, is_zero(a));
    if (is_real(to)) return rounded(t, to, a->low, a->high);

    double limit = to == ACL_INT32 ? INT32_MAX : 0x1p62;
    bool fits = a->low >= -limit - 1 && a->low <= limit && (a->high <= limit || isinf(a->high));
    if (!is_whole(to) || !fits) return &hc_any_number;
    return hc_dtype_is_float(from) ? hc_term_between(t, trunc(a->low), trunc(a->high)) : a;
}

static const hc_term *logical_result(hc_terms *t, int function, const hc_term *a,
                                     const hc_term *b) {
    switch (function) {
    case EQUAL: return truth(t, hc_terms_are_equal(a, b), a->high < b->low || b->high < a->low);
    case LESS: return truth(t, a->high < b->low, a->low >= b->high);
    case LESS_OR_EQUAL: return truth(t, a->high <= b->low, a->low > b->high);
    case GREATER: return logical_result(t, LESS, b, a);
    case GREATER_OR_EQUAL: return logical_result(t, LESS_OR_EQUAL, b, a);
    case AND: return truth(t, a->low > 0 && b->low > 0, is_zero(a) || is_zero(b));
    case OR: return truth(t, a->low > 0 || b->low > 0, is_zero(a) && is_zero(b));
    default: return truth(t, is_zero(a), a->low > 0);
    }
}

/* `dtype` is that of the last operand, and `to` that of the result. */
static const hc_term *result_of(const hc_rule_call *c, const hc_term *const *x, hc_dtype dtype,
                                hc_dtype to) {
    switch (c->variant) {
    case KEEP: return dtype == ACL_FLOAT ? &hc_any_number : x[0];
    case CAST:
    case CAST_LIKE: return cast(c->t, x[0], dtype, to);
    case MIN: return hc_term_min(c->t, x[0], x[1]);
    case MAX: return hc_term_max(c->t, x[0], x[1]);
    case WHERE:
        if (hc_term_is_constant(x[0])) return x[0]->low != 0 ? x[1] : x[2];
        return hc_term_either(c->t, x[1], x[2]);
    default: break;
    }
    if (c->variant >= EQUAL) return logical_result(c->t, c->variant, x[0], x[1]);
    if (is_real(dtype)) return real_result(c->t, c->variant, dtype, x[0], x[1]);
    return is_whole(dtype) ? whole_result(c, x[0], x[1]) : &hc_any_number;
}

/* Undefined if it is not known. */
static hc_dtype result_type(const hc_rule_call *c, hc_dtype operand_type) {
    const hc_facts *like = hc_input_facts(c, 1);
    int64_t to = hc_attr_int(c->attrs, "to", ACL_DT_UNDEFINED);
    if (c->variant == CAST) return to >= 0 && to < HC_DTYPE_LIMIT ? (hc_dtype)to : ACL_DT_UNDEFINED;
    if (c->variant == CAST_LIKE) return like->numbers ? like->dtype : ACL_DT_UNDEFINED;
    /* The table's own attributes change the arithmetic. */
    if (hc_attr_find(c->attrs, "alpha") || hc_attr_find(c->attrs, "dtype")) return ACL_DT_UNDEFINED;
    return c->variant >= EQUAL && c->variant != WHERE ? ACL_BOOL : operand_type;
}

static void compute(hc_rule_call *c) {
    int count = hc_number_count(c->out);
    int operand_count = c->variant == CAST_LIKE ? 1 : c->node->input_count;
    if (operand_count > (c->variant == WHERE ? MOST_OPERANDS : 2)) return;
    hc_dtype dtype = hc_input_facts(c, operand_count - 1)->dtype;
    for (int i = 0; i < operand_count; i++) {
        const hc_facts *x = hc_input_facts(c, i);
        bool is_condition = c->variant == WHERE && i == 0;
        if (!x->numbers || (x->dtype != dtype && !is_condition)) return;
        if (hc_number_count(x) != 1 && hc_number_count(x) != count) return;
    }

    hc_dtype to = result_type(c, dtype);
    const hc_term **numbers = to == ACL_DT_UNDEFINED ? NULL : hc_numbers_create(c->t, count);
    for (int n = 0; numbers && n < count; n++) {
        const hc_term *operands[MOST_OPERANDS];
        for (int i = 0; i < MOST_OPERANDS; i++) {
            const hc_facts *x = hc_input_facts(c, HC_MIN(i, operand_count - 1));
            operands[i] = x->numbers[hc_number_count(x) == 1 ? 0 : n];
        }
        numbers[n] = result_of(c, operands, dtype, to);
    }
    c->out->numbers = numbers;
    c->out->dtype = to;
}

static hc_facts reduced(const hc_rule_call *c, unsigned axes) {
    hc_facts y = hc_facts_shape(hc_input_facts(c, 0));
    for (int d = y.rank; d-- > 0;) {
        if (!(axes >> d & 1)) continue;
        y.dims[d] = hc_term_constant(c->t, 1);
        if (!hc_attr_int(c->attrs, "keepdims", 1)) hc_facts_remove(&y, d);
    }
    return y;
}

static void reduce(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    hc_term_list list = hc_read_terms(c, "axes", 1);
    int axes[HC_MAX_RANK];
    unsigned mask;
    if (hc_resolve_axes(&list, x->rank, axes, &mask)) {
        bool takes_all = !list.count && !hc_attr_int(c->attrs, "noop_with_empty_axes", 0);
        c->out[0] = reduced(c, takes_all ? ~0U : mask);
    } else if (hc_attr_int(c->attrs, "keepdims", 1)) {
        c->out[0] = hc_facts_shape(x);
        for (int d = 0; d < x->rank; d++)
            c->out->dims[d] = hc_term_either(c->t, x->dims[d], hc_term_constant(c->t, 1));
    }
}

static void compute_total(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    if (!x->numbers || !is_whole(x->dtype) || hc_number_count(c->out) != 1) return;
    const hc_term **total = hc_numbers_create(c->t, 1);
    if (!total) return;
    *total = hc_term_constant(c->t, c->variant == MUL ? 1 : 0);
    for (int i = 0; i < hc_number_count(x); i++) *total = whole_result(c, *total, x->numbers[i]);
    c->out->numbers = total;
    c->out->dtype = x->dtype;
}

static void reduce_image(hc_rule_call *c) {
    c->out[0] = reduced(c, ~3U);
}

static void reduce_axis(hc_rule_call *c) {
    int axis;
    if (hc_read_axis(c, 0, hc_input_facts(c, 0)->rank, &axis)) c->out[0] = reduced(c, 1U << axis);
}

static void quantize_dynamically(hc_rule_call *c) {
    hc_infer_same_shape(c);
    for (int i = 1; i < c->node->output_count; i++) c->out[i] = hc_facts_of_rank(0);
}

const hc_range_rule hc_elementwise_rule = {.infer = broadcast};

#define COMPUTES(which, rule, function)                                                            \
    { .op = (which), .infer = (rule), .variant = (function), .compute = compute }

const hc_range_rule hc_arithmetic_rules[] = {
    COMPUTES(&hc_op_Add, broadcast, ADD),
    COMPUTES(&hc_op_Sub, broadcast, SUB),
    COMPUTES(&hc_op_Mul, broadcast, MUL),
    COMPUTES(&hc_op_Div, broadcast, DIV),
    COMPUTES(&hc_op_Mod, broadcast, MOD),
    COMPUTES(&hc_op_Min, broadcast, MIN),
    COMPUTES(&hc_op_Max, broadcast, MAX),
    COMPUTES(&hc_op_Neg, broadcast, NEG),
    COMPUTES(&hc_op_Floor, broadcast, FLOOR),
    COMPUTES(&hc_op_Ceil, broadcast, CEIL),
    COMPUTES(&hc_op_Sqrt, broadcast, SQRT),
    COMPUTES(&hc_op_Equal, broadcast, EQUAL),
    COMPUTES(&hc_op_Less, broadcast, LESS),
    COMPUTES(&hc_op_LessOrEqual, broadcast, LESS_OR_EQUAL),
    COMPUTES(&hc_op_Greater, broadcast, GREATER),
    COMPUTES(&hc_op_GreaterOrEqual, broadcast, GREATER_OR_EQUAL),
    COMPUTES(&hc_op_Not, broadcast, NOT),
    COMPUTES(&hc_op_And, broadcast, AND),
    COMPUTES(&hc_op_Or, broadcast, OR),
    COMPUTES(&hc_op_Where, broadcast, WHERE),
    COMPUTES(&hc_composite_RoundToHalf, hc_infer_same_shape, KEEP),
    COMPUTES(&hc_op_Cast, hc_infer_same_shape, CAST),
    COMPUTES(&hc_composite_CastLike, hc_infer_same_shape, CAST_LIKE),
    {.op = &hc_composite_BitShift, .infer = broadcast},
    {.op = &hc_composite_Celu, .infer = broadcast},
    {.op = &hc_op_Clip, .infer = broadcast},
    {.op = &hc_composite_GeGLU, .infer = broadcast},
    {.op = &hc_op_Gelu, .infer = broadcast},
    {.op = &hc_composite_Mean, .infer = broadcast},
    {.op = &hc_composite_Selu, .infer = broadcast},
    {.op = &hc_composite_Shrink, .infer = broadcast},
    {.op = &hc_op_Sign, .infer = broadcast},
    {.op = &hc_composite_Softsign, .infer = broadcast},
    {.op = &hc_composite_Sum, .infer = broadcast},
    {.op = &hc_composite_SwiGLU, .infer = broadcast},
    {.op = &hc_composite_Swish, .infer = broadcast},
    {.op = &hc_composite_ThresholdedRelu, .infer = broadcast},
    {.op = &hc_op_CumProd, .infer = hc_infer_same_shape},
    {.op = &hc_op_BitCast, .infer = hc_infer_same_shape},
    {.op = &hc_op_NarrowFloat, .infer = hc_infer_same_shape},
    {.op = &hc_op_LogCumSumExp, .infer = hc_infer_same_shape},
    {.op = &hc_op_CumSum, .infer = hc_infer_same_shape},
    {.op = &hc_composite_DequantizeLinear, .infer = hc_infer_same_shape},
    {.op = &hc_composite_Dropout, .infer = hc_infer_same_shape},
    {.op = &hc_composite_QuantizeLinear, .infer = hc_infer_same_shape},
    {.op = &hc_composite_RandomNormalLike, .infer = hc_infer_same_shape},
    {.op = &hc_composite_DynamicQuantizeLinear, .infer = quantize_dynamically},
    {.op = &hc_op_ReduceSum, .infer = reduce, .variant = ADD, .compute = compute_total},
    {.op = &hc_op_ReduceProd, .infer = reduce, .variant = MUL, .compute = compute_total},
    {.op = &hc_op_ReduceL1, .infer = reduce},
    {.op = &hc_op_ReduceL2, .infer = reduce},
    {.op = &hc_composite_ReduceLogSum, .infer = reduce},
    {.op = &hc_composite_ReduceLogSumExp, .infer = reduce},
    {.op = &hc_op_ReduceMax, .infer = reduce},
    {.op = &hc_op_ReduceMean, .infer = reduce},
    {.op = &hc_op_ReduceMin, .infer = reduce},
    {.op = &hc_op_ReduceSumSquare, .infer = reduce},
    {.op = &hc_op_GlobalAveragePool, .infer = reduce_image},
    {.op = &hc_composite_GlobalLpPool, .infer = reduce_image},
    {.op = &hc_op_GlobalMaxPool, .infer = reduce_image},
    {.op = &hc_op_ArgMax, .infer = reduce_axis},
    {.op = &hc_op_ArgMin, .infer = reduce_axis},
    {0},
};
