#include "graph/fold.h"

#include "base/alloc.h"
#include "base/parallel.h"

/* A larger result, such as a broadcast mask, is cheaper to compute than to store. */
enum { ALWAYS_FOLDED_BYTES = 1 << 20, LARGEST_GROWTH = 8 };

bool hc_fold_is_wanted(const hc_kernel *k) {
    size_t read = 0, written = 0;
    if (k->op->is_random) return false;
    for (int i = 0; i < k->input_count; i++) {
        if (!hc_kernel_uses(k, i)) continue;
        if (!k->operands[i].data) return false;
        read += hc_dense_bytes(&k->operands[i]);
    }
    for (int i = 0; i < k->output_count; i++) written += hc_dense_bytes(hc_kernel_output(k, i));
    return written <= ALWAYS_FOLDED_BYTES || written / LARGEST_GROWTH <= read;
}

static hc_status run_on_host(const hc_kernel *k) {
    size_t count = (size_t)hc_operand_count(k), header = (count + 1) * sizeof(hc_access);
    hc_access *accesses = hc_alloc(header + k->workspace + 64);
    if (!accesses) return HC_NO_MEMORY;
    for (size_t i = 0; i < count; i++) accesses[i].place.offset = (uintptr_t)k->operands[i].data;
    accesses[count].place.offset = hc_round_up((uintptr_t)accesses + header, 64);
    hc_status status = hc_kernel_run(k, accesses);
    hc_free(accesses);
    hc_team_dismiss(); /* building a graph must leave a process free to fork */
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
