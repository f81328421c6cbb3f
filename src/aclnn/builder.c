#include "aclnn/builder.h"

#include <stdio.h>
#include <string.h>

#include "ops/define.h"
#include "ops/transfer.h"

/* Real addresses fit below the slot number, so a constant's address is its own symbolic one. */
enum { SLOT_SHIFT = 48 };

static void *symbolic(size_t slot, size_t offset) {
    return (void *)(((uintptr_t)slot << SLOT_SHIFT) + offset);
}

static hc_operand locate(const hc_tensor *t) {
    uintptr_t address = (uintptr_t)t->data;
    return (hc_operand){address >> SLOT_SHIFT, (int64_t)(address % (UINT64_C(1) << SLOT_SHIFT))};
}

bool hc_builder_is_constant(const hc_tensor *t) {
    return t->data && locate(t).slot == HC_CONSTANT_SLOT;
}

hc_tensor hc_builder_bound(const hc_builder *b, size_t binding) {
    hc_tensor t = b->executor->bindings.items[binding].view;
    size_t before;
    if (!hc_present(&t)) return t;
    hc_span(&t, &before);
    t.data = symbolic(HC_FIRST_BINDING + binding, before);
    return t;
}

static const char *name_of(const hc_builder *b, const hc_tensor *t) {
    size_t slot = locate(t).slot;
    return slot >= HC_FIRST_BINDING
               ? b->executor->bindings.items[slot - HC_FIRST_BINDING].parameter->name
               : "the output";
}

hc_tensor hc_temporary(hc_builder *b, hc_tensor layout) {
    if (!HC_DEMAND(b, b->temporaries < (size_t)HC_MAX_ELEMENTS, "the workspace would be too large"))
        return HC_ABSENT;
    layout.data = symbolic(HC_WORKSPACE_SLOT, b->temporaries);
    b->temporaries += hc_round_up(hc_dense_bytes(&layout), HC_WORKSPACE_ALIGNMENT);
    return layout;
}

hc_tensor hc_constant(hc_builder *b, hc_dtype dtype, int rank, const int64_t *dims,
                      const void *values) {
    if (!hc_building(b)) return HC_ABSENT;
    hc_tensor t = hc_dense(dtype, rank, dims);
    t.data = hc_arena_alloc(b->arena, 1, HC_MAX(hc_dense_bytes(&t), 1));
    if (!t.data) b->status = HC_NO_MEMORY;
    if (t.data && values) memcpy(t.data, values, hc_dense_bytes(&t));
    return t.data ? t : HC_ABSENT;
}

hc_tensor hc_number(hc_builder *b, double value) {
    return hc_constant(b, ACL_DOUBLE, 0, NULL, &value);
}

bool hc_demand_shape(hc_builder *b, const hc_tensor *target, const hc_tensor *shape) {
    return HC_DEMAND(b, hc_same_shape(target, shape), "%s is %s, and the result is %s",
                     name_of(b, target), HC_SHAPE(target), HC_SHAPE(shape));
}

static bool can_cast(hc_dtype from, hc_dtype to) {
    return hc_dtype_is_float(to) || from == ACL_BOOL ||
           (!hc_dtype_is_float(from) && to != ACL_BOOL);
}

static hc_status aim(hc_builder *b, hc_kernel *k, int index, hc_tensor *target) {
    hc_tensor *result = hc_kernel_output(k, index);
    if (!target->data) {
        hc_tensor layout = k->is_view ? hc_dense_like(result, result->dtype) : *result;
        if (hc_present(target)) layout.dtype = target->dtype;
        *target = hc_temporary(b, layout);
    }
    /* ggml gives a vector of one for a result with no axes. */
    bool is_single = hc_elements(target) == 1 && hc_elements(result) == 1;
    if (!is_single && !hc_demand_shape(b, target, result)) return b->status;
    HC_CHECK(hc_dtype_in(target->dtype, HC_STORABLE) &&
                 (k->is_view || can_cast(result->dtype, target->dtype)),
             "the result is %s, and cannot go in %s, which is %s", hc_dtype_name(result->dtype),
             name_of(b, target), hc_dtype_name(target->dtype));
    result->dtype = target->dtype;
    if (!is_single) memcpy(result->strides, target->strides, sizeof result->strides);
    return HC_OK;
}

/* Takes over the kernel. */
static hc_status append(hc_builder *b, hc_kernel *k, hc_tensors inputs, hc_tensor *targets) {
    hc_status status = HC_OK;
    for (int i = 0; i < k->output_count && status == HC_OK; i++) status = aim(b, k, i, &targets[i]);
    if (status == HC_OK) status = hc_kernel_plan(k);
    if (status != HC_OK) {
        hc_release(k);
        return status;
    }
    hc_operand *operands;
    char label[128];
    snprintf(label, sizeof label, "%s_%s", b->op->name + strlen("aclnn"), k->op->name);
    HC_TRY(hc_program_append(b->executor->program, k, label, &operands));
    for (int i = 0; i < inputs.count; i++) operands[i] = locate(&inputs.items[i]);
    for (int i = 0; i < k->output_count; i++) operands[k->input_count + i] = locate(&targets[i]);
    b->scratch = HC_MAX(b->scratch, k->workspace);
    return HC_OK;
}

static hc_status emit(hc_builder *b, const char *op, hc_attrs attrs, hc_tensors inputs,
                      hc_tensor *targets, int count) {
    hc_tensor few[8], *seen = few;
    if ((size_t)inputs.count > HC_COUNT(few))
        seen = hc_arena_alloc(b->arena, (size_t)inputs.count, sizeof *seen);
    if (!seen) return HC_NO_MEMORY;
    for (int i = 0; i < inputs.count; i++) {
        seen[i] = inputs.items[i];
        if (!hc_builder_is_constant(&seen[i])) seen[i].data = NULL;
    }
    hc_kernel *k;
    HC_TRY(hc_kernel_create(hc_op_find(op), attrs, seen, inputs.count, count, &k));
    if (!k->is_view || hc_present(targets)) return append(b, k, inputs, targets);
    *targets = *hc_kernel_output(k, 0);
    targets->data = hc_element(inputs.items, k->view_offset);
    hc_release(k);
    return HC_OK;
}

void hc_emit_all(hc_builder *b, const char *op, hc_attrs attrs, hc_tensors inputs,
                 hc_tensor *targets, int count) {
    if (hc_building(b)) b->status = emit(b, op, attrs, inputs, targets, count);
    for (int i = 0; i < count && !hc_building(b); i++) targets[i] = HC_ABSENT;
}

hc_tensor hc_emit(hc_builder *b, const char *op, hc_attrs attrs, hc_tensors inputs,
                  hc_tensor target) {
    hc_emit_all(b, op, attrs, inputs, &target, 1);
    return target;
}

hc_tensor hc_copy(hc_builder *b, hc_tensor from, hc_tensor target) {
    if (!hc_present(&target)) target.dtype = from.dtype;
    return hc_emit(b, "Identity", HC_NO_ATTRS, HC_TENSORS(from), target);
}

void hc_spread(hc_builder *b, hc_tensor from, hc_tensor target) {
    HC_ENSURE(b, hc_broadcasts_to(&from, &target), "%s does not broadcast to %s, which is %s",
              HC_SHAPE(&from), name_of(b, &target), HC_SHAPE(&target));
    hc_copy(b, hc_view_broadcast(&from, &target), target);
}

hc_tensor hc_as(hc_builder *b, hc_tensor t, hc_dtype dtype) {
    if (t.dtype == dtype) return t;
    if (t.rank > 0 || !hc_builder_is_constant(&t)) return hc_copy(b, t, HC_NEW_OF(dtype));
    hc_tensor converted = hc_constant(b, dtype, 0, NULL, NULL);
    if (converted.data) hc_transfer(&converted, &t);
    return converted;
}

static bool demand_count(hc_builder *b, const hc_tensor *t, int rank, const int64_t *dims) {
    if (hc_building(b)) b->status = hc_shape_check((size_t)rank, dims);
    if (!hc_building(b)) return false;
    hc_tensor shape = hc_dense(t->dtype, rank, dims);
    return HC_DEMAND(b, hc_elements(t) == hc_elements(&shape),
                     "%s is %s, and must have as many elements as %s", name_of(b, t), HC_SHAPE(t),
                     HC_SHAPE(&shape));
}

hc_tensor hc_reshape(hc_builder *b, hc_tensor t, int rank, const int64_t *dims) {
    hc_tensor view = HC_ABSENT;
    if (!demand_count(b, &t, rank, dims) || hc_view_reshape(&t, rank, dims, &view)) return view;
    t = hc_copy(b, t, HC_NEW);
    if (hc_building(b)) hc_view_reshape(&t, rank, dims, &view);
    return view;
}

hc_tensor hc_reshape_target(hc_builder *b, hc_tensor target, int rank, const int64_t *dims) {
    hc_tensor view = HC_ABSENT;
    if (!hc_present(&target) || !demand_count(b, &target, rank, dims) ||
        hc_view_reshape(&target, rank, dims, &view) ||
        !HC_DEMAND(b, b->deferred_count < HC_MAX_DEFERRED, "too many outputs are strided"))
        return view;
    hc_tensor *copy = b->deferred[b->deferred_count++];
    copy[0] = hc_temporary(b, hc_dense_like(&target, target.dtype));
    copy[1] = target;
    return hc_reshape(b, copy[0], rank, dims);
}
