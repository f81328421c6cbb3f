/* Elementwise functions, on the operators' vector loops. */
#pragma once

#include "ascendc/lanes.h"

enum { HC_MOST_OPERANDS = 4 };

/* Contiguous elements or, with a stride of 0, one that stands for all. */
typedef struct hc_elements {
    const void *data;
    hc_dtype dtype;
    int64_t stride;
} hc_elements;

/* The result may be one of the inputs. False if there is no such function for these types. */
bool hc_elements_map(int32_t function, void *result, hc_dtype dtype, const hc_elements *inputs,
                     int input_count, int64_t count);
/* As hc_asc_map. The function Move converts if the types differ. */
void hc_lanes_map(hc_core *core, int32_t function, hc_asc_lanes given,
                  const hc_asc_operand *operands, int count);
