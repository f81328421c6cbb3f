/* The latest use of each byte of global memory, as disjoint spans. The caller does any locking. */
#pragma once

#include <bsd/sys/tree.h>

#include "base/status.h"

/* One call's access to memory. */
typedef struct hc_call_use {
    uint32_t core, epoch;
    uint16_t site;
    uint8_t pipe;
    bool writes, is_atomic;
    bool is_input; /* it reads what the launch had not written */
} hc_call_use;

typedef struct hc_used_span {
    RB_ENTRY(hc_used_span) node;
    uintptr_t low, high; /* high is past the end */
    hc_call_use use;
} hc_used_span;

typedef RB_HEAD(hc_spans, hc_used_span) hc_spans;

/* The lowest that overlaps [low, high), or NULL. */
hc_used_span *hc_spans_find(hc_spans *spans, uintptr_t low, uintptr_t high);
/* Replaces whatever those bytes had. */
hc_status hc_spans_put(hc_spans *spans, uintptr_t low, uintptr_t high, hc_call_use use);
void hc_spans_clear(hc_spans *spans);
