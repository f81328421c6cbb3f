/* What operator definitions are written with. */
#pragma once

#include "base/parallel.h"
#include "ops/operators.h"

/* ---- For infer ---- */

#define HC_CHECK(condition, ...) HC_REQUIRE(condition, HC_INVALID, __VA_ARGS__)

/* Optional inputs up to max_inputs can always be looked at: missing ones are absent. */
hc_status hc_check_dtype(const hc_tensor *t, const char *role, hc_dtypes dtypes);

/* The attribute "dtype", which must be a type that has arithmetic. */
hc_status hc_kernel_dtype(const hc_kernel *k, hc_dtype fallback, hc_dtype *dtype);

typedef struct hc_int_list {
    bool given;
    size_t count;
    int64_t values[2 * HC_MAX_RANK];
} hc_int_list;

/* The axes below `rank` whose bits are set, in order. */
hc_int_list hc_axes_listed(unsigned axes, int rank);
/* A list that is either an attribute or a constant, which may be absent. */
hc_status hc_int_list_read(hc_attrs attrs, const char *name, hc_tensor source, hc_int_list *list);
/* The same for one of the kernel's inputs. Pass HC_NO_INPUT if it cannot be one. */
hc_status hc_kernel_ints(const hc_kernel *k, const char *name, int input, hc_int_list *list);

/* ---- For plan ---- */

/* Reserves a part of the workspace, and gives its offset. */
size_t hc_kernel_scratch(hc_kernel *k, size_t size);

typedef struct hc_thread_scratch {
    size_t offset, stride;
} hc_thread_scratch;

hc_thread_scratch hc_kernel_thread_scratch(hc_kernel *k, size_t size);

/* Has an operand, &k->in[i] or &k->out[i], seen with this type and order. If the caller's is
 * otherwise, it is copied through the workspace. An absent one is left alone. */
void hc_kernel_stage(hc_kernel *k, hc_tensor *operand, hc_dtype dtype, hc_order order);
void hc_kernel_stage_dense(hc_kernel *k, hc_tensor *operand, hc_dtype dtype);

/* ---- For run ---- */

hc_tensor hc_input(const hc_args *args, int index);
hc_tensor hc_output(const hc_args *args, int index);

/* hc_kernel_run does these around an operator's run. They are for one kernel that runs another. */
void hc_copy_staged_inputs(const hc_args *args);
void hc_copy_staged_outputs(const hc_args *args);

static inline void *hc_scratch(const hc_args *args, size_t offset) {
    return (void *)((uintptr_t)hc_place_data(args->accesses[hc_operand_count(args->kernel)].place) +
                    offset);
}

static inline void *hc_scratch_of(const hc_args *args, hc_thread_scratch scratch, int thread) {
    return hc_scratch(args, scratch.offset + scratch.stride * (size_t)thread);
}

/* NULL for an operand that is absent. */
static inline void *hc_operand_data(const hc_args *args, int operand) {
    const hc_staging *staging = &args->kernel->staging[operand];
    return staging->is_staged ? hc_scratch(args, staging->offset)
                              : hc_place_data(args->accesses[operand].place);
}
