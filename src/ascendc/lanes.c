#include "ascendc/lanes.h"

#include <string.h>

static int count_lanes(hc_mask mask) {
    return __builtin_popcountll((uint64_t)mask) + __builtin_popcountll((uint64_t)(mask >> 64));
}

static int64_t count_elements(const hc_lanes *lanes) {
    if (lanes->repeats == 0) return 0;
    return (lanes->repeats - 1) * count_lanes(lanes->mask) + count_lanes(lanes->last_mask);
}

static void cover(hc_core *core, hc_lanes *lanes, int32_t count) {
    HC_CORE_REQUIRE(core, count >= 0, "is given a count of %d", count);
    lanes->repeats = hc_divide_up(count, lanes->width);
    lanes->mask = hc_mask_leading(lanes->width);
    lanes->last_mask = hc_mask_leading((count + lanes->width - 1L) % lanes->width + 1);
}

/* A call that is given its mask leaves it in the core's register, and a count resets that. */
static void set_register(hc_asc_state *state, hc_asc_lanes given) {
    hc_mask mask = (hc_mask)given.mask[1] << 64 | given.mask[0];
    if (given.kind == HC_LANES_AS_SET) return;
    if (given.kind == HC_LANES_COUNTED) {
        state->mask_is_count = false;
        mask = hc_mask_leading(HC_MOST_LANES);
    } else if (given.kind == HC_LANES_LEADING && !state->mask_is_count) {
        mask = hc_mask_leading((int64_t)HC_MIN(given.mask[0], HC_MOST_LANES));
    }
    state->mask[0] = (uint64_t)mask;
    state->mask[1] = (uint64_t)(mask >> 64);
}

hc_lanes hc_lanes_resolve(hc_core *core, hc_asc_lanes given, const hc_asc_operand *operands,
                          int count) {
    int widest = 16;
    for (int i = 0; i < count; i++) {
        widest = HC_MAX(widest, hc_operand_bits(operands[i]));
        hc_local_require_aligned(core, operands[i].tensor, HC_ASC_BLOCK_BYTES);
    }

    const hc_asc_state *state = &core->state;
    hc_lanes lanes = {.width = HC_ASC_REPEAT_BYTES * 8 / widest,
                      .is_dense = given.kind == HC_LANES_COUNTED};
    set_register(&core->state, given);
    if (lanes.is_dense) {
        cover(core, &lanes, (int32_t)given.mask[0]);
    } else if (state->mask_is_count) {
        cover(core, &lanes, (int32_t)state->mask[0]);
    } else {
        HC_CORE_REQUIRE(core, given.repeats >= 0, "is given %d repeats", given.repeats);
        lanes.repeats = given.repeats;
        lanes.mask =
            ((hc_mask)state->mask[1] << 64 | state->mask[0]) & hc_mask_leading(lanes.width);
        lanes.last_mask = lanes.mask;
    }

    if (state->is_cube) lanes.repeats = 0; /* it has no vector unit, and skips the call */
    core->usage.operations[core->pipe] += (uint64_t)count_elements(&lanes);
    return lanes;
}

static int64_t repeat_pitch(const hc_lanes *lanes, hc_asc_operand operand) {
    if (lanes->is_dense) return lanes->width * hc_operand_bits(operand) / 8;
    return (int64_t)operand.repeat_stride * HC_ASC_BLOCK_BYTES;
}

int64_t hc_lanes_contiguous(const hc_lanes *lanes, hc_asc_operand operand) {
    int64_t count = count_elements(lanes);
    if (lanes->is_dense || !operand.tensor) return count;

    bool has_leading_lanes = lanes->last_mask == hc_mask_leading(count_lanes(lanes->last_mask));
    bool repeats_adjoin =
        lanes->mask == hc_mask_leading(lanes->width) &&
        repeat_pitch(lanes, operand) * 8 == lanes->width * hc_operand_bits(operand);
    bool has_no_gaps = operand.block_stride == 1 && (lanes->repeats <= 1 || repeats_adjoin);
    return has_leading_lanes && has_no_gaps ? count : -1;
}

/* Lanes that are on, and side by side in memory. */
typedef struct lane_run {
    int first, end;
    int64_t offset;     /* in the tensor */
    size_t start, size; /* in the repeat, in bytes */
} lane_run;

static int count_trailing_zeros(hc_mask mask) {
    if ((uint64_t)mask) return __builtin_ctzll((uint64_t)mask);
    return mask ? 64 + __builtin_ctzll((uint64_t)(mask >> 64)) : HC_MOST_LANES;
}

/* Moves on to the run after this one, if there is any. */
static bool next_run(const hc_lanes *lanes, int64_t repeat, hc_asc_operand operand, lane_run *run) {
    hc_mask left = hc_lanes_at(lanes, repeat) & ~hc_mask_leading(run->end);
    if (!left) return false;
    run->first = count_trailing_zeros(left);
    run->end = count_trailing_zeros(~(left | hc_mask_leading(run->first)));

    int bits = hc_operand_bits(operand), per_block = HC_ASC_BLOCK_BYTES * 8 / bits;
    int block = run->first / per_block;
    int64_t block_stride = lanes->is_dense ? 1 : operand.block_stride;
    if (block_stride != 1) run->end = HC_MIN(run->end, (block + 1) * per_block);

    run->start = (size_t)(run->first * bits / 8);
    run->size = (size_t)hc_divide_up(run->end * bits, 8) - run->start;
    run->offset = repeat * repeat_pitch(lanes, operand) + (int64_t)run->start +
                  block * (block_stride - 1) * HC_ASC_BLOCK_BYTES;
    return true;
}

void hc_repeat_load(hc_core *core, const hc_lanes *lanes, int64_t repeat, hc_asc_operand from,
                    hc_repeat *to) {
    size_t size = hc_dtype_size(from.dtype);
    int bits = hc_operand_bits(from);
    memset(to->tags, 0, sizeof to->tags);
    if (!from.tensor) {
        hc_simd_get()->move[__builtin_ctzl(size)](to->bytes, 1, &from.scalar, 0, lanes->width);
        return;
    }

    memset(to->bytes, 0, HC_ASC_REPEAT_BYTES);
    for (lane_run run = {0}; next_run(lanes, repeat, from, &run);) {
        const char *bytes = hc_local_read(core, from.tensor, run.offset, run.size);
        memcpy(to->bytes + run.start, bytes, run.size);
        if (!hc_tag_get(core, bytes, run.size)) continue;
        for (int lane = run.first; lane < run.end; lane++)
            to->tags[lane] = hc_tag_get(core, bytes + (lane * bits / 8 - (int)run.start), size);
    }
}

void hc_repeat_store(hc_core *core, const hc_lanes *lanes, int64_t repeat, hc_asc_operand to,
                     const hc_repeat *from) {
    size_t size = hc_dtype_size(to.dtype);
    int bits = hc_operand_bits(to);
    for (lane_run run = {0}; next_run(lanes, repeat, to, &run);) {
        char *bytes = hc_local_write(core, to.tensor, run.offset, run.size);
        memcpy(bytes, from->bytes + run.start, run.size);
        for (int lane = run.first; core->grid->is_checked && lane < run.end; lane++)
            if (from->tags[lane])
                hc_tag_set(core, bytes + (lane * bits / 8 - (int)run.start), size,
                           from->tags[lane]);
    }
}
