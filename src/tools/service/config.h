/* The file that SERVICE_PROF_CONFIG_PATH names. The caller lets only one thread at a time at it. */
#pragma once

#include <limits.h>

#include "base/status.h"

enum { HC_DEVICE_TASKS = 1, HC_DEVICE_TASKS_BY_MSPTI = 2, HC_TORCH_PROFILER = 3 };

typedef struct hc_service_config {
    int enable, metric_enable, level;
    int seconds, steps; /* 0 is no limit */
    int task_mode, core_metrics;
    int torch_stack, torch_modules, torch_steps;
    char folder[PATH_MAX - 512], domains[2048], task_level[16];
} hc_service_config;

hc_service_config hc_service_config_default(void);
bool hc_service_config_keeps(const hc_service_config *config, const char *domain);

/* Makes the file if there is none. Later calls use this path. */
void hc_service_config_watch(const char *path);
/* True if the file has new and valid contents. It logs why it refuses any. */
bool hc_service_config_poll(hc_service_config *config);
/* Sets "enable" to 0 in the file, so that the next edit can switch it on again. */
void hc_service_config_switch_off(void);
