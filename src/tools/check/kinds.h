/* The kinds of finding. docs/checking.md describes each. */
#pragma once

#include <strings.h>

#include "base/status.h"

typedef struct hc_finding_kind {
    const char *name, *summary;
    bool only_warns; /* unless the finding sets its own severity */
} hc_finding_kind;

/* NULL if there is none. */
static inline const hc_finding_kind *hc_finding_kind_named(const char *name) {
    static const hc_finding_kind kinds[] = {
        {.name = "race", .summary = "Two tasks use the same memory with no order between them"},
        {.name = "host-race", .summary = "Host code and a task use the same memory with no order"},
        {.name = "use-after-free", .summary = "Memory is used after it was released"},
        {.name = "out-of-bounds", .summary = "An access leaves its buffer"},
        {.name = "uninitialized", .summary = "Unwritten memory is read", .only_warns = true},
        {.name = "wrong-device", .summary = "Another device's memory is used without peer access"},
        {.name = "host-access", .summary = "Host code dereferences a device pointer"},
        {.name = "deadlock", .summary = "Some waits can never end"},
        {.name = "collective-order", .summary = "Ranks may run collectives in different orders"},
        {.name = "unreported-failure", .summary = "A task failed, and the program was not told"},
        {.name = "float16-overflow",
         .summary = "A model has a value that the chip's float16 would not hold",
         .only_warns = true},
        {.name = "leak", .summary = "Memory or a handle is never released", .only_warns = true},
        {.name = "pipe-race", .summary = "Two pipes of a core use the same bytes with no order"},
        {.name = "core-race", .summary = "Two cores use the same bytes with no order"},
        {.name = "cache-line", .summary = "Two cores store scalars in one cache line"},
        {.name = "misaligned", .summary = "A kernel's operand is not aligned"},
        {.name = "unfreed-tensor", .summary = "A kernel never frees a tensor", .only_warns = true},
        {.name = "unpaired-flag", .summary = "A kernel's flag has no partner"},
        {.name = "bad-call", .summary = "A kernel makes a call wrongly"},
        {.name = "incomplete", .summary = "Something was not checked"},
    };
    for (size_t i = 0; i < HC_COUNT(kinds); i++)
        if (strcasecmp(name, kinds[i].name) == 0) return &kinds[i];
    return NULL;
}
