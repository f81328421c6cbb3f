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
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HC_VECTOR(item) items; /* by slot, and at the end the memory too */

static bool ends_with_something_else(hc_handle_kind kind) {
    return kind == HC_HANDLE_CONTEXT || kind == HC_HANDLE_BLOCK || kind == HC_HANDLE_TASK_GROUP ||
           kind == HC_HANDLE_DOMAIN;
}

void hc_leaks_handle_changed(size_t index, hc_handle_kind kind) {
    item opened = {0};
    if (kind != HC_HANDLE_NONE && !ends_with_something_else(kind))
        opened = (item){.what = hc_handle_kind_name(kind), .made_by = hc_caller()};

    bool was_inside = hc_check_preload->set_inside(true); /* our lock orders nothing for them */
    pthread_mutex_lock(&lock);
    bool has_room = true;
    while (has_room && items.count <= index)
        has_room = hc_check_had_memory(HC_PUSH(&items, (item){0}));
    if (has_room) items.items[index] = opened;
    pthread_mutex_unlock(&lock);
    hc_check_preload->set_inside(was_inside);
}

static void add_if_live(hc_shadow *s) {
    if (s->allocation && !s->allocation->freed && s->kind != HC_MEMORY_POOL)
        hc_check_had_memory(HC_PUSH(
            &items,
            (item){.what = hc_memory_kind_name(s->kind), .made_by = s->made_by, .bytes = s->size}));
}

static int by_site(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const item *)left)->made_by.site;
    uintptr_t b = (uintptr_t)((const item *)right)->made_by.site;
    return (a > b) - (a < b);
}

static void report_group(const item *first, size_t count, size_t bytes) {
    json_t *finding = hc_finding_begin("leak", first->made_by, (hc_actor){0});
    const char *call = hc_site_call(first->made_by.site);
    const char *advice = "Release it before the program ends.";
    json_object_set_new(finding, "count", json_integer((json_int_t)count));
    hc_finding_add(finding, first->made_by, "made");
    if (bytes)
        hc_finding_end(finding, advice, "%zu bytes of %s from %s were never freed", bytes,
                       first->what, call);
    else
        hc_finding_end(finding, advice, "the %s from %s was never destroyed", first->what, call);
}

void hc_leaks_report(void) {
    pthread_mutex_lock(&lock);
    hc_shadows_visit(add_if_live);
    if (items.count) qsort(items.items, items.count, sizeof(item), by_site);

    for (size_t first = 0, end = 0; first < items.count; first = end) {
        size_t bytes = 0;
        while (end < items.count && by_site(&items.items[first], &items.items[end]) == 0)
            bytes += items.items[end++].bytes;

        /* torch_npu keeps its memory, streams and events for reuse, and the program cannot help it.
         */
        const hc_site *site = items.items[first].made_by.site;
        if (site && !hc_site_is_in_framework(site))
            report_group(&items.items[first], end - first, bytes);
    }
    pthread_mutex_unlock(&lock);
}
