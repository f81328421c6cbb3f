/* A vector call works in repeats. Each covers 256 bytes of its widest operand, as eight blocks, and
 * a mask says which of those elements, its lanes, take part. */
#pragma once

#include "ascendc/local.h"
#include "ops/simd/simd.h"

enum { HC_MOST_LANES = 128 };

typedef unsigned __int128 hc_mask;

typedef struct hc_lanes {
    int width; /* the lanes of a repeat */
    int64_t repeats;
    hc_mask mask, last_mask; /* the second is the last repeat's */
    bool is_dense;           /* the operands' strides do not apply */
} hc_lanes;

/* One operand's part of one repeat. Lanes that are off hold zero. */
typedef struct hc_repeat {
    _Alignas(64) char bytes[HC_MOST_LANES * sizeof(double)];
    hc_tag tags[HC_MOST_LANES];
} hc_repeat;

static inline hc_mask hc_mask_leading(int64_t count) {
    return count >= HC_MOST_LANES ? ~(hc_mask)0 : ((hc_mask)1 << count) - 1;
}

static inline bool hc_mask_has(hc_mask mask, int lane) {
    return mask >> lane & 1;
}

static inline hc_mask hc_lanes_at(const hc_lanes *lanes, int64_t repeat) {
    return repeat == lanes->repeats - 1 ? lanes->last_mask : lanes->mask;
}

static inline int hc_operand_bits(hc_asc_operand operand) {
    return hc_traits(operand.dtype)->bits;
}

/* It also checks that the operands are aligned, and counts the call's operations. */
hc_lanes hc_lanes_resolve(hc_core *core, hc_asc_lanes given, const hc_asc_operand *operands,
                          int count);
/* The number of elements if the operand's have no gaps, and otherwise -1. */
int64_t hc_lanes_contiguous(const hc_lanes *lanes, hc_asc_operand operand);

void hc_repeat_load(hc_core *core, const hc_lanes *lanes, int64_t repeat, hc_asc_operand from,
                    hc_repeat *to);
void hc_repeat_store(hc_core *core, const hc_lanes *lanes, int64_t repeat, hc_asc_operand to,
                     const hc_repeat *from);
