#include "ops/reduce/sort.h"

enum { FEW = 48, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void insertion_sort(hc_sort_entry *entries, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        hc_sort_entry next = entries[i];
        int64_t place = i;
        for (; place > 0 && entries[place - 1].key > next.key; place--)
            entries[place] = entries[place - 1];
        entries[place] = next;
    }
}

static void sort_by_digit(hc_sort_entry *to, const hc_sort_entry *from, int64_t count,
                          uint64_t lowest, int shift) {
    int64_t places[DIGITS] = {0};
    for (int64_t i = 0; i < count; i++) places[((from[i].key - lowest) >> shift) % DIGITS]++;

    for (int64_t digit = 0, start = 0; digit < DIGITS; digit++) {
        int64_t size = places[digit];
        places[digit] = start;
        start += size;
    }

    for (int64_t i = 0; i < count; i++)
        to[places[((from[i].key - lowest) >> shift) % DIGITS]++] = from[i];
}

/* From the least significant digit, over only the digits that the keys' range needs. */
static void radix_sort(hc_sort_entry *entries, hc_sort_entry *spare, int64_t count) {
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (int64_t i = 0; i < count; i++) {
        lowest = HC_MIN(lowest, entries[i].key);
        highest = HC_MAX(highest, entries[i].key);
    }

    hc_sort_entry *sorted = entries;
    for (int shift = 0; shift < 64 && (highest - lowest) >> shift; shift += DIGIT_BITS) {
        hc_sort_entry *next = sorted == entries ? spare : entries;
        sort_by_digit(next, sorted, count, lowest, shift);
        sorted = next;
    }
    if (sorted != entries) memcpy(entries, sorted, (size_t)count * sizeof *entries);
}

void hc_sort_entries(hc_sort_entry *entries, hc_sort_entry *spare, int64_t count) {
    if (count <= FEW)
        insertion_sort(entries, count);
    else
        radix_sort(entries, spare, count);
}
