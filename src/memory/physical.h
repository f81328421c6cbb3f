/* Physical memory, which virtual.h maps into reserved addresses. Any thread may call these.
 *
 * Allocators take thousands of small pieces, so a piece has no descriptor of its own until it is
 * exported. Until then it is an extent of a file that many share. */
#pragma once

#include "base/alloc.h"
#include "memory/pages.h"
#include "memory/share.h"

#define HC_VIRTUAL_GRANULARITY HC_HUGE_PAGE

/* Where a part of a piece is mapped. */
typedef struct hc_physical_view {
    char *start;
    size_t offset, size;
} hc_physical_view;

typedef struct hc_physical {
    hc_object object;
    int device;
    size_t size;
    bool imported; /* and so charged to the exporter */
    atomic_bool was_mapped;

    /* Guarded in physical.c. */
    struct hc_extent *extent;
    HC_VECTOR(hc_physical_view) views;
} hc_physical;

/* Both give a reference. */
hc_status hc_physical_create(int device, size_t size, hc_physical **physical);
hc_status hc_physical_import(int device, uint64_t share_id, hc_physical **physical);
/* Moves it to a share of its own, which lasts as long as it does. Nothing may write it meanwhile.
 */
hc_status hc_physical_share(hc_physical *physical, hc_share **share);

hc_status hc_physical_map(hc_physical *physical, hc_physical_view view);
/* Forgets the view, and leaves its pages mapped. They keep their data until the caller releases
 * the object that this gives. */
void *hc_physical_leave(hc_physical *physical, const char *start);

hc_status hc_check_granular(const char *what, size_t value);
