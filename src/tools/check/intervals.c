#include "tools/check/intervals.h"

#include <string.h>

#include "base/alloc.h"
#include "tools/check/channel.h"

static int by_end(const hc_interval *a, const hc_interval *b) {
    return (a->high > b->high) - (a->high < b->high);
}

RB_GENERATE_INTERNAL(hc_interval_tree, hc_interval, node, by_end, __attribute__((unused)) static)

hc_interval *hc_intervals_find(hc_intervals *set, size_t low, size_t high) {
    hc_interval *found = RB_NFIND(hc_interval_tree, &set->tree, &(hc_interval){.high = low + 1});
    return found && found->low < high && low < high ? found : NULL;
}

void hc_intervals_remove(hc_intervals *set, size_t low, size_t high) {
    for (hc_interval *found; (found = hc_intervals_find(set, low, high));) {
        RB_REMOVE(hc_interval_tree, &set->tree, found);
        hc_free(found);
        set->count--;
    }
}

hc_interval *hc_intervals_put(hc_intervals *set, size_t low, size_t high, size_t payload_size) {
    hc_interval *range = low < high ? hc_check_alloc(sizeof *range + payload_size) : NULL;
    if (!range) return NULL;
    hc_intervals_remove(set, low, high);
    range->low = low;
    range->high = high;
    RB_INSERT(hc_interval_tree, &set->tree, range);
    set->count++;
    return range;
}

void hc_intervals_cut(hc_intervals *set, size_t low, size_t high, size_t payload_size) {
    for (hc_interval *found; (found = hc_intervals_find(set, low, high));) {
        size_t end = found->high;
        if (found->low < low) {
            found->high = low; /* which keeps its place in the tree */
            hc_interval *rest = hc_intervals_put(set, high, end, payload_size);
            if (rest) memcpy(rest->payload, found->payload, payload_size);
        } else if (end > high) {
            found->low = high;
        } else {
            hc_intervals_remove(set, found->low, end);
        }
    }
}

void hc_intervals_unite(hc_intervals *set, size_t low, size_t high) {
    size_t just_before = low > 0 ? low - 1 : 0;
    const hc_interval *first = hc_intervals_find(set, just_before, low + 1);
    if (first && first->low <= low && first->high >= high) return;
    const hc_interval *last = hc_intervals_find(set, high, high + 1);
    hc_intervals_put(set, first ? HC_MIN(first->low, low) : low, last ? last->high : high, 0);
}
