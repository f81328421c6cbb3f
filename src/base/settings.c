#include "base/settings.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl_rt.h"
#include "base/host.h"
#include "base/rules.h"

#define UNKNOWN_CHIP_MEMORY_GIB 64
#define LARGEST_MEMORY ((size_t)1 << 40)

static hc_settings settings;
static _Thread_local char complaint[sizeof settings.error];

static const char *variable(const char *name) {
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static void reject(const char *name, const char *expected) {
    snprintf(complaint, sizeof complaint, "%s is \"%.64s\", but must be %s", name, getenv(name),
             expected);
}

static int read_integer(const char *name, int low, int high, int fallback) {
    const char *text = variable(name);
    if (!text) return fallback;
    char *end, expected[64];
    long value = strtol(text, &end, 10);
    if (!*end && value >= low && value <= high) return (int)value;
    snprintf(expected, sizeof expected, "a whole number from %d to %d", low, high);
    reject(name, expected);
    return fallback;
}

static size_t read_size(const char *name, size_t fallback) {
    const char *text = variable(name);
    if (!text) return fallback;

    char *end;
    double value = strtod(text, &end);
    static const char units[] = "KMGT";
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        value *= (double)((size_t)1024 << 10 * (unit - units));
        end++;
        if (*end == 'i') end++;
    }
    if (toupper((unsigned char)*end) == 'B') end++;

    if (!*end && value >= 1 && value <= (double)LARGEST_MEMORY) return (size_t)value;
    reject(name, "a size up to 1T, such as 512M or 16G");
    return fallback;
}

static void read_visible_devices(const char *name) {
    const char *text = variable(name);
    if (!text) {
        settings.device_count = settings.installed_devices;
        for (int i = 0; i < settings.device_count; i++) settings.physical_id[i] = i;
        return;
    }

    /* The list ends before the first entry that names no new device. */
    for (uint64_t listed = 0;;) {
        char *end;
        long id = strtol(text, &end, 10);
        bool is_device = end != text && id >= 0 && id < settings.installed_devices;
        if (!is_device || listed & UINT64_C(1) << id) return;
        end += strspn(end, " ");
        if (*end && *end != ',') return;

        listed |= UINT64_C(1) << id;
        settings.physical_id[settings.device_count++] = (int)id;
        text = *end == ',' ? end + 1 : end;
    }
}

static const hc_soc *read_soc(const char *name) {
    const char *text = variable(name);
    const hc_soc *soc = text ? hc_soc_find(text) : NULL;
    if (text && !soc) reject(name, "a chip name such as Ascend910B3 or Ascend310P3");
    return soc ? soc : hc_soc_find("Ascend910B3");
}

static void read_chip_rules(const char *name) {
    static const char list_start[] = "off:";
    const char *text = variable(name);
    if (!text || strcasecmp(text, "on") == 0) return;

    bool is_valid = strncasecmp(text, list_start, strlen(list_start)) == 0;
    if (strcasecmp(text, "off") == 0) is_valid = hc_rules_lift(NULL, 0);
    for (const char *item = strchr(text, ':'); item && is_valid; item = strchr(item, ',')) {
        item++;
        is_valid = hc_rules_lift(item, strcspn(item, ","));
    }
    if (!is_valid)
        reject(name, "on, off, or names of rules and topics as in off:streams,operators");
}

/* The index of the value among NULL-terminated names. */
static int read_choice(const char *name, const char *const *names, const char *expected,
                       int fallback) {
    const char *text = variable(name);
    for (int i = 0; text && names[i]; i++)
        if (strcasecmp(text, names[i]) == 0) return i;
    if (text) reject(name, expected);
    return fallback;
}

static void read_isa(const char *name) {
    static const char *const names[] = {"portable",  "avx2",        "avx512",   "amx",
                                        "avx2-twin", "avx512-twin", "amx-twin", NULL};
    int choice = read_choice(name, names, "portable, avx2, avx512 or amx", HC_ISA_AMX);
    bool is_twin = choice > HC_ISA_AMX;
    settings.isa_limit = is_twin ? HC_ISA_PORTABLE : (hc_isa)choice;
    settings.twin = is_twin ? (hc_isa)(choice - HC_ISA_AMX) : HC_ISA_PORTABLE;
}

static size_t default_memory(const hc_soc *soc) {
    size_t host = hc_host_memory();
    size_t chip_gib = soc->memory_gib ? (size_t)soc->memory_gib : UNKNOWN_CHIP_MEMORY_GIB;
    return HC_MIN(host, chip_gib << 30);
}

static aclrtRunMode read_run_mode(const char *name) {
    static const char *const names[] = {[ACL_DEVICE] = "device", [ACL_HOST] = "host", NULL};
    return (aclrtRunMode)read_choice(name, names, "host or device", ACL_HOST);
}

static void read_settings(void) {
    complaint[0] = 0;
    settings.installed_devices =
        read_integer("HOSTCANN_DEVICES", 1, HC_MAX_DEVICES, HC_DEFAULT_DEVICES);
    read_visible_devices("ASCEND_RT_VISIBLE_DEVICES");
    settings.soc = read_soc("HOSTCANN_SOC");
    settings.soc_is_chosen = variable("HOSTCANN_SOC");
    read_chip_rules("HOSTCANN_CHIP_RULES");
    settings.is_board = read_run_mode("HOSTCANN_RUN_MODE") == ACL_DEVICE;
    settings.device_memory = read_size("HOSTCANN_MEMORY", default_memory(settings.soc));

    settings.cores = hc_host_cores();
    settings.threads =
        read_integer("HOSTCANN_THREADS", 1, HC_MAX_THREADS, HC_MIN(settings.cores, HC_MAX_THREADS));
    settings.threads_are_chosen = variable("HOSTCANN_THREADS");
    read_isa("HOSTCANN_ISA");
    settings.log_level = read_integer("ASCEND_GLOBAL_LOG_LEVEL", ACL_DEBUG, HC_LOG_OFF, HC_LOG_OFF);
    memcpy(settings.error, complaint, sizeof complaint);
}

const hc_settings *hc_settings_get(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &settings;
}

hc_status hc_settings_check(void) {
    HC_REQUIRE(!hc_settings_get()->error[0], HC_BAD_SETTING, "%s", settings.error);
    return HC_OK;
}

static int read_determinism(const char *name) {
    static const char *const names[] = {"false", "true", "strict", "0", "1", NULL};
    static const int levels[] = {0, 1, 2, 0, 1};
    return levels[read_choice(name, names, "true, false or strict", 0)];
}

hc_status hc_comm_settings_read(hc_comm_settings *comm) {
    complaint[0] = 0;
    *comm = (hc_comm_settings){
        .connect_seconds = read_integer("HCCL_CONNECT_TIMEOUT", 1, INT32_MAX, 120),
        .execute_seconds = read_integer("HCCL_EXEC_TIMEOUT", 0, INT32_MAX, 1836),
        .base_port = read_integer("HCCL_IF_BASE_PORT", 1024, 65520, 0),
        .buffer_megabytes = read_integer("HCCL_BUFFSIZE", 1, INT32_MAX, 200),
        .deterministic = read_determinism("HCCL_DETERMINISTIC"),
        .address = variable("HCCL_IF_IP"),
        .interfaces = variable("HCCL_SOCKET_IFNAME"),
        .job = variable("HOSTCANN_JOB"),
        .host = variable("HOSTCANN_HOST"),
        .ipv6 = read_choice("HCCL_SOCKET_FAMILY", (const char *[]){"AF_INET", "AF_INET6", NULL},
                            "AF_INET or AF_INET6", 0)};
    HC_REQUIRE(!complaint[0], HC_BAD_SETTING, "%s", complaint);
    return HC_OK;
}

static hc_tool_settings tools;

static int64_t tool_number(const char *name, int64_t fallback) {
    return variable(name) ? strtoll(variable(name), NULL, 10) : fallback;
}

static const char *tool_text(const char *name) {
    return variable(name) ? strdup(variable(name)) : NULL;
}

static void read_tool_settings(void) {
    const char *names = tool_text("HOSTCANN_MSPROF_RERUN");
    const char *swept_fault = tool_text("HOSTCANN_CHECK_FAULT");
    tools = (hc_tool_settings){.check_folder = tool_text("HOSTCANN_CHECK_FOLDER"),
                               .schedule = tool_text("HOSTCANN_CHECK_SCHEDULE"),
                               .faults = swept_fault ? swept_fault : tool_text("HOSTCANN_FAULT"),
                               .folder = tool_text("HOSTCANN_MSPROF_FOLDER"),
                               .parts = (unsigned)tool_number("HOSTCANN_MSPROF_PARTS", 0),
                               .byte_limit = (uint64_t)tool_number("HOSTCANN_MSPROF_BYTES", 0),
                               .from = tool_number("HOSTCANN_MSPROF_FROM", 0),
                               .until = tool_number("HOSTCANN_MSPROF_UNTIL", INT64_MAX),
                               .rerun_names = names,
                               .reruns_ranges = names && tool_number("HOSTCANN_MSPROF_RANGES", 0),
                               .rerun_count = tool_number("HOSTCANN_MSPROF_COUNT", 1),
                               .rerun_skip = tool_number("HOSTCANN_MSPROF_SKIP", 0),
                               .rerun_warm_up = tool_number("HOSTCANN_MSPROF_WARM_UP", 0)};
}

const hc_tool_settings *hc_tool_settings_get(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_tool_settings);
    return &tools;
}

hc_service_settings hc_service_settings_read(void) {
    return (hc_service_settings){.config_path = variable("SERVICE_PROF_CONFIG_PATH"),
                                 .log_level = variable("PROF_LOG_LEVEL"),
                                 .home = variable("HOME")};
}
