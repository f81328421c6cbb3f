#include "aclnn/aclnn_base.h"
#include "aclnn/rules.h"
#include "api/aclnn_call.h"
#include "runtime/process.h"

/* Operators keep no state of their own, so this only checks the file. */
aclnnStatus aclnnInit(const char *configPath) {
    hc_call call = hc_aclnn_begin(__func__);
    return HC_FINISH(&call, hc_process_check_config(configPath));
}

aclnnStatus aclnnFinalize(void) {
    hc_call call = hc_aclnn_begin(__func__);
    return hc_call_end(&call);
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor) {
    hc_call call = hc_aclnn_begin(__func__);
    hc_executor *e = hc_arg(&call, HC_HANDLE_EXECUTOR, executor);
    HC_STEP(&call, hc_operator_rules_check_repeat(e->op));
    return HC_FINISH_SETTING(&call, e->is_repeatable, true);
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor) {
    return hc_aclnn_destroy(__func__, HC_HANDLE_EXECUTOR, executor);
}

static aclnnStatus set_address(const char *name, hc_side side, aclOpExecutor *executor,
                               size_t index, aclTensor *tensor, void *addr) {
    hc_call call = hc_aclnn_begin(name);
    hc_executor *e = hc_arg(&call, HC_HANDLE_EXECUTOR, executor);
    hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, tensor);
    return HC_FINISH(&call, hc_executor_rebind(e, side, index, d, addr));
}

static aclnnStatus set_member_address(const char *name, hc_side side, aclOpExecutor *executor,
                                      size_t argument, size_t member, aclTensorList *tensors,
                                      void *addr) {
    hc_call call = hc_aclnn_begin(name);
    hc_executor *e = hc_arg(&call, HC_HANDLE_EXECUTOR, executor);
    const hc_array *list = hc_arg(&call, HC_HANDLE_TENSOR_LIST, tensors);

    size_t index = 0;
    HC_STEP(&call, hc_executor_find_member(e, side, argument, member, &index));
    HC_EXPECT(&call, member < list->count, "relativeIndex is %zu, and the list has %zu tensors",
              member, list->count);
    if (!hc_call_ok(&call)) return hc_call_end(&call);

    hc_descriptor *d = hc_arg(&call, HC_HANDLE_TENSOR, hc_list_member(list, member));
    return HC_FINISH(&call, hc_executor_rebind(e, side, index, d, addr));
}

#define DEFINE_SETTERS(prefix, infix, which)                                                       \
    aclnnStatus prefix##Set##infix##TensorAddr(aclOpExecutor *executor, size_t index,              \
                                               aclTensor *tensor, void *addr) {                    \
        return set_address(__func__, which, executor, index, tensor, addr);                        \
    }                                                                                              \
    aclnnStatus prefix##SetDynamic##infix##TensorAddr(aclOpExecutor *executor, size_t irIndex,     \
                                                      size_t relativeIndex,                        \
                                                      aclTensorList *tensors, void *addr) {        \
        return set_member_address(__func__, which, executor, irIndex, relativeIndex, tensors,      \
                                  addr);                                                           \
    }

DEFINE_SETTERS(acl, , HC_BOTH_SIDES)
DEFINE_SETTERS(acl, Input, HC_INPUT_SIDE)
DEFINE_SETTERS(acl, Output, HC_OUTPUT_SIDE)
DEFINE_SETTERS(Acl, , HC_BOTH_SIDES)
DEFINE_SETTERS(Acl, Input, HC_INPUT_SIDE)
DEFINE_SETTERS(Acl, Output, HC_OUTPUT_SIDE)
