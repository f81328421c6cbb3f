#include "tools/check/ranges.h"

#include "base/alloc.h"
#include "tools/check/channel.h"

static int by_end(const hc_range *a, const hc_range *b) {
    return (a->high > b->high) - (a->high < b->high);
}

RB_GENERATE_INTERNAL(hc_range_tree, hc_range, node, by_end, __attribute__((unused)) static)

hc_range *hc_ranges_find(hc_ranges *set, size_t low, size_t high) {
    hc_range *found = RB_NFIND(hc_range_tree, &set->tree, &(hc_range){.high = low + 1});
    return found && found->low < high && low < high ? found : NULL;
}

void hc_ranges_remove(hc_ranges *set, size_t low, size_t high) {
    for (hc_range *found; (found = hc_ranges_find(set, low, high)); set->count--)
        hc_free(RB_REMOVE(hc_range_tree, &set->tree, found));
}

hc_range *hc_ranges_put(hc_ranges *set, size_t low, size_t high, size_t payload_size) {
    hc_range *range = low < high ? hc_check_alloc(sizeof *range + payload_size) : NULL;
    if (!range) return NULL;
    hc_ranges_remove(set, low, high);
    range->low = low;
    range->high = high;
    RB_INSERT(hc_range_tree, &set->tree, range);
    set->count++;
    return range;
}

void hc_ranges_unite(hc_ranges *set, size_t low, size_t high) {
    const hc_range *first = hc_ranges_find(set, low - (low > 0), low + 1);
    if (first && first->low <= low && first->high >= high) return;
    const hc_range *last = hc_ranges_find(set, high, high + 1);
    hc_ranges_put(set, first ? HC_MIN(first->low, low) : low, last ? last->high : high, 0);
}
