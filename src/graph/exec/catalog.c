#include "graph/exec/catalog.h"

/* What one load call made. */
typedef struct entry {
    uint32_t id;
    bool bundle;
    size_t count;
    RB_ENTRY(entry) link;
    hc_model *models[];
} entry;

static uint32_t first_model_id(const entry *e) {
    return e->bundle ? e->id + 1 : e->id;
}

static uint32_t last_id_of(const entry *e) {
    return e->id + (e->bundle ? (uint32_t)e->count : 0);
}

/* Entries whose ids overlap count as equal, so a bundle is found by any of its models. */
static int by_id(const entry *a, const entry *b) {
    if (last_id_of(a) < b->id) return -1;
    return last_id_of(b) < a->id ? 1 : 0;
}

RB_HEAD(catalog, entry);
RB_GENERATE_INTERNAL(catalog, entry, link, by_id, __attribute__((unused)) static)

static struct catalog catalog = RB_INITIALIZER(&catalog);
static hc_spinlock lock;
static uint32_t last_id;

static void free_entry(entry *e) {
    for (size_t i = 0; i < e->count; i++) hc_release(e->models[i]);
    hc_free(e);
}

static hc_status load_models(entry *e, hc_om *om, const hc_context *context,
                             const hc_model_memory *memory) {
    for (; e->count < om->model_count; e->count++)
        HC_TRY(hc_model_create(om, e->count, context, &e->models[e->count]));
    for (size_t i = 0; i < e->count; i++) HC_TRY(hc_model_load(e->models[i], om, i, memory));
    return HC_OK;
}

static hc_status load(hc_om *om, const hc_context *context, const hc_model_memory *memory,
                      bool bundle, uint32_t *id) {
    entry *e = hc_alloc(sizeof *e + om->model_count * sizeof(hc_model *));
    if (!e) return HC_NO_MEMORY;
    e->bundle = bundle;

    hc_status status = load_models(e, om, context, memory);
    if (status != HC_OK) {
        free_entry(e);
        return status;
    }

    hc_spin_lock(&lock);
    *id = e->id = last_id + 1;
    last_id = last_id_of(e);
    for (size_t i = 0; i < e->count; i++)
        hc_inspection_set_model_id(e->models[i]->inspection, first_model_id(e) + (uint32_t)i);
    RB_INSERT(catalog, &catalog, e);
    hc_spin_unlock(&lock);
    return HC_OK;
}

hc_status hc_om_require_single(const hc_om *om) {
    HC_REQUIRE(!om->bundle && om->model_count == 1, HC_BAD_BUFFER,
               "this is a bundle of %zu models; load it with aclmdlBundleLoadFromFile or "
               "aclmdlBundleLoadFromMem",
               om->model_count);
    return HC_OK;
}

hc_status hc_catalog_load_model(hc_om *om, const hc_context *context, const hc_model_memory *memory,
                                uint32_t *id) {
    HC_TRY(hc_om_require_single(om));
    return load(om, context, memory, false, id);
}

hc_status hc_catalog_load_bundle(hc_om *om, const hc_context *context, uint32_t *id) {
    return load(om, context, NULL, true, id);
}

static hc_status find_locked(uint32_t id, bool bundle, entry **found) {
    entry *e = RB_FIND(catalog, &catalog, &((entry){.id = id}));
    bool names_bundle = e && e->bundle && e->id == id;
    if (bundle)
        HC_REQUIRE(names_bundle, HC_NO_SUCH_BUNDLE, "no bundle is loaded with the id %u", id);
    else
        HC_REQUIRE(e && !names_bundle, HC_NO_SUCH_MODEL, "no model is loaded with the id %u", id);

    *found = e;
    return HC_OK;
}

hc_status hc_catalog_find_model(uint32_t id, hc_model **model) {
    entry *e;
    hc_spin_lock(&lock);
    hc_status status = find_locked(id, false, &e);
    if (status == HC_OK) *model = hc_retain(e->models[id - first_model_id(e)]);
    hc_spin_unlock(&lock);
    return status;
}

hc_status hc_catalog_bundle_size(uint32_t id, size_t *count) {
    entry *e;
    hc_spin_lock(&lock);
    hc_status status = find_locked(id, true, &e);
    if (status == HC_OK) *count = e->count;
    hc_spin_unlock(&lock);
    return status;
}

static hc_status unload(uint32_t id, bool bundle) {
    entry *e;
    hc_spin_lock(&lock);
    hc_status status = find_locked(id, bundle, &e);
    if (status == HC_OK && e->bundle != bundle)
        status = hc_fail(HC_INVALID,
                         "model %u is part of bundle %u, which aclmdlBundleUnload unloads whole",
                         id, e->id);
    if (status == HC_OK) RB_REMOVE(catalog, &catalog, e);
    hc_spin_unlock(&lock);

    if (status == HC_OK) free_entry(e);
    return status;
}

hc_status hc_catalog_unload_model(uint32_t id) {
    return unload(id, false);
}

hc_status hc_catalog_unload_bundle(uint32_t id) {
    return unload(id, true);
}
