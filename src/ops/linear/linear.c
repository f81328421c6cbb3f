#include "ops/linear/linear.h"

#include "base/alloc.h"
#include "ops/transfer.h"

const char *const hc_activation_names[] = {"",         "Relu",    "LeakyRelu", "Clip", "Gelu",
                                           "GeluTanh", "Sigmoid", "Tanh",      "Silu", NULL};

hc_status hc_linear_read_epilogue(hc_kernel *k) {
    hc_linear *s = k->state;
    const hc_tensor *residual = &k->in[HC_RESIDUAL];
    int activation;
    for (int i = HC_WEIGHTS; i <= HC_RESIDUAL; i++)
        HC_TRY(hc_check_dtype(&k->in[i], "an input", k->op->dtypes));
    HC_TRY(hc_attr_choice(k->attrs, "activation", hc_activation_names, &activation));
    HC_CHECK(!hc_present(residual) || hc_same_shape(residual, &k->out[0]),
             "the residual is %s, and the result %s", HC_SHAPE(residual), HC_SHAPE(&k->out[0]));
    s->problem.activation = (hc_activation)activation;
    s->problem.activation_alpha = (float)hc_attr_real(k->attrs, "activation_alpha", 0);
    s->problem.activation_beta = (float)hc_attr_real(k->attrs, "activation_beta", 0);
    s->problem.scale = 1;
    s->problem.carry = hc_present(residual);
    s->problem.has_bias = hc_present(&k->in[HC_BIAS]);
    s->carried = hc_present(residual) ? HC_RESIDUAL : -1;
    return HC_OK;
}

hc_status hc_linear_choose(hc_kernel *k) {
    hc_linear *s = k->state;
    hc_tensor *tensors[] = {&s->problem.source, &s->problem.weights, &s->problem.destination};
    for (size_t i = 0; i < HC_COUNT(tensors); i++) {
        tensors[i]->data = NULL;
        for (int d = tensors[i]->rank; d < HC_MAX_RANK; d++)
            tensors[i]->dims[d] = tensors[i]->strides[d] = 0;
    }
    s->problem.threads = hc_team_size();
    HC_TRY(hc_dnn_get(&s->problem, &s->dnn));
    hc_release(k->held);
    k->held = s->dnn;
    return HC_OK;
}

bool hc_linear_has_fixed_weights(const hc_kernel *k) {
    return k->may_pack && k->operands[HC_WEIGHTS].data;
}

static hc_status pack_weights(const hc_kernel *k, void *destination) {
    const hc_linear *s = k->state;
    const hc_tensor *given = &k->operands[HC_WEIGHTS];
    hc_tensor expected = k->in[HC_WEIGHTS];
    if (given->dtype == ACL_FLOAT && hc_same_layout(given, &expected))
        return hc_dnn_pack(s->dnn, given->data, destination);
    expected.data = hc_alloc_uninitialized(hc_dense_bytes(&expected));
    if (!expected.data) return HC_NO_MEMORY;
    hc_transfer(&expected, given);
    hc_status status = hc_dnn_pack(s->dnn, expected.data, destination);
    hc_free(expected.data);
    return status;
}

static hc_status run_primitive(const hc_args *args) {
    const hc_linear *s = args->kernel->state;
    hc_tensor y = hc_output(args, 0);
    if (s->carried >= 0) {
        hc_tensor start = hc_input(args, s->carried);
        hc_transfer(&y, &start);
    }
    void *weights = hc_operand_data(args, HC_WEIGHTS);
    if (s->packed) {
        HC_TRY(hc_dnn_pack(s->dnn, weights, hc_scratch(args, s->packed - 1)));
        weights = hc_scratch(args, s->packed - 1);
    }
    return hc_dnn_run(s->dnn, hc_operand_data(args, HC_SOURCE), weights,
                      hc_operand_data(args, HC_BIAS), y.data, hc_scratch(args, s->scratch));
}

void hc_linear_finish_plan(hc_kernel *k) {
    hc_linear *s = k->state;
    if (s->problem.packs_weights && hc_linear_has_fixed_weights(k))
        k->packing =
            (hc_packing){HC_WEIGHTS, s->dnn->packed_size, pack_weights, s->dnn->packed_form};
    else if (s->problem.packs_weights)
        s->packed = 1 + hc_kernel_scratch(k, s->dnn->packed_size);
    if (s->problem.has_bias) hc_kernel_stage_dense(k, &k->in[HC_BIAS], ACL_FLOAT);
    s->scratch = hc_kernel_scratch(k, s->dnn->scratch_size);
    k->overwrites = s->carried;
    s->run = run_primitive;
}

hc_status hc_linear_run(const hc_args *args) {
    return ((const hc_linear *)args->kernel->state)->run(args);
}
