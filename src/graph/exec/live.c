#include "graph/exec/live.h"

#include <assert.h>

#include "memory/heap.h"

hc_status hc_live_append(hc_live_list *list, hc_tensor tensor, hc_place place) {
    tensor.data = hc_place_data(place);
    HC_TRY(HC_PUSH(&list->tensors, tensor));
    return HC_PUSH(&list->places, hc_place_copy(place, 0));
}

hc_status hc_live_append_from(hc_live_list *list, const hc_live_list *from, size_t first,
                              size_t count) {
    assert(first + count <= from->places.count);
    for (size_t i = first; i < first + count; i++)
        HC_TRY(hc_live_append(list, from->tensors.items[i], from->places.items[i]));
    return HC_OK;
}

hc_status hc_live_append_new(hc_live_list *list, int device, hc_tensor tensor) {
    hc_place place;
    HC_TRY(hc_shape_check((size_t)tensor.rank, tensor.dims));
    HC_TRY(hc_heap_alloc_place(device, hc_dense_bytes(&tensor), &place));

    hc_status status = hc_live_append(list, tensor, place);
    hc_place_close(&place);
    return status;
}

void hc_live_clear(hc_live_list *list) {
    HC_FOREACH (place, &list->places) hc_place_close(place);
    hc_free(list->tensors.items);
    hc_free(list->places.items);
    *list = (hc_live_list){0};
}
