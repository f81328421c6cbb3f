/* Communicators that a scope owns, with every rank in this process. */
#pragma once

#include "hccl/hccl.h"
#include "scope.h"

enum { MOST_RANKS = 3 };

/* Rank r is on device r. */
typedef struct team {
    uint32_t size;
    aclrtContext contexts[MOST_RANKS];
    aclrtStream streams[MOST_RANKS];
    int32_t *data[MOST_RANKS];
    HcclComm comms[MOST_RANKS];
} team;

/* All but the communicators, which one of the next three makes. */
team seat_ranks(test_scope *t, uint32_t size);
void join_all(test_scope *t, team *ranks);
void join_by_root_info(test_scope *t, team *ranks); /* two ranks */
void join_by_table(test_scope *t, team *ranks);     /* one rank */

/* An all-reduce and an all-to-all in place, either at once or from a captured graph. */
void run_collectives(test_scope *t, const team *ranks, bool captures);
