/* Communicators for trials, with every rank in this process. */
#pragma once

#include "hccl/hccl.h"
#include "trial.h"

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
team seat_ranks(trial *t, uint32_t size);
void join_all(trial *t, team *ranks);
void join_by_root_info(trial *t, team *ranks); /* two ranks */
void join_by_table(trial *t, team *ranks);     /* one rank */

/* An all-reduce and an all-to-all in place, either at once or from a captured graph. */
void run_collectives(trial *t, const team *ranks, bool captures);
