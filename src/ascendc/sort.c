/* Sorting. The greatest score comes first, and equal ones keep their order. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ascendc/local.h"
#include "ascendc/number.h"

enum { RECORD = 8, INDEX_AT = 4, LISTS = 4 };

typedef struct item {
    double key;
    uint32_t position;
    hc_tag tag;
    char record[RECORD];
} item;

static int by_key(const void *left, const void *right) {
    const item *a = left, *b = right;
    if (a->key != b->key) return a->key > b->key ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* Its index is left as zero, unless `size` covers a whole record. */
static item read_item(hc_core *core, const char *bytes, size_t size, hc_dtype dtype,
                      int64_t position) {
    item it = {.position = (uint32_t)position, .tag = hc_tag_get(core, bytes, size)};
    memcpy(it.record, bytes, size);
    it.key = (double)hc_number_get(bytes, 0, dtype);
    if (isnan(it.key)) it.key = INFINITY;
    return it;
}

static void write_part(hc_core *core, const hc_asc_tensor *to, int64_t index, const item *it,
                       size_t start, size_t size) {
    char *bytes = hc_local_write(core, to, index * (int64_t)size, size);
    memcpy(bytes, it->record + start, size);
    hc_tag_set(core, bytes, size, it->tag);
}

/* With no tensor of indices, each score's index is its position. */
static item *read_scores(hc_core *core, hc_asc_operand scores, int64_t first,
                         const hc_asc_tensor *indices, int64_t first_index, int64_t length) {
    size_t size = hc_dtype_size(scores.dtype);
    HC_CORE_REQUIRE(core, size <= INDEX_AT, "does not take %s", hc_dtype_name(scores.dtype));
    HC_CORE_REQUIRE(core, length >= 0, "is given a negative length");
    hc_local_require_aligned(core, scores.tensor, HC_ASC_BLOCK_BYTES);
    const char *values =
        hc_local_read(core, scores.tensor, first * (int64_t)size, (size_t)length * size);
    const char *given =
        indices ? hc_local_read(core, indices, first_index * 4, (size_t)length * 4) : NULL;

    item *items = hc_core_scratch(core, (size_t)length * sizeof *items);
    for (int64_t i = 0; i < length; i++) {
        items[i] = read_item(core, values + i * (int64_t)size, size, scores.dtype, i);
        memcpy(items[i].record + INDEX_AT,
               given ? (const void *)(given + i * 4) : &items[i].position, 4);
    }
    core->usage.operations[HC_PIPE_V] += (uint64_t)length;
    return items;
}

void hc_asc_sort(const char *call, const hc_asc_tensor *to, hc_asc_operand scores,
                 const hc_asc_tensor *indices, int64_t length, int64_t repeats) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    hc_local_require_aligned(core, to, HC_ASC_BLOCK_BYTES);
    for (int64_t first = 0; first < length * repeats; first += length) {
        item *items = read_scores(core, scores, first, indices, first, length);
        qsort(items, (size_t)length, sizeof *items, by_key);
        for (int64_t i = 0; i < length; i++) write_part(core, to, first + i, &items[i], 0, RECORD);
    }
}

void hc_asc_top(const hc_asc_top_rows *rows) {
    hc_core *core = HC_CORE_BEGIN("TopK", HC_PIPE_V);
    HC_CORE_REQUIRE(core, rows->kept >= 1 && rows->kept <= rows->length,
                    "is asked for %lld of %lld", (long long)rows->kept, (long long)rows->length);
    size_t size = hc_dtype_size(rows->from.dtype);
    int64_t value_pitch = (int64_t)hc_round_up((size_t)rows->kept, HC_ASC_BLOCK_BYTES / size);
    int64_t index_pitch = (int64_t)hc_round_up((size_t)rows->kept, HC_ASC_BLOCK_BYTES / 4);

    for (int64_t row = 0; row < rows->count; row++) {
        item *items =
            read_scores(core, rows->from, row * rows->pitch, rows->given_indices, 0, rows->length);
        for (int64_t i = 0; !rows->keeps_largest && i < rows->length; i++)
            items[i].key = -items[i].key;
        qsort(items, (size_t)rows->length, sizeof *items, by_key);

        for (int64_t i = 0; i < rows->kept; i++) {
            write_part(core, rows->values.tensor, row * value_pitch + i, &items[i], 0, size);
            write_part(core, rows->indices, row * index_pitch + i, &items[i], INDEX_AT, 4);
        }
    }
}

/* Gives how many it took. The lists lie one after another in `items`. */
static int64_t merge_lists(hc_core *core, const hc_asc_tensor *to, int64_t first, const item *items,
                           const uint16_t lengths[LISTS], bool stops_early) {
    uint16_t *taken = core->state.merged_counts;
    memset(taken, 0, sizeof core->state.merged_counts);
    for (int64_t count = 0;; count++) {
        const item *best = NULL, *list_start = items;
        int best_list = 0;
        for (int list = 0; list < LISTS; list_start += lengths[list++]) {
            const item *head = list_start + taken[list];
            if (taken[list] == lengths[list] || (best && head->key <= best->key)) continue;
            best = head;
            best_list = list;
        }
        if (!best) return count;

        write_part(core, to, first + count, best, 0, RECORD);
        if (++taken[best_list] == lengths[best_list] && stops_early) return count + 1;
    }
}

void hc_asc_merge(hc_asc_operand to, const hc_asc_tensor *const lists[4], const uint16_t lengths[4],
                  uint32_t valid_lists, bool stops_early, int32_t repeats) {
    hc_core *core = HC_CORE_BEGIN("MrgSort", HC_PIPE_V);
    uint16_t valid_lengths[LISTS];
    int64_t total = 0;
    for (int list = 0; list < LISTS; list++) {
        valid_lengths[list] = valid_lists >> list & 1 ? lengths[list] : 0;
        total += valid_lengths[list];
    }

    item *items = hc_core_scratch(core, (size_t)total * sizeof *items);
    for (int64_t repeat = 0; repeat < repeats; repeat++) {
        item *next = items;
        for (int list = 0; list < LISTS; list++) {
            const char *records = hc_local_read(core, lists[list], repeat * total * RECORD,
                                                (size_t)valid_lengths[list] * RECORD);
            for (int i = 0; i < valid_lengths[list]; i++)
                *next++ = read_item(core, records + i * RECORD, RECORD, to.dtype, i);
        }
        core->usage.operations[HC_PIPE_V] += (uint64_t)merge_lists(
            core, to.tensor, repeat * total, items, valid_lengths, stops_early);
    }
}
