#include "ops/linear/linear.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/settings.h"
#include "ops/linear/amx.h"

#define X(kind, name) #name,
static const char *const activation_names[] = {"", HC_ACTIVATIONS(X) "Formula", NULL};
#undef X

bool hc_is_activation(const hc_op *op) {
#define X(kind, name) op == &hc_op_##name ||
    return HC_ACTIVATIONS(X) false;
#undef X
}

hc_status hc_linear_infer_epilogue(const hc_kernel *k, hc_product *product, hc_formula *formula) {
    const hc_tensor *residual = &k->in[HC_RESIDUAL], *y = &k->out[0];
    for (int i = HC_WEIGHTS; i <= HC_RESIDUAL; i++)
        HC_TRY(hc_check_dtype(&k->in[i], "an input", k->op->dtypes | HC_NUMBERS));
    HC_CHECK(!hc_present(residual) || hc_same_shape(residual, y),
             "the residual is %s, and the result %s", HC_SHAPE(residual), HC_SHAPE(y));

    int kind;
    HC_TRY(hc_attr_choice(k->attrs, "activation", activation_names, &kind));
    HC_CHECK(kind == HC_LINEAR || hc_compute_for(y->dtype) == HC_F32,
             "a product of %s cannot have an activation", hc_dtype_name(y->dtype));

    float alpha = (float)hc_attr_real(k->attrs, "activation_alpha", 0);
    float beta = (float)hc_attr_real(k->attrs, "activation_beta", 0);
    product->epilogue.activation = (hc_activation){.kind = (hc_activation_kind)kind,
                                                   .low = kind == HC_CLIP ? alpha : 0,
                                                   .high = kind == HC_CLIP ? beta : INFINITY,
                                                   .slope = alpha,
                                                   .formula = formula};
    if (kind != HC_BY_FORMULA) return HC_OK;

    hc_dtype result;
    HC_TRY(hc_formula_read(k->attrs, (hc_dtype[]){ACL_FLOAT}, 1, formula, &result));
    HC_CHECK(result == ACL_FLOAT, "an activation cannot give %s", hc_dtype_name(result));
    return HC_OK;
}

bool hc_linear_is_fixed(const hc_kernel *k, int input) {
    return k->may_pack && k->operands[input].data && hc_elements(&k->operands[input]) > 0;
}

void hc_linear_allow_bfloat16(const hc_kernel *k, hc_product_options *options) {
    bool has_unit = hc_amx_has(ACL_BF16) || hc_settings_get()->isa_limit == HC_ISA_PORTABLE;
    bool are_floats =
        k->operands[HC_SOURCE].dtype == ACL_FLOAT && k->operands[HC_WEIGHTS].dtype == ACL_FLOAT;
    if (k->may_use_bfloat16 && has_unit && are_floats && hc_linear_is_fixed(k, HC_WEIGHTS)) {
        options->unit_dtype = ACL_BF16;
        options->unit_parts = 1;
    }
}

uint64_t hc_linear_form(const hc_kernel *k, const hc_product *product, const int64_t *more,
                        size_t count) {
    const int64_t planned[] = {product->plan.method, product->compute};
    uint64_t form = XXH3_64bits(k->op->name, strlen(k->op->name));
    form = hc_linear_extend_form(form, planned, HC_COUNT(planned));
    return hc_linear_extend_form(form, more, count);
}

uint64_t hc_linear_extend_form(uint64_t form, const int64_t *more, size_t count) {
    return XXH3_64bits_withSeed(more, count * sizeof *more, form);
}

void hc_linear_run(const hc_args *args, const hc_product *product, hc_thread_scratch scratch) {
    hc_product_run(product, hc_scratch_of(args, scratch, 0), scratch.stride);
}
