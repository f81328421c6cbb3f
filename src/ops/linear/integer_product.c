/* A block of rows meets each panel of weights in turn, to its whole depth, and its sums are
 * finished while they are in the first-level cache. */
#include <assert.h>
#include <string.h>

#include "ops/linear/integer.h"
#include "ops/linear/phases.h"
#include "ops/simd/simd.h"

enum { WORD = sizeof(int32_t) };
/* Rows are finished a strip at a time. A block's rows stay in the second-level cache. */
enum { STRIP_ROWS = 48, MOST_BLOCK_ROWS = 6 * STRIP_ROWS, BLOCK_BYTES = 256 << 10 };
/* If the weights are this small, they stay in the cache however short the blocks are. */
enum { SMALL_WEIGHT_BYTES = 128 << 10, SMALL_BLOCK_RESULTS = 24 << 10 };
enum { MOST_TILE_COLUMNS = 64 };

typedef struct thread_scratch {
    int32_t sums[STRIP_ROWS * MOST_TILE_COLUMNS], row_sums[MOST_BLOCK_ROWS];
    int64_t row_offsets[MOST_BLOCK_ROWS];
} thread_scratch;

static const hc_byte_kernels *kernels(void) {
    return &hc_simd_get()->byte_product;
}

/* ---- Planning ---- */

static int64_t reach_of(const hc_row_axis *axis) {
    return (axis->count - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static bool has_padding(const hc_left *windows) {
    for (const hc_row_axis *axis = windows->axes; axis < windows->axes + HC_ROW_AXES; axis++)
        if (axis->start < 0 || reach_of(axis) > axis->size) return true;
    return false;
}

/* Gives the number of levels in the copy. */
static int64_t lay_out_copy(hc_left *windows, int64_t pixel_levels) {
    int64_t pitch = pixel_levels;
    for (int d = HC_ACROSS; d >= HC_IMAGE; d--) {
        hc_row_axis *axis = &windows->axes[d];
        axis->start = 0;
        axis->size = reach_of(axis);
        axis->pitch = pitch;
        pitch *= axis->size;
    }
    return pitch;
}

hc_integer_product_plan hc_integer_product_make_plan(hc_kernel *k, const hc_left *windows,
                                                     int64_t groups, int64_t columns) {
    const int64_t levels_in_a_word = kernels()->levels_in_a_word;
    hc_integer_product_plan plan = {.windows = *windows,
                                    .read_windows = *windows,
                                    .level_size = WORD / levels_in_a_word,
                                    .groups = groups,
                                    .columns = columns,
                                    .runs = hc_left_runs(windows)};
    plan.words = hc_divide_up(plan.runs.length, levels_in_a_word);

    /* A run's last word may reach past it, where the weights are zeros. */
    bool reads_past_runs = plan.runs.length % levels_in_a_word != 0;
    plan.reads_copy = plan.level_size > 1 || windows->dtype != ACL_UINT8 || reads_past_runs ||
                      has_padding(windows);
    if (plan.reads_copy) {
        int64_t levels = lay_out_copy(&plan.read_windows, groups * windows->channels);
        plan.copy_at = hc_kernel_scratch(k, (size_t)(levels * plan.level_size + WORD));
    }

    /* So that hc_find_result_offsets gives where each row starts, in bytes. */
    for (int d = 0; d < HC_ROW_AXES; d++) {
        hc_row_axis *axis = &plan.read_windows.axes[d];
        axis->result_pitch = axis->stride * axis->pitch * plan.level_size;
    }
    plan.run_offsets_at = hc_kernel_scratch(k, (size_t)plan.runs.count * sizeof(int64_t));
    plan.scratch = hc_kernel_thread_scratch(k, sizeof(thread_scratch));
    return plan;
}

/* ---- Packing ---- */

static int64_t column_bytes(const hc_integer_product_plan *plan) {
    return plan->runs.count * plan->words * kernels()->levels_in_a_word;
}

static int64_t padded(int64_t columns) {
    return hc_divide_up(columns, kernels()->lanes) * kernels()->lanes;
}

size_t hc_integer_packed_bytes(const hc_integer_product_plan *plan) {
    return (size_t)(plan->groups * padded(plan->columns) * column_bytes(plan));
}

typedef struct panel {
    int64_t group, columns;
    int64_t first_column; /* of all the groups' */
    int64_t offset, bytes;
} panel;

static int64_t panels_in_a_group(const hc_integer_product_plan *plan) {
    return hc_divide_up(plan->columns, kernels()->tile_columns);
}

static panel panel_at(const hc_integer_product_plan *plan, int64_t index) {
    int64_t group = index / panels_in_a_group(plan);
    int64_t column = index % panels_in_a_group(plan) * kernels()->tile_columns;
    int64_t columns = HC_MIN(kernels()->tile_columns, plan->columns - column);
    return (panel){.group = group,
                   .columns = columns,
                   .first_column = group * plan->columns + column,
                   .offset = (group * padded(plan->columns) + column) * column_bytes(plan),
                   .bytes = padded(columns) * column_bytes(plan)};
}

int64_t hc_tap_offset(const hc_tensor *filters, int64_t tap) {
    int64_t offset = 0;
    for (int axis = HC_INNER_AXIS - 1; axis >= HC_FIRST_SPATIAL_AXIS; axis--) {
        offset += tap % filters->dims[axis] * filters->strides[axis];
        tap /= filters->dims[axis];
    }
    return offset;
}

typedef struct packer {
    const hc_integer_product_plan *plan;
    hc_tensor filters;
    int8_t *panels;
    int32_t *weight_sums;
} packer;

/* Some channels of one tap, which start at this depth of the panel and this offset in the filters.
 */
static void pack_channels(const packer *p, panel part, int64_t first, int64_t count, int64_t from,
                          uint32_t *sums) {
    const hc_tensor filters = p->filters; /* a copy, which the stores cannot alias */
    const int64_t in_a_word = kernels()->levels_in_a_word, width = padded(part.columns);
    for (int64_t c = 0; c < part.columns; c++) {
        int8_t *to = p->panels + part.offset + c * in_a_word;
        int64_t at = from + c * filters.strides[HC_OUTER_AXIS];
        uint32_t sum = 0;
        for (int64_t depth = first; depth < first + count; depth++) {
            int64_t in_word = depth & (in_a_word - 1);
            int32_t weight = hc_signed_weight(&filters, at);
            to[(depth - in_word) * width + in_word] = (int8_t)weight;
            sum += (uint32_t)weight;
            at += filters.strides[HC_INNER_AXIS];
        }
        sums[c] += sum;
    }
}

static void pack_panel(const packer *p, panel part) {
    enum { BAND = 64 }; /* of channels, so that what is read and written stays in the cache */
    const hc_tensor *filters = &p->filters;
    const int64_t channels = filters->dims[HC_INNER_AXIS];
    const int64_t taps_in_a_run = p->plan->runs.length / channels;
    const int64_t run_depth = p->plan->words * kernels()->levels_in_a_word;
    uint32_t sums[MOST_TILE_COLUMNS] = {0};
    memset(p->panels + part.offset, 0, (size_t)part.bytes);

    for (int64_t channel = 0; channel < channels; channel += BAND) {
        int64_t start = part.first_column * filters->strides[HC_OUTER_AXIS] +
                        channel * filters->strides[HC_INNER_AXIS];
        for (int64_t tap = 0; tap < taps_in_a_run * p->plan->runs.count; tap++) {
            int64_t depth = tap / taps_in_a_run * run_depth + tap % taps_in_a_run * channels;
            pack_channels(p, part, depth + channel, HC_MIN(BAND, channels - channel),
                          start + hc_tap_offset(filters, tap), sums);
        }
    }
    memcpy(p->weight_sums + part.first_column, sums, (size_t)part.columns * sizeof *sums);
}

static void pack_panels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const packer *p = context;
    for (int64_t i = begin; i < end; i++) pack_panel(p, panel_at(p->plan, i));
}

void hc_integer_pack(const hc_integer_product_plan *plan, const hc_tensor *filters, int8_t *panels,
                     int32_t *weight_sums) {
    packer p = {.plan = plan, .filters = *filters, .panels = panels, .weight_sums = weight_sums};
    hc_parallel_for(plan->groups * panels_in_a_group(plan), panel_at(plan, 0).bytes, pack_panels,
                    &p);
}

/* ---- Running ---- */

typedef struct job {
    const hc_args *args;
    const hc_integer_product_plan *plan;
    const uint8_t *source, *levels; /* the second is what the microkernels read */
    const int8_t *panels;
    const hc_sum_epilogue *epilogue;
    int64_t rows, columns;
    int64_t *run_offsets;
    int64_t block_rows, row_blocks, panel_count;
    int64_t part_panels; /* threads share the panels in parts of this many */
} job;

static void fill_with_zero(const job *j, void *to, int64_t count) {
    uint8_t zero = (uint8_t)j->epilogue->source_zero;
    if (j->plan->level_size == 1)
        memset(to, zero, (size_t)count);
    else
        for (int64_t i = 0; i < count; i++) ((uint16_t *)to)[i] = zero;
}

/* The source's line that one of the copy's has, or NULL if that is all padding. */
static const uint8_t *source_line(const job *j, int64_t line) {
    const uint8_t *start = j->source;
    for (int d = HC_DOWN; d >= HC_IMAGE; d--) {
        const hc_row_axis *axis = &j->plan->windows.axes[d];
        int64_t size = j->plan->read_windows.axes[d].size, place = axis->start + line % size;
        if (place < 0 || place >= axis->size) return NULL;
        start += place * axis->pitch;
        line /= size;
    }
    return start;
}

/* The items are the copy's pixels. */
static void copy_pixels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    const hc_row_axis *across = &j->plan->windows.axes[HC_ACROSS];
    const hc_row_axis *copied = &j->plan->read_windows.axes[HC_ACROSS];
    const int64_t levels = copied->pitch, size = j->plan->level_size, bytes = levels * size;
    const uint8_t flip = hc_flip_to_unsigned(j->plan->windows.dtype);

    for (int64_t pixel = begin, count; pixel < end; pixel += count) {
        int64_t column = pixel % copied->size, place = across->start + column;
        count = HC_MIN(copied->size - column, end - pixel);
        const uint8_t *line = source_line(j, pixel / copied->size);
        hc_inside inside = line ? hc_inside_of(place, 1, count, across->size) : (hc_inside){0};
        int64_t after = inside.first + inside.count;

        uint8_t *to = (uint8_t *)j->levels + pixel * bytes;
        fill_with_zero(j, to, inside.first * levels);
        if (inside.count > 0)
            hc_simd_get()->bytes.copy_levels(to + inside.first * bytes, size,
                                             line + (place + inside.first) * levels,
                                             inside.count * levels, flip);
        fill_with_zero(j, to + after * bytes, (count - after) * levels);
    }
}

static void make_copy(job *j) {
    const hc_row_axis *axes = j->plan->read_windows.axes;
    int64_t pixel_levels = axes[HC_ACROSS].pitch;
    int64_t pixels = axes[HC_IMAGE].size * axes[HC_IMAGE].pitch / pixel_levels;
    j->levels = hc_scratch(j->args, j->plan->copy_at);
    hc_parallel_for(pixels, hc_divide_up(pixel_levels, WORD), copy_pixels, j);
}

static void find_run_offsets(const job *j) {
    const hc_left *windows = &j->plan->read_windows;
    int64_t taps_in_a_run = j->plan->runs.length / windows->channels;
    for (int64_t run = 0; run < j->plan->runs.count; run++) {
        int64_t tap = run * taps_in_a_run, offset = 0;
        for (int d = HC_ACROSS; d > HC_IMAGE; d--) {
            const hc_row_axis *axis = &windows->axes[d];
            offset += tap % axis->taps * axis->dilation * axis->pitch;
            tap /= axis->taps;
        }
        j->run_offsets[run] = offset * j->plan->level_size;
    }
}

/* Some rows, with the memory of the thread that has them. */
typedef struct row_block {
    thread_scratch *scratch;
    int64_t first, count;
    const uint8_t *levels; /* of the group in hand */
} row_block;

static bool has_weight_zeros(const job *j) {
    return j->epilogue->weight_zeros.data || j->epilogue->weight_shift;
}

/* A 16-bit level's upper byte is 0, so the sum of the bytes is that of the levels. */
static void sum_rows(const job *j, const row_block *rows) {
    const hc_runs runs = j->plan->runs;
    const hc_byte_loops *loops = &hc_simd_get()->bytes;
    for (int64_t r = 0; r < rows->count; r++) {
        const uint8_t *row = rows->levels + rows->scratch->row_offsets[r];
        uint32_t sum = (uint32_t)(-runs.count * runs.length * j->epilogue->source_zero);
        for (int64_t run = 0; run < runs.count; run++)
            sum += loops->sum_bytes(row + j->run_offsets[run], runs.length * j->plan->level_size);
        rows->scratch->row_sums[r] = (int32_t)sum;
    }
}

static void multiply_by_panel(const job *j, const row_block *rows, panel part) {
    const hc_simd *simd = hc_simd_get();
    const hc_byte_kernels *k = &simd->byte_product;
    assert(rows->count > 0);
    hc_byte_strip strip = {.left = rows->levels,
                           .run_offsets = j->run_offsets,
                           .runs = j->plan->runs.count,
                           .words = j->plan->words,
                           .columns = part.columns,
                           .panel = j->panels + part.offset,
                           .sums = rows->scratch->sums};

    /* While one panel is multiplied, the next is fetched: memory is otherwise idle. */
    int64_t tiles = hc_divide_up(rows->count, k->tile_rows);
    int64_t step =
        HC_MIN(hc_divide_up(k->tile_columns * k->levels_in_a_word, tiles), HC_CACHE_LINE);
    strip.prefetch_from = (uintptr_t)(strip.panel + part.bytes);
    strip.prefetch_step = (uintptr_t)step;

    const hc_sum_epilogue *e = j->epilogue;
    const int64_t result_size = e->levels && !e->addend ? 1 : WORD;
    const void *needed = e->addend ? e->addend : e->result;
    strip.needed_pitch = (uintptr_t)(e->result_pitch * result_size);
    strip.needed_bytes = (uintptr_t)(part.columns * result_size);

    int64_t strips = hc_divide_up(rows->count, STRIP_ROWS);
    int64_t strip_tiles = strips == 1 ? tiles : hc_divide_up(tiles, strips);
    for (int64_t done = 0; done < rows->count; done += strip.rows) {
        int64_t offset = (rows->first + done) * e->result_pitch + part.first_column;
        strip.rows = HC_MIN(strip_tiles * k->tile_rows, rows->count - done);
        strip.row_offsets = rows->scratch->row_offsets + done;
        strip.needed = (uintptr_t)hc_advance(needed, offset * result_size);
        k->multiply_strip(&strip);
        strip.prefetch_from += (uintptr_t)(step * strip_tiles * strip.runs * strip.words);

        hc_sum_block block = {.sums = strip.sums,
                              .rows = strip.rows,
                              .columns = part.columns,
                              .sum_pitch = k->tile_columns,
                              .first_column = part.first_column,
                              .result_offset = offset};
        if (has_weight_zeros(j)) block.row_sums = rows->scratch->row_sums + done;
        simd->bytes.finish_sums(e, &block);
    }
}

/* An item is one panel of one block. They are numbered by part, then by block, then by panel. */
static void multiply_items(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const hc_left *windows = &j->plan->read_windows;
    row_block rows = {.scratch = hc_scratch_of(j->args, j->plan->scratch, thread), .first = -1};

    for (int64_t item = begin; item < end; item++) {
        int64_t outer = item / j->part_panels, first = outer % j->row_blocks * j->block_rows;
        int64_t index = outer / j->row_blocks * j->part_panels + item % j->part_panels;
        if (index >= j->panel_count) continue; /* the last part may be short */

        if (first != rows.first) {
            rows.first = first;
            rows.count = HC_MIN(j->block_rows, j->rows - first);
            rows.levels = NULL;
            hc_row_block block = hc_row_block_at(windows, first, rows.count);
            hc_find_result_offsets(windows, &block, rows.scratch->row_offsets);
        }

        panel part = panel_at(j->plan, index);
        const uint8_t *levels = j->levels + part.group * windows->channels * j->plan->level_size;
        if (levels != rows.levels) {
            rows.levels = levels;
            if (has_weight_zeros(j)) sum_rows(j, &rows);
        }
        multiply_by_panel(j, &rows, part);
    }
}

/* Threads share out the larger factor, so that each reads only its own part of that. */
static void divide(job *j, int64_t threads) {
    const hc_integer_product_plan *plan = j->plan;
    int64_t rows = j->rows, tile_rows = kernels()->tile_rows;
    int64_t most_rows = BLOCK_BYTES / (plan->runs.length * plan->level_size);
    if (hc_integer_packed_bytes(plan) <= SMALL_WEIGHT_BYTES)
        most_rows = HC_MIN(most_rows, SMALL_BLOCK_RESULTS / j->columns);
    most_rows = HC_MIN(HC_MAX(most_rows / STRIP_ROWS, 1) * STRIP_ROWS, MOST_BLOCK_ROWS);

    j->panel_count = plan->groups * panels_in_a_group(plan);
    bool by_columns = rows < j->columns && j->panel_count >= threads;
    j->part_panels = hc_divide_up(j->panel_count, by_columns ? threads : 1);

    int64_t row_parts = by_columns ? 1 : threads;
    int64_t blocks = hc_divide_up(hc_divide_up(rows, most_rows), row_parts) * row_parts;
    j->block_rows = hc_divide_up(hc_divide_up(rows, blocks), tile_rows) * tile_rows;
    j->row_blocks = hc_divide_up(rows, j->block_rows);
}

void hc_integer_multiply(const hc_args *args, const hc_integer_product_plan *plan,
                         const void *source, const int8_t *panels,
                         const hc_sum_epilogue *epilogue) {
    /* In the time that it takes to touch one element. */
    enum { PRODUCTS_PER_ELEMENT = 32 };
    job j = {.args = args,
             .plan = plan,
             .source = source,
             .levels = source,
             .panels = panels,
             .epilogue = epilogue,
             .rows = hc_left_rows(&plan->windows),
             .columns = plan->groups * plan->columns,
             .run_offsets = hc_scratch(args, plan->run_offsets_at)};
    if (plan->reads_copy) make_copy(&j);
    find_run_offsets(&j);

    double weights = (double)hc_integer_packed_bytes(plan), rows = (double)j.rows;
    double work = weights / WORD + rows * ((double)j.columns + weights / PRODUCTS_PER_ELEMENT);
    int64_t cost = (int64_t)HC_MIN(work, (double)HC_MAX_ELEMENTS);
    divide(&j, hc_parallel_threads(cost, 1));

    int64_t items = hc_divide_up(j.panel_count, j.part_panels) * j.part_panels * j.row_blocks;
    hc_parallel_for(items, hc_divide_up(cost, items), multiply_items, &j);
}
