#include <unistd.h>

#include "api/call.h"
#include "base/settings.h"
#include "memory/budget.h"

const char *aclrtGetSocName(void) {
    return hc_settings_get()->soc->name;
}

aclError aclrtGetRunMode(aclrtRunMode *runMode) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH_WITH(&call, runMode, hc_settings_get()->is_board ? ACL_DEVICE : ACL_HOST);
}

/* Core counts and cache sizes are the CPU's, since that is what does the work. */
static hc_status read_attribute(int device, aclrtDevAttr attr, int64_t *value) {
    const hc_settings *settings = hc_settings_get();
    switch (attr) {
    case ACL_DEV_ATTR_AICPU_CORE_NUM:
    case ACL_DEV_ATTR_AICORE_CORE_NUM:
    case ACL_DEV_ATTR_CUBE_CORE_NUM:
    case ACL_DEV_ATTR_VECTOR_CORE_NUM: *value = settings->threads; return HC_OK;
    case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
        *value = (int64_t)settings->device_memory;
        return HC_OK;
    case ACL_DEV_ATTR_L2_CACHE_SIZE:
        *value = HC_MAX(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
        return HC_OK;
    case ACL_DEV_ATTR_PHY_CHIP_ID: *value = settings->physical_id[device]; return HC_OK;
    case ACL_DEV_ATTR_SMP_ID:
    case ACL_DEV_ATTR_IS_VIRTUAL: *value = 0; return HC_OK;
    default:
        return hc_fail(HC_UNSUPPORTED, "attribute %d has no meaning on an emulated device", attr);
    }
}

aclError aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t *value) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    HC_NOT_NULL(&call, value);
    return HC_FINISH(&call, read_attribute((int)deviceId, attr, value));
}

aclError aclGetDeviceCapability(uint32_t deviceId, aclDeviceInfo deviceInfo, int64_t *value) {
    static const aclrtDevAttr attributes[] = {
        ACL_DEV_ATTR_AICORE_CORE_NUM, ACL_DEV_ATTR_VECTOR_CORE_NUM, ACL_DEV_ATTR_L2_CACHE_SIZE};
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    HC_NOT_NULL(&call, value);
    HC_EXPECT(&call, (unsigned)deviceInfo < HC_COUNT(attributes), "%d is not a capability",
              deviceInfo);
    return HC_FINISH(&call, read_attribute((int)deviceId, attributes[deviceInfo], value));
}

aclError aclGetCannAttributeList(const aclCannAttr **cannAttrList, size_t *num) {
    static const aclCannAttr attributes[] = {ACL_CANN_ATTR_INF_NAN, ACL_CANN_ATTR_BF16,
                                             ACL_CANN_ATTR_JIT_COMPILE};
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, num);
    if (hc_call_ok(&call)) *num = HC_COUNT(attributes);
    return HC_FINISH_WITH(&call, cannAttrList, attributes);
}

static bool has_attribute(aclCannAttr attribute) {
    const hc_soc *soc = hc_settings_get()->soc;
    if (attribute == ACL_CANN_ATTR_INF_NAN) return hc_soc_has(soc, HC_SOC_INF_NAN);
    return attribute == ACL_CANN_ATTR_BF16 && hc_soc_has(soc, HC_SOC_BFLOAT16);
}

aclError aclGetCannAttribute(aclCannAttr cannAttr, int32_t *value) {
    hc_call call = hc_call_begin(__func__);
    HC_EXPECT(&call, (unsigned)cannAttr <= ACL_CANN_ATTR_JIT_COMPILE, "%d is not an attribute",
              cannAttr);
    return HC_FINISH_WITH(&call, value, has_attribute(cannAttr));
}

static aclrtUuid uuid_of(int device) {
    aclrtUuid uuid = {"hostcann"};
    uuid.bytes[sizeof uuid.bytes - 1] = (char)hc_settings_get()->physical_id[device];
    return uuid;
}

aclError aclrtDeviceGetUuid(int32_t deviceId, aclrtUuid *uuid) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    return HC_FINISH_WITH(&call, uuid, uuid_of(deviceId));
}

static aclrtUtilizationInfo utilization_of(int device) {
    hc_usage memory = hc_budget_usage(device);
    return (aclrtUtilizationInfo){.cubeUtilization = DEVICE_UTILIZATION_NOT_SUPPORT,
                                  .vectorUtilization = DEVICE_UTILIZATION_NOT_SUPPORT,
                                  .aicpuUtilization = hc_device_is_busy(device) ? 100 : 0,
                                  .memoryUtilization = (int32_t)(100 * memory.used / memory.total)};
}

aclError aclrtGetDeviceUtilizationRate(int32_t deviceId, aclrtUtilizationInfo *utilizationInfo) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    return HC_FINISH_WITH(&call, utilizationInfo, utilization_of(deviceId));
}
