/* Every environment variable that the library reads. docs/settings.md describes them. */
#pragma once

#include "acl/acl_base.h"
#include "base/soc.h"

enum { HC_DEFAULT_DEVICES = 8, HC_MAX_DEVICES = 64, HC_MAX_THREADS = 1024 };
enum { HC_LOG_OFF = ACL_ERROR + 1 };

typedef enum hc_isa { HC_ISA_PORTABLE, HC_ISA_AVX2, HC_ISA_AVX512, HC_ISA_AMX } hc_isa;

typedef struct hc_settings {
    int installed_devices;
    int device_count; /* the visible ones */
    int physical_id[HC_MAX_DEVICES];
    const hc_soc *soc;
    bool soc_is_chosen;
    bool is_board; /* the program runs on the device itself, and so can touch its memory */
    size_t device_memory;
    int cores; /* that affinity and cgroup allow */
    int threads;
    bool threads_are_chosen;
    hc_isa isa_limit;
    hc_isa twin; /* the set whose microkernels portable code imitates, or HC_ISA_PORTABLE */
    int log_level;
    char error[256]; /* empty unless a variable was bad; its default then stands */
} hc_settings;

/* Read once, on first use. */
const hc_settings *hc_settings_get(void);
/* Fails if any variable was bad. */
hc_status hc_settings_check(void);

/* Strings are NULL if unset. */
typedef struct hc_comm_settings {
    int connect_seconds, execute_seconds; /* the second is 0 for no limit */
    int base_port;                        /* or 0 */
    int buffer_megabytes;
    int deterministic;
    const char *address, *interfaces, *job, *host;
    bool ipv6;
} hc_comm_settings;

/* Read anew for each communicator, since programs set these as they go. */
hc_status hc_comm_settings_read(hc_comm_settings *settings);

/* What our tools ask of the programs that they start. These are read as the library loads. */
typedef struct hc_tool_settings {
    const char *check_folder, *schedule, *faults; /* each NULL if it is not wanted */
    const char *folder;                           /* msprof's, likewise */
    unsigned parts;
    uint64_t byte_limit;
    int64_t from, until;     /* the time to record */
    const char *rerun_names; /* NULL unless it is msprof op */
    bool reruns_ranges;
    int64_t rerun_count, rerun_skip, rerun_warm_up;
} hc_tool_settings;

const hc_tool_settings *hc_tool_settings_get(void);

/* Any may be NULL. */
typedef struct hc_service_settings {
    const char *config_path, *log_level, *home;
} hc_service_settings;

hc_service_settings hc_service_settings_read(void);
