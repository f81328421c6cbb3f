#include "memory/physical.h"

#include "base/sync.h"
#include "memory/budget.h"

/* A part of a share's file. One that has the file to itself may be open in other processes. */
typedef struct hc_extent {
    hc_object object;
    hc_share *file;
    size_t offset, size;
    bool is_whole_file;
} hc_extent;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* New extents are appended to this file. Their offsets are never used again, since a hole costs
 * nothing. It has a lock of its own, which is taken last. */
static pthread_mutex_t common_lock = PTHREAD_MUTEX_INITIALIZER;
static hc_share *common_file;

hc_status hc_check_granular(const char *what, size_t value) {
    HC_REQUIRE(value % HC_VIRTUAL_GRANULARITY == 0, HC_BAD_ARGUMENT,
               "the %s, %zu, is not a multiple of the granularity, %zu", what, value,
               HC_VIRTUAL_GRANULARITY);
    return HC_OK;
}

/* ---- Extents ---- */

static void destroy_extent(void *self) {
    hc_extent *extent = self;
    if (extent->file && !extent->is_whole_file)
        hc_share_discard(extent->file, extent->offset, extent->size);

    pthread_mutex_lock(&common_lock);
    hc_release(extent->file);
    if (common_file && hc_is_unique(common_file)) {
        hc_release(common_file);
        common_file = NULL;
    }
    pthread_mutex_unlock(&common_lock);
    hc_free(extent);
}

static hc_extent *create_extent(size_t size, bool is_whole_file) {
    hc_extent *extent = hc_object_create(sizeof *extent, destroy_extent);
    if (!extent) return NULL;
    extent->size = size;
    extent->is_whole_file = is_whole_file;
    return extent;
}

/* At the limit on a file's size, a new file takes over. */
static hc_status append_locked(hc_extent *extent) {
    if (!common_file || hc_share_grow(common_file, extent->size) != HC_OK) {
        hc_share *fresh;
        HC_TRY(hc_share_create(HC_SHARE_PHYSICAL, extent->size, &fresh));
        hc_release(common_file);
        common_file = fresh;
    }
    extent->file = hc_retain(common_file);
    extent->offset = common_file->size - extent->size;
    return HC_OK;
}

/* ---- Pieces ---- */

static void destroy_physical(void *self) {
    hc_physical *physical = self;
    if (!physical->imported) hc_budget_refund(physical->device, physical->size);
    hc_release(physical->extent);
    hc_free(physical->views.items);
    hc_free(physical);
}

/* Takes over the extent, if there is one, and passes on a failure to make it. */
static hc_status wrap(hc_status status, hc_extent *extent, int device, hc_physical **physical) {
    if (status == HC_OK) *physical = hc_object_create(sizeof **physical, destroy_physical);
    if (status != HC_OK || !*physical) {
        hc_release(extent);
        return status == HC_OK ? HC_NO_MEMORY : status;
    }

    (*physical)->device = device;
    (*physical)->size = extent->size;
    (*physical)->imported = extent->is_whole_file;
    (*physical)->extent = extent;
    return HC_OK;
}

hc_status hc_physical_create(int device, size_t size, hc_physical **physical) {
    HC_TRY(hc_check_granular("size", size));
    HC_TRY(hc_budget_charge(device, size));

    hc_extent *extent = create_extent(size, false);
    hc_status status = extent ? HC_LOCKED(&common_lock, append_locked(extent)) : HC_NO_MEMORY;
    status = wrap(status, extent, device, physical);
    if (status != HC_OK) hc_budget_refund(device, size);
    return status;
}

hc_status hc_physical_import(int device, uint64_t share_id, hc_physical **physical) {
    hc_extent *extent = create_extent(0, true);
    if (!extent) return HC_NO_MEMORY;

    hc_share *share;
    hc_status status = hc_share_open(HC_SHARE_PHYSICAL, share_id, &share);
    if (status == HC_OK) {
        extent->file = share;
        extent->size = share->size;
    }
    return wrap(status, extent, device, physical);
}

/* ---- Views ---- */

static hc_status show(const hc_extent *extent, hc_physical_view view) {
    return hc_share_map(extent->file, extent->offset + view.offset, view.size, &view.start);
}

static hc_status map_locked(hc_physical *physical, hc_physical_view view) {
    HC_TRY(HC_RESERVE(&physical->views, physical->views.count + 1));
    HC_TRY(show(physical->extent, view));
    physical->views.items[physical->views.count++] = view;
    return HC_OK;
}

hc_status hc_physical_map(hc_physical *physical, hc_physical_view view) {
    return HC_LOCKED(&lock, map_locked(physical, view));
}

void *hc_physical_leave(hc_physical *physical, const char *start) {
    pthread_mutex_lock(&lock);
    hc_physical_view *view = physical->views.items;
    while (view->start != start) view++;
    *view = physical->views.items[--physical->views.count];
    hc_extent *extent = hc_retain(physical->extent);
    pthread_mutex_unlock(&lock);
    return extent;
}

/* After a failure, every view shows the old extent again. */
static hc_status move_into(hc_physical *physical, hc_extent *fresh) {
    const hc_extent *old = physical->extent;
    hc_share *share;
    HC_TRY(hc_share_create(HC_SHARE_PHYSICAL, physical->size, &share));
    fresh->file = share;
    HC_TRY(hc_share_copy(share, old->file, old->offset));

    for (size_t i = 0; i < physical->views.count; i++) {
        hc_status status = show(fresh, physical->views.items[i]);
        if (status == HC_OK) continue;
        while (i-- > 0) show(old, physical->views.items[i]);
        return status;
    }
    return HC_OK;
}

static hc_status share_locked(hc_physical *physical, hc_share **share) {
    if (!physical->extent->is_whole_file) {
        hc_extent *fresh = create_extent(physical->size, true);
        hc_status status = fresh ? move_into(physical, fresh) : HC_NO_MEMORY;
        hc_release(status == HC_OK ? physical->extent : fresh);
        HC_TRY(status);
        physical->extent = fresh;
    }
    *share = physical->extent->file;
    return HC_OK;
}

hc_status hc_physical_share(hc_physical *physical, hc_share **share) {
    return HC_LOCKED(&lock, share_locked(physical, share));
}
