#include "ops/elementwise/map.h"

#include "ops/walk.h"

typedef struct job {
    const hc_mapping *mapping;
    const hc_simd *simd;
    hc_tensor operands[HC_WALK_OPERANDS]; /* the output, then the inputs */
    int64_t sizes[HC_WALK_OPERANDS];
    bool direct[HC_WALK_OPERANDS], all_direct;
    hc_walk walk;
    atomic_bool fault;
} job;

static void map_line(void *context, const int64_t *offsets, int64_t length) {
    job *j = context;
    hc_compute compute = j->mapping->compute;
    const int64_t *strides = j->walk.strides[0];
    hc_chunk buffers[HC_WALK_OPERANDS];
    int64_t step = j->all_direct ? length : HC_CHUNK;
    for (int64_t done = 0; done < length; done += step) {
        int64_t count = HC_MIN(step, length - done);
        void *places[HC_WALK_OPERANDS] = {0}, *values[HC_WALK_OPERANDS] = {0};
        for (int i = 0; i < j->walk.count; i++) {
            places[i] =
                (char *)j->operands[i].data + (offsets[i] + done * strides[i]) * j->sizes[i];
            values[i] = j->direct[i] ? places[i] : &buffers[i];
            bool still_loaded = strides[i] == 0 && done > 0;
            if (i > 0 && !j->direct[i] && !still_loaded)
                j->simd->load[compute][j->operands[i].dtype](values[i], places[i], strides[i],
                                                             count);
        }
        if (j->simd->map[j->mapping->function][compute](values[0], (const void *const *)values + 1,
                                                        count, j->mapping->parameters))
            j->fault = true;
        if (!j->direct[0])
            j->simd->store[compute][j->operands[0].dtype](places[0], strides[0], values[0], count);
    }
}

hc_status hc_map(const hc_mapping *mapping, const hc_tensor *out, const hc_tensor *inputs) {
    job j = {.mapping = mapping, .simd = hc_simd_get(), .operands = {*out}, .all_direct = true};
    int count = mapping->input_count + 1;
    for (int i = 1; i < count; i++) j.operands[i] = hc_view_broadcast(&inputs[i - 1], out);
    j.walk = hc_walk_plan(j.operands, count);
    for (int i = 0; i < count; i++) {
        j.sizes[i] = (int64_t)hc_dtype_size(j.operands[i].dtype);
        j.direct[i] =
            j.walk.strides[0][i] == 1 && j.operands[i].dtype == hc_compute_dtype(mapping->compute);
        j.all_direct &= j.direct[i];
    }
    hc_walk_parallel(&j.walk, 2, map_line, &j);
    HC_REQUIRE(!j.fault, HC_INVALID, "an integer was divided by zero");
    return HC_OK;
}
