#include "ops/elementwise/map.h"

#include <assert.h>
#include <string.h>

#include "base/parallel.h"
#include "ops/transfer.h"
#include "ops/walk.h"

enum { OUTPUT, FIRST_INPUT };

typedef struct job {
    const hc_mapping *mapping;
    const hc_simd *simd;
    hc_map_loop *loop;
    hc_tensor operands[HC_WALK_OPERANDS];
    int64_t sizes[HC_WALK_OPERANDS];
    hc_dtype computed[HC_WALK_OPERANDS]; /* the type that the loop takes or gives */
    bool is_direct[HC_WALK_OPERANDS];    /* its lines are contiguous, and of the compute type */
    bool are_all_direct;
    hc_walk walk;
    atomic_bool has_fault;
} job;

static void load(const job *j, int operand, void *values, const void *place, int64_t count) {
    hc_dtype stored = j->operands[operand].dtype;
    int64_t stride = j->walk.strides[0][operand];
    if (j->mapping->is_complex)
        hc_convert(values, j->computed[operand], 1, place, stored, stride, count);
    else
        j->simd->load[j->mapping->compute][stored](values, place, stride, count);
}

static void store(const job *j, void *place, const void *values, int64_t count) {
    hc_dtype stored = j->operands[OUTPUT].dtype;
    int64_t stride = j->walk.strides[0][OUTPUT];
    if (j->mapping->is_complex)
        hc_convert(place, stored, stride, values, j->computed[OUTPUT], 1, count);
    else
        j->simd->store[j->mapping->compute][stored](place, stride, values, count);
}

static void map_line(void *context, const int64_t *offsets, int64_t length) {
    job *j = context;
    const hc_mapping *m = j->mapping;
    const int64_t *strides = j->walk.strides[0];
    hc_chunk buffers[HC_WALK_OPERANDS];

    int64_t chunk = m->is_complex ? HC_CHUNK / HC_PARTS : HC_CHUNK;
    int64_t step = j->are_all_direct ? length : chunk;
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
            load(j, i, values[i], places[i], count);
        }

        const void *const *inputs = (const void *const *)values + FIRST_INPUT;
        if (j->loop(values[OUTPUT], inputs, count, m->parameters)) j->has_fault = true;

        if (!j->is_direct[OUTPUT]) store(j, places[OUTPUT], values[OUTPUT], count);
    }
}

/* ---- Short lines, which cost more to start than to compute, are taken many at a time ---- */

enum { SHORT_LINE = 8, MANY_LINES = 16 };

static bool has_short_lines(const job *j) {
    const hc_walk *walk = &j->walk;
    return walk->rank > 1 && walk->dims[0] <= SHORT_LINE && walk->dims[1] >= MANY_LINES &&
           !j->mapping->is_complex;
}

/* Whether each of an operand's lines goes on where the one before it ends. */
static bool lines_join(const job *j, int operand) {
    return j->walk.strides[1][operand] == j->walk.strides[0][operand] * j->walk.dims[0];
}

/* Between an operand and its buffer, in the direction that the operand needs. */
static void convert_lines(const job *j, int operand, char *place, hc_chunk *buffer, int64_t lines) {
    hc_dtype stored = j->operands[operand].dtype, computed = j->computed[operand];
    int64_t length = j->walk.dims[0], along = j->walk.strides[0][operand];
    bool is_one_run = lines_join(j, operand);
    int64_t runs = is_one_run ? 1 : length, count = lines * length / runs;
    int64_t stride = is_one_run ? along : j->walk.strides[1][operand];

    for (int64_t run = 0; run < runs; run++) {
        char *own = place + run * along * j->sizes[operand];
        char *buffered = (char *)buffer + run * (int64_t)hc_dtype_size(computed);
        if (operand == OUTPUT)
            hc_convert(own, stored, stride, buffered, computed, runs, count);
        else
            hc_convert(buffered, computed, runs, own, stored, stride, count);
    }
}

static void map_short_lines(void *context, const int64_t *offsets, int64_t line_count) {
    job *j = context;
    const int64_t length = j->walk.dims[0], step = HC_CHUNK / length, *across = j->walk.strides[1];
    hc_chunk buffers[HC_WALK_OPERANDS];

    for (int64_t done = 0; done < line_count; done += step) {
        int64_t lines = HC_MIN(step, line_count - done);
        void *places[HC_WALK_OPERANDS] = {0}, *values[HC_WALK_OPERANDS] = {0};
        for (int i = 0; i < j->walk.count; i++) {
            places[i] = (char *)j->operands[i].data + (offsets[i] + done * across[i]) * j->sizes[i];
            values[i] = j->is_direct[i] && lines_join(j, i) ? places[i] : &buffers[i];
            bool is_loaded = values[i] == places[i] || (across[i] == 0 && done > 0);
            if (i != OUTPUT && !is_loaded) convert_lines(j, i, places[i], &buffers[i], lines);
        }

        const void *const *inputs = (const void *const *)values + FIRST_INPUT;
        if (j->loop(values[OUTPUT], inputs, lines * length, j->mapping->parameters))
            j->has_fault = true;
        if (values[OUTPUT] != places[OUTPUT])
            convert_lines(j, OUTPUT, places[OUTPUT], buffers, lines);
    }
}

static void walk_short_lines(job *j) {
    hc_walk starts = {.count = j->walk.count, .rank = j->walk.rank - 1};
    memcpy(starts.dims, j->walk.dims + 1, (size_t)starts.rank * sizeof *starts.dims);
    memcpy(starts.strides, j->walk.strides + 1, (size_t)starts.rank * sizeof *starts.strides);
    hc_walk_parallel(&starts, 2 * j->walk.dims[0], map_short_lines, j);
}

/* ---- Lines that need no converting, such as pixels that each meet a list of channels ---- */

static bool has_many_direct_lines(const job *j) {
    return j->are_all_direct && j->walk.rank > 1 && j->walk.dims[0] <= HC_CHUNK;
}

static void map_direct_lines(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    job *j = context;
    const hc_walk *walk = &j->walk;
    for (int64_t line = begin; line < end;) {
        hc_cursor cursor = hc_walk_seek(walk, line);
        char *places[HC_WALK_OPERANDS] = {0};
        int64_t steps[HC_WALK_OPERANDS] = {0};
        for (int i = 0; i < walk->count; i++) {
            places[i] = (char *)j->operands[i].data + cursor.offsets[i] * j->sizes[i];
            steps[i] = walk->strides[1][i] * j->sizes[i];
        }

        const void *const *inputs = (const void *const *)places + FIRST_INPUT;
        int64_t count = HC_MIN(end - line, walk->dims[1] - cursor.index[1]);
        for (int64_t done = 0; done < count; done++) {
            for (int i = 0; i < walk->count && done > 0; i++) places[i] += steps[i];
            if (j->loop(places[OUTPUT], inputs, walk->dims[0], j->mapping->parameters))
                j->has_fault = true;
        }
        line += count;
    }
}

/* ---- The whole tensor ---- */

static hc_dtype computed_dtype(const hc_mapping *mapping, int operand) {
    hc_dtype real = hc_compute_dtype(mapping->compute);
    if (!mapping->is_complex) return real;
    bool is_real_result = operand == OUTPUT && hc_function_is_real_valued(mapping->function);
    return is_real_result ? real : hc_complex_dtype(real);
}

static bool adds_halves(const job *j) {
    const hc_mapping *m = j->mapping;
    bool does = m->function == HC_FN_Add && m->compute == HC_F32 && !m->is_complex;
    for (int i = 0; i < j->walk.count && does; i++)
        does = j->operands[i].dtype == ACL_FLOAT16 && j->walk.strides[0][i] == 1;
    return does && j->simd->add_f16;
}

hc_status hc_map(const hc_mapping *mapping, const hc_tensor *out, const hc_tensor *inputs) {
    assert(mapping->input_count <= HC_MAP_INPUTS);
    job j = {.mapping = mapping, .simd = hc_simd_get(), .operands = {*out}, .are_all_direct = true};
    for (int i = 0; i < mapping->input_count; i++)
        j.operands[FIRST_INPUT + i] = hc_view_broadcast(&inputs[i], out);
    j.walk = hc_walk_plan(j.operands, FIRST_INPUT + mapping->input_count);

    j.loop = mapping->is_complex ? j.simd->complex_map[mapping->function][mapping->compute]
                                 : j.simd->map[mapping->function][mapping->compute];
    bool takes_halves = adds_halves(&j);
    if (takes_halves) j.loop = j.simd->add_f16;

    for (int i = 0; i < j.walk.count; i++) {
        hc_dtype dtype = j.operands[i].dtype;
        j.sizes[i] = (int64_t)hc_dtype_size(dtype);
        j.computed[i] = takes_halves ? ACL_FLOAT16 : computed_dtype(mapping, i);
        j.is_direct[i] = j.walk.strides[0][i] == 1 && dtype == j.computed[i];
        j.are_all_direct &= j.is_direct[i];
    }

    if (has_short_lines(&j))
        walk_short_lines(&j);
    else if (has_many_direct_lines(&j))
        hc_parallel_for(hc_walk_lines(&j.walk), 2 * j.walk.dims[0], map_direct_lines, &j);
    else
        hc_walk_parallel(&j.walk, 2, map_line, &j);
    HC_REQUIRE(!j.has_fault, HC_INVALID, "an integer was divided by zero");
    return HC_OK;
}
