#include "runtime/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"
#include "base/settings.h"

_Atomic int64_t hc_process_options[HC_OPTION_COUNT];

static hc_spinlock lock;
static uint64_t init_count;
static bool ever_initialized;

/* The number may be written as text. */
static hc_status read_default_device(const char *path, const json_t *setting, int *device) {
    const json_t *value = json_object_get(setting, "default_device");
    const char *text = json_string_value(value);
    char *end = NULL;
    int64_t number = text ? strtoll(text, &end, 10) : json_integer_value(value);
    bool is_number = text ? end != text && !*end : json_is_integer(value);
    HC_REQUIRE(is_number, HC_CANNOT_PARSE,
               "%s: \"defaultDevice\" must have a device's number as its \"default_device\"", path);

    HC_TRY(hc_device_check(number));
    *device = (int)number;
    return HC_OK;
}

static hc_status read_config(const char *path, int *default_device) {
    *default_device = HC_NO_DEFAULT_DEVICE;
    if (!path || !*path) return HC_OK;

    json_t *config, *setting;
    const char *key;
    hc_status status = HC_OK;
    HC_TRY(hc_json_read_object(path, &config));
    json_object_foreach(config, key, setting) {
        if (strcmp(key, "defaultDevice") == 0)
            status = read_default_device(path, setting, default_device);
        /* Not in the log, which is off by default: the user is waiting for what it asks for. */
        else if (strcmp(key, "profiler") != 0 && strcmp(key, "dump") != 0)
            dprintf(STDERR_FILENO, "hostcann: warning: %s: the setting \"%s\" has no effect\n",
                    path, key);
    }
    json_decref(config);
    return status;
}

hc_status hc_process_check_config(const char *path) {
    int default_device;
    return read_config(path, &default_device);
}

hc_status hc_process_initialize(const char *config_path) {
    int default_device;
    HC_TRY(read_config(config_path, &default_device));

    hc_process_commit();

    hc_spin_lock(&lock);
    bool first = init_count++ == 0;
    ever_initialized = true;
    if (first) hc_default_device = default_device;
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
    if (init_count == 0) hc_default_device = HC_NO_DEFAULT_DEVICE;
    if (remaining) *remaining = init_count;
    hc_spin_unlock(&lock);

    HC_REQUIRE(ever, HC_NOT_INITIALIZED, "aclInit has not been called");
    HC_REQUIRE(initialized, HC_ALREADY_FINALIZED, "already finalised");
    return HC_OK;
}
