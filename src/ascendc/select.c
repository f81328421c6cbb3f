/* Vector calls that compare, and that choose elements. Bits are packed, with the low bit first. */
#include <string.h>

#include "ascendc/map.h"

enum { BLOCK = HC_ASC_BLOCK_BYTES };

/* Of a repeat's bits. A count may end within one. */
static size_t bytes_of_bits(const hc_lanes *lanes, int64_t repeat) {
    size_t size = (size_t)lanes->width / 8;
    while (size > 0 && hc_lanes_at(lanes, repeat) >> (size - 1) * 8 == 0) size--;
    return size;
}

void hc_asc_compare(const char *call, int32_t function, hc_asc_lanes given, const hc_asc_tensor *to,
                    hc_asc_operand a, hc_asc_operand b) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    hc_lanes lanes = hc_lanes_resolve(core, given, (hc_asc_operand[]){a, b}, 2);
    hc_local_require_aligned(core, to, BLOCK);

    hc_repeat left, right;
    const hc_elements inputs[] = {{left.bytes, a.dtype, 1}, {right.bytes, b.dtype, 1}};
    for (int64_t repeat = 0; repeat < lanes.repeats; repeat++) {
        uint8_t holds[HC_MOST_LANES];
        hc_repeat_load(core, &lanes, repeat, a, &left);
        hc_repeat_load(core, &lanes, repeat, b, &right);
        HC_CORE_REQUIRE(core, hc_elements_map(function, holds, ACL_BOOL, inputs, 2, lanes.width),
                        "does not take %s", hc_dtype_name(a.dtype));

        hc_mask bits = 0;
        for (int lane = 0; lane < lanes.width; lane++) bits |= (hc_mask)holds[lane] << lane;
        bits &= hc_lanes_at(&lanes, repeat);
        size_t size = lanes.is_dense ? bytes_of_bits(&lanes, repeat) : (size_t)lanes.width / 8;
        memcpy(hc_local_write(core, to, repeat * lanes.width / 8, size), &bits, size);
    }
}

void hc_asc_select(hc_asc_lanes given, hc_asc_operand to, const hc_asc_tensor *bits,
                   bool reuses_bits, hc_asc_operand yes, hc_asc_operand no) {
    hc_core *core = HC_CORE_BEGIN("Select", HC_PIPE_V);
    hc_lanes lanes = hc_lanes_resolve(core, given, (hc_asc_operand[]){to, yes, no}, 3);
    hc_local_require_aligned(core, bits, BLOCK);
    size_t size = hc_dtype_size(to.dtype);

    hc_repeat result, other;
    for (int64_t repeat = 0; repeat < lanes.repeats; repeat++) {
        const char *choices = hc_local_read(core, bits, reuses_bits ? 0 : repeat * lanes.width / 8,
                                            bytes_of_bits(&lanes, repeat));
        hc_repeat_load(core, &lanes, repeat, yes, &result);
        hc_repeat_load(core, &lanes, repeat, no, &other);
        for (int lane = 0; lane < lanes.width; lane++) {
            if (!hc_mask_has(hc_lanes_at(&lanes, repeat), lane)) continue;
            if (!((uint8_t)choices[lane / 8] >> lane % 8 & 1)) {
                memcpy(result.bytes + lane * size, other.bytes + lane * size, size);
                result.tags[lane] = other.tags[lane];
            }
            if (!result.tags[lane]) result.tags[lane] = hc_tag_get(core, choices + lane / 8, 1);
        }
        hc_repeat_store(core, &lanes, repeat, to, &result);
    }
}

void hc_asc_gather(hc_asc_lanes given, hc_asc_operand to, const hc_asc_tensor *from,
                   const hc_asc_tensor *offsets, uint32_t base) {
    hc_core *core = HC_CORE_BEGIN("Gather", HC_PIPE_V);
    hc_lanes lanes = hc_lanes_resolve(core, given, &to, 1);
    hc_local_require_aligned(core, offsets, BLOCK);
    size_t size = hc_dtype_size(to.dtype);

    hc_repeat result;
    for (int64_t repeat = 0; repeat < lanes.repeats; repeat++) {
        for (int lane = 0; lane < lanes.width; lane++) {
            if (!hc_mask_has(hc_lanes_at(&lanes, repeat), lane)) continue;
            uint32_t offset;
            int64_t index = repeat * lanes.width + lane;
            memcpy(&offset, hc_local_read(core, offsets, index * 4, sizeof offset), sizeof offset);

            hc_asc_tensor element = *from;
            element.bufferAddr = (uint32_t)(from->bufferAddr + base + offset);
            hc_local_require_aligned(core, &element, size);
            const char *bytes = hc_local_read(core, &element, 0, size);
            memcpy(result.bytes + lane * size, bytes, size);
            result.tags[lane] = hc_tag_get(core, bytes, size);
        }
        hc_repeat_store(core, &lanes, repeat, to, &result);
    }
}

void hc_asc_transpose_blocks(const hc_asc_tensor *const to[16], const hc_asc_tensor *const from[16],
                             hc_asc_rows repeats) {
    enum { ROWS = 16 };
    hc_core *core = HC_CORE_BEGIN("TransDataTo5HD", HC_PIPE_V);
    size_t size = (size_t)repeats.length, width = BLOCK / size;

    hc_repeat flipped;
    hc_tag tags[ROWS * ROWS];
    for (int64_t repeat = 0; repeat < repeats.count; repeat++) {
        for (size_t row = 0; row < ROWS; row++) {
            hc_local_require_aligned(core, from[row], BLOCK);
            const char *block = hc_local_read(core, from[row], repeat * repeats.from_pitch, BLOCK);
            for (size_t column = 0; column < width; column++) {
                memcpy(flipped.bytes + (column * ROWS + row) * size, block + column * size, size);
                tags[column * ROWS + row] = hc_tag_get(core, block + column * size, size);
            }
        }

        for (size_t row = 0; row < ROWS; row++) {
            hc_local_require_aligned(core, to[row], BLOCK);
            char *block = hc_local_write(core, to[row], repeat * repeats.to_pitch, BLOCK);
            memcpy(block, flipped.bytes + row * BLOCK, BLOCK);
            for (size_t i = 0; i < width; i++)
                hc_tag_set(core, block + i * size, size, tags[row * width + i]);
        }
    }
}

static bool is_chosen(hc_core *core, hc_asc_operand pattern, int64_t repeat, int64_t index) {
    enum { EVEN = 1, ODD, FIRST_OF_FOUR, ALL = 7 };
    if (pattern.tensor) {
        int64_t offset = repeat * pattern.repeat_stride * BLOCK + index / 8;
        return (uint8_t)*hc_local_read(core, pattern.tensor, offset, 1) >> index % 8 & 1;
    }

    int64_t number = (int64_t)pattern.scalar;
    HC_CORE_REQUIRE(core, number >= EVEN && number <= ALL,
                    "names pattern %d, and they are from 1 to 7", (int)number);
    if (number <= ODD) return index % 2 == number - EVEN;
    return number == ALL || index % 4 == number - FIRST_OF_FOUR;
}

uint64_t hc_asc_compress(const hc_asc_tensor *to, hc_asc_operand from, hc_asc_operand pattern,
                         uint32_t length, uint32_t repeats) {
    hc_core *core = HC_CORE_BEGIN("GatherMask", HC_PIPE_V);
    int64_t size = (int64_t)hc_dtype_size(from.dtype), kept = 0;
    hc_local_require_aligned(core, to, BLOCK);
    hc_local_require_aligned(core, from.tensor, BLOCK);
    hc_local_require_aligned(core, pattern.tensor, BLOCK);
    core->usage.operations[HC_PIPE_V] += (uint64_t)length * repeats;

    for (int64_t repeat = 0; repeat < repeats; repeat++) {
        for (int64_t index = 0; index < length; index++) {
            if (!is_chosen(core, pattern, repeat, index)) continue;
            int64_t block = repeat * from.repeat_stride + index * size / BLOCK * from.block_stride;
            hc_local_move(core, to, kept++ * size, from.tensor,
                          block * BLOCK + index * size % BLOCK, (size_t)size);
        }
    }
    return (uint64_t)kept;
}
