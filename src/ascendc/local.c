#include "ascendc/local.h"

#include <string.h>

#include "ascendc/order.h"

enum { BLOCK = HC_ASC_BLOCK_BYTES, LOCAL_BYTES = 962 << 10, PREPARED_AT_ONCE = 2048 };
enum { POISON = 0xcd, NEVER_WRITTEN = 1, FIRST_ORIGIN };

/* One pipe's last read or write of one block. */
typedef struct cell {
    uint32_t epoch, bytes; /* the second has a bit for each */
    uint16_t site;
} cell;

struct hc_local_shadow {
    hc_tag tags[LOCAL_BYTES];
    cell cells[2][HC_PIPES][LOCAL_BYTES / BLOCK]; /* reads, and then writes */
    /* The vector pipe's read before its last, which a call that works in place may race with. */
    cell displaced[LOCAL_BYTES / BLOCK];
};

static const char *const memory_names[] = {"UB", "L1", "L0A", "L0B", "L0C", "the bias table"};

size_t hc_local_size(void) {
    return LOCAL_BYTES;
}

size_t hc_local_shadow_size(void) {
    return sizeof(struct hc_local_shadow);
}

static size_t start_of(hc_asc_memory memory) {
    size_t start = 0;
    for (hc_asc_memory earlier = 0; earlier < memory; earlier++)
        start += hc_asc_memory_size(earlier);
    assert(start + hc_asc_memory_size(memory) <= LOCAL_BYTES);
    return start;
}

/* Wipes what an earlier block left, only as far as this one reaches. */
static void prepare(hc_core *core, hc_asc_memory memory, size_t end) {
    size_t from = core->reached[memory], start = start_of(memory) + from;
    size_t size = hc_round_up(end, PREPARED_AT_ONCE) - from;
    core->reached[memory] += (uint32_t)size;
    memset(core->memory + start, POISON, size);
    if (!core->grid->is_checked) return;

    memset(core->shadow->tags + start, NEVER_WRITTEN, size);
    memset(core->shadow->displaced + start / BLOCK, 0, size / BLOCK * sizeof(cell));
    for (int writes = 0; writes < 2; writes++)
        for (int pipe = 0; pipe < HC_PIPES; pipe++)
            memset(core->shadow->cells[writes][pipe] + start / BLOCK, 0,
                   size / BLOCK * sizeof(cell));
}

char *hc_local_reach(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, size_t size) {
    hc_asc_memory memory = tensor->memory;
    HC_CORE_REQUIRE(core, memory < HC_GM, "needs a local tensor");
    uint64_t low = tensor->bufferAddr + (uint64_t)offset, limit = hc_asc_memory_size(memory);
    if (low > limit || size > limit - low)
        hc_core_stop(core, HC_OUT_OF_BOUNDS,
                     "reaches %zu bytes at offset %lld of %s on pipe %s, and %s has %llu bytes",
                     size, (long long)low, memory_names[memory], hc_pipe_name(core->pipe),
                     memory_names[memory], (unsigned long long)limit);

    if (low + size > core->reached[memory]) prepare(core, memory, low + size);
    if (memory == HC_UB) core->usage.ub_bytes = HC_MAX(core->usage.ub_bytes, low + size);
    return core->memory + start_of(memory) + low;
}

void hc_local_require_aligned(hc_core *core, const hc_asc_tensor *tensor, size_t alignment) {
    if (!tensor || tensor->memory >= HC_GM || tensor->bufferAddr % alignment == 0) return;
    hc_core_stop(core, HC_MISALIGNED,
                 "has an operand at byte %llu of %s on pipe %s, which is not a multiple of %zu",
                 (unsigned long long)tensor->bufferAddr, memory_names[tensor->memory],
                 hc_pipe_name(core->pipe), alignment);
}

/* ---- For the checker ---- */

static void check_buffer(hc_core *core, const hc_asc_tensor *tensor, size_t low, size_t high) {
    if (tensor->buffer == 0 || tensor->buffer > core->buffers.count) return;
    const hc_buffer *buffer = &core->buffers.items[tensor->buffer - 1];
    if (buffer->state == HC_BUFFER_FREE || buffer->whole.lease != tensor->lease)
        hc_core_raise(core, HC_FREED_TENSOR, (hc_earlier){buffer->freed_at, "it was freed"},
                      "uses a tensor on pipe %s after its FreeTensor", hc_pipe_name(core->pipe));

    size_t start = buffer->whole.bufferAddr, size = buffer->whole.dataLen;
    if (low < start || high > start + size)
        hc_core_raise(core, HC_OUT_OF_BOUNDS,
                      (hc_earlier){buffer->created_at, "the buffer was made"},
                      "reaches %zu bytes at offset %td of a buffer of %zu bytes, on pipe %s",
                      high - low, (ptrdiff_t)(low - start), size, hc_pipe_name(core->pipe));
}

/* The bytes of a block that lie in [low, high). */
static uint32_t bytes_within(size_t block, size_t low, size_t high) {
    uint32_t bytes = UINT32_MAX;
    if (low > block * BLOCK) bytes <<= low % BLOCK;
    if (high < (block + 1) * BLOCK) bytes &= UINT32_MAX >> (BLOCK - high % BLOCK);
    return bytes;
}

typedef struct local_access {
    hc_asc_memory memory;
    size_t low, high; /* in all the memories together */
    bool writes;
} local_access;

static void check_against(hc_core *core, local_access now, hc_asc_pipe pipe, bool wrote,
                          const cell *cells) {
    uint32_t known = core->clocks[core->pipe].of[pipe];
    if (core->last_use[wrote][pipe] <= known) return;

    for (size_t block = now.low / BLOCK; block * BLOCK < now.high; block++) {
        const cell *c = &cells[block];
        if (c->epoch <= known || !hc_order_may_overlap(core, pipe, c->epoch)) continue;
        uint32_t shared = c->bytes & bytes_within(block, now.low, now.high);
        if (!shared) continue;

        hc_call_use earlier = {.epoch = c->epoch, .site = c->site, .pipe = pipe, .writes = wrote};
        size_t byte = block * BLOCK + (size_t)__builtin_ctz(shared) - start_of(now.memory);
        hc_order_judge(core, now.writes, earlier, memory_names[now.memory], byte);
        return;
    }
}

static void check_in_place(hc_core *core, local_access now) {
    struct hc_local_shadow *shadow = core->shadow;
    if (now.writes) {
        check_against(core, now, HC_PIPE_V, false, shadow->displaced);
        return;
    }

    const cell *reads = shadow->cells[false][HC_PIPE_V];
    for (size_t block = now.low / BLOCK; block * BLOCK < now.high; block++)
        if (reads[block].epoch != core->epochs[HC_PIPE_V]) shadow->displaced[block] = reads[block];
}

static void remember(hc_core *core, local_access now) {
    cell *cells = core->shadow->cells[now.writes][core->pipe];
    cell fresh = {.epoch = core->epochs[core->pipe], .bytes = UINT32_MAX, .site = core->site};
    core->last_use[now.writes][core->pipe] = fresh.epoch;

    size_t first = now.low / BLOCK, last = (now.high - 1) / BLOCK;
    for (size_t block = first + 1; block < last; block++) cells[block] = fresh;
    for (size_t block = first; block <= last; block += HC_MAX(last - first, 1)) {
        fresh.bytes = bytes_within(block, now.low, now.high);
        if (cells[block].epoch == fresh.epoch) fresh.bytes |= cells[block].bytes;
        cells[block] = fresh;
    }
}

static char *use(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, size_t size,
                 bool writes) {
    if (size == 0) return core->memory;
    char *bytes = hc_local_reach(core, tensor, offset, size);
    if (!core->grid->is_checked) return bytes;

    size_t low = (size_t)(bytes - core->memory), start = start_of(tensor->memory);
    local_access now = {.memory = tensor->memory, .low = low, .high = low + size, .writes = writes};
    check_buffer(core, tensor, now.low - start, now.high - start);
    for (hc_asc_pipe pipe = 0; pipe < HC_PIPE_ALL; pipe++) {
        check_against(core, now, pipe, true, core->shadow->cells[true][pipe]);
        if (writes) check_against(core, now, pipe, false, core->shadow->cells[false][pipe]);
    }
    if (core->pipe == HC_PIPE_V && !core->grid->plan->kernel.auto_sync) check_in_place(core, now);
    remember(core, now);
    return bytes;
}

/* A copy's bytes are counted once, at its global end. */
static void count_bytes(hc_core *core, size_t size) {
    if (core->pipe != HC_PIPE_MTE2 && core->pipe != HC_PIPE_MTE3 && core->pipe != HC_PIPE_FIX)
        core->usage.bytes[core->pipe] += size;
}

const char *hc_local_read(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, size_t size) {
    count_bytes(core, size);
    return use(core, tensor, offset, size, false);
}

char *hc_local_write(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, size_t size) {
    count_bytes(core, size);
    char *bytes = use(core, tensor, offset, size, true);
    hc_tag_set(core, bytes, size, 0);
    return bytes;
}

void hc_local_move(hc_core *core, const hc_asc_tensor *to, int64_t to_offset,
                   const hc_asc_tensor *from, int64_t from_offset, size_t size) {
    const char *source = hc_local_read(core, from, from_offset, size);
    char *target = use(core, to, to_offset, size, true);
    count_bytes(core, size);
    memmove(target, source, size);
    if (core->grid->is_checked)
        memmove(core->shadow->tags + (target - core->memory),
                core->shadow->tags + (source - core->memory), size);
}

/* ---- Tags ---- */

static hc_tag tag_for_current_call(hc_core *core) {
    hc_grid *grid = core->grid;
    for (int tag = FIRST_ORIGIN; tag < FIRST_ORIGIN + grid->origin_count; tag++)
        if (grid->origins[tag] == core->site) return (hc_tag)tag;

    int tag = FIRST_ORIGIN + grid->origin_count;
    if (tag == HC_ORIGIN_LIMIT) return NEVER_WRITTEN;
    grid->origin_count++;
    grid->origins[tag] = core->site;
    return (hc_tag)tag;
}

static hc_tag first_tag(const hc_core *core, const char *bytes, size_t size) {
    if (!core->grid->is_checked || size == 0) return 0;
    const hc_tag *tags = core->shadow->tags + (bytes - core->memory);
    bool are_all_equal = memcmp(tags, tags + 1, size - 1) == 0;
    while (!are_all_equal && !*tags) tags++;
    return *tags;
}

hc_tag hc_tag_get(hc_core *core, const char *bytes, size_t size) {
    hc_tag tag = first_tag(core, bytes, size);
    return tag == NEVER_WRITTEN ? tag_for_current_call(core) : tag;
}

void hc_tag_set(hc_core *core, const char *bytes, size_t size, hc_tag tag) {
    if (core->grid->is_checked) memset(core->shadow->tags + (bytes - core->memory), tag, size);
}

void hc_tag_check(hc_core *core, const char *bytes, size_t size) {
    hc_tag tag = first_tag(core, bytes, size);
    if (tag == NEVER_WRITTEN)
        hc_core_raise(core, HC_UNWRITTEN, HC_NO_EARLIER,
                      "reads local memory that nothing has written, on pipe %s",
                      hc_pipe_name(core->pipe));
    else if (tag)
        hc_core_raise(core, HC_UNWRITTEN,
                      (hc_earlier){core->grid->origins[tag], "that memory was read"},
                      "reads a result, on pipe %s, that came from local memory that nothing had "
                      "written",
                      hc_pipe_name(core->pipe));
}
