#include "tools/check/leaks.h"

#include <stdlib.h>

#include "tools/check/caller.h"
#include "tools/check/shadow.h"

typedef struct item {
    const char *what; /* NULL for none */
    hc_actor made_by;
    size_t bytes;
} item;

/* Its own, since handles open and close under all manner of locks. */
static hc_spinlock lock;
static HC_VECTOR(item) items; /* by slot, and at the end the memory too */

void hc_leaks_note_handle(size_t slot, hc_handle_kind kind) {
    /* These end with something else. */
    bool counts = kind != HC_HANDLE_NONE && kind != HC_HANDLE_CONTEXT && kind != HC_HANDLE_BLOCK &&
                  kind != HC_HANDLE_TASK_GROUP && kind != HC_HANDLE_DOMAIN;
    hc_spin_lock(&lock);
    while (items.count <= slot && hc_check_had_memory(HC_PUSH(&items, (item){0}))) {
    }
    if (slot < items.count)
        items.items[slot] = counts ? (item){hc_handle_kind_name(kind), hc_caller()} : (item){0};
    hc_spin_unlock(&lock);
}

static void add_if_live(hc_shadow *s) {
    if (s->allocation && !s->allocation->freed && s->kind != HC_MEMORY_POOL)
        hc_check_had_memory(
            HC_PUSH(&items, (item){hc_memory_kind_name(s->kind), s->made_by, s->size}));
}

static int by_site(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const item *)left)->made_by.site,
              b = (uintptr_t)((const item *)right)->made_by.site;
    return (a > b) - (a < b);
}

static void report_group(const item *first, size_t count, size_t bytes) {
    json_t *finding = hc_finding_begin("leak", first->made_by, (hc_actor){0});
    const char *call = hc_site_call(first->made_by.site),
               *advice = "Release it before the program ends.";
    json_object_set_new(finding, "count", json_integer((json_int_t)count));
    hc_finding_add(finding, first->made_by, "made");
    if (bytes)
        hc_finding_end(finding, advice, "%zu bytes of %s from %s were never freed", bytes,
                       first->what, call);
    else
        hc_finding_end(finding, advice, "the %s from %s was never destroyed", first->what, call);
}

void hc_leaks_report(void) {
    hc_spin_lock(&lock);
    hc_shadows_visit(add_if_live);
    if (items.count) qsort(items.items, items.count, sizeof(item), by_site);
    for (size_t first = 0, end = 0; first < items.count; first = end) {
        size_t bytes = 0;
        while (end < items.count && by_site(&items.items[first], &items.items[end]) == 0)
            bytes += items.items[end++].bytes;
        if (items.items[first].made_by.site) report_group(&items.items[first], end - first, bytes);
    }
    hc_spin_unlock(&lock);
}
