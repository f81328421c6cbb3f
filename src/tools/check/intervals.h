/* A set of disjoint intervals, each with room for a payload. The set owns them, and the caller does
 * any locking. */
#pragma once

#include <bsd/sys/tree.h>

#include "base/status.h"

typedef struct hc_interval {
    RB_ENTRY(hc_interval) node;
    size_t low, high; /* high is past the end */
    void *payload[];
} hc_interval;

typedef struct hc_intervals {
    RB_HEAD(hc_interval_tree, hc_interval) tree;
    size_t count;
} hc_intervals;

/* The lowest one that overlaps [low, high), or NULL. */
hc_interval *hc_intervals_find(hc_intervals *set, size_t low, size_t high);
/* Removes all that it overlaps. The payload is zeroed. NULL if memory has run out. */
hc_interval *hc_intervals_put(hc_intervals *set, size_t low, size_t high, size_t payload_size);
/* For sets without payloads: merges with all that it touches. */
void hc_intervals_unite(hc_intervals *set, size_t low, size_t high);
/* Removes just that range. What is left of an interval on either side has its payload. */
void hc_intervals_cut(hc_intervals *set, size_t low, size_t high, size_t payload_size);
/* Removes, whole, all that overlap. */
void hc_intervals_remove(hc_intervals *set, size_t low, size_t high);
