#include "api/hccl/call.h"
#include "comm/join.h"

enum { SMALLEST_CONFIG = 32 };

/* Clients' structures differ in length, and each says its own. */
static hc_comm_options arg_options(hc_call *call, const HcclCommConfig *config) {
    hc_context *context = hc_arg_context(call);
    hc_comm_options options = {.device = context ? context->device : 0};
    if (!config || !hc_call_ok(call)) return options;

    struct {
        uint64_t size;
        uint32_t magic;
    } head;
    memcpy(&head, config, sizeof head);
    HC_EXPECT(call, head.magic == HCCL_COMM_CONFIG_MAGIC_WORD && head.size >= SMALLEST_CONFIG,
              "config was not set up with HcclCommConfigInit");
    HC_EXPECT(call, config->hcclBufferSize > 0, "hcclBufferSize must be positive");
    if (!hc_call_ok(call)) return options;

    if (config->hcclBufferSize != HCCL_COMM_BUFFSIZE_CONFIG_NOT_SET)
        options.buffer_megabytes = config->hcclBufferSize;
    if (head.size >= offsetof(HcclCommConfig, hcclUdi) && config->hcclCommName[0])
        options.name = config->hcclCommName;
    return options;
}

/* Takes over the communicator. */
static hc_status open_handle(hc_comm *comm, HcclComm *handle) {
    hc_status status = hc_handle_open(HC_HANDLE_COMM, hc_retain(comm), handle);
    if (status != HC_OK) hc_comm_leave(comm);
    hc_release(comm);
    return status;
}

HcclResult HcclGetRootInfo(HcclRootInfo *rootInfo) {
    hc_call call = hc_hccl_begin(__func__);
    hc_invitation invitation;
    HC_NOT_NULL(&call, rootInfo);
    if (HC_STEP(&call, hc_comm_invite(&invitation)) == HC_OK)
        hc_invitation_write(&invitation, rootInfo);
    return hc_call_end(&call);
}

static HcclResult init_from_root(hc_call *call, uint32_t size, const HcclRootInfo *rootInfo,
                                 uint32_t rank, const HcclCommConfig *config, HcclComm *comm) {
    hc_invitation invitation;
    hc_comm *made = NULL;
    HC_NOT_NULL(call, rootInfo);
    HC_NOT_NULL(call, comm);
    hc_comm_options options = arg_options(call, config);
    HC_STEP(call, hc_invitation_read(rootInfo, &invitation));
    HC_STEP(call, hc_comm_join(&invitation, rank, size, options, &made));
    return HC_FINISH(call, open_handle(made, comm));
}

HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                HcclComm *comm) {
    hc_call call = hc_hccl_begin(__func__);
    return init_from_root(&call, nRanks, rootInfo, rank, NULL, comm);
}

HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                      const HcclCommConfig *config, HcclComm *comm) {
    hc_call call = hc_hccl_begin(__func__);
    HC_NOT_NULL(&call, config);
    return init_from_root(&call, nRanks, rootInfo, rank, config, comm);
}

static HcclResult init_from_table(hc_call *call, const char *clusterInfo, uint32_t rank,
                                  const HcclCommConfig *config, HcclComm *comm) {
    hc_comm *made = NULL;
    HC_NOT_NULL(call, clusterInfo);
    HC_NOT_NULL(call, comm);
    hc_comm_options options = arg_options(call, config);
    HC_STEP(call, hc_comm_join_table(clusterInfo, rank, options, &made));
    return HC_FINISH(call, open_handle(made, comm));
}

HcclResult HcclCommInitClusterInfo(const char *clusterInfo, uint32_t rank, HcclComm *comm) {
    hc_call call = hc_hccl_begin(__func__);
    return init_from_table(&call, clusterInfo, rank, NULL, comm);
}

HcclResult HcclCommInitClusterInfoConfig(const char *clusterInfo, uint32_t rank,
                                         HcclCommConfig *config, HcclComm *comm) {
    hc_call call = hc_hccl_begin(__func__);
    HC_NOT_NULL(&call, config);
    return init_from_table(&call, clusterInfo, rank, config, comm);
}

static hc_status check_devices(uint32_t count, const int32_t *devices) {
    HC_REQUIRE(count >= 1 && count <= HC_MAX_DEVICES, HC_INVALID,
               "ndev is %u, and must be from 1 to %d", count, HC_MAX_DEVICES);
    for (uint32_t i = 0; i < count; i++) {
        if (hc_device_check(devices[i]) != HC_OK) return HC_INVALID;
        for (uint32_t j = 0; j < i; j++)
            HC_REQUIRE(devices[j] != devices[i], HC_INVALID, "device %d is listed twice",
                       devices[i]);
    }
    return HC_OK;
}

HcclResult HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms) {
    hc_call call = hc_hccl_begin(__func__);
    hc_comm *made[HC_MAX_DEVICES];
    HC_NOT_NULL(&call, devices);
    HC_NOT_NULL(&call, comms);
    HC_STEP(&call, check_devices(ndev, devices));
    if (HC_STEP(&call, hc_comm_join_all(ndev, devices, made)) != HC_OK) return hc_call_end(&call);

    for (uint32_t i = 0; i < ndev; i++) {
        comms[i] = NULL;
        if (open_handle(made[i], &comms[i]) != HC_OK) call.status = HC_NO_MEMORY;
    }

    for (uint32_t i = 0; i < ndev && !hc_call_ok(&call); i++)
        if (comms[i]) HcclCommDestroy(comms[i]);
    return hc_call_end(&call);
}

HcclResult HcclCreateSubCommConfig(HcclComm *comm, uint32_t rankNum, uint32_t *rankIds,
                                   uint64_t subCommId, uint32_t subCommRankId,
                                   HcclCommConfig *config, HcclComm *subComm) {
    hc_call call = hc_hccl_begin(__func__);
    hc_comm *made = NULL;
    HC_NOT_NULL(&call, comm);
    HC_NOT_NULL(&call, rankIds);
    HC_NOT_NULL(&call, subComm);
    hc_comm *parent = hc_arg(&call, HC_HANDLE_COMM, comm ? *comm : NULL);
    hc_comm_options options = arg_options(&call, config);
    HC_EXPECT(&call, hc_comm_enter(parent), "the parent has been destroyed");
    if (!hc_call_ok(&call)) return hc_call_end(&call);

    options.device = parent->device;
    call.status =
        hc_comm_join_subgroup(parent, rankIds, rankNum, subCommId, subCommRankId, options, &made);
    hc_comm_leave(parent);
    return HC_FINISH(&call, open_handle(made, subComm));
}

HcclResult HcclCommDestroy(HcclComm comm) {
    hc_call call = hc_hccl_begin(__func__);
    hc_comm *c = hc_arg(&call, HC_HANDLE_COMM, comm);
    HC_STEP(&call, hc_handle_close(HC_HANDLE_COMM, comm) ? HC_OK : HC_BAD_HANDLE);
    if (hc_call_ok(&call)) {
        hc_claims_spoil_graphs(&c->claims);
        hc_comm_leave(c);
    }
    return hc_call_end(&call);
}
