#include "comm/rank_list.h"

#include <stdio.h>

hc_rank_list hc_list_ranks(uint32_t size, bool (*is_listed)(const void *context, uint32_t rank),
                           const void *context) {
    hc_rank_list list = {0};
    char runs[sizeof list.text - 16] = "";
    size_t used = 0;

    for (uint32_t first = 0, last; first < size; first = last + 1) {
        last = first;
        if (!is_listed(context, first)) continue;
        while (last + 1 < size && is_listed(context, last + 1)) last++;
        if (last == first + 1) last = first;

        if (used < sizeof runs)
            used +=
                (size_t)snprintf(runs + used, sizeof runs - used, "%s%u", used ? ", " : "", first);
        if (used < sizeof runs && last > first)
            used += (size_t)snprintf(runs + used, sizeof runs - used, "-%u", last);
        list.count += last - first + 1;
    }

    snprintf(list.text, sizeof list.text, "rank%s %s%s", list.count == 1 ? "" : "s", runs,
             used < sizeof runs ? "" : "...");
    return list;
}
