#include "tools/check/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/settings.h"
#include "base/sync.h"
#include "tools/kept_file.h"

enum { MOST_BYTES_SHOWN = 600 };

const hc_preload_interface *hc_check_preload;

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static hc_kept_file log_file;
static hc_check_state *state;
static hc_process_record stand_in, *_Atomic own_record = &stand_in;

hc_path hc_check_path(const char *name) {
    hc_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", hc_tool_settings_get()->check_folder, name);
    return path;
}

hc_status hc_channel_open(void) {
    snprintf(log_file.path, sizeof log_file.path, "%s", hc_check_path(HC_CHECK_LOG).text);
    int fd = hc_kept_file_open(&log_file, O_RDWR | O_APPEND);
    state =
        fd < 0 ? MAP_FAILED : mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    HC_REQUIRE(state != MAP_FAILED, HC_CANNOT_READ, "it cannot open the checker's log: %s",
               strerror(errno));
    return HC_OK;
}

/* One write to a file in append mode, so that processes do not mix their lines. */
static bool append(const char *text, size_t size) {
    pthread_mutex_lock(&log_lock);
    int fd = hc_kept_file_descriptor(&log_file);
    pthread_mutex_unlock(&log_lock);
    return fd >= 0 && write(fd, text, size) == (ssize_t)size;
}

void hc_check_log(json_t *line) {
    state->unwritten_lines++; /* first, in case this process does not survive the write */
    int runner = hc_check_preload ? hc_check_preload->test_runner() : 0;
    if (runner) json_object_set_new(line, "runner", json_integer(runner));
    char *text = json_dumps(line, JSON_COMPACT);
    size_t length = text ? strlen(text) : 0;
    if (text) text[length] = '\n';

    if (text && append(text, length + 1))
        state->unwritten_lines--;
    else
        dprintf(STDERR_FILENO, "hostcann check: cannot record this: %.*s\n",
                (int)HC_MIN(length, MOST_BYTES_SHOWN), text ? text : "");
    free(text);
    json_decref(line);
}

void hc_check_ran_short(hc_shortage shortage) {
    state->shortages[shortage] = true;
}

void *hc_check_alloc(size_t size) {
    void *memory = hc_alloc(size);
    if (!memory) hc_check_ran_short(HC_SHORT_OF_MEMORY);
    return memory;
}

bool hc_check_had_memory(hc_status status) {
    if (status != HC_OK) hc_check_ran_short(HC_SHORT_OF_MEMORY);
    return status == HC_OK;
}

hc_process_record *hc_own_record(void) {
    return own_record;
}

void hc_own_record_claim(void) {
    int32_t pid = getpid();
    for (size_t i = 0; i < HC_COUNT(state->processes); i++) {
        hc_process_record *record = &state->processes[i];
        if (!atomic_compare_exchange_strong(&record->pid, &(int32_t){0}, pid)) continue;
        record->unfinished_tasks = 0;
        record->unreported_failures = 0;
        snprintf(record->name, sizeof record->name, "%s", program_invocation_short_name);
        own_record = record;
        return;
    }
    hc_check_ran_short(HC_SHORT_OF_PROCESS_RECORDS);
}

void hc_own_record_release(void) {
    hc_process_record *record = atomic_exchange(&own_record, &stand_in);
    if (record->unfinished_tasks == 0) record->pid = 0;
}

void hc_own_record_abandon(void) {
    atomic_exchange(&own_record, &stand_in)->pid = 0;
}

void hc_channel_request_end(void) {
    state->must_end = true;
}

bool hc_channel_must_end(void) {
    return state->must_end;
}

void hc_channel_restart_in_child(void) {
    pthread_mutex_init(&log_lock, NULL);
    own_record = &stand_in;
}
