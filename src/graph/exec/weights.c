#include "graph/exec/weights.h"

#include <xxhash.h>

#include "memory/heap.h"

static int by_content(const hc_weight *a, const hc_weight *b) {
    if (a->digest != b->digest) return a->digest < b->digest ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

RB_GENERATE_INTERNAL(hc_weights, hc_weight, link, by_content, __attribute__((unused)) static)

hc_status hc_upload_to(const hc_upload *upload, const hc_bytes *file, void *target) {
    const hc_tensor *source = &upload->constant->tensor;
    if (upload->packer) HC_TRY(hc_kernel_pack(upload->packer, target));
    hc_bytes_consume(file, source->data, hc_dense_bytes(source), upload->packer ? NULL : target);
    return HC_OK;
}

static uint64_t digest_of(const hc_upload *upload) {
    const hc_tensor *whole = &upload->constant->tensor;
    uint64_t digest = upload->constant->digest;
    if (!digest) digest = XXH3_64bits(whole->data, hc_dense_bytes(whole));
    if (!upload->packer) return digest;

    /* All of one size, so that there is no padding to hash. */
    const hc_packing *packing = &upload->packer->packing;
    const hc_tensor *view = &upload->packer->operands[packing->input];
    struct {
        int64_t form, dtype, offset, dims[HC_MAX_RANK], strides[HC_MAX_RANK];
    } packed = {.form = (int64_t)packing->form,
                .dtype = view->dtype,
                .offset = (char *)view->data - (char *)whole->data};
    for (int d = 0; d < view->rank; d++) {
        packed.dims[d] = view->dims[d];
        packed.strides[d] = view->strides[d];
    }
    return XXH3_64bits_withSeed(&packed, sizeof packed, digest);
}

static void destroy_weight(void *self) {
    hc_place_close(&((hc_weight *)self)->place);
    hc_free(self);
}

static hc_status add_weight(hc_weight_store *store, const hc_upload *upload, const hc_bytes *file,
                            uint64_t digest, hc_weight **result) {
    hc_weight *weight = hc_object_create(sizeof *weight, destroy_weight);
    if (!weight) return HC_NO_MEMORY;
    weight->digest = digest;
    weight->size = upload->size;

    hc_status status = hc_heap_alloc_place(store->device, weight->size, &weight->place);
    if (status == HC_OK) status = hc_upload_to(upload, file, hc_place_data(weight->place));
    if (status != HC_OK) {
        hc_release(weight);
        return status;
    }

    RB_INSERT(hc_weights, &store->weights, weight);
    *result = weight;
    return HC_OK;
}

hc_status hc_weight_store_get(hc_weight_store *store, const hc_upload *upload, const hc_bytes *file,
                              hc_weight **result) {
    hc_weight wanted = {.digest = digest_of(upload), .size = upload->size};
    hc_weight *weight = RB_FIND(hc_weights, &store->weights, &wanted);
    if (weight) {
        const hc_tensor *source = &upload->constant->tensor;
        hc_bytes_consume(file, source->data, hc_dense_bytes(source), NULL);
    } else {
        HC_TRY(add_weight(store, upload, file, wanted.digest, &weight));
    }

    *result = hc_retain(weight);
    return HC_OK;
}

static hc_status adopt_constant(hc_weight_store *store, hc_graph *graph, hc_graph_value *value,
                                const hc_bytes *file) {
    size_t size = hc_dense_bytes(&value->tensor);
    if (size < HC_SHARED_WEIGHT_SIZE) {
        void *copy = hc_arena_alloc(&graph->arena, size, 1);
        if (!copy) return HC_NO_MEMORY;
        hc_bytes_consume(file, value->tensor.data, size, copy);
        value->tensor.data = copy;
        return HC_OK;
    }

    hc_weight *weight;
    hc_upload upload = {.size = size, .constant = value};
    HC_TRY(hc_weight_store_get(store, &upload, file, &weight));
    value->tensor.data = hc_place_data(weight->place);
    value->digest = weight->digest;

    hc_status status = hc_graph_keep(graph, weight);
    hc_release(weight);
    return status;
}

void hc_claim_constants(const hc_graph *graph, const hc_bytes *file) {
    for (size_t i = 0; i < graph->values.count; i++) {
        const hc_tensor *t = &graph->values.items[i]->tensor;
        if (t->data) hc_bytes_claim(file, t->data, hc_dense_bytes(t));
    }
    for (size_t n = 0; n < graph->nodes.count; n++)
        for (int i = 0; i < HC_MAX_BODIES && graph->nodes.items[n]->bodies[i]; i++)
            hc_claim_constants(graph->nodes.items[n]->bodies[i], file);
}

hc_status hc_weight_store_adopt(hc_weight_store *store, hc_graph *graph, const hc_bytes *file) {
    for (size_t i = 0; i < graph->values.count; i++)
        if (hc_is_constant(graph->values.items[i]))
            HC_TRY(adopt_constant(store, graph, graph->values.items[i], file));
    for (size_t n = 0; n < graph->nodes.count; n++)
        for (int i = 0; i < HC_MAX_BODIES && graph->nodes.items[n]->bodies[i]; i++)
            HC_TRY(hc_weight_store_adopt(store, graph->nodes.items[n]->bodies[i], file));
    return HC_OK;
}

void hc_weight_store_sweep(hc_weight_store *store) {
    hc_weight *weight, *next;
    RB_FOREACH_SAFE (weight, hc_weights, &store->weights, next)
        if (hc_is_unique(weight)) hc_release(RB_REMOVE(hc_weights, &store->weights, weight));
}

void hc_weight_store_clear(hc_weight_store *store) {
    while (!RB_EMPTY(&store->weights))
        hc_release(RB_REMOVE(hc_weights, &store->weights, RB_ROOT(&store->weights)));
}
