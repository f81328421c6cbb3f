#include "tools/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/capture.h"
#include "runtime/device.h"
#include "runtime/gate.h"

/* It holds no reference, so a snapshot keeps no memory from being freed. */
typedef struct saved {
    uint64_t allocation, serial;
    size_t size;
    void *bytes;
} saved;

typedef struct contents {
    size_t count;
    saved *items; /* sorted */
} contents;

struct hc_snapshot {
    hc_object object;
    int device;
    contents contents; /* guarded by the shut gate */
};

static void discard(contents c) {
    for (size_t i = 0; i < c.count; i++) hc_free(c.items[i].bytes);
    hc_free(c.items);
}

static void destroy_snapshot(void *self) {
    discard(((hc_snapshot *)self)->contents);
    hc_free(self);
}

hc_snapshot *hc_snapshot_create(int device) {
    hc_snapshot *snapshot = hc_object_create(sizeof *snapshot, destroy_snapshot);
    if (snapshot) snapshot->device = device;
    return snapshot;
}

static int by_identity(const void *left, const void *right) {
    const saved *a = left, *b = right;
    if (a->allocation != b->allocation) return a->allocation < b->allocation ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static hc_status save(hc_snapshot *snapshot, const hc_regions *regions) {
    contents fresh = {.items = hc_alloc_array(regions->count, sizeof(saved))};
    if (!fresh.items) return HC_NO_MEMORY;

    for (; fresh.count < regions->count; fresh.count++) {
        const hc_region *region = &regions->items[fresh.count];
        void *bytes = hc_alloc_uninitialized(region->size);
        if (!bytes) {
            discard(fresh);
            return HC_NO_MEMORY;
        }
        memcpy(bytes, hc_place_data(region->place), region->size);
        fresh.items[fresh.count] = (saved){.allocation = region->allocation_id,
                                           .serial = region->serial,
                                           .size = region->size,
                                           .bytes = bytes};
    }

    qsort(fresh.items, fresh.count, sizeof(saved), by_identity);
    discard(snapshot->contents);
    snapshot->contents = fresh;
    return HC_OK;
}

static hc_status restore(hc_snapshot *snapshot, const hc_regions *regions) {
    for (size_t i = 0; i < regions->count; i++) {
        const hc_region *region = &regions->items[i];
        saved key = {.allocation = region->allocation_id, .serial = region->serial};
        const saved *found = bsearch(&key, snapshot->contents.items, snapshot->contents.count,
                                     sizeof(saved), by_identity);
        if (found)
            memcpy(hc_place_data(region->place), found->bytes, HC_MIN(found->size, region->size));
    }
    return HC_OK;
}

/* The gate keeps out work that other threads queue meanwhile. */
static hc_status on_still_device(hc_snapshot *snapshot, const hc_thread *thread,
                                 hc_status action(hc_snapshot *, const hc_regions *)) {
    hc_regions regions = {0};
    HC_TRY(hc_capture_refuse_blocking(thread));
    HC_TRY(hc_device_finish(snapshot->device, NULL));

    hc_gate_shut();
    hc_status status = hc_regions_open(snapshot->device, &regions);
    if (status == HC_OK) status = action(snapshot, &regions);
    hc_gate_reopen();
    hc_regions_close(&regions);
    return status;
}

hc_status hc_snapshot_update(hc_snapshot *snapshot, const hc_thread *thread) {
    return on_still_device(snapshot, thread, save);
}

hc_status hc_snapshot_restore(hc_snapshot *snapshot, const hc_thread *thread) {
    return on_still_device(snapshot, thread, restore);
}
