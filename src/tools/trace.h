/* The recorder behind msprof, aclprof, mstx and service tracing. docs/profiling.md has the file's
 * format.
 *
 * Each thread writes into its own mapped chunk of the file. So there is no lock and no writer
 * thread, memory is bounded, and a record survives a crash as soon as it is made. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "base/status.h"

/* Each has a file of its own, since they start and stop apart. */
typedef enum hc_recorder {
    HC_PROFILE_RECORDER,
    HC_SERVICE_RECORDER,
    HC_RECORDER_COUNT
} hc_recorder;

typedef enum hc_record_kind {
    HC_RECORD_TEXT = 1,
    HC_RECORD_CALL,
    HC_RECORD_SUBMIT,
    HC_RECORD_TASK,
    HC_RECORD_MEMORY,
    HC_RECORD_MARK,
    HC_RECORD_RANGE_START,
    HC_RECORD_RANGE_END,
    HC_RECORD_DEVICE_TIME,
    HC_RECORD_SEEN,
    HC_RECORD_REPLAY,
    HC_RECORD_PASS,
    HC_RECORD_SPAN,
    HC_RECORD_UNFINISHED = 255,
} hc_record_kind;

typedef struct hc_record {
    uint8_t kind, level;
    int16_t device;
    uint32_t thread; /* filled in when it is written */
    int64_t start, end;
    uint64_t name, detail; /* from hc_trace_text */
    uint64_t id, link;
    uint32_t stream;
    int32_t status;
} hc_record;

enum { HC_NO_STREAM = UINT32_MAX };

typedef struct hc_trace_plan {
    char prefix[PATH_MAX - 64]; /* the file is PREFIX<pid>-<time>.trace, made at the first record */
    uint64_t byte_limit;        /* or 0 */
    int64_t epoch_offset;
    bool is_drained;
} hc_trace_plan;

hc_status hc_trace_open(hc_recorder recorder, const hc_trace_plan *plan);
void hc_trace_close(hc_recorder recorder);
bool hc_trace_is_open(hc_recorder recorder);

/* Writes nothing unless it is open. Any pieces become the payload, and `link` their size. */
void hc_trace_append(hc_recorder recorder, hc_record record, const struct iovec *pieces,
                     size_t piece_count);
/* Counts a record that could not be kept. hc_trace_append does so itself. */
void hc_trace_drop(hc_recorder recorder);
uint64_t hc_trace_dropped(hc_recorder recorder);

/* ---- Moving records elsewhere. All must have payloads. For the thread that closes the file.
 * ---- */

typedef hc_status hc_record_visitor(const hc_record *record, const char *payload);

/* Visits about `most_bytes` of the records that are not stored yet. */
hc_status hc_trace_drain(hc_recorder recorder, size_t most_bytes, hc_record_visitor *visit,
                         bool *has_more);
/* Follows each drain. The space of stored records is used again, and others are visited again. */
void hc_trace_settle(hc_recorder recorder, bool is_stored);
/* Removes the file unless a record in it is not stored. The next record makes a new one. */
void hc_trace_remove_if_stored(hc_recorder recorder);

/* ---- For the profile's recorder ---- */

void hc_trace_write(hc_record record);
/* Names some bytes for use in records. *is_new, if given, is false if this thread recently did. */
uint64_t hc_trace_bytes(const void *data, size_t size, bool *is_new);
uint64_t hc_trace_text(const char *text);
