/* Copies between memories, and a kernel's reads and writes of single values. */
#include <string.h>

#include "ascendc/global.h"
#include "ascendc/local.h"
#include "ascendc/order.h"

enum { BLOCK = HC_ASC_BLOCK_BYTES };

/* ---- Scalars ---- */

void hc_asc_get(const char *call, const hc_asc_tensor *from, int64_t offset, void *to,
                size_t size) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_S);
    if (from->memory == HC_GM) {
        memcpy(to, hc_global_use(core, from, offset, size, HC_GLOBAL_READ), size);
        return;
    }
    const char *bytes = hc_local_read(core, from, offset, size);
    hc_tag_check(core, bytes, size);
    memcpy(to, bytes, size);
}

void hc_asc_set(const hc_asc_tensor *to, int64_t offset, const void *from, size_t size) {
    hc_core *core = HC_CORE_BEGIN("SetValue", HC_PIPE_S);
    char *bytes = to->memory == HC_GM ? hc_global_use(core, to, offset, size, HC_GLOBAL_WRITE)
                                      : hc_local_write(core, to, offset, size);
    memcpy(bytes, from, size);
}

void hc_asc_read_tiling(void *to, const void *tiling, size_t offset, size_t size) {
    hc_core *core = HC_CORE_BEGIN("GET_TILING_DATA", HC_PIPE_S);
    hc_asc_tensor from = {.bufferAddr = (uintptr_t)tiling, .origin = (uintptr_t)tiling};
    size_t extent = hc_global_extent(core, from.bufferAddr);
    size_t present = extent ? HC_MIN(size, extent - HC_MIN(extent, offset)) : size;
    memset(to, 0, size);
    memcpy(to, hc_global_use(core, &from, (int64_t)offset, present, HC_GLOBAL_EITHER), present);
}

/* It counts as a read, and as defining the bytes, so that neither use is reported falsely. */
void *hc_asc_element(const hc_asc_tensor *tensor, int64_t offset, size_t size) {
    hc_core *core = HC_CORE_BEGIN("operator()", HC_PIPE_S);
    if (tensor->memory == HC_GM) return hc_global_use(core, tensor, offset, size, HC_GLOBAL_EITHER);
    const char *bytes = hc_local_read(core, tensor, offset, size);
    hc_tag_set(core, bytes, size, 0);
    return (char *)bytes;
}

void *hc_asc_expose(const hc_asc_tensor *tensor) {
    hc_core *core = HC_CORE_BEGIN("GetPhyAddr", HC_PIPE_S);
    uint64_t limit = hc_asc_memory_size(tensor->memory);
    size_t size = HC_MIN(tensor->dataLen, limit - HC_MIN(limit, tensor->bufferAddr));
    char *bytes = hc_local_reach(core, tensor, 0, size);
    hc_tag_set(core, bytes, size, 0);
    return bytes;
}

/* ---- Copies ---- */

static void repeat_element(char *to, size_t size, const void *element, size_t element_size) {
    size_t done = HC_MIN(size, element_size);
    memmove(to, element, done);
    for (; done < size; done *= 2) memcpy(to + done, to, HC_MIN(done, size - done));
}

static void copy_in(hc_core *core, const hc_asc_tensor *to, int64_t offset, const char *from,
                    size_t length, const hc_asc_padding *padding) {
    size_t left = padding ? (size_t)padding->left : 0, right = padding ? (size_t)padding->right : 0;
    size_t size = hc_round_up(left + length + right, BLOCK), rest = size - left - length;
    char *row = hc_local_write(core, to, offset, size);
    memcpy(row + left, from, length);
    if (!padding) return;

    bool takes_first_element = left == 0 && right == 0;
    const void *element = takes_first_element ? (const void *)row : &padding->value;
    if (takes_first_element || padding->has_value) {
        repeat_element(row, left, element, (size_t)padding->element_size);
        repeat_element(row + left + length, rest, element, (size_t)padding->element_size);
    }
}

static hc_asc_pipe pipe_between(hc_asc_memory to, hc_asc_memory from) {
    if (from == HC_GM) return HC_PIPE_MTE2;
    if (to == HC_UB) return from == HC_L1 ? HC_PIPE_MTE1 : HC_PIPE_V;
    return from == HC_L1 && to != HC_GM ? HC_PIPE_MTE1 : HC_PIPE_MTE3;
}

void hc_asc_copy(const char *call, const hc_asc_tensor *to, const hc_asc_tensor *from,
                 hc_asc_rows rows, const hc_asc_padding *padding) {
    hc_core *core = HC_CORE_BEGIN(call, pipe_between(to->memory, from->memory));
    HC_CORE_REQUIRE(core, to->memory != HC_L0C && from->memory != HC_L0C,
                    "cannot reach L0C on the 910B, where only Mmad and Fixpipe do");
    size_t length = (size_t)rows.length;
    bool lacks_memory = core->state.is_cube && (to->memory == HC_UB || from->memory == HC_UB);
    if (length == 0 || lacks_memory) return;
    hc_local_require_aligned(core, to, BLOCK);
    hc_local_require_aligned(core, from, BLOCK);

    for (int64_t row = 0; row < rows.count; row++) {
        int64_t to_offset = row * rows.to_pitch, from_offset = row * rows.from_pitch;
        if (from->memory == HC_GM) {
            const char *source = hc_global_use(core, from, from_offset, length, HC_GLOBAL_READ);
            copy_in(core, to, to_offset, source, length, padding);
        } else if (to->memory == HC_GM) {
            /* A copy of whole blocks may end in padding. */
            const char *source = hc_local_read(core, from, from_offset, length);
            hc_tag_check(core, source, padding ? length : length - (BLOCK - 1));
            hc_global_write(core, to, to_offset, source, length, core->state.atomic_function,
                            core->state.atomic_dtype);
        } else {
            hc_local_move(core, to, to_offset, from, from_offset, length);
        }
    }
}

void hc_asc_fill_global(const char *call, const hc_asc_tensor *to, uint64_t count,
                        hc_asc_operand value) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_MTE3);
    if (core->state.is_cube) return;
    size_t element_size = hc_dtype_size(value.dtype);
    size_t size = HC_MIN(count, SIZE_MAX / element_size) * element_size;
    repeat_element(hc_global_use(core, to, 0, size, HC_GLOBAL_WRITE), size, &value.scalar,
                   element_size);
    hc_order_all(core);
}
