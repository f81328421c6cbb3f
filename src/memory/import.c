#include "memory/import.h"

#include <bsd/sys/queue.h>
#include <pthread.h>

#include "base/alloc.h"
#include "memory/pages.h"
#include "memory/registry.h"
#include "memory/share.h"

typedef struct import {
    hc_allocation allocation;
    uint64_t share_id;
    size_t opens;
    LIST_ENTRY(import) link;
} import;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, import) imports;

static void destroy_import(void *self) {
    hc_allocation *a = self;
    hc_registry_remove(a);
    if (a->data) hc_pages_unmap(a->data, a->size);
    hc_free(a);
}

static import *find(uint64_t id) {
    import *entry;
    LIST_FOREACH (entry, &imports, link)
        if (entry->share_id == id) break;
    return entry;
}

static hc_status create(const hc_share *share, int device, import **result) {
    import *entry = hc_object_create(sizeof *entry, destroy_import);
    if (!entry) return HC_NO_MEMORY;
    hc_allocation *a = &entry->allocation;
    a->kind = HC_MEMORY_IMPORTED;
    a->device = device;
    a->size = share->size;

    hc_status status = hc_share_map(share, 0, a->size, &a->data);
    a->address = a->data;
    if (status == HC_OK) status = hc_registry_add(a);
    if (status != HC_OK) {
        hc_release(entry);
        return status;
    }

    entry->share_id = share->id;
    LIST_INSERT_HEAD(&imports, entry, link);
    *result = entry;
    return HC_OK;
}

hc_status hc_import_open(uint64_t id, int device, void **address) {
    hc_share *share;
    HC_TRY(hc_share_open(HC_SHARE_MEMORY, id, &share));

    pthread_mutex_lock(&lock);
    import *entry = find(id);
    hc_status status = entry ? HC_OK : create(share, device, &entry);
    if (status == HC_OK) {
        entry->opens++;
        *address = entry->allocation.address;
    }
    pthread_mutex_unlock(&lock);

    hc_release(share);
    return status;
}

bool hc_import_close(uint64_t id) {
    hc_allocation *last = NULL;
    pthread_mutex_lock(&lock);
    import *entry = find(id);
    if (entry && --entry->opens == 0) {
        LIST_REMOVE(entry, link);
        hc_registry_retire(entry->allocation.address, HC_MEMORY_IMPORTED, &last);
    }
    pthread_mutex_unlock(&lock);

    hc_release(last);
    return entry != NULL;
}
