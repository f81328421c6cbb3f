#include "api/codes.h"

#include "acl/acl.h"
#include "aclnn/acl_meta.h"
#include "base/rules.h"
#include "hccl/hccl_types.h"
#include "tools/fault.h"

typedef struct codes {
    aclError acl;
    aclnnStatus aclnn; /* if left out, aclnn passes ACL's code on */
    HcclResult hccl;   /* if left out, HCCL_E_RUNTIME */
} codes;

static const codes table[HC_INJECTED] = {
    [HC_INVALID] = {.acl = ACL_ERROR_INVALID_PARAM,
                    .aclnn = ACLNN_ERR_PARAM_INVALID,
                    .hccl = HCCL_E_PARA},
    [HC_NULL_ARGUMENT] = {.acl = ACL_ERROR_INVALID_PARAM,
                          .aclnn = ACLNN_ERR_PARAM_NULLPTR,
                          .hccl = HCCL_E_PTR},
    [HC_BAD_ARGUMENT] = {.acl = ACL_ERROR_RT_PARAM_INVALID},
    [HC_BAD_SETTING] = {.acl = ACL_ERROR_INVALID_PARAM, .hccl = HCCL_E_PARA},
    [HC_BAD_HANDLE] = {.acl = ACL_ERROR_RT_INVALID_HANDLE,
                       .aclnn = ACLNN_ERR_PARAM_INVALID,
                       .hccl = HCCL_E_PARA},
    [HC_DESTROYED] = {.acl = ACL_ERROR_RT_INVALID_HANDLE},
    [HC_UNALIGNED] = {.acl = ACL_ERROR_RT_ADDR_UNALIGNED},
    [HC_UNSUPPORTED] = {.acl = ACL_ERROR_RT_FEATURE_NOT_SUPPORT, .hccl = HCCL_E_NOT_SUPPORT},
    [HC_UNSUPPORTED_CALL] = {.acl = ACL_ERROR_API_NOT_SUPPORT},
    [HC_INTERNAL] = {.acl = ACL_ERROR_RT_INTERNAL_ERROR, .hccl = HCCL_E_INTERNAL},

    [HC_NO_MEMORY] = {.acl = ACL_ERROR_BAD_ALLOC, .hccl = HCCL_E_MEMORY},
    [HC_DEVICE_FULL] = {.acl = ACL_ERROR_RT_MEMORY_ALLOCATION, .hccl = HCCL_E_MEMORY},
    [HC_NO_THREAD] = {.acl = ACL_ERROR_RT_RESOURCE_ALLOC_FAIL, .hccl = HCCL_E_UNAVAIL},
    [HC_TOO_MANY_STREAMS] = {.acl = ACL_ERROR_RT_NO_STREAM_RESOURCE},
    [HC_OVER_LIMIT] = {.acl = ACL_ERROR_RT_OVER_LIMIT},
    [HC_NO_PERMISSION] = {.acl = ACL_ERROR_RT_NO_PERMISSION},
    [HC_SYSTEM_CALL_FAILED] = {.acl = ACL_ERROR_RT_INTERNAL_ERROR, .hccl = HCCL_E_SYSCALL},
    [HC_TRY_AGAIN] = {.acl = ACL_ERROR_RT_WAIT_TIMEOUT, .hccl = HCCL_E_AGAIN},

    [HC_CANNOT_READ] = {.acl = ACL_ERROR_INVALID_FILE,
                        .aclnn = ACLNN_ERR_PARAM_INVALID,
                        .hccl = HCCL_E_OPEN_FILE_FAILURE},
    [HC_CANNOT_PARSE] = {.acl = ACL_ERROR_PARSE_FILE,
                         .aclnn = ACLNN_ERR_PARAM_INVALID,
                         .hccl = HCCL_E_PARA},
    [HC_CANNOT_WRITE] = {.acl = ACL_ERROR_WRITE_FILE},

    [HC_NOT_INITIALIZED] = {.acl = ACL_ERROR_UNINITIALIZE},
    [HC_ALREADY_INITIALIZED] = {.acl = ACL_ERROR_REPEAT_INITIALIZE},
    [HC_ALREADY_FINALIZED] = {.acl = ACL_ERROR_REPEAT_FINALIZE},
    [HC_FORKED] = {.acl = ACL_ERROR_RT_DEV_SETUP_ERROR},
    [HC_OPTION_NOT_SET] = {.acl = ACL_ERROR_RT_SYSPARAMOPT_NOT_SET},
    [HC_NO_SUCH_DEVICE] = {.acl = ACL_ERROR_RT_INVALID_DEVICEID},
    [HC_DEVICE_LOST] = {.acl = ACL_ERROR_RT_LOST_HEARTBEAT},
    [HC_NO_CONTEXT] = {.acl = ACL_ERROR_RT_CONTEXT_NULL},
    [HC_FOREIGN_STREAM] = {.acl = ACL_ERROR_RT_STREAM_CONTEXT},
    [HC_FOREIGN_MODEL] = {.acl = ACL_ERROR_RT_MODEL_CONTEXT},

    [HC_KERNEL_FAILED] = {.acl = ACL_ERROR_RT_AICORE_EXCEPTION},
    [HC_VECTOR_CORE_FAILED] = {.acl = ACL_ERROR_RT_VECTOR_CORE_EXCEPTION},
    [HC_MODEL_FAILED] = {.acl = ACL_ERROR_RT_MODEL_EXECUTE},
    [HC_KERNEL_TIMEOUT] = {.acl = ACL_ERROR_RT_AICORE_TIMEOUT},
    [HC_WAIT_TIMEOUT] = {.acl = ACL_ERROR_RT_WAIT_TIMEOUT},
    [HC_STREAM_ABORTED] = {.acl = ACL_ERROR_RT_STREAM_ABORT},
    [HC_DEVICE_ABORTED] = {.acl = ACL_ERROR_RT_DEVICE_TASK_ABORT},

    [HC_INTERRUPTED] = {.acl = ACL_ERROR_RT_WAIT_TIMEOUT, .hccl = HCCL_E_AGAIN},
    [HC_STREAM_TIMEOUT] = {.acl = ACL_ERROR_RT_STREAM_SYNC_TIMEOUT},
    [HC_EVENT_TIMEOUT] = {.acl = ACL_ERROR_RT_EVENT_SYNC_TIMEOUT},
    [HC_RECORDER_ENDED] = {.acl = ACL_ERROR_RT_IPC_ERROR},
    [HC_NO_TIMESTAMP] = {.acl = ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID},
    [HC_TIMESTAMPS_REVERSED] = {.acl = ACL_ERROR_RT_EVENT_TIMESTAMP_REVERSAL},

    [HC_CALLBACK_TIMEOUT] = {.acl = ACL_ERROR_RT_REPORT_TIMEOUT},
    [HC_NO_CALLBACK_THREAD] = {.acl = ACL_ERROR_RT_STREAM_NO_CB_REG},
    [HC_STREAM_SUBSCRIPTION] = {.acl = ACL_ERROR_RT_STREAM_SUBSCRIBE},
    [HC_THREAD_NOT_SUBSCRIBED] = {.acl = ACL_ERROR_RT_THREAD_SUBSCRIBE},

    [HC_STREAM_CAPTURING] = {.acl = ACL_ERROR_RT_STREAM_CAPTURED},
    [HC_STREAM_NOT_CAPTURING] = {.acl = ACL_ERROR_RT_STREAM_NOT_CAPTURED},
    [HC_EVENT_CAPTURED] = {.acl = ACL_ERROR_RT_EVENT_CAPTURED},
    [HC_CAPTURE_UNFINISHED] = {.acl = ACL_ERROR_RT_MODEL_CAPTURED},
    [HC_CAPTURE_INVALIDATED] = {.acl = ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED},
    [HC_CAPTURE_OF_DEFAULT_STREAM] = {.acl = ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT},
    [HC_CAPTURE_UNMATCHED] = {.acl = ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED},
    [HC_CAPTURE_UNJOINED] = {.acl = ACL_ERROR_RT_STREAM_UNJOINED},
    [HC_CAPTURE_DEPENDENCY] = {.acl = ACL_ERROR_RT_CAPTURE_DEPENDENCY},
    [HC_CAPTURE_FORBIDS_BLOCKING] = {.acl = ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT},
    [HC_TASK_GROUP_STATE] = {.acl = ACL_ERROR_STREAM_TASK_GROUP_STATUS},
    [HC_TASK_GROUP_EVENT] = {.acl = ACL_ERROR_STREAM_TASK_GROUP_INTR},
    [HC_TASK_GROUP_MISMATCH] = {.acl = ACL_ERROR_RT_FEATURE_NOT_SUPPORT_UPDATE_OP},

    [HC_UNKNOWN_OPERATOR] = {.acl = ACL_ERROR_OP_NOT_FOUND},
    [HC_MODEL_UNREADABLE] = {.acl = ACL_ERROR_GE_EXEC_MODEL_PATH_INVALID},
    [HC_MODEL_DAMAGED] = {.acl = ACL_ERROR_GE_EXEC_MODEL_DATA_SIZE_INVALID},
    [HC_MODEL_NOT_LOADABLE] = {.acl = ACL_ERROR_GE_LOAD_MODEL},
    [HC_NO_SUCH_MODEL] = {.acl = ACL_ERROR_GE_EXEC_MODEL_ID_INVALID},
    [HC_NO_SUCH_BUNDLE] = {.acl = ACL_ERROR_INVALID_BUNDLE_MODEL_ID},
    [HC_BAD_BUFFER] = {.acl = ACL_ERROR_GE_PARAM_INVALID},
    [HC_BAD_SHAPE] = {.acl = ACL_ERROR_GE_SHAPE_INVALID},
    [HC_MODEL_NOT_DYNAMIC] = {.acl = ACL_ERROR_MODEL_NOT_DYNAMIC},
    [HC_NO_SUCH_GEAR] = {.acl = ACL_ERROR_GE_DYNAMIC_BATCH_SIZE_INVALID},
    [HC_GEAR_BUFFER_MISSING] = {.acl = ACL_ERROR_GE_DYNAMIC_INPUT_ADDR_INVALID},
    [HC_GEAR_BUFFER_SHORT] = {.acl = ACL_ERROR_GE_DYNAMIC_INPUT_LENGTH_INVALID},

    [HC_RANKS_DISAGREE] = {.acl = ACL_ERROR_RT_PARAM_INVALID, .hccl = HCCL_E_PARA},
    [HC_PEER_FAILED] = {.acl = ACL_ERROR_RT_SUSPECT_REMOTE_ERROR, .hccl = HCCL_E_REMOTE},
    [HC_PEER_TIMEOUT] = {.acl = ACL_ERROR_RT_FFTS_PLUS_TIMEOUT, .hccl = HCCL_E_TIMEOUT},
    [HC_CANNOT_CONNECT] = {.acl = ACL_ERROR_RT_SUSPECT_REMOTE_ERROR, .hccl = HCCL_E_TCP_CONNECT},
    [HC_CONNECTION_CLOSED] = {.acl = ACL_ERROR_RT_SUSPECT_REMOTE_ERROR,
                              .hccl = HCCL_E_TCP_TRANSFER},
    [HC_NETWORK_FAILED] = {.acl = ACL_ERROR_RT_SUSPECT_REMOTE_ERROR, .hccl = HCCL_E_NETWORK},

    [HC_ALREADY_PROFILING] = {.acl = ACL_ERROR_PROF_ALREADY_RUN},
    [HC_NOT_PROFILING] = {.acl = ACL_ERROR_PROF_NOT_RUN},
    [HC_PROFILER_CONFLICT] = {.acl = ACL_ERROR_PROF_API_CONFLICT},
    [HC_BAD_DUMP_CONFIG] = {.acl = ACL_ERROR_INVALID_DUMP_CONFIG},
    [HC_ALREADY_DUMPING] = {.acl = ACL_ERROR_DUMP_ALREADY_RUN},
    [HC_NOT_DUMPING] = {.acl = ACL_ERROR_DUMP_NOT_RUN},
};

/* HOSTCANN_FAULT and a chip's rule may name any number, of any family. */
static codes given_codes(int32_t code) {
    for (size_t i = 0; i < HC_COUNT(table); i++)
        if (table[i].acl == code) return (codes){.acl = code, .hccl = table[i].hccl};
    return (codes){.acl = code, .hccl = code <= HCCL_E_RESERVED ? code : HCCL_E_RUNTIME};
}

/* A status may have come from another process, and so be one that we do not know. */
static codes codes_of(hc_status status) {
    if (status > HC_OK && status < HC_INJECTED) return table[status];
    const hc_rule *rule = hc_rule_of(status);
    int32_t given = rule ? rule->code : hc_fault_code(status);
    return given ? given_codes(given) : table[HC_INTERNAL];
}

int32_t hc_public_code(hc_library library, hc_status status) {
    if (status == HC_OK) return 0;
    codes row = codes_of(status);
    assert(row.acl != ACL_SUCCESS);

    switch (library) {
    case HC_LIBRARY_ACLNN: return row.aclnn ? row.aclnn : row.acl;
    case HC_LIBRARY_HCCL: return (int32_t)(row.hccl ? row.hccl : HCCL_E_RUNTIME);
    default: return row.acl;
    }
}
