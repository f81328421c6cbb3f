/* What the aclnn functions of a custom operator call. Its executor is an ordinary one with no
 * program, so that it can be made repeatable and destroyed like any other. */
#include <string.h>

#include "api/aclnn_call.h"
#include "ascendc/parts/core.h"

typedef struct custom_executor {
    hc_executor executor;
    hc_asc_plan plan;
} custom_executor;

static const hc_aclnn_op custom_op = {.name = "a custom operator"};

bool hc_asc_describe(const void *tensor, hc_asc_description *description) {
    const hc_descriptor *d = hc_handle_pin(HC_HANDLE_TENSOR, tensor);
    if (!d) return false;
    static_assert(HC_ASC_MOST_AXES == (int)HC_DESCRIPTOR_RANK, "the dims are copied whole");

    uintptr_t start = (uintptr_t)d->storage + (uint64_t)d->offset * hc_traits(d->dtype)->bits / 8;
    *description = (hc_asc_description){
        .dtype = d->dtype, .format = d->format, .rank = d->rank, .data = (void *)start};
    memcpy(description->dims, d->dims, sizeof d->dims);

    uint64_t count = 1;
    bool has_gaps = false;
    for (size_t axis = d->rank; axis-- > 0; count *= (uint64_t)d->dims[axis])
        has_gaps |= d->dims[axis] != 1 && (uint64_t)d->strides[axis] != count;
    description->is_contiguous = !has_gaps || count == 0;
    hc_handle_unpin(tensor);
    return true;
}

bool hc_asc_list_items(const void *list, hc_asc_list_kind kind, const void **items, size_t *count) {
    static const hc_handle_kind kinds[] = {[HC_LIST_OF_INTEGERS] = HC_HANDLE_INT_ARRAY,
                                           [HC_LIST_OF_FLOATS] = HC_HANDLE_FLOAT_ARRAY,
                                           [HC_LIST_OF_TENSORS] = HC_HANDLE_TENSOR_LIST};
    const hc_array *array = hc_handle_pin(kinds[kind], list);
    if (!array) return false;
    *items = array->items;
    *count = array->count;
    hc_handle_unpin(list);
    return true;
}

static void destroy_executor(void *self) {
    custom_executor *custom = self;
    custom->plan.destroy(custom->plan.state);
    hc_free(custom);
}

int32_t hc_asc_executor_create(const char *name, const hc_asc_plan *plan, uint64_t *workspaceSize,
                               void **executor) {
    hc_call call = hc_aclnn_begin(name);
    HC_NOT_NULL(&call, workspaceSize);
    HC_NOT_NULL(&call, executor);
    HC_EXPECT(&call, !plan->refusal, "%s", plan->refusal);
    custom_executor *custom =
        hc_call_ok(&call) ? hc_object_create(sizeof *custom, destroy_executor) : NULL;
    if (!custom) {
        plan->destroy(plan->state);
        return HC_FINISH(&call, HC_NO_MEMORY);
    }

    custom->executor.op = &custom_op;
    custom->plan = *plan;
    *workspaceSize = plan->workspace_size;
    return HC_FINISH(&call, hc_handle_open(HC_HANDLE_EXECUTOR, custom, executor));
}

int32_t hc_asc_executor_launch(const char *name, void *workspace, uint64_t workspace_size,
                               void *executor, void *stream) {
    hc_call call = hc_aclnn_begin(name);
    custom_executor *custom = hc_arg(&call, HC_HANDLE_EXECUTOR, executor);
    HC_EXPECT(&call, custom->executor.op == &custom_op && strcmp(custom->plan.name, name) == 0,
              "the executor was planned for another operator");
    HC_EXPECT(&call, workspace_size >= custom->plan.workspace_size,
              "the workspace has %llu bytes, and %llu are needed",
              (unsigned long long)workspace_size, (unsigned long long)custom->plan.workspace_size);
    if (!hc_call_ok(&call)) return hc_call_end(&call);

    /* The launch is a call of its own, so this one ends first. */
    hc_retain(custom);
    hc_call_end(&call);
    int32_t code = custom->plan.launch(custom->plan.state, workspace, stream);
    if (code == 0 && !custom->executor.is_repeatable) hc_handle_close(HC_HANDLE_EXECUTOR, executor);
    hc_release(custom);
    return code;
}
