/* Some of the ranks as text, for messages: "rank 3" or "ranks 1, 4-6". */
#pragma once

#include "base/status.h"

typedef struct hc_rank_list {
    char text[160];
    size_t count;
} hc_rank_list;

hc_rank_list hc_list_ranks(uint32_t size, bool (*is_listed)(const void *context, uint32_t rank),
                           const void *context);
