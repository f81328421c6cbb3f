#include <unistd.h>

#include "api/call.h"
#include "memory/heap.h"
#include "memory/import.h"
#include "memory/virtual.h"
#include "runtime/event.h"
#include "runtime/gate.h"

aclError aclrtDeviceGetBareTgid(int32_t *pid) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH_WITH(&call, pid, getpid());
}

static void arg_switch(hc_call *call, uint64_t flags) {
    HC_EXPECT(call, flags <= 1, "flags is %llu, and must be 0 or 1", (unsigned long long)flags);
}

static uint64_t arg_key(hc_call *call, const char *key) {
    uint64_t id = 0;
    HC_NOT_NULL(call, key);
    HC_STEP(call, hc_share_parse_key(key, &id));
    return id;
}

static hc_status export_memory(hc_place place, bool admit_any, char *key) {
    HC_REQUIRE(place.allocation->kind == HC_MEMORY_DEVICE && place.offset == 0, HC_BAD_ARGUMENT,
               "only a pointer that aclrtMalloc returned can be exported");

    hc_share *share;
    hc_gate_shut(); /* the memory moves, and a write made meanwhile would be lost */
    hc_status status = hc_heap_share(place.allocation, &share);
    hc_gate_reopen();
    HC_TRY(status);

    hc_share_publish(share, admit_any);
    hc_share_format_key(share->id, key);
    return HC_OK;
}

aclError aclrtIpcMemGetExportKey(void *devPtr, size_t size, char *key, size_t len, uint64_t flags) {
    hc_call call = hc_call_begin(__func__);
    hc_place place = {0};
    hc_arg_context(&call);
    arg_switch(&call, flags);
    HC_EXPECT(&call, key && len >= HC_SHARE_KEY_SIZE,
              "the key needs a buffer of ACL_IPC_HANDLE_SIZE bytes");

    HC_STEP(&call, hc_place_open_device(devPtr, size, &place));
    HC_STEP(&call, export_memory(place, flags, key));
    hc_place_close(&place);
    return hc_call_end(&call);
}

aclError aclrtIpcMemSetImportPid(const char *key, int32_t *pid, size_t num) {
    hc_call call = hc_call_begin(__func__);
    uint64_t id = arg_key(&call, key);
    HC_NOT_NULL(&call, pid);
    return HC_FINISH(&call, hc_share_admit(HC_SHARE_MEMORY, id, pid, num));
}

aclError aclrtIpcMemImportByKey(void **devPtr, const char *key, uint64_t flags) {
    hc_call call = hc_call_begin(__func__);
    hc_context *context = hc_arg_context(&call);
    uint64_t id = arg_key(&call, key);
    HC_NOT_NULL(&call, devPtr);
    arg_switch(&call, flags);
    return HC_FINISH(&call, hc_import_open(id, context->device, devPtr));
}

aclError aclrtIpcMemClose(const char *key) {
    hc_call call = hc_call_begin(__func__);
    uint64_t id = arg_key(&call, key);
    return HC_FINISH(&call, hc_import_close(id) ? HC_OK : hc_share_withdraw(HC_SHARE_MEMORY, id));
}

aclError aclrtMemExportToShareableHandle(aclrtDrvMemHandle handle, aclrtMemHandleType handleType,
                                         uint64_t flags, uint64_t *shareableHandle) {
    hc_call call = hc_call_begin(__func__);
    hc_physical *physical = hc_arg(&call, HC_HANDLE_PHYSICAL, handle);
    HC_NOT_NULL(&call, shareableHandle);
    HC_EXPECT(&call, handleType == ACL_MEM_HANDLE_TYPE_NONE, "%d is not a handle type", handleType);
    HC_EXPECT(&call, !physical->imported, "imported memory cannot be exported again");
    arg_switch(&call, flags);
    if (!hc_call_ok(&call)) return hc_call_end(&call);

    hc_share *share;
    hc_gate_shut(); /* the memory moves, and a write made meanwhile would be lost */
    call.status = hc_physical_share(physical, &share);
    hc_gate_reopen();
    if (hc_call_ok(&call)) hc_share_publish(share, flags);
    return HC_FINISH_WITH(&call, shareableHandle, share->id);
}

aclError aclrtMemSetPidToShareableHandle(uint64_t shareableHandle, int32_t *pid, size_t pidNum) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, pid);
    return HC_FINISH(&call, hc_share_admit(HC_SHARE_PHYSICAL, shareableHandle, pid, pidNum));
}

aclError aclrtMemImportFromShareableHandle(uint64_t shareableHandle, int32_t deviceId,
                                           aclrtDrvMemHandle *handle) {
    hc_call call = hc_call_begin(__func__);
    hc_physical *physical = NULL;
    HC_NOT_NULL(&call, handle);
    HC_STEP(&call, hc_device_check(deviceId));
    HC_STEP(&call, hc_physical_import(deviceId, shareableHandle, &physical));
    return HC_FINISH(&call, hc_handle_open(HC_HANDLE_PHYSICAL, physical, handle));
}

aclError aclrtIpcGetEventHandle(aclrtEvent event, aclrtIpcEventHandle *handle) {
    hc_call call = hc_call_begin(__func__);
    hc_event *e = hc_arg(&call, HC_HANDLE_EVENT, event);
    aclrtIpcEventHandle text = {0};
    uint64_t id = 0;
    HC_STEP(&call, hc_event_export(e, &id));
    hc_share_format_key(id, text.reserved);
    return HC_FINISH_WITH(&call, handle, text);
}

aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent *event) {
    hc_call call = hc_call_begin(__func__);
    hc_event *e = NULL;
    hc_arg_context(&call);
    HC_NOT_NULL(&call, event);
    uint64_t id = arg_key(&call, handle.reserved);
    HC_STEP(&call, hc_event_import(id, &e));
    return HC_FINISH(&call, hc_handle_open(HC_HANDLE_EVENT, e, event));
}
