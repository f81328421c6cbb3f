/* A profile begins under msprof, from aclInit's file, or for aclprofInit or service tracing. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/config_text.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/sync.h"
#include "base/text.h"
#include "tools/profile.h"
#include "tools/rerun.h"

static atomic_bool is_imposed, is_configured;

/* Of the profile that the program began itself. The folder is empty while there is none. */
static struct {
    char folder[PATH_MAX];
    int64_t epoch_offset;
} own;

/* torch_npu's profiler reads the raw clock, and learns from this file how that relates to ours. */
static void write_clocks(const char *name, const char *key) {
    struct timespec raw;
    clock_gettime(CLOCK_MONOTONIC_RAW, &raw);
    int64_t unix_time = hc_now() + own.epoch_offset;
    int64_t raw_time = raw.tv_sec * HC_SECOND + raw.tv_nsec;

    char path[PATH_MAX + 32], text[160];
    snprintf(path, sizeof path, "%s/host/%s", own.folder, name);
    int length = snprintf(text, sizeof text,
                          "{\"%s\": \"%" PRId64 ".%03" PRId64
                          "\", \"clockMonotonicRaw\": \"%" PRId64 "\"}\n",
                          key, unix_time / 1000, unix_time % 1000, raw_time);
    if (hc_file_replace(path, text, (size_t)length) != HC_OK)
        hc_log(ACL_WARNING, "%s", hc_message());
}

static hc_status open_recorder(const char *folder, uint64_t byte_limit, int64_t epoch_offset) {
    hc_trace_plan plan = {.byte_limit = byte_limit, .epoch_offset = epoch_offset};
    int length = snprintf(plan.prefix, sizeof plan.prefix, "%s/host/data/", folder);
    HC_REQUIRE(length < (int)sizeof plan.prefix, HC_CANNOT_READ, "%.300s is too long", folder);
    return hc_trace_open(HC_PROFILE_RECORDER, &plan);
}

/* It must not read the other settings, which a program may still be going to set. */
void hc_profile_attach(void) {
    const hc_tool_settings *tools = hc_tool_settings_get();
    is_imposed = open_recorder(tools->folder, tools->byte_limit, hc_epoch_offset()) == HC_OK;
    if (!is_imposed) return;

    if (tools->rerun_names)
        hc_rerun_attach();
    else
        hc_profile_select(tools->parts, UINT64_MAX);
}

hc_status hc_profile_begin(const char *output, uint64_t byte_limit) {
    static atomic_uint count;
    HC_REQUIRE(!is_imposed, HC_PROFILER_CONFLICT, "msprof is profiling this program already");
    HC_REQUIRE(!hc_trace_is_open(HC_PROFILE_RECORDER), HC_ALREADY_PROFILING,
               "a profile is being recorded already");

    char stamp[16], folder[PATH_MAX], data[PATH_MAX + 16], resolved[PATH_MAX];
    strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    snprintf(folder, sizeof folder, "%s/PROF_%06u_%s_%d", output, ++count, stamp, getpid());
    snprintf(data, sizeof data, "%s/host/data", folder);
    HC_REQUIRE(hc_make_folders(data) && realpath(folder, resolved), HC_CANNOT_READ,
               "cannot make %.300s: %s", folder, strerror(errno));

    hc_log(ACL_INFO, "profiling: afterwards, run msprof --export=on --output=%s", resolved);

    int64_t epoch_offset = hc_epoch_offset();
    HC_TRY(open_recorder(resolved, byte_limit, epoch_offset));
    snprintf(own.folder, sizeof own.folder, "%s", resolved);
    own.epoch_offset = epoch_offset;
    write_clocks("start_info", "collectionTimeBegin");
    return HC_OK;
}

void hc_profile_end(void) {
    hc_profile_select(0, 0);
    if (*own.folder) write_clocks("end_info", "collectionTimeEnd");
    *own.folder = 0;
    hc_trace_close(HC_PROFILE_RECORDER);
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

    char word[16] = "";
    if (json_is_string(value)) hc_text_trim(json_string_value(value), word, sizeof word);
    for (size_t i = 0; i < HC_COUNT(words); i++) {
        *is_on = i >= FIRST_ON;
        if (strcasecmp(word, words[i]) == 0) return HC_OK;
    }
    return hc_fail(HC_CANNOT_PARSE, "the profiler's \"%s\" must be \"on\" or \"off\"", key);
}

/* Megabytes: a number, or a text such as "200MB". */
static hc_status read_storage_limit(const json_t *block, uint64_t *bytes) {
    const json_t *value = json_object_get(block, "storage_limit");
    if (!value || json_is_null(value)) return HC_OK;

    char text[32] = "", *unit = text;
    double megabytes = json_number_value(value);
    if (json_is_string(value)) {
        if (!*hc_text_trim(json_string_value(value), text, sizeof text)) return HC_OK;
        megabytes = strtod(text, &unit);
        unit += strspn(unit, " ");
    }

    HC_REQUIRE(megabytes >= 1 && megabytes <= UINT32_MAX && (!*unit || strcasecmp(unit, "MB") == 0),
               HC_CANNOT_PARSE,
               "the profiler's \"storage_limit\" must be a size such as \"200MB\"");
    *bytes = (uint64_t)megabytes << 20;
    return HC_OK;
}

static hc_status read_output(const json_t *block, char *folder, size_t size) {
    const json_t *output = json_object_get(block, "output");
    if (!output || json_is_null(output)) return HC_OK;
    HC_REQUIRE(json_is_string(output), HC_CANNOT_PARSE, "the profiler's \"output\" must be a path");
    if (hc_config_path(json_string_value(output), folder, size) == HC_OK) return HC_OK;
    return hc_fail_within(HC_CANNOT_PARSE, "the profiler's \"output\"");
}

/* On standard error, since the log is off by default and a misspelt key loses the profile. */
static void warn_of_key(const char *key) {
    dprintf(STDERR_FILENO, "hostcann: warning: the profiler has no setting \"%s\"\n", key);
}

static void check_keys(json_t *block) {
    static const char known[] =
        "switch output storage_limit ascendcl task_time task_memory msproftx "
        /* Counters that a CPU lacks, and details that are always recorded. */
        "aic_metrics aicpu dvpp_freq ge_api hccl host_sys host_sys_usage host_sys_usage_freq "
        "instr_profiling_freq l2 llc_profiling runtime_api sys_hardware_mem_freq "
        "sys_interconnection_freq sys_io_sampling_freq";
    hc_config_find_unknown_keys(block, known, warn_of_key);
    if (json_object_size(block) && !json_object_get(block, "switch"))
        dprintf(STDERR_FILENO, "hostcann: warning: the profiler is off, since it has no "
                               "\"switch\": \"on\"\n");
}

static hc_status apply(json_t *block) {
    bool is_on = false, calls = true, tasks = true, memory = true, marks = true;
    HC_REQUIRE(json_is_object(block), HC_CANNOT_PARSE, "\"profiler\" must be an object");
    check_keys(block);
    HC_TRY(read_switch(block, "switch", &is_on));
    HC_TRY(read_switch(block, "ascendcl", &calls));
    HC_TRY(read_switch(block, "task_time", &tasks));
    HC_TRY(read_switch(block, "task_memory", &memory));
    HC_TRY(read_switch(block, "msproftx", &marks));
    if (!is_on || is_imposed || is_configured) return HC_OK;

    char output[PATH_MAX - 256] = "";
    uint64_t byte_limit = 0;
    HC_TRY(read_output(block, output, sizeof output));
    HC_TRY(read_storage_limit(block, &byte_limit));
    HC_TRY(hc_profile_begin(*output ? output : ".", byte_limit));
    is_configured = true;

    unsigned parts = 0;
    if (calls) parts |= HC_PROFILE_CALLS;
    if (tasks) parts |= HC_PROFILE_TASKS;
    if (memory) parts |= HC_PROFILE_MEMORY;
    if (marks) parts |= HC_PROFILE_MARKS;
    hc_profile_select(parts, UINT64_MAX);
    return HC_OK;
}

hc_status hc_profile_configure(const char *config_path) {
    json_t *config;
    if (!config_path || !*config_path) return HC_OK;
    HC_TRY(hc_json_read_object(config_path, &config));
    json_t *block = json_object_get(config, "profiler");
    hc_status status = block ? apply(block) : HC_OK;
    json_decref(config);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", config_path);
}

void hc_profile_unconfigure(void) {
    if (atomic_exchange(&is_configured, false)) hc_profile_end();
}
