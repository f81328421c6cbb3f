/* Einsum, as matrix products from left to right, and Gemm. */
#include "ops/compose/einsum.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "ops/compose/composite.h"

typedef hc_einsum_term term;

static int rank_of(const term *t) {
    return (int)strlen(t->labels);
}

static int axis_of(const term *t, char label) {
    const char *found = strchr(t->labels, label);
    return found ? (int)(found - t->labels) : -1;
}

static void append(term *t, char label) {
    t->labels[rank_of(t)] = label;
}

/* The rank of the result's term, which no input gives. */
enum { ANY_RANK = -1 };

/* Reads up to a comma, an arrow or the end. An input's ellipsis takes the axes that its letters
 * leave. The result's takes as many as the widest of those, which is kept in `*widest`. */
static hc_status parse_term(const char **text, int rank, int *widest, term *t) {
    const char *end = *text + strcspn(*text, ",-");
    int letters = 0;
    for (const char *c = *text; c < end; c++)
        if (isalpha((unsigned char)*c)) letters++;
    int width = rank == ANY_RANK ? *widest : rank - letters;
    HC_CHECK(letters <= HC_MAX_RANK && width >= 0, "the equation has %d letters for %d dimensions",
             letters, rank);

    bool has_ellipsis = false;
    for (; *text < end; ++*text) {
        if (!has_ellipsis && strncmp(*text, "...", 3) == 0) {
            for (int i = width; i-- > 0;) append(t, (char)(HC_MAX_RANK - i));
            *widest = HC_MAX(*widest, width);
            *text += 2;
            has_ellipsis = true;
        } else if (**text != ' ') {
            HC_CHECK(isalpha((unsigned char)**text), "the equation has a stray \"%c\"", **text);
            append(t, **text);
        }
    }

    HC_CHECK(rank == ANY_RANK || rank_of(t) == rank,
             "the equation has %d letters for %d dimensions", letters, rank);
    return HC_OK;
}

/* With no arrow, the result has the ellipsis, and then the letters that are used once. */
static void infer_result(const int *uses, term *result) {
    for (int label = 1; label <= 'z' && rank_of(result) <= HC_MAX_RANK; label++) {
        bool is_of_ellipsis = label <= HC_MAX_RANK;
        if (is_of_ellipsis ? uses[label] > 0 : uses[label] == 1) append(result, (char)label);
    }
}

hc_status hc_einsum_parse(const char *equation, term *terms, int count, term *result, int *uses) {
    const char *text = equation;
    int widest = 0;
    for (int i = 0; i < count; i++) {
        if (i > 0) {
            HC_CHECK(*text == ',', "the equation has fewer terms than there are inputs");
            text++;
        }
        HC_TRY(parse_term(&text, terms[i].rank, &widest, &terms[i]));
        for (const char *c = terms[i].labels; *c; c++) uses[(int)*c]++;
    }

    if (strncmp(text, "->", 2) == 0) {
        text += 2;
        HC_TRY(parse_term(&text, ANY_RANK, &widest, result));
    } else {
        infer_result(uses, result);
    }
    HC_CHECK(!*text && rank_of(result) <= HC_MAX_RANK,
             "the equation has too many terms or dimensions");

    for (int d = 0; d < rank_of(result); d++) {
        char label = result->labels[d];
        HC_CHECK(uses[(int)label] > 0 && axis_of(result, label) == d,
                 "the result's \"%c\" is repeated, or in no input", label);
        uses[(int)label]++;
    }
    return HC_OK;
}

/* The axis has size 1. */
static void remove_axis(hc_emitter *e, term *t, int axis) {
    t->value = hc_emit_on_axis(e, &hc_op_Squeeze, t->value, axis);
    memmove(t->labels + axis, t->labels + axis + 1, sizeof t->labels - (size_t)axis - 1);
}

/* Takes diagonals, and sums over what nothing else uses. The term's labels are not in `uses`. */
static void simplify(hc_emitter *e, term *t, const int *uses, const term *partner) {
    for (int d = rank_of(t); d-- > 0;) {
        char label = t->labels[d];
        int first = axis_of(t, label), rank = rank_of(t);
        bool is_needed = uses[(int)label] > 0 || (partner && axis_of(partner, label) >= 0);

        if (first < d) {
            hc_tensor shape = *t->value;
            hc_value places = hc_emit_positions(e, shape.dims[d], first, rank);
            shape.dims[d] = 1;
            t->value = HC_OP_WITH(e, GatherElements, HC_INT("axis", d), t->value,
                                  hc_emit_expand(e, places, rank, shape.dims));
            remove_axis(e, t, d);
        } else if (!is_needed) {
            t->value = hc_emit_on_axis(e, &hc_op_ReduceSum, t->value, d);
            remove_axis(e, t, d);
        }
    }
}

/* Puts the axes in the order of three groups of labels, and makes each group one axis. */
static hc_value as_matrices(hc_emitter *e, const term *t, const term *const *groups,
                            const int64_t *sizes) {
    int64_t order[HC_MAX_RANK], dims[HC_MAX_RANK], merged[] = {1, 1, 1};
    int rank = 0;
    for (int g = 0; g < 3; g++) {
        for (const char *c = groups[g]->labels; *c; c++, rank++) {
            order[rank] = axis_of(t, *c);
            dims[rank] = sizes[(int)*c];
            /* It may wrap, but then the expansion refuses the shape. */
            merged[g] = (int64_t)((uint64_t)merged[g] * (uint64_t)dims[rank]);
        }
    }

    hc_value x = hc_emit_expand(e, hc_emit_transpose(e, t->value, rank, order), rank, dims);
    bool has_batch = rank_of(groups[0]) > 0;
    return has_batch ? hc_emit_reshape(e, x, 3, merged) : hc_emit_reshape(e, x, 2, merged + 1);
}

static term multiply(hc_emitter *e, const term *a, const term *b, const int *uses) {
    term batch = {0}, rows = {0}, inner = {0}, columns = {0}, product = {0};
    int64_t sizes[HC_EINSUM_LABELS], dims[2 * HC_MAX_RANK];
    for (int d = 0; d < rank_of(b); d++) {
        sizes[(int)b->labels[d]] = b->value->dims[d];
        if (axis_of(a, b->labels[d]) < 0) append(&columns, b->labels[d]);
    }
    for (int d = 0; d < rank_of(a); d++) {
        char label = a->labels[d];
        bool shared = axis_of(b, label) >= 0;
        if (!shared || a->value->dims[d] != 1) sizes[(int)label] = a->value->dims[d];
        if (shared)
            append(uses[(int)label] ? &batch : &inner, label);
        else
            append(&rows, label);
    }

    const term *groups[] = {&batch, &rows, &columns};
    for (int g = 0; g < 3; g++) {
        for (const char *c = groups[g]->labels; *c; c++) {
            dims[rank_of(&product)] = sizes[(int)*c];
            append(&product, *c);
        }
    }

    hc_value left = as_matrices(e, a, (const term *[]){&batch, &rows, &inner}, sizes);
    hc_value right = as_matrices(e, b, (const term *[]){&batch, &inner, &columns}, sizes);
    product.value = hc_emit_reshape(e, HC_OP(e, MatMul, left, right), rank_of(&product), dims);
    return product;
}

static hc_status einsum(hc_emitter *e, hc_operation *c) {
    term *terms = hc_arena_alloc(e->arena, (size_t)c->input_count, sizeof *terms), result = {0};
    int uses[HC_EINSUM_LABELS] = {0};
    if (!terms) return HC_NO_MEMORY;
    for (int i = 0; i < c->input_count; i++) terms[i].rank = c->in[i]->rank;
    HC_TRY(hc_einsum_parse(hc_attr_string(c->attrs, "equation", ""), terms, c->input_count, &result,
                           uses));

    /* The first term stands for the product so far, and `uses` counts what is still to come. */
    term *product = &terms[0];
    for (int i = 0; i < c->input_count; i++) {
        term *next = &terms[i];
        next->value = c->in[i];
        for (const char *label = next->labels; *label; label++) uses[(int)*label]--;

        simplify(e, next, uses, i > 0 ? product : NULL);
        if (i > 0) *product = multiply(e, product, next, uses);
        HC_TRY(e->status);
    }

    int64_t order[HC_MAX_RANK];
    for (int d = 0; d < rank_of(&result); d++) order[d] = axis_of(product, result.labels[d]);
    c->out[0] = hc_emit_transpose(e, product->value, rank_of(&result), order);
    return HC_OK;
}

/* The kernel works in the operands' type, in which integers cannot be scaled by a fraction. */
static hc_status gemm(hc_emitter *e, hc_operation *c) {
    hc_dtype dtype = c->in[0]->dtype;
    double alpha = hc_attr_real(c->attrs, "alpha", 1), beta = hc_attr_real(c->attrs, "beta", 1);
    bool needs_reals = !hc_dtype_is_float(dtype) && (alpha != trunc(alpha) || beta != trunc(beta));
    for (int i = 0; needs_reals && i < c->input_count; i++)
        if (c->in[i]) c->in[i] = hc_emit_cast(e, c->in[i], ACL_DOUBLE);

    c->out[0] = hc_emit_op(e, &hc_op_Gemm, c->attrs, hc_all_inputs(c));
    if (needs_reals) c->out[0] = hc_emit_cast(e, c->out[0], dtype);
    return HC_OK;
}

const hc_op hc_composite_Einsum = {
    .name = "Einsum",
    .min_inputs = 1,
    .max_inputs = HC_ANY_COUNT,
    .dtypes = HC_NUMBERS | HC_COMPLEX,
    .attributes = "equation:s",
    .widens = true,
    .compose = einsum,
};

const hc_op hc_composite_Gemm = {
    .name = "Gemm",
    .min_inputs = 2,
    .max_inputs = 3,
    .dtypes = HC_NUMBERS,
    .attributes = "alpha:f beta:f transA:i transB:i",
    .extends = &hc_op_Gemm,
    .compose = gemm,
};
