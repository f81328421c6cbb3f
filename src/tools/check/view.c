#include "tools/check/view.h"

#include <assert.h>
#include <sys/mman.h>

#include "memory/pages.h"
#include "tools/check/channel.h"

enum {
    GAP = 64 << 10, /* in which an overrun faults */
    SLAB_SIZE = 256 << 20,
    /* A mapped range takes one mapping, and another for the gap that it splits off. These two
     * limits leave over half of the kernel's default to the program. */
    MAPPINGS_FOR_A_RANGE = 2,
    MOST_MAPPINGS = 20000,
    MOST_PAGED_IN = 4096,
};
#define LARGEST_ALIGNMENT ((size_t)1 << 30)

typedef struct hc_slab {
    hc_object object; /* each extent has a reference, and so has the one that is being cut up */
    char *start;
    size_t size, used;
} hc_slab;

typedef struct hc_page_map {
    hc_object object; /* the view has a reference, and so has each of `paged_in` */
    char *start;      /* NULL once the view is closed */
    bool is_mapped[];
} hc_page_map;

static hc_slab *address_slab, *page_slab;
static size_t mappings_in_use;
static struct paged_in {
    hc_page_map *map;
    size_t page;
} paged_in[MOST_PAGED_IN];
static size_t paged_in_total;

static void destroy_slab(void *self) {
    hc_slab *slab = self;
    hc_pages_unmap(slab->start, slab->size);
    hc_free(slab);
}

/* Only shared pages can be mapped twice. */
static char *map_shared_pages(size_t size) {
    char *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static hc_slab *create_slab(size_t size, size_t alignment, bool has_pages) {
    hc_slab *slab = hc_check_alloc(sizeof *slab);
    if (!slab) return NULL;
    hc_object_init(&slab->object, destroy_slab);
    slab->size = size;
    slab->start = has_pages ? map_shared_pages(size) : hc_pages_map(size, alignment, false);
    if (slab->start) return slab;
    hc_check_ran_short(HC_SHORT_OF_MAPPINGS);
    hc_free(slab);
    return NULL;
}

static size_t next_offset(const hc_slab *slab, size_t alignment) {
    return hc_round_up((uintptr_t)slab->start + slab->used, alignment) - (uintptr_t)slab->start;
}

static hc_extent cut(hc_slab **current, size_t size, size_t alignment) {
    hc_slab *slab = *current;
    if (!slab || next_offset(slab, alignment) + size > slab->size) {
        slab = create_slab(HC_MAX(size, SLAB_SIZE), alignment, current == &page_slab);
        if (!slab) return (hc_extent){0};
        hc_release(*current);
        *current = slab;
    }

    size_t offset = next_offset(slab, alignment);
    assert(offset + size <= slab->size);
    slab->used = offset + size;
    return (hc_extent){.start = slab->start + offset, .size = size, .slab = hc_retain(slab)};
}

static void give_back(hc_extent *extent) {
    hc_release(extent->slab);
    *extent = (hc_extent){0};
}

static bool map_pages(const hc_view *view, size_t offset, size_t size) {
    return mremap(view->pages.start + offset, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                  view->addresses.start + offset) != MAP_FAILED;
}

static void unmap_pages(char *start, size_t size) {
    if (!hc_pages_forbid(start, size)) hc_check_ran_short(HC_SHORT_OF_MAPPINGS);
}

static void refund_mappings(hc_view *view) {
    mappings_in_use -= view->mappings;
    view->mappings = 0;
}

static bool start_paging(hc_view *view) {
    size_t page_count = view->pages.size / hc_page_size();
    view->page_map = hc_check_alloc(sizeof(hc_page_map) + page_count * sizeof(bool));
    if (!view->page_map) return false;
    hc_object_init(&view->page_map->object, hc_free);
    view->page_map->start = view->addresses.start;

    if (view->mappings) unmap_pages(view->addresses.start, view->pages.size);
    refund_mappings(view);
    return true;
}

static bool open_pinned(hc_view *view, size_t size) {
    view->pages = cut(&page_slab, size, hc_page_size());
    if (!view->pages.start) return false;
    bool is_within_budget = mappings_in_use + MAPPINGS_FOR_A_RANGE <= MOST_MAPPINGS;
    if (!is_within_budget || !map_pages(view, 0, size)) return start_paging(view);
    view->mappings = MAPPINGS_FOR_A_RANGE;
    mappings_in_use += view->mappings;
    return true;
}

/* That of the tasks' address, where the program may count on it. */
static size_t alignment_for(const hc_allocation *a) {
    size_t least = a->size >= HC_HUGE_PAGE ? HC_HUGE_PAGE : hc_page_size();
    if (a->kind != HC_MEMORY_VIRTUAL) return least;
    size_t lowest_bit = (uintptr_t)a->data & -(uintptr_t)a->data;
    return HC_MAX(least, HC_MIN(lowest_bit, LARGEST_ALIGNMENT));
}

bool hc_view_create(hc_view *view, hc_allocation *a) {
    size_t size = hc_round_up(a->size, hc_page_size());
    view->addresses = cut(&address_slab, size + GAP, alignment_for(a));
    if (!view->addresses.start) return false;
    if (hc_is_mapped_for_host(a->kind) && !open_pinned(view, size)) {
        hc_view_destroy(view);
        return false;
    }

    a->address = view->addresses.start;
    if (view->pages.start) a->data = view->pages.start;
    return true;
}

void hc_view_close(hc_view *view) {
    if (!view->mappings && !view->page_map) return;
    unmap_pages(view->addresses.start, view->pages.size);
    refund_mappings(view);
    if (view->page_map) view->page_map->start = NULL;
    hc_release(view->page_map);
    view->page_map = NULL;
}

void hc_view_drop_pages(hc_view *view) {
    hc_view_close(view);
    if (view->pages.start) madvise(view->pages.start, view->pages.size, MADV_REMOVE);
    give_back(&view->pages);
}

void hc_view_destroy(hc_view *view) {
    hc_view_drop_pages(view);
    give_back(&view->addresses);
}

static bool set_protection(const hc_view *view, size_t first, size_t end, int protection) {
    char *start = view->addresses.start + first * hc_page_size();
    bool is_set = mprotect(start, (end - first) * hc_page_size(), protection) == 0;
    if (!is_set) hc_check_ran_short(HC_SHORT_OF_MAPPINGS);
    return is_set;
}

void hc_view_protect(hc_view *view, size_t first, size_t end, int protection) {
    if (view->mappings) set_protection(view, first, end, protection);
    for (size_t page = first; view->page_map && page < end; page++)
        if (view->page_map->is_mapped[page]) set_protection(view, page, page + 1, protection);
}

void hc_view_add_boundaries(hc_view *view, long change) {
    if (!view->mappings) return;
    view->mappings += (size_t)change;
    mappings_in_use += (size_t)change;
    assert(view->mappings >= MAPPINGS_FOR_A_RANGE);
    if (change > 0 && mappings_in_use > MOST_MAPPINGS) start_paging(view);
}

static void page_out(struct paged_in *old) {
    if (!old->map) return;
    if (old->map->start) unmap_pages(old->map->start + old->page * hc_page_size(), hc_page_size());
    old->map->is_mapped[old->page] = false;
    hc_release(old->map);
    old->map = NULL;
}

bool hc_view_page_in(hc_view *view, size_t page, int protection) {
    if (!view->page_map || view->page_map->is_mapped[page]) return false;
    struct paged_in *oldest = &paged_in[paged_in_total++ % MOST_PAGED_IN];
    page_out(oldest);
    if (!map_pages(view, page * hc_page_size(), hc_page_size())) {
        hc_check_ran_short(HC_SHORT_OF_MAPPINGS);
        return false;
    }

    *oldest = (struct paged_in){.map = hc_retain(view->page_map), .page = page};
    view->page_map->is_mapped[page] = true;
    if (protection != (PROT_READ | PROT_WRITE)) set_protection(view, page, page + 1, protection);
    return true;
}

bool hc_view_open(hc_view *view, size_t page) {
    if (view->page_map && !view->page_map->is_mapped[page])
        return hc_view_page_in(view, page, PROT_READ | PROT_WRITE);
    return set_protection(view, page, page + 1, PROT_READ | PROT_WRITE);
}
