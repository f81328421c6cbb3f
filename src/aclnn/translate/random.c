/* Random operators. They keep no state: the caller gives a seed and an offset. */
#include "aclnn/arguments/random.h"

#include "ops/compose/random.h"

static hc_key key_of(hc_emitter *e, int64_t seed, int64_t offset) {
    return (hc_key){.seed = hc_emit_integer(e, seed), .offset = hc_emit_integer(e, offset)};
}

static hc_key key_in_memory(hc_emitter *e, hc_value seed, hc_value offset, int64_t more_offset) {
    return (hc_key){.seed = hc_emit_cast(e, hc_single(e, "seedTensor", seed), ACL_INT64),
                    .offset = HC_OP(e, Add, hc_single(e, "offsetTensor", offset),
                                    hc_emit_integer(e, more_offset))};
}

/* For the translations that have both forms. */
#define EITHER_KEY(e, a)                                                                           \
    ((a)->seed_tensor ? key_in_memory(e, (a)->seed_tensor, (a)->offset_tensor, (a)->offset)        \
                      : key_of(e, (a)->seed, (a)->offset))

/* ---- Filling ---- */

static void fill(hc_emitter *e, hc_out out, const hc_op *op, hc_attrs attrs, hc_key key) {
    hc_give(e, out, hc_noise(e, op, attrs, out->view.dtype, &out->view, key));
}

void hc_translate_uniform(hc_emitter *e, const hc_uniform_arguments *a) {
    hc_attrs attrs = HC_ATTRS(HC_REAL("low", a->from), HC_REAL("high", a->to));
    fill(e, a->out, &hc_op_UniformNoise, attrs, EITHER_KEY(e, a));
}

void hc_translate_normal_fill(hc_emitter *e, const hc_normal_fill_arguments *a) {
    HC_ENSURE(e, a->std >= 0, "std cannot be negative");
    hc_attrs attrs = HC_ATTRS(HC_REAL("mean", a->mean), HC_REAL("scale", a->std));
    fill(e, a->out, &hc_op_GaussianNoise, attrs, EITHER_KEY(e, a));
}

void hc_translate_exponential(hc_emitter *e, const hc_exponential_arguments *a) {
    HC_ENSURE(e, a->count == hc_elements(a->self), "count must be the number of elements of self");
    fill(e, a->out, &hc_op_ExponentialNoise, HC_ATTRS(HC_REAL("rate", a->lambd)),
         key_of(e, a->seed, a->offset));
}

/* One more than the greatest integer up to which a type holds them all, as far as int64 can say. */
static int64_t end_of_integers(hc_dtype dtype) {
    switch (dtype) {
    case ACL_BF16: return (1 << 8) + 1;
    case ACL_FLOAT16: return (1 << 11) + 1;
    case ACL_FLOAT: return (1 << 24) + 1;
    case ACL_DOUBLE: return (INT64_C(1) << 53) + 1;
    case ACL_INT64: return INT64_MAX;
    default: return hc_dtype_limit(dtype, true) + 1;
    }
}

void hc_translate_integers(hc_emitter *e, const hc_integers_arguments *a) {
    int64_t high = a->spans_type ? end_of_integers(a->self->dtype) : a->to;
    fill(e, a->out, &hc_op_IntegerNoise, HC_ATTRS(HC_INT("low", a->from), HC_INT("high", high)),
         EITHER_KEY(e, a));
}

/* ---- With a parameter for each element ---- */

void hc_translate_normal(hc_emitter *e, const hc_normal_arguments *a) {
    HC_ENSURE(e, !a->std->data || hc_real_at(a->std, 0) >= 0, "std cannot be negative");
    hc_tensor shape = *a->mean;
    if (!HC_ATTEMPT(e, hc_broadcast_shapes(&shape, a->std))) return;

    hc_dtype dtype = hc_working_dtype(a->out->view.dtype);
    hc_value noise = hc_noise(e, &hc_op_GaussianNoise, HC_NO_ATTRS, dtype, &shape,
                              key_of(e, a->seed, a->offset));
    hc_give(e, a->out,
            hc_apply(e, &hc_op_AddProduct, HC_NO_ATTRS, HC_VALUES(a->mean, a->std, noise), dtype));
}

void hc_translate_bernoulli(hc_emitter *e, const hc_bernoulli_arguments *a) {
    HC_ENSURE(e, !a->p->data || (hc_real_at(a->p, 0) >= 0 && hc_real_at(a->p, 0) <= 1),
              "p must be from 0 to 1");
    HC_ENSURE(e, hc_broadcasts_to(a->p, a->self), "p does not broadcast to self");
    HC_ENSURE(e, hc_same_shape(&a->out->view, a->self), "out must have the shape of self");

    hc_value noise = hc_noise(e, &hc_op_UniformNoise, HC_NO_ATTRS, ACL_FLOAT, a->self,
                              key_of(e, a->seed, a->offset));
    hc_give(e, a->out, hc_apply(e, &hc_op_Less, HC_NO_ATTRS, HC_VALUES(noise, a->p), ACL_FLOAT));
}

/* In training, `noise` gets the slope that each element was multiplied by. */
void hc_translate_rrelu(hc_emitter *e, const hc_rrelu_arguments *a) {
    double lower = hc_real_at(a->lower, 0), upper = hc_real_at(a->upper, 0);
    if (!a->training) {
        hc_give(e, a->out,
                HC_OP_WITH(e, LeakyRelu, HC_REAL("alpha", (lower + upper) / 2), a->self));
        return;
    }

    hc_value x = hc_emit_widened(e, a->self);
    hc_attrs range = HC_ATTRS(HC_REAL("low", lower), HC_REAL("high", upper));
    hc_value drawn =
        hc_noise(e, &hc_op_UniformNoise, range, x->dtype, x, key_of(e, a->seed, a->offset));
    hc_value slopes = HC_OP(e, Where, hc_emit_by(e, &hc_op_LessOrEqual, x, 0), drawn,
                            hc_emit_number(e, x->dtype, 1));
    hc_give(e, a->noise_out, slopes);
    hc_give(e, a->out, HC_OP(e, Mul, x, slopes));
}

/* ---- Sampling ---- */

void hc_translate_randperm(hc_emitter *e, const hc_randperm_arguments *a) {
    HC_ENSURE(e, a->n <= end_of_integers(a->out->view.dtype),
              "out cannot hold every integer below n");
    hc_key key = key_of(e, a->seed, a->offset);
    hc_give(e, a->out,
            HC_OP_WITH(e, RandomPermutation, HC_INT("count", a->n), key.seed, key.offset));
}

void hc_translate_multinomial(hc_emitter *e, const hc_multinomial_arguments *a) {
    hc_key key = EITHER_KEY(e, a);
    hc_attrs attrs = HC_ATTRS(HC_INT("count", a->count), HC_INT("replacement", a->replacement));
    hc_give(
        e, a->out,
        hc_emit_op(e, &hc_op_RandomCategories, attrs, HC_VALUES(a->self, key.seed, key.offset)));
}

void hc_translate_top_k_top_p(hc_emitter *e, const hc_top_k_top_p_arguments *a) {
    HC_ENSURE(e, a->logits->rank == 2, "logits must be a matrix");
    HC_ENSURE(e, a->p || a->k, "p and k are both NULL");
    int64_t rows = a->logits->dims[0];
    HC_ENSURE(e, (!a->p || hc_elements(a->p) == rows) && (!a->k || hc_elements(a->k) == rows),
              "p and k must have an element for each row of logits");
    hc_give(e, a->out, hc_top_k_top_p(e, a->logits, a->k, a->p));
}

/* ---- Dropout ---- */

/* Callers round a mask's length up. The bits past the last element are drawn like the others. */
static hc_value give_mask(hc_emitter *e, hc_out out, int64_t elements, double p, hc_key key) {
    int64_t bytes = hc_elements(&out->view);
    HC_NEED(e, hc_divide_up(elements, 8) <= bytes, "%s has %lld bytes, too few for %lld elements",
            out->name, (long long)bytes, (long long)elements);

    hc_value mask = hc_dropout_mask(e, bytes, p, key);
    hc_give_exactly(e, out, mask);
    return mask;
}

void hc_translate_dropout_mask(hc_emitter *e, const hc_dropout_mask_arguments *a) {
    if (!HC_ATTEMPT(e, hc_shape_check(a->shape.count, a->shape.values))) return;
    hc_tensor shape = hc_dense(ACL_BOOL, (int)a->shape.count, a->shape.values);
    give_mask(e, a->out, hc_elements(&shape), a->p, EITHER_KEY(e, a));
}

void hc_translate_dropout_by_mask(hc_emitter *e, const hc_dropout_by_mask_arguments *a) {
    hc_give(e, a->out, hc_dropout(e, a->self, a->mask, a->p));
}

void hc_translate_dropout(hc_emitter *e, const hc_dropout_arguments *a) {
    hc_value mask =
        give_mask(e, a->mask, hc_elements(a->self), a->p, key_of(e, a->seed, a->offset));
    hc_give(e, a->out, hc_dropout(e, a->self, mask, a->p));
}
