/* Many allocations with one lifetime. A zeroed arena is an empty one. The caller does any
 * locking. */
#pragma once

#include "base/status.h"

typedef struct hc_arena {
    struct hc_arena_chunk *chunks;
    char *next;
    size_t left;
    size_t size; /* of all its chunks */
} hc_arena;

/* Zeroed and aligned for any scalar. NULL means HC_NO_MEMORY. */
void *hc_arena_alloc(hc_arena *arena, size_t count, size_t size);
void *hc_arena_copy(hc_arena *arena, const void *data, size_t size);
char *hc_arena_printf(hc_arena *arena, const char *format, ...) HC_PRINTF(2, 3);
void hc_arena_free(hc_arena *arena);
