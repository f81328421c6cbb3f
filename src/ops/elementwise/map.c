#include "ops/elementwise/map.h"

#include <assert.h>

#include "ops/walk.h"

enum { OUTPUT, FIRST_INPUT };

typedef struct job {
    const hc_mapping *mapping;
    const hc_simd *simd;
    hc_tensor operands[HC_WALK_OPERANDS];
    int64_t sizes[HC_WALK_OPERANDS];
    bool is_direct[HC_WALK_OPERANDS]; /* its lines are contiguous, and of the compute type */
    bool are_all_direct;
    hc_walk walk;
    atomic_bool has_fault;
} job;

static void map_line(void *context, const int64_t *offsets, int64_t length) {
    job *j = context;
    hc_compute compute = j->mapping->compute;
    hc_map_loop *loop = j->simd->map[j->mapping->function][compute];
    const int64_t *strides = j->walk.strides[0];
    hc_chunk buffers[HC_WALK_OPERANDS];

    int64_t step = j->are_all_direct ? length : HC_CHUNK;
    for (int64_t done = 0; done < length; done += step) {
        int64_t count = HC_MIN(step, length - done);
        void *places[HC_WALK_OPERANDS] = {0}, *values[HC_WALK_OPERANDS] = {0};
        for (int i = 0; i < j->walk.count; i++) {
            places[i] =
                (char *)j->operands[i].data + (offsets[i] + done * strides[i]) * j->sizes[i];
            values[i] = j->is_direct[i] ? places[i] : &buffers[i];
        }

        for (int i = FIRST_INPUT; i < j->walk.count; i++) {
            bool is_still_loaded = strides[i] == 0 && done > 0;
            if (j->is_direct[i] || is_still_loaded) continue;
            j->simd->load[compute][j->operands[i].dtype](values[i], places[i], strides[i], count);
        }

        const void *const *inputs = (const void *const *)values + FIRST_INPUT;
        if (loop(values[OUTPUT], inputs, count, j->mapping->parameters)) j->has_fault = true;

        if (!j->is_direct[OUTPUT])
            j->simd->store[compute][j->operands[OUTPUT].dtype](places[OUTPUT], strides[OUTPUT],
                                                               values[OUTPUT], count);
    }
}

hc_status hc_map(const hc_mapping *mapping, const hc_tensor *out, const hc_tensor *inputs) {
    assert(mapping->input_count <= HC_MAP_INPUTS);
    job j = {.mapping = mapping, .simd = hc_simd_get(), .operands = {*out}, .are_all_direct = true};
    for (int i = 0; i < mapping->input_count; i++)
        j.operands[FIRST_INPUT + i] = hc_view_broadcast(&inputs[i], out);
    j.walk = hc_walk_plan(j.operands, FIRST_INPUT + mapping->input_count);

    for (int i = 0; i < j.walk.count; i++) {
        hc_dtype dtype = j.operands[i].dtype;
        j.sizes[i] = (int64_t)hc_dtype_size(dtype);
        j.is_direct[i] = j.walk.strides[0][i] == 1 && dtype == hc_compute_dtype(mapping->compute);
        j.are_all_direct &= j.is_direct[i];
    }

    hc_walk_parallel(&j.walk, 2, map_line, &j);
    HC_REQUIRE(!j.has_fault, HC_INVALID, "an integer was divided by zero");
    return HC_OK;
}
