/* Weights that several plans of one model share. They are matched by content, so it does not matter
 * whether they come from the file or from folding. The owner does the locking. */
#pragma once

#include "base/file.h"
#include "graph/graph.h"

/* A smaller constant is not worth an allocation of its own. */
enum { HC_SHARED_WEIGHT_SIZE = 16 << 10 };

typedef struct hc_weight {
    hc_object object;
    uint64_t digest; /* of the source and of the form that it is packed in */
    size_t size;
    hc_place place;
    RB_ENTRY(hc_weight) link;
} hc_weight;

typedef struct hc_weight_store {
    int device;
    RB_HEAD(hc_weights, hc_weight) weights;
} hc_weight_store;

/* What must be put in device memory: a constant as it is, or what a kernel packs from it. */
typedef struct hc_upload {
    size_t offset, size;
    const hc_graph_value *constant;
    const hc_kernel *packer;
} hc_upload;

/* `file` is NULL, or the bytes that the constant may lie in. There the caller has claimed it, and
 * the claim is consumed. So a packer may read no other constant. */
hc_status hc_upload_to(const hc_upload *upload, const hc_bytes *file, void *target);

/* Gives a reference, and uploads only if the store has no such weight. */
hc_status hc_weight_store_get(hc_weight_store *store, const hc_upload *upload, const hc_bytes *file,
                              hc_weight **weight);
/* Claims the constants of a graph and its bodies. */
void hc_claim_constants(const hc_graph *graph, const hc_bytes *file);
/* Then moves them out of the file, into memory that the graph keeps. */
hc_status hc_weight_store_adopt(hc_weight_store *store, hc_graph *graph, const hc_bytes *file);
/* Drops the weights that nothing else refers to. */
void hc_weight_store_sweep(hc_weight_store *store);
void hc_weight_store_clear(hc_weight_store *store);
