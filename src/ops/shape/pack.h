/* How ONNX's Pack and Unpack group their codes. */
#pragma once

#include "ops/attrs.h"

typedef struct hc_code_groups {
    int64_t radix, size; /* each code is below the radix */
    int bits;            /* that a group takes */
} hc_code_groups;

hc_status hc_code_groups_read(hc_attrs attrs, hc_code_groups *groups);
