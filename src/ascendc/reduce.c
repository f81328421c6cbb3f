/* Vector calls that sum groups of lanes, or find their extremes. */
#include <math.h>
#include <string.h>

#include "ascendc/lanes.h"
#include "ascendc/number.h"

typedef struct reduction {
    int32_t function;
    hc_asc_extreme_form form;
    hc_asc_operand to;

    bool has_any;
    double value;
    uint32_t index;
    hc_tag tag;
} reduction;

static void include(reduction *r, double value, uint32_t index, hc_tag tag) {
    bool is_better = r->function == HC_ASC_Max ? value > r->value : value < r->value;
    if (r->has_any && r->function == HC_ASC_Add) {
        r->value += value;
    } else if (!r->has_any || is_better || (isnan(value) && !isnan(r->value))) {
        r->value = value;
        r->index = index;
    }
    r->has_any = true;
    if (!r->tag) r->tag = tag;
}

/* Writes the group's result, unless all its lanes were off, and starts the next. */
static void conclude(hc_core *core, reduction *r, int64_t position) {
    if (!r->has_any) return;
    size_t size = hc_dtype_size(r->to.dtype), result_size = 2 * size;
    if (r->form == HC_ONLY_VALUE) result_size = size;
    if (r->form == HC_ONLY_INDEX) result_size = sizeof r->index;

    /* An index is an integer that is stored among the floats. */
    char result[2 * sizeof(double)] = {0};
    int value_at = r->form == HC_VALUE_THEN_INDEX || r->form == HC_ONLY_VALUE ? 0 : 1;
    memcpy(result + (size_t)(1 - value_at) * size, &r->index, HC_MIN(size, sizeof r->index));
    if (r->form != HC_ONLY_INDEX)
        hc_number_put(result, value_at, r->to.dtype, r->value, HC_ASC_ROUND_NONE);

    char *bytes = hc_local_write(core, r->to.tensor, position * (int64_t)result_size, result_size);
    memcpy(bytes, result, result_size);
    hc_tag_set(core, bytes, result_size, r->tag);
    r->has_any = false;
    r->tag = 0;
}

void hc_asc_reduce(const char *call, int32_t function, hc_asc_group group, hc_asc_extreme_form form,
                   hc_asc_lanes given, hc_asc_operand to, hc_asc_operand from) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    hc_lanes lanes = hc_lanes_resolve(core, given, &from, 1);
    HC_CORE_REQUIRE(core, hc_dtype_in(from.dtype, HC_NUMBERS), "does not take %s",
                    hc_dtype_name(from.dtype));
    hc_local_require_aligned(core, to.tensor, hc_dtype_size(to.dtype));

    int length = lanes.width;
    if (group == HC_EACH_PAIR) length = 2;
    if (group == HC_EACH_BLOCK) length = HC_ASC_BLOCK_BYTES / (int)hc_dtype_size(from.dtype);
    int64_t per_repeat = lanes.width / length;

    reduction r = {.function = function, .form = form, .to = to};
    hc_repeat source;
    double values[HC_MOST_LANES];
    for (int64_t repeat = 0; repeat < lanes.repeats; repeat++) {
        hc_repeat_load(core, &lanes, repeat, from, &source);
        hc_simd_get()->load[HC_F64][from.dtype](values, source.bytes, 1, lanes.width);
        int64_t first_index = group == HC_ALL_LANES ? repeat * lanes.width : 0;
        hc_mask mask = hc_lanes_at(&lanes, repeat);

        for (int part = 0; part < per_repeat; part++) {
            for (int lane = part * length; lane < (part + 1) * length; lane++)
                if (hc_mask_has(mask, lane))
                    include(&r, values[lane], (uint32_t)(first_index + lane), source.tags[lane]);
            if (group != HC_ALL_LANES)
                conclude(core, &r, repeat * to.repeat_stride * per_repeat + part);
        }
    }
    conclude(core, &r, 0);
}
