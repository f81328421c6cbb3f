/* Moving a planned executor's tensors to other memory. */
#include "aclnn/executor.h"
#include "ops/define.h"

hc_status hc_executor_find_member(const hc_executor *e, hc_binding_range range, size_t argument,
                                  size_t member, size_t *index) {
    size_t seen = 0;
    for (size_t i = range.first; i < range.end; i++) {
        const hc_bound_tensor *binding = &e->bindings.items[i];
        seen += binding->member == 0;
        *index = i - range.first;
        if (seen == argument + 1 && binding->member == member &&
            binding->parameter->kind == HC_PARAMETER_TENSORS)
            return HC_OK;
    }
    return hc_fail(HC_INVALID, "tensor argument %zu of %s is not a list with a member %zu",
                   argument, e->op->name, member);
}

hc_status hc_executor_rebind(hc_executor *e, hc_binding_range range, size_t index,
                             hc_descriptor *descriptor, void *storage) {
    HC_CHECK(index < range.end - range.first, "the index is %zu, and %s has %zu such tensors",
             index, e->op->name, range.end - range.first);
    const hc_bound_tensor *chosen = &e->bindings.items[range.first + index];
    hc_tensor view;
    int64_t start;
    HC_TRY(hc_descriptor_view(descriptor, &view, &start));
    HC_CHECK(view.dtype == chosen->view.dtype && hc_same_layout(&view, &chosen->view),
             "tensor %zu of %s is %s, planned as %s %s with strides %s, and this is %s %s with %s",
             index, e->op->name, chosen->parameter->name, hc_dtype_name(chosen->view.dtype),
             HC_SHAPE(&chosen->view), HC_DIMS(chosen->view.strides, chosen->view.rank),
             hc_dtype_name(view.dtype), HC_SHAPE(&view), HC_DIMS(view.strides, view.rank));
    for (size_t i = 0; i < e->bindings.count; i++) {
        hc_bound_tensor *binding = &e->bindings.items[i];
        if (binding->parameter != chosen->parameter || binding->member != chosen->member) continue;
        binding->storage = storage;
        binding->start = start;
    }
    descriptor->storage = storage;
    return HC_OK;
}
