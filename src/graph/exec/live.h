/* The values that pass from one partition to the next: tensors in device memory, whose places the
 * list holds open. Only one thread uses a list. After a failure it still needs clearing. */
#pragma once

#include "base/alloc.h"
#include "ops/tensor.h"

typedef struct hc_live_list {
    HC_VECTOR(hc_tensor) tensors;
    HC_VECTOR(hc_place) places;
} hc_live_list;

hc_status hc_live_append(hc_live_list *list, hc_tensor tensor, hc_place place);
/* Appends values of another list, which then share their memory. */
hc_status hc_live_append_from(hc_live_list *list, const hc_live_list *from, size_t first,
                              size_t count);
/* Appends a tensor with new memory. */
hc_status hc_live_append_new(hc_live_list *list, int device, hc_tensor tensor);
void hc_live_clear(hc_live_list *list);
