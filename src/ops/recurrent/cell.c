#include "ops/recurrent/cell.h"

#include <string.h>

#include "ops/transfer.h"

/* With fewer, packing the weights takes longer than it saves. */
enum { LEAST_ROWS_TO_PACK = 4, LEAST_STEPS_TO_PACK = 2 };

static const struct {
    const char *gates, *onnx_order;
} spellings[] = {
    [HC_CELL_RNN] = {.gates = "h", .onnx_order = "h"},
    [HC_CELL_GRU] = {.gates = "rzh", .onnx_order = "zrh"},
    [HC_CELL_LSTM] = {.gates = "ifco", .onnx_order = "iofc"},
};

static hc_status read_gate_order(hc_attrs attrs, hc_cell_layout *layout) {
    const char *gates = spellings[layout->cell].gates;
    const char *order = hc_attr_string(attrs, "gate_order", spellings[layout->cell].onnx_order);
    for (int gate = 0; gates[gate]; gate++) {
        const char *found = strchr(order, gates[gate]);
        HC_CHECK(found && strlen(order) == strlen(gates),
                 "gate_order is \"%s\", and must have the letters of \"%s\"", order, gates);
        layout->offsets[gate] = (found - order) * layout->width;
    }
    return HC_OK;
}

hc_status hc_cell_layout_read(const hc_kernel *k, const hc_tensor *sequence, bool has_all_gates,
                              hc_cell_layout *layout) {
    int cell;
    HC_TRY(hc_attr_choice(k->attrs, "cell", (const char *[]){"RNN", "GRU", "LSTM", NULL}, &cell));
    int64_t gate_count = (int64_t)strlen(spellings[cell].gates);
    int64_t held = has_all_gates ? gate_count : 1;
    HC_CHECK(sequence->rank == 3 && sequence->dims[2] % held == 0, "%s does not hold %lld gates",
             HC_SHAPE(sequence), (long long)held);

    int64_t width = sequence->dims[2] / held;
    *layout = (hc_cell_layout){.cell = (hc_cell)cell,
                               .steps = sequence->dims[0],
                               .batch = sequence->dims[1],
                               .width = width,
                               .row_length = gate_count * width,
                               .is_reversed = hc_attr_int(k->attrs, "reverse", 0)};
    return read_gate_order(k->attrs, layout);
}

hc_status hc_cell_check_shape(const hc_tensor *t, const char *role, int rank, const int64_t *dims) {
    if (!hc_present(t)) return HC_OK;
    HC_CHECK(t->rank == rank && memcmp(t->dims, dims, (size_t)rank * sizeof *dims) == 0,
             "the shape of %s is %s, and must be %s", role, HC_SHAPE(t), HC_DIMS(dims, rank));
    return hc_check_dtype(t, role, HC_NUMBERS);
}

void hc_cell_stage_operands(hc_kernel *k, int lengths_input) {
    for (int i = 0; i < k->input_count; i++)
        hc_kernel_stage_dense(k, &k->in[i], i == lengths_input ? ACL_INT64 : ACL_FLOAT);
    for (int i = 0; i < k->output_count; i++) hc_kernel_stage_dense(k, &k->out[i], ACL_FLOAT);
}

hc_status hc_cell_check_lengths(const hc_cell_layout *layout, const int64_t *lengths) {
    for (int64_t b = 0; lengths && b < layout->batch; b++)
        HC_CHECK(lengths[b] >= 0 && lengths[b] <= layout->steps,
                 "the length %lld is out of range for %lld steps", (long long)lengths[b],
                 (long long)layout->steps);
    return HC_OK;
}

void hc_cell_start_from(const hc_args *args, int output, int input) {
    hc_tensor state = hc_output(args, output), start = hc_input(args, input);
    if (hc_present(&start))
        hc_transfer(&state, &start);
    else
        hc_fill(&state, 0);
}

void hc_step_product_plan(hc_kernel *k, const hc_cell_layout *layout, hc_tensor weights,
                          int64_t result_pitch, hc_step_product *p) {
    int64_t columns = weights.dims[0], depth = weights.dims[1];
    weights.data = NULL;
    hc_tensor right = hc_view_swap(&weights, 0, 1);
    p->weights = weights;
    p->product = (hc_product){
        .compute = HC_F32,
        .left = hc_plain_left(ACL_FLOAT, layout->batch, depth, depth, result_pitch),
        .right.values = hc_matrix_of(&right),
        .columns = columns,
        .result_dtype = ACL_FLOAT,
        .epilogue.alpha = 1,
    };

    bool packs = layout->batch >= LEAST_ROWS_TO_PACK && layout->steps >= LEAST_STEPS_TO_PACK;
    hc_product_make_plan(
        &p->product, (hc_product_options){.is_packed = packs, .may_specialize = k->may_specialize});
    p->scratch = hc_kernel_thread_scratch(k, p->product.plan.scratch_size);
    if (!packs) return;

    p->product.right = (hc_right){.values.dtype = ACL_FLOAT, .packed_depth = depth};
    size_t elements = (size_t)hc_product_packed_size(&p->product, depth);
    p->packed = hc_kernel_scratch(k, elements * sizeof(float));
}

hc_status hc_step_product_begin(const hc_args *args, const hc_step_product *p, const float *weights,
                                hc_product *product) {
    *product = p->product;
    product->right.values.data = weights;
    if (!product->plan.options.is_packed) return HC_OK;

    hc_tensor unpacked = p->weights;
    unpacked.data = (void *)weights;
    void *packed = hc_scratch(args, p->packed);
    product->right.values.data = packed;
    return hc_product_pack(product, packed, &unpacked, 0);
}

void hc_step_product_run(const hc_args *args, const hc_step_product *p, const hc_product *product) {
    hc_product_run(product, hc_scratch(args, p->scratch.offset), p->scratch.stride);
}
