/* A set of disjoint ranges, each with room for a payload. */
#pragma once

#include <bsd/sys/tree.h>

#include "base/status.h"

typedef struct hc_range {
    RB_ENTRY(hc_range) node;
    size_t low, high; /* high is past the end */
    void *payload[];
} hc_range;

typedef struct hc_ranges {
    RB_HEAD(hc_range_tree, hc_range) tree;
    size_t count;
} hc_ranges;

/* The lowest one that overlaps [low, high), or NULL. */
hc_range *hc_ranges_find(hc_ranges *set, size_t low, size_t high);
/* Removes all that it overlaps. The payload is zeroed. NULL if memory has run out. */
hc_range *hc_ranges_put(hc_ranges *set, size_t low, size_t high, size_t payload_size);
/* For sets without payloads: merges with all that it touches. */
void hc_ranges_unite(hc_ranges *set, size_t low, size_t high);
/* Removes, whole, all that overlap. */
void hc_ranges_remove(hc_ranges *set, size_t low, size_t high);
