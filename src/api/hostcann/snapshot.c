#include "hostcann/snapshot.h"

#include "api/call.h"
#include "tools/snapshot.h"

aclError hcSnapshotCreate(hcSnapshot *snapshot) {
    hc_call call = hc_call_begin(__func__);
    hc_context *context = hc_arg_context(&call);
    if (HC_NOT_NULL(&call, snapshot) != HC_OK) return hc_call_end(&call);

    hc_snapshot *made = hc_snapshot_create(context->device);
    HC_STEP(&call, made ? hc_snapshot_update(made, call.thread) : HC_NO_MEMORY);
    *snapshot = hc_finish_create(&call, HC_HANDLE_SNAPSHOT, made);
    return hc_public_code(HC_LIBRARY_ACL, call.status);
}

aclError hcSnapshotUpdate(hcSnapshot snapshot) {
    hc_call call = hc_call_begin(__func__);
    hc_snapshot *s = hc_arg(&call, HC_HANDLE_SNAPSHOT, snapshot);
    return HC_FINISH(&call, hc_snapshot_update(s, call.thread));
}

aclError hcSnapshotRestore(hcSnapshot snapshot) {
    hc_call call = hc_call_begin(__func__);
    hc_snapshot *s = hc_arg(&call, HC_HANDLE_SNAPSHOT, snapshot);
    return HC_FINISH(&call, hc_snapshot_restore(s, call.thread));
}

aclError hcSnapshotDestroy(hcSnapshot snapshot) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_SNAPSHOT, snapshot);
}
