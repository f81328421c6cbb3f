#include "ops/linear/depthwise.h"

#include <string.h>

#include "ops/linear/phases.h"

/* A table of this many pixels stays in the first-level cache. */
enum { TABLE_PIXELS = 1024 };
/* So many taps take as long as touching the element does. */
enum { TAPS_PER_PASS = 8 };

/* From one window's pixels in a row of the table to the next's. Windows share them if they can. */
static int64_t table_step(const hc_row_axis *across) {
    return across->dilation == 1 && across->stride < across->taps ? across->stride : across->taps;
}

/* The microkernels read on to the end of a tile. */
static int64_t table_width(int64_t windows, int64_t step, int64_t taps) {
    return (windows + HC_DEPTHWISE_TILE - 2) * step + taps;
}

static int64_t table_rows(const hc_left *windows) {
    return windows->axes[HC_DEEP].taps * windows->axes[HC_DOWN].taps;
}

hc_depthwise_plan hc_depthwise_make_plan(hc_kernel *k, const hc_left *windows, int64_t channels,
                                         int64_t longest_segment) {
    int64_t taps = table_rows(windows) * windows->axes[HC_ACROSS].taps;
    int64_t length = HC_MIN(longest_segment, TABLE_PIXELS / table_rows(windows));
    length = HC_MAX(length / HC_DEPTHWISE_TILE, 1) * HC_DEPTHWISE_TILE;

    size_t table_bytes = (size_t)table_width(length, taps, taps) * sizeof(void *);
    hc_depthwise_plan plan = {.channels = channels, .segment_length = length};
    plan.tables = hc_kernel_thread_scratch(k, table_bytes);
    plan.pixel_bytes = (size_t)channels * hc_dtype_size(windows->dtype);
    plan.padding_at = hc_kernel_scratch(k, plan.pixel_bytes);
    return plan;
}

/* Lists `count` pixels of an image's line, which is NULL if it is outside the image. The first is
 * at `place`, and the others follow `distance` apart. */
static void list_pixels(const hc_depthwise_job *job, const void **pixels, int64_t count,
                        const void *line, int64_t place, int64_t distance) {
    const hc_row_axis *across = &job->windows.axes[HC_ACROSS];
    const void *padding = job->skips_padding ? NULL : hc_scratch(job->args, job->plan->padding_at);
    hc_inside inside = line ? hc_inside_of(place, distance, count, across->size) : (hc_inside){0};
    int64_t pitch = across->pitch * (int64_t)hc_dtype_size(job->windows.dtype);
    int64_t end = inside.first + inside.count, step = distance * pitch;
    const void *pixel = hc_advance(line, place * pitch + inside.first * step);

    for (int64_t i = 0; i < inside.first; i++) pixels[i] = padding;
    hc_list_addresses(pixels + inside.first, inside.count, pixel, step);
    for (int64_t i = end; i < count; i++) pixels[i] = padding;
}

/* The image's line that a row of the table reads, or NULL. */
static const void *line_of(const hc_depthwise_job *job, const hc_row_block *segment,
                           const int64_t taps[HC_ACROSS]) {
    int64_t offset = 0;
    for (int d = 0; d < HC_ACROSS; d++) {
        const hc_row_axis *axis = &job->windows.axes[d];
        int64_t place = axis->start + segment->first[d] * axis->stride + taps[d] * axis->dilation;
        if (place < 0 || place >= axis->size) return NULL;
        offset += place * axis->pitch;
    }
    return hc_advance(job->source, offset * (int64_t)hc_dtype_size(job->windows.dtype));
}

static void fill_table(const hc_depthwise_job *job, const hc_row_block *segment,
                       const hc_depthwise_line *line, const void **row) {
    const hc_row_axis *axes = job->windows.axes, *across = &axes[HC_ACROSS];
    int64_t place = across->start + segment->first[HC_ACROSS] * across->stride;
    bool is_one_stretch = across->dilation == 1 && line->step == across->stride;

    int64_t taps[HC_ACROSS] = {0};
    for (taps[HC_DEEP] = 0; taps[HC_DEEP] < axes[HC_DEEP].taps; taps[HC_DEEP]++) {
        for (taps[HC_DOWN] = 0; taps[HC_DOWN] < axes[HC_DOWN].taps; taps[HC_DOWN]++) {
            const void *pixels = line_of(job, segment, taps);
            if (is_one_stretch) list_pixels(job, row, line->row_pitch, pixels, place, 1);
            for (int64_t i = 0; !is_one_stretch && i * line->step < line->row_pitch; i++)
                list_pixels(job, row + i * line->step, line->taps, pixels,
                            place + i * across->stride, across->dilation);
            row += line->row_pitch;
        }
    }
}

static int64_t segments_in_a_line(const hc_depthwise_job *job) {
    return hc_divide_up(job->windows.axes[HC_ACROSS].count, job->plan->segment_length);
}

static void filter_segments(void *context, int64_t begin, int64_t end, int thread) {
    const hc_depthwise_job *job = context;
    const hc_row_axis *across = &job->windows.axes[HC_ACROSS];
    const int64_t segments = segments_in_a_line(job), length = job->plan->segment_length;
    const void **table = hc_scratch_of(job->args, job->plan->tables, thread);
    hc_depthwise_line line = {.pixels = table,
                              .rows = table_rows(&job->windows),
                              .taps = across->taps,
                              .step = table_step(across),
                              .has_gaps = job->skips_padding,
                              .channels = job->plan->channels};

    for (int64_t item = begin; item < end; item++) {
        int64_t first = item % segments * length, result_offset;
        hc_row_block segment =
            hc_row_block_at(&job->windows, item / segments * across->count + first, 1);
        line.windows = HC_MIN(length, across->count - first);
        line.row_pitch = table_width(line.windows, line.step, line.taps);

        fill_table(job, &segment, &line, table);
        hc_find_result_offsets(&job->windows, &segment, &result_offset);
        job->filter(job, &line, result_offset, thread);
    }
}

static int64_t count_segments(const hc_depthwise_job *job) {
    int64_t lines = hc_left_rows(&job->windows) / job->windows.axes[HC_ACROSS].count;
    return lines * segments_in_a_line(job);
}

void hc_depthwise_fill_padding(const hc_args *args, const hc_depthwise_plan *plan, uint8_t byte) {
    memset(hc_scratch(args, plan->padding_at), byte, plan->pixel_bytes);
}

void hc_depthwise_filter(const hc_depthwise_job *job) {
    int64_t length = HC_MIN(job->windows.axes[HC_ACROSS].count, job->plan->segment_length);
    int64_t passes = 1 + hc_left_depth(&job->windows) / TAPS_PER_PASS;
    hc_parallel_for(count_segments(job), passes * length * job->plan->channels, filter_segments,
                    (void *)job);
}

void hc_depthwise_filter_here(const hc_depthwise_job *job, int thread) {
    filter_segments((void *)job, 0, count_segments(job), thread);
}
