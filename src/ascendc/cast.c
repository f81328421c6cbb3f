/* Vector calls that make numbers of another type. */
#include <string.h>

#include "ascendc/map.h"
#include "ascendc/number.h"

void hc_asc_cast(const char *call, hc_asc_rounding rounding, hc_asc_lanes given, hc_asc_operand to,
                 hc_asc_operand from) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    const hc_asc_operand operands[] = {to, from};
    bool are_floats = hc_dtype_is_float(to.dtype) && hc_dtype_is_float(from.dtype);
    bool makes_whole = to.dtype == from.dtype && rounding != HC_ASC_ROUND_NONE;
    if (are_floats && !makes_whole && rounding <= HC_ASC_ROUND_TO_EVEN) {
        hc_lanes_map(core, HC_ASC_Move, given, operands, 2);
        return;
    }

    bool dequantizes = from.dtype == ACL_INT32 && to.dtype == ACL_FLOAT16;
    hc_lanes lanes = hc_lanes_resolve(core, given, operands, 2);
    hc_repeat source, result = {0};
    for (int64_t repeat = 0; repeat < lanes.repeats; repeat++) {
        hc_repeat_load(core, &lanes, repeat, from, &source);
        for (int lane = 0; lane < lanes.width; lane++) {
            if (!hc_mask_has(hc_lanes_at(&lanes, repeat), lane)) continue;
            long double value = hc_number_get(source.bytes, lane, from.dtype);
            if (makes_whole) value = hc_number_round(value, rounding);
            if (dequantizes) value *= core->state.dequantize_scale;
            hc_number_put(result.bytes, lane, to.dtype, value, rounding);
        }
        memcpy(result.tags, source.tags, sizeof result.tags);
        hc_repeat_store(core, &lanes, repeat, to, &result);
    }
}

void hc_asc_convert(void *to, int32_t to_dtype, const void *from, int32_t from_dtype,
                    hc_asc_rounding rounding) {
    hc_number_put(to, 0, to_dtype, hc_number_get(from, 0, from_dtype), rounding);
}

void hc_asc_count_up(const char *call, hc_asc_lanes given, hc_asc_operand to, hc_asc_operand first,
                     hc_asc_operand step) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    hc_lanes lanes = hc_lanes_resolve(core, given, &to, 1);
    long double start = hc_number_get(&first.scalar, 0, first.dtype);
    long double increment = hc_number_get(&step.scalar, 0, step.dtype);

    hc_repeat result = {0};
    for (int64_t repeat = 0; repeat < lanes.repeats; repeat++) {
        for (int lane = 0; lane < lanes.width; lane++) {
            long double value = start + increment * (long double)(repeat * lanes.width + lane);
            hc_number_put(result.bytes, lane, to.dtype, value, HC_ASC_ROUND_NONE);
        }
        hc_repeat_store(core, &lanes, repeat, to, &result);
    }
}
