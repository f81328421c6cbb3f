/* What the operators of products and convolutions share. Both take (x, weights, bias, residual),
 * and compute activation(x * weights + bias + residual). */
#pragma once

#include "ops/define.h"
#include "ops/elementwise/formula.h"
#include "ops/linear/product.h"

enum { HC_SOURCE, HC_WEIGHTS, HC_BIAS, HC_RESIDUAL };

#define HC_EPILOGUE_ATTRIBUTES                                                                     \
    "activation:s activation_alpha:f activation_beta:f " HC_FORMULA_ATTRIBUTES

/* Whether an operator can be fused. Its name is then the value of "activation". */
bool hc_is_activation(const hc_op *op);

/* For infer, once the output is known. Checks the residual, and reads the activation. If that
 * is "Formula", it is kept in `formula`, which must last as long as the product. */
hc_status hc_linear_infer_epilogue(const hc_kernel *k, hc_product *product, hc_formula *formula);

/* Whether an input is a constant that can be packed ahead of time. Its data can be read while the
 * kernel is planned, and by its own packer. It may be gone after that. */
bool hc_linear_is_fixed(const hc_kernel *k, int input);
/* Has the product round its factors to bfloat16, if that is allowed and would be quicker. */
void hc_linear_allow_bfloat16(const hc_kernel *k, hc_product_options *options);
/* An hc_packing's form, from the operator, the product's plan and whatever else decides it. */
uint64_t hc_linear_form(const hc_kernel *k, const hc_product *product, const int64_t *more,
                        size_t count);
uint64_t hc_linear_extend_form(uint64_t form, const int64_t *more, size_t count);

void hc_linear_run(const hc_args *args, const hc_product *product, hc_thread_scratch scratch);
