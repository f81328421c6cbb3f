/* The values that pass from stage to stage. */
#include "graph/exec/staged.h"
#include "memory/heap.h"

void hc_live_clear(hc_live_list *list) {
    for (size_t i = 0; i < list->places.count; i++) hc_place_close(&list->places.items[i]);
    hc_free(list->tensors.items);
    hc_free(list->places.items);
    *list = (hc_live_list){0};
}

hc_status hc_live_append(hc_live_list *list, hc_tensor tensor, hc_place place) {
    tensor.data = hc_place_data(place);
    HC_TRY(HC_PUSH(&list->tensors, tensor));
    return HC_PUSH(&list->places, hc_place_copy(place, 0));
}

hc_status hc_live_copy(hc_live_list *list, const hc_live_list *from, size_t first, size_t count) {
    for (size_t i = first; i < first + count; i++)
        HC_TRY(hc_live_append(list, from->tensors.items[i], from->places.items[i]));
    return HC_OK;
}

hc_status hc_live_allocate(const hc_runner *r, hc_live_list *list, hc_tensor tensor) {
    hc_place place;
    HC_TRY(hc_shape_check((size_t)tensor.rank, tensor.dims));
    HC_TRY(hc_heap_alloc_place(r->run->device, hc_dense_bytes(&tensor), &place));
    hc_status status = hc_live_append(list, tensor, place);
    hc_place_close(&place);
    return status;
}
