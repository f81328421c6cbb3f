/* A profile begins under msprof, from aclInit's file, or for aclprofInit or service tracing. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/settings.h"
#include "tools/profile.h"
#include "tools/rerun.h"

static atomic_bool is_imposed, is_configured;

/* It must not read the other settings, which a program may still be going to set. */
__attribute__((constructor)) static void attach(void) {
    const hc_tool_settings *tools = hc_tool_settings_get();
    if (!tools->folder) return;
    is_imposed = hc_trace_open(tools->folder, tools->byte_limit) == HC_OK;
    if (tools->rerun_names)
        hc_rerun_attach();
    else
        hc_profile_select(tools->parts, UINT64_MAX);
}

hc_status hc_profile_begin(const char *output, uint64_t byte_limit) {
    static atomic_uint count;
    HC_REQUIRE(!is_imposed, ACL_ERROR_PROF_API_CONFLICT,
               "msprof is profiling this program already");
    HC_REQUIRE(!hc_trace_is_open(), ACL_ERROR_PROF_ALREADY_RUN,
               "a profile is being recorded already");
    char stamp[16], folder[PATH_MAX], data[PATH_MAX + 16], resolved[PATH_MAX];
    strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    snprintf(folder, sizeof folder, "%s/PROF_%06u_%s_%d", output, ++count, stamp, getpid());
    snprintf(data, sizeof data, "%s/host/data", folder);
    HC_REQUIRE(hc_make_folders(data) && realpath(folder, resolved), ACL_ERROR_INVALID_FILE,
               "cannot make %.300s: %s", folder, strerror(errno));
    hc_log(ACL_INFO, "profiling: afterwards, run msprof --export=on --output=%s", resolved);
    return hc_trace_open(resolved, byte_limit);
}

void hc_profile_end(void) {
    hc_profile_select(0, 0);
    hc_trace_close();
}

/* task_time takes a level of detail too. */
static hc_status read_switch(const json_t *block, const char *key, bool *is_on) {
    static const char *const words[] = {"off", "false", "0",  "on", "true",
                                        "1",   "l0",    "l1", "l2", "l3"};
    enum { FIRST_ON = 3 };
    const json_t *value = json_object_get(block, key);
    if (json_is_boolean(value) || json_is_number(value))
        *is_on = json_is_true(value) || json_number_value(value) != 0;
    if (!value || json_is_null(value) || json_is_boolean(value) || json_is_number(value))
        return HC_OK;
    for (size_t i = 0; i < HC_COUNT(words) && json_is_string(value); i++) {
        *is_on = i >= FIRST_ON;
        if (strcasecmp(json_string_value(value), words[i]) == 0) return HC_OK;
    }
    return hc_fail(ACL_ERROR_PARSE_FILE, "the profiler's \"%s\" must be \"on\" or \"off\"", key);
}

static hc_status apply(const json_t *block) {
    const json_t *output = json_object_get(block, "output");
    bool is_on = false, calls = true, tasks = true, marks = true;
    HC_REQUIRE(json_is_object(block) && (!output || json_is_null(output) || json_is_string(output)),
               ACL_ERROR_PARSE_FILE, "\"profiler\" must be an object, and its \"output\" a path");
    HC_TRY(read_switch(block, "switch", &is_on));
    HC_TRY(read_switch(block, "ascendcl", &calls));
    HC_TRY(read_switch(block, "task_time", &tasks));
    HC_TRY(read_switch(block, "msproftx", &marks));
    if (!is_on || is_imposed || is_configured) return HC_OK;
    HC_TRY(hc_profile_begin(json_string_length(output) ? json_string_value(output) : ".", 0));
    is_configured = true;
    hc_profile_select(HC_PROFILE_MEMORY | (calls ? HC_PROFILE_CALLS : 0) |
                          (tasks ? HC_PROFILE_TASKS : 0) | (marks ? HC_PROFILE_MARKS : 0),
                      UINT64_MAX);
    return HC_OK;
}

hc_status hc_profile_configure(const char *config_path) {
    json_t *config;
    if (!config_path || !*config_path) return HC_OK;
    HC_TRY(hc_json_read_object(config_path, &config));
    const json_t *block = json_object_get(config, "profiler");
    hc_status status = block ? apply(block) : HC_OK;
    json_decref(config);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", config_path);
}

void hc_profile_unconfigure(void) {
    if (atomic_exchange(&is_configured, false)) hc_profile_end();
}
