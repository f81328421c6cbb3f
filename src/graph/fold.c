#include "graph/fold.h"

#include "base/alloc.h"
#include "ops/memory_plan.h"
#include "ops/operators.h"

/* A larger result, such as a broadcast mask, is cheaper to compute than to store. */
enum { ALWAYS_FOLDED_BYTES = 1 << 20, LARGEST_GROWTH = 8 };

static double bytes_of(const hc_kernel *k, int first, int end) {
    double bytes = 0;
    for (int i = first; i < end; i++)
        if (hc_kernel_uses(k, i)) bytes += (double)hc_dense_bytes(&k->operands[i]);
    return bytes;
}

static double bytes_written(const hc_kernel *k) {
    return bytes_of(k, k->input_count, hc_operand_count(k));
}

bool hc_fold_is_wanted(const hc_kernel *k) {
    if (k->op->is_random || k->op == &hc_op_DequantizeWeights) return false;
    for (int i = 0; i < k->input_count; i++)
        if (hc_kernel_uses(k, i) && !k->operands[i].data) return false;

    double bytes_read = bytes_of(k, 0, k->input_count);
    return bytes_written(k) <= HC_MAX(ALWAYS_FOLDED_BYTES, LARGEST_GROWTH * bytes_read);
}

double hc_fold_cost(const hc_kernel *k) {
    double bytes_read = k->is_view ? 0 : bytes_of(k, 0, k->input_count);
    double multiply_adds = k->op->cost ? hc_kernel_cost(k) / 2 : 0;
    return bytes_read + bytes_written(k) + multiply_adds;
}

/* A place with no allocation is a plain address. The workspace follows the accesses. */
static hc_status run_on_host(const hc_kernel *k) {
    size_t count = (size_t)hc_operand_count(k);
    size_t accesses_size = (count + 1) * sizeof(hc_access);
    hc_access *accesses = hc_alloc(accesses_size + HC_BUFFER_ALIGNMENT + k->workspace);
    if (!accesses) return HC_NO_MEMORY;

    for (size_t i = 0; i < count; i++) accesses[i].place.offset = (uintptr_t)k->operands[i].data;
    accesses[count].place.offset =
        hc_round_up((uintptr_t)accesses + accesses_size, HC_BUFFER_ALIGNMENT);

    hc_status status = hc_kernel_run(k, accesses);
    hc_free(accesses);
    return status;
}

hc_status hc_fold(hc_kernel *k, hc_arena *arena) {
    hc_tensor *first = hc_kernel_output(k, 0);
    if (k->is_view && hc_is_dense(first) && hc_elements(first) > 0) {
        first->data = hc_element(&k->operands[0], k->view_offset);
        return HC_OK;
    }

    for (int i = 0; i < k->output_count; i++) {
        hc_tensor *out = hc_kernel_output(k, i);
        *out = hc_dense_like(out, out->dtype);
        out->data = hc_arena_alloc(arena, hc_dense_bytes(out), 1);
        if (!out->data) return HC_NO_MEMORY;
    }
    HC_TRY(hc_kernel_plan(k));
    return run_on_host(k);
}
