/* Whether the ranks of a run issued their collectives in orders that agree.
 *
 * A collective is known to all its ranks by its communicator and its number there. Each device logs
 * a *switch* when it turns from one communicator to another. The orders agree unless some
 * collective, through those switches, comes before itself. */
#pragma once

#include <jansson.h>

#include "base/alloc.h"

typedef struct collective {
    uint64_t group, index;
} collective;

typedef struct group_switch {
    collective from, to;
    int pid, device, runner;
    const json_t *sites;
} group_switch;

typedef struct issue_order {
    HC_VECTOR(group_switch) switches;
    json_t *sites; /* by pid and id, since a process logs each pair once */
    bool has_news;
} issue_order;

/* False if memory has run out. */
bool issue_order_add(issue_order *order, const json_t *line);
/* A line for the next disagreement, as a process would have logged it, or NULL. */
json_t *issue_order_find_disagreement(issue_order *order);
void issue_order_end(issue_order *order);
