/* .om files. docs/om-format.md describes the format.
 *
 * Images, opened files and graphs are hc_objects, and the caller gets a reference to each. Only
 * reading a file blocks, and no lock is taken. Opening fails with HC_MODEL_UNREADABLE or
 * HC_MODEL_DAMAGED, and reading a graph with HC_MODEL_NOT_LOADABLE. */
#pragma once

#include "base/file.h"
#include "graph/graph.h"

/* The bytes of a file, in memory. */
typedef struct hc_om_image {
    hc_object object;
    size_t size;
    _Alignas(max_align_t) uint8_t data[];
} hc_om_image;

hc_status hc_om_write(hc_graph *const *graphs, size_t count, bool bundle, hc_om_image **image);

/* A file that has passed its checksum. */
typedef struct hc_om {
    hc_object object;
    hc_bytes *bytes;
    const char *path; /* NULL if it came from no file */
    uint64_t checksum;
    bool bundle;
    size_t model_count;
    hc_arena arena;
    struct Hc__Om__Index *index;
    size_t weights_offset;
    /* For each model: where the weights of those after it begin in the file. */
    size_t *needed_later;
} hc_om;

hc_status hc_om_open_file(const char *path, hc_om **om);
/* The caller keeps the memory alive while the file or a graph from it is. */
hc_status hc_om_open_memory(const void *data, size_t size, hc_om **om);
/* Every node is inferred again, so the graph is valid whatever the file held. It keeps `om`, in
 * whose bytes its constants lie. */
hc_status hc_om_read_graph(hc_om *om, size_t index, hc_graph **graph);
/* A model's source graph (compile.h), which has its own copy of the constants, and does not keep
 * `om`. A file that has none gives the graph that it has. */
hc_status hc_om_read_source(hc_om *om, size_t index, hc_graph **graph);
const char *hc_om_model_name(const hc_om *om, size_t index);
