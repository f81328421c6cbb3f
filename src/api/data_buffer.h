/* The object behind an aclDataBuffer. */
#pragma once

#include "base/object.h"

typedef struct hc_data_buffer {
    hc_object object;
    void *address;
    size_t size;
} hc_data_buffer;
