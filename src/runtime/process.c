#include "runtime/process.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"
#include "base/settings.h"

_Atomic int64_t hc_process_options[HC_OPTION_COUNT];

static hc_spinlock lock;
static uint64_t init_count;
static bool ever_initialized;

hc_status hc_process_check_config(const char *path) {
    if (!path || !*path) return HC_OK;
    json_t *config, *value;
    const char *key;
    HC_TRY(hc_json_read_object(path, &config));
    json_object_foreach(config, key, value) {
        /* Not in the log, which is off by default: the user is waiting for what it asks for. */
        if (strcmp(key, "profiler") != 0)
            dprintf(STDERR_FILENO, "hostcann: warning: %s: the setting \"%s\" has no effect\n",
                    path, key);
    }
    json_decref(config);
    return HC_OK;
}

hc_status hc_process_initialize(const char *config_path) {
    HC_TRY(hc_process_check_config(config_path));
    hc_process_commit();
    hc_spin_lock(&lock);
    bool first = init_count++ == 0;
    ever_initialized = true;
    hc_spin_unlock(&lock);
    HC_REQUIRE(first, HC_ALREADY_INITIALIZED, "already initialised");
    const hc_settings *settings = hc_settings_get();
    hc_log(ACL_INFO, "version " HC_VERSION ": %d emulated %s devices, %d compute threads",
           settings->device_count, settings->soc->name, settings->threads);
    return HC_OK;
}

hc_status hc_process_finalize(bool all, uint64_t *remaining) {
    hc_spin_lock(&lock);
    bool initialized = init_count > 0, ever = ever_initialized;
    if (initialized) init_count = all ? 0 : init_count - 1;
    if (remaining) *remaining = init_count;
    hc_spin_unlock(&lock);
    HC_REQUIRE(ever, HC_NOT_INITIALIZED, "aclInit has not been called");
    HC_REQUIRE(initialized, HC_ALREADY_FINALIZED, "already finalised");
    return HC_OK;
}
