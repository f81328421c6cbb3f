/* What operator definitions are written with. */
#pragma once

#include "base/parallel.h"
#include "ops/op.h"

/* ---- For infer ---- */

#define HC_CHECK(condition, ...) HC_REQUIRE(condition, HC_INVALID, __VA_ARGS__)

/* Optional inputs up to max_inputs can always be looked at: missing ones are absent. */
hc_status hc_check_dtype(const hc_tensor *t, const char *role, uint32_t dtypes);

typedef struct hc_int_list {
    bool given;
    size_t count;
    int64_t values[2 * HC_MAX_RANK];
} hc_int_list;

/* A list that is either an attribute or a constant, which may be absent. */
hc_status hc_int_list_read(hc_attrs attrs, const char *name, hc_tensor source, hc_int_list *list);
/* The same for one of the kernel's inputs. Pass -1 if it cannot be an input. */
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

static inline void *hc_scratch(const hc_args *args, size_t offset) {
    return (void *)((uintptr_t)hc_place_data(args->accesses[hc_operand_count(args->kernel)].place) +
                    offset);
}

static inline void *hc_scratch_of(const hc_args *args, hc_thread_scratch scratch, int thread) {
    return hc_scratch(args, scratch.offset + scratch.stride * (size_t)thread);
}

/* NULL for an operand that is absent. */
static inline void *hc_operand_data(const hc_args *args, int operand) {
    size_t staged_at = args->kernel->staged_at[operand];
    return staged_at ? hc_scratch(args, staged_at - 1)
                     : hc_place_data(args->accesses[operand].place);
}

/* ---- The families, each ending with an unnamed entry ---- */

// clang-format off
#define HC_OP_FAMILIES(X) \
    X(elementwise) X(view) X(join) X(generate) X(gather) X(reduce) X(order) X(scan) X(softmax) \
    X(normalize) X(matmul) X(quantized) X(attention) X(solve) X(conv) X(pool) X(locate) \
    X(resample) X(sample) X(suppress) X(recurrence) X(noise)
// clang-format on

#define X(family) extern const hc_op hc_##family##_ops[];
HC_OP_FAMILIES(X)
#undef X
