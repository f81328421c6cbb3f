/* A monitor is no client of the runtime, so these start nothing, and work after a fork. */
#include <stdio.h>
#include <string.h>

#include "base/settings.h"
#include "dcmi_interface_api.h"
#include "memory/census.h"

enum { MIB = 1 << 20 };

#define TRY(expression)                                                                            \
    do {                                                                                           \
        int code_ = (expression);                                                                  \
        if (code_ != DCMI_OK) return code_;                                                        \
    } while (0)

static int check(int card_id, int device_id, const void *result) {
    bool exists = card_id >= 0 && card_id < hc_settings_get()->installed_devices && device_id == 0;
    if (!result) return DCMI_ERR_CODE_INVALID_PARAMETER;
    return exists ? DCMI_OK : DCMI_ERR_CODE_INVALID_DEVICE_ID;
}

int dcmi_init(void) {
    return hc_settings_check() == HC_OK ? DCMI_OK : DCMI_ERR_CODE_INVALID_PARAMETER;
}

int dcmi_get_driver_version(char *driver_ver, unsigned int len) {
    if (!driver_ver || len < sizeof HC_VERSION) return DCMI_ERR_CODE_INVALID_PARAMETER;
    memcpy(driver_ver, HC_VERSION, sizeof HC_VERSION);
    return DCMI_OK;
}

/* ---- Cards and chips ---- */

int dcmi_get_card_list(int *card_num, int *card_list, int list_len) {
    int count = hc_settings_get()->installed_devices;
    if (!card_num || !card_list || list_len < count) return DCMI_ERR_CODE_INVALID_PARAMETER;
    for (int card = 0; card < count; card++) card_list[card] = card;
    *card_num = count;
    return DCMI_OK;
}

int dcmi_get_card_num_list(int *card_num, int *card_list, int list_len) {
    return dcmi_get_card_list(card_num, card_list, list_len);
}

int dcmi_get_device_num_in_card(int card_id, int *device_num) {
    TRY(check(card_id, 0, device_num));
    *device_num = 1;
    return DCMI_OK;
}

int dcmi_get_device_logic_id(int *device_logic_id, int card_id, int device_id) {
    TRY(check(card_id, device_id, device_logic_id));
    *device_logic_id = card_id;
    return DCMI_OK;
}

int dcmi_get_device_phyid_from_logicid(unsigned int logicid, unsigned int *phyid) {
    TRY(check((int)logicid, 0, phyid));
    *phyid = logicid;
    return DCMI_OK;
}

int dcmi_get_device_health(int card_id, int device_id, unsigned int *health) {
    TRY(check(card_id, device_id, health));
    *health = 0;
    return DCMI_OK;
}

int dcmi_get_device_chip_info(int card_id, int device_id, struct dcmi_chip_info *chip_info) {
    TRY(check(card_id, device_id, chip_info));
    const hc_soc *soc = hc_settings_get()->soc;
    *chip_info = (struct dcmi_chip_info){
        .chip_type = "Ascend", .chip_ver = "V1", .aicore_cnt = (unsigned)soc->ai_cores};
    snprintf((char *)chip_info->chip_name, sizeof chip_info->chip_name, "%s",
             soc->name + strlen("Ascend"));
    return DCMI_OK;
}

int dcmi_get_device_chip_info_v2(int card_id, int device_id, struct dcmi_chip_info_v2 *chip_info) {
    struct dcmi_chip_info first_members;
    TRY(check(card_id, device_id, chip_info));
    TRY(dcmi_get_device_chip_info(card_id, device_id, &first_members));
    memcpy(chip_info, &first_members, sizeof first_members);
    memcpy(chip_info->npu_name, first_members.chip_name, sizeof chip_info->npu_name);
    return DCMI_OK;
}

/* ---- Memory and processes ---- */

typedef struct memory {
    unsigned long long total, used; /* in MiB */
    unsigned percent;
} memory;

/* Each process has the device's whole capacity to itself, so together they may take more. */
static int measure(int card_id, int device_id, const void *result, memory *m) {
    TRY(check(card_id, device_id, result));
    hc_census census;
    hc_status status = hc_census_take(&census);
    size_t total = hc_settings_get()->device_memory,
           used = HC_MIN(hc_census_used(&census, card_id), total);
    hc_free(census.items);

    *m = (memory){
        .total = total / MIB, .used = used / MIB, .percent = (unsigned)(100 * used / total)};
    return status == HC_OK ? DCMI_OK : DCMI_ERR_CODE_INNER_ERR;
}

int dcmi_get_device_hbm_info(int card_id, int device_id, struct dcmi_hbm_info *hbm_info) {
    memory m;
    TRY(measure(card_id, device_id, hbm_info, &m));
    *hbm_info = (struct dcmi_hbm_info){.memory_size = m.total, .memory_usage = m.used};
    return DCMI_OK;
}

int dcmi_get_device_memory_info_v3(int card_id, int device_id,
                                   struct dcmi_get_memory_info_stru *memory_info) {
    memory m;
    TRY(measure(card_id, device_id, memory_info, &m));
    *memory_info = (struct dcmi_get_memory_info_stru){
        .memory_size = m.total, .memory_available = m.total - m.used, .utiliza = m.percent};
    return DCMI_OK;
}

int dcmi_get_device_utilization_rate(int card_id, int device_id, int input_type,
                                     unsigned int *utilization_rate) {
    if (input_type != DCMI_UTILIZATION_RATE_DDR && input_type != DCMI_UTILIZATION_RATE_HBM)
        return DCMI_ERR_CODE_NOT_SUPPORT;
    memory m;
    TRY(measure(card_id, device_id, utilization_rate, &m));
    *utilization_rate = m.percent;
    return DCMI_OK;
}

int dcmi_get_device_resource_info(int card_id, int device_id, struct dcmi_proc_mem_info *proc_info,
                                  int *proc_num) {
    TRY(check(card_id, device_id, proc_info));
    TRY(check(card_id, device_id, proc_num));
    hc_census census;
    hc_status status = hc_census_take(&census);

    *proc_num = 0;
    HC_FOREACH (entry, &census)
        if (entry->device == card_id && *proc_num < MAX_PROC_NUM_IN_DEVICE)
            proc_info[(*proc_num)++] =
                (struct dcmi_proc_mem_info){.proc_id = entry->pid, .proc_mem_usage = entry->used};
    hc_free(census.items);
    return status == HC_OK ? DCMI_OK : DCMI_ERR_CODE_INNER_ERR;
}

/* ---- What an emulated device does not have ---- */

static int refuse(int card_id, int device_id, const void *result) {
    TRY(check(card_id, device_id, result));
    return DCMI_ERR_CODE_NOT_SUPPORT;
}

int dcmi_get_device_power_info(int card_id, int device_id, int *power) {
    return refuse(card_id, device_id, power);
}

int dcmi_get_device_temperature(int card_id, int device_id, int *temperature) {
    return refuse(card_id, device_id, temperature);
}

int dcmi_get_device_pcie_info_v2(int card_id, int device_id, struct dcmi_pcie_info_all *pcie_info) {
    return refuse(card_id, device_id, pcie_info);
}

int dcmi_get_device_multi_utilization_rate(int card_id, int device_id,
                                           struct dcmi_multi_utilization_info *util_info) {
    return refuse(card_id, device_id, util_info);
}
