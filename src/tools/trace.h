/* The recorder behind msprof, aclprof and mstx. docs/profiling.md has the file's format.
 *
 * Each thread writes into its own mapped chunk of the file. So there is no lock and no writer
 * thread, memory is bounded, and a record survives a crash as soon as it is made. */
#pragma once

#include <stdatomic.h>

#include "base/status.h"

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

/* Records go to FOLDER/host/data/PID-TIME.trace, made at the first one. A limit of 0 is none. */
hc_status hc_trace_open(const char *folder, uint64_t byte_limit);
void hc_trace_close(void);
bool hc_trace_is_open(void);

/* These three write nothing unless it is open. */
void hc_trace_write(hc_record record);
/* Names some bytes for use in records. *is_new, if given, is false if this thread recently did. */
uint64_t hc_trace_bytes(const void *data, size_t size, bool *is_new);
uint64_t hc_trace_text(const char *text);
