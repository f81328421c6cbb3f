#include "api/mdl/dataset.h"

#include <assert.h>
#include <string.h>

#include "api/data_buffer.h"
#include "api/tensor_desc.h"

static void destroy_dataset(void *self) {
    hc_dataset *set = self;
    HC_FOREACH (entry, &set->entries)
        if (entry->description) hc_handle_close(HC_HANDLE_TENSOR_DESC, entry->description);
    hc_free(set->entries.items);
    hc_release(set->results);
    hc_free(set);
}

aclmdlDataset *aclmdlCreateDataset(void) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_create(&call, HC_HANDLE_DATASET,
                            hc_object_create(sizeof(hc_dataset), destroy_dataset));
}

aclError aclmdlDestroyDataset(const aclmdlDataset *dataset) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_DATASET, dataset);
}

aclError aclmdlAddDatasetBuffer(aclmdlDataset *dataset, aclDataBuffer *dataBuffer) {
    hc_call call = hc_call_begin(__func__);
    hc_dataset *set = hc_arg(&call, HC_HANDLE_DATASET, dataset);
    hc_arg(&call, HC_HANDLE_DATA_BUFFER, dataBuffer);

    hc_dataset_entry entry = {.buffer = dataBuffer, .shape = HC_ABSENT, .format = ACL_FORMAT_ND};
    return HC_FINISH(&call, HC_PUSH(&set->entries, entry));
}

size_t aclmdlGetDatasetNumBuffers(const aclmdlDataset *dataset) {
    hc_call call = hc_call_begin(__func__);
    const hc_dataset *set = hc_arg(&call, HC_HANDLE_DATASET, dataset);
    size_t count = set ? set->entries.count : 0;
    hc_call_end(&call);
    return count;
}

static hc_dataset *arg_dataset_with(hc_call *call, const aclmdlDataset *dataset, size_t index) {
    hc_dataset *set = hc_arg(call, HC_HANDLE_DATASET, dataset);
    HC_EXPECT(call, index < set->entries.count, "there is no buffer %zu: the dataset has %zu",
              index, set->entries.count);
    return set;
}

aclDataBuffer *aclmdlGetDatasetBuffer(const aclmdlDataset *dataset, size_t index) {
    hc_call call = hc_call_begin(__func__);
    const hc_dataset *set = arg_dataset_with(&call, dataset, index);
    aclDataBuffer *buffer = NULL;
    HC_FINISH_SETTING(&call, buffer, set->entries.items[index].buffer);
    return buffer;
}

aclError aclmdlSetDatasetTensorDesc(aclmdlDataset *dataset, aclTensorDesc *tensorDesc,
                                    size_t index) {
    hc_call call = hc_call_begin(__func__);
    hc_dataset *set = arg_dataset_with(&call, dataset, index);
    const hc_tensor_desc *d = hc_arg(&call, HC_HANDLE_TENSOR_DESC, tensorDesc);
    HC_EXPECT(&call, d->origin.rank <= HC_MAX_RANK,
              "the shape has %zu dimensions, and the limit is %d", d->origin.rank, HC_MAX_RANK);
    if (!hc_call_ok(&call)) return hc_call_end(&call);

    /* A shape with no type would count as absent. */
    hc_dtype dtype = d->type == ACL_DT_UNDEFINED ? ACL_FLOAT : d->type;
    hc_dataset_entry *entry = &set->entries.items[index];
    entry->shape = hc_dense(dtype, (int)d->origin.rank, d->origin.dims);
    entry->format = d->format;
    entry->type = d->type;
    entry->is_newer_than_results = true;
    return hc_call_end(&call);
}

/* Brings the entry's description up to date, and makes one if the last has been destroyed. */
static hc_status describe(hc_dataset_entry *entry, const hc_tensor *shape) {
    HC_REQUIRE(hc_present(shape), HC_INVALID,
               "the buffer has no description: none was set, and no execution has given one");

    hc_tensor_desc *d = hc_handle_pin(HC_HANDLE_TENSOR_DESC, entry->description);
    if (!d) {
        d = hc_object_create(sizeof *d, hc_tensor_desc_destroy);
        if (!d) return HC_NO_MEMORY;
        HC_TRY(hc_handle_open(HC_HANDLE_TENSOR_DESC, d, &entry->description));
        hc_handle_pin(HC_HANDLE_TENSOR_DESC, entry->description);
    }

    d->type = shape->dtype;
    d->format = entry->format;
    d->origin.rank = (size_t)shape->rank;
    memcpy(d->origin.dims, shape->dims, sizeof shape->dims);
    hc_handle_unpin(entry->description);
    return HC_OK;
}

static const hc_tensor *shape_of(const hc_dataset *set, size_t index) {
    const hc_dataset_entry *entry = &set->entries.items[index];
    bool has_result = set->results && index < set->results->count && !entry->is_newer_than_results;
    return has_result ? &set->results->items[index].tensor : &entry->shape;
}

aclTensorDesc *aclmdlGetDatasetTensorDesc(const aclmdlDataset *dataset, size_t index) {
    hc_call call = hc_call_begin(__func__);
    hc_dataset *set = arg_dataset_with(&call, dataset, index);
    aclTensorDesc *description = NULL;
    HC_STEP(&call, describe(&set->entries.items[index], shape_of(set, index)));
    HC_FINISH_SETTING(&call, description, set->entries.items[index].description);
    return description;
}

hc_status hc_dataset_bind(const hc_dataset *set, hc_side side, size_t index,
                          hc_port_buffer *buffer) {
    assert(index < set->entries.count);
    const hc_dataset_entry *entry = &set->entries.items[index];
    const hc_data_buffer *data = hc_handle_pin(HC_HANDLE_DATA_BUFFER, entry->buffer);
    if (!data) return hc_fail_within(HC_BAD_HANDLE, "%s %zu", hc_side_name(side), index);

    *buffer = (hc_port_buffer){.area = {.address = data->address, .size = data->size},
                               .shape = entry->shape,
                               .has_label = hc_present(&entry->shape),
                               .type = entry->type,
                               .format = entry->format};
    hc_handle_unpin(entry->buffer);
    return HC_OK;
}

static void point_buffer_at(aclDataBuffer *handle, hc_area area) {
    hc_data_buffer *data = hc_handle_pin(HC_HANDLE_DATA_BUFFER, handle);
    if (!data) return;

    data->address = area.address;
    data->size = area.size;
    hc_handle_unpin(handle);
}

void hc_dataset_take_results(hc_dataset *set, hc_results *results) {
    assert(results->count == set->entries.count);
    for (size_t i = 0; i < results->count; i++) {
        /* Threads may execute into one dataset, so the flag is written only if it changes. */
        hc_dataset_entry *entry = &set->entries.items[i];
        if (entry->is_newer_than_results) entry->is_newer_than_results = false;

        hc_area allocated = results->items[i].allocated;
        if (allocated.address) point_buffer_at(entry->buffer, allocated);
    }
    hc_release(atomic_exchange(&set->results, results));
}
