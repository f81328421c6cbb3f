/* The addresses that the program gets for its memory. All of it is under the checker's lock.
 *
 * For device memory nothing is mapped there. For pinned memory it is a second mapping of the tasks'
 * pages, which can be guarded. A process may have only about 65,000 mappings, and far more
 * allocations. So views are cut from a few large reservations, and pinned ones are mapped within a
 * budget. Past it, a view is paged: each page is mapped when the program touches it, and the oldest
 * such pages are unmapped again. */
#pragma once

#include "base/settings.h"
#include "memory/registry.h"

/* A part of a reservation, which lasts until all its parts have been given back. */
typedef struct hc_extent {
    char *start;
    size_t size;
    struct hc_slab *slab;
} hc_extent;

typedef struct hc_view {
    hc_extent addresses;          /* the memory's pages, and a gap after them */
    hc_extent pages;              /* of pinned memory: the tasks' mapping */
    size_t mappings;              /* its share of the budget while it is mapped whole, or else 0 */
    struct hc_page_map *page_map; /* only while it is paged */
} hc_view;

/* Whether host code may touch such memory, so that its view is mapped. On a board it may touch
 * device memory too, which is then treated as pinned memory is. */
static inline bool hc_is_mapped_for_host(hc_memory_kind kind) {
    return kind == HC_MEMORY_PINNED || (kind == HC_MEMORY_DEVICE && hc_settings_get()->is_board);
}

/* Gives the allocation another `address`, and pinned memory other `data`. On failure it changes
 * nothing, and has noted the shortage. */
bool hc_view_create(hc_view *view, hc_allocation *allocation);
/* The program has freed the memory: from now on every access faults. */
void hc_view_close(hc_view *view);
/* No task uses the memory any more. The addresses stay reserved until hc_view_destroy. */
void hc_view_drop_pages(hc_view *view);
void hc_view_destroy(hc_view *view);

/* Sets the protection of those of the pages that are mapped. */
void hc_view_protect(hc_view *view, size_t first_page, size_t end_page, int protection);
/* Makes one page readable and writable, whether or not it was mapped. */
bool hc_view_open(hc_view *view, size_t page);
/* Each place where the protection changes from one page to the next takes a mapping. Call this
 * before making or removing such places. */
void hc_view_add_boundaries(hc_view *view, long change);
/* True if the view is paged, and this page was not mapped and now is. */
bool hc_view_page_in(hc_view *view, size_t page, int protection);
