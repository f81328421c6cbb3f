#include "ops/flat.h"

#include "ops/transfer.h"

static bool is_direct(const hc_tensor *t, hc_flat_part part) {
    return t->dtype == hc_compute_dtype(part.compute);
}

const void *hc_flat_read(const hc_tensor *t, hc_flat_part part, hc_chunk *buffer) {
    const void *start = hc_element(t, part.start);
    if (is_direct(t, part)) return start;
    hc_convert(buffer, hc_compute_dtype(part.compute), 1, start, t->dtype, 1, part.count);
    return buffer;
}

void *hc_flat_target(const hc_tensor *t, hc_flat_part part, hc_chunk *buffer) {
    return is_direct(t, part) ? hc_element(t, part.start) : buffer;
}

void hc_flat_commit(const hc_tensor *t, hc_flat_part part, const hc_chunk *buffer) {
    if (is_direct(t, part)) return;
    hc_convert(hc_element(t, part.start), t->dtype, 1, buffer, hc_compute_dtype(part.compute), 1,
               part.count);
}

typedef struct job {
    int64_t count;
    hc_compute compute;
    hc_flat_visitor *visit;
    void *context;
} job;

static void visit_parts(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    for (int64_t start = begin * HC_CHUNK; start < end * HC_CHUNK; start += HC_CHUNK) {
        int64_t count = HC_MIN(HC_CHUNK, j->count - start);
        j->visit(j->context, (hc_flat_part){.start = start, .count = count, .compute = j->compute});
    }
}

void hc_flat_parallel(int64_t count, hc_compute compute, int64_t cost, hc_flat_visitor *visit,
                      void *context) {
    job j = {.count = count, .compute = compute, .visit = visit, .context = context};
    hc_parallel_for(hc_divide_up(count, HC_CHUNK), cost * HC_CHUNK, visit_parts, &j);
}
