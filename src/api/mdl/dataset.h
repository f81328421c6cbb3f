/* The object behind an aclmdlDataset. It owns the descriptions that it gives out, but neither its
 * buffers nor their memory. It has no lock, so a caller must not change it while it is in use.
 * Nothing here blocks. */
#pragma once

#include "api/call.h"
#include "graph/exec/request.h"

typedef struct hc_dataset_entry {
    aclDataBuffer *buffer; /* a handle, which its owner may destroy at any time */
    hc_tensor shape;       /* absent unless a description was set */
    aclFormat format;
    aclDataType type; /* as it was set, which may be undefined */
    bool is_newer_than_results;
    void *description; /* the handle that was last given out, which the dataset owns */
} hc_dataset_entry;

typedef struct hc_dataset {
    hc_object object;
    HC_VECTOR(hc_dataset_entry) entries;
    hc_results *_Atomic results; /* of the last execution that it was the output of */
} hc_dataset;

/* The entry must exist. Gives HC_BAD_HANDLE if its buffer has been destroyed. */
hc_status hc_dataset_bind(const hc_dataset *set, hc_side side, size_t index,
                          hc_port_buffer *buffer);
/* Takes over the results, and points buffers that were NULL at the memory that they were given. */
void hc_dataset_take_results(hc_dataset *set, hc_results *results);
