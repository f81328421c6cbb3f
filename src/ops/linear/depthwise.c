/* Convolutions with one window for each channel. Their vectors run across the groups, and taps
 * outside the image are skipped. Filters are packed as [deep][down][across][group]. */
#include <math.h>

#include "ops/linear/phases.h"
#include "ops/simd/simd.h"

/* Long lines are cut, so that threads can share a single one. */
enum { SEGMENT = 256 };
/* So many taps take as long as touching the element does. */
enum { TAPS_PER_PASS = 8 };
enum { ACROSS = HC_MAX_SPATIAL - 1 };

typedef struct job {
    const hc_conv_run *run;
    hc_phase phase;
    int64_t segments; /* in a line */
} job;

static hc_inside taps_inside(const hc_row_axis *axis, int64_t window) {
    return hc_inside_of(axis->start + window * axis->stride, axis->dilation, axis->taps,
                        axis->size);
}

static bool is_inside(const job *j, int64_t tap, const hc_inside inside[HC_MAX_SPATIAL]) {
    const hc_row_axis *axes = &j->phase.left.axes[HC_DEEP];
    for (int d = ACROSS; d >= 0; d--) {
        int64_t along = tap % axes[d].taps;
        if (along < inside[d].first || along >= inside[d].first + inside[d].count) return false;
        tap /= axes[d].taps;
    }
    return true;
}

/* Padding is zeros, and zero times an infinite weight is NaN. Every activation passes that on. */
static void add_padding_terms(const job *j, const hc_depthwise_line *line, const float *filters,
                              const hc_inside inside[HC_MAX_SPATIAL]) {
    int64_t taps = hc_left_depth(&j->phase.left);
    for (int64_t tap = 0; tap < taps; tap++) {
        if (is_inside(j, tap, inside)) continue;
        for (int64_t c = 0; c < line->channels; c++) {
            if (isfinite(filters[tap * line->channels + c])) continue;
            for (int64_t i = 0; i < line->pixels; i++)
                line->result[i * line->result_step + c] = NAN;
        }
    }
}

/* How many windows, from this one on, have the same taps inside the image. */
static int64_t count_alike(const hc_row_axis *axis, int64_t window, hc_inside inside) {
    if (inside.count < axis->taps) return 1;
    int64_t last_tap = axis->start + window * axis->stride + (axis->taps - 1) * axis->dilation;
    return axis->taps ? (axis->size - 1 - last_tap) / axis->stride + 1 : axis->count;
}

static void filter_segment(const job *j, hc_depthwise_line *line, const hc_row_block *windows) {
    const hc_conv_run *run = j->run;
    const hc_row_axis *axes = j->phase.left.axes, *across = &axes[HC_ACROSS];
    const float *filters = (const float *)run->filters + j->phase.taps_before * line->channels;
    bool pads_matter = run->conv->kind == HC_FORWARD && !isfinite(run->filter_magnitude);

    hc_inside inside[HC_MAX_SPATIAL];
    int64_t source_at = windows->first[HC_IMAGE] * axes[HC_IMAGE].pitch, weights_at = 0;
    int64_t result_at =
        j->phase.result_offset + windows->first[HC_IMAGE] * axes[HC_IMAGE].result_pitch;
    for (int d = 0; d < ACROSS; d++) {
        const hc_row_axis *axis = &axes[HC_DEEP + d];
        int64_t window = windows->first[HC_DEEP + d];
        inside[d] = taps_inside(axis, window);
        line->taps[d] = inside[d].count;
        source_at += (axis->start + window * axis->stride) * axis->pitch;
        source_at += inside[d].first * line->source_pitch[d];
        weights_at += inside[d].first * line->weight_pitch[d];
        result_at += window * axis->result_pitch;
    }

    int64_t end = windows->first[HC_ACROSS] + windows->count;
    for (int64_t window = windows->first[HC_ACROSS]; window < end; window += line->pixels) {
        hc_inside taps = taps_inside(across, window);
        inside[ACROSS] = taps;
        int64_t place = across->start + window * across->stride + taps.first * across->dilation;
        int64_t at = result_at + window * across->result_pitch;

        line->pixels = HC_MIN(count_alike(across, window, taps), end - window);
        line->taps[ACROSS] = taps.count;
        line->source =
            hc_advance(run->source, (source_at + place * across->pitch) * (int64_t)sizeof(float));
        line->weights = filters + weights_at + taps.first * line->channels;
        line->result = (float *)run->result + at;
        if (run->epilogue.addend) line->epilogue.addend = (const float *)run->epilogue.addend + at;

        hc_simd_get()->filter_depthwise(line);
        if (pads_matter) add_padding_terms(j, line, filters, inside);
    }
}

static void filter_segments(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    const hc_left *left = &j->phase.left;
    const hc_row_axis *across = &left->axes[HC_ACROSS];
    hc_depthwise_line line = {.channels = j->run->conv->groups,
                              .source_step = across->stride * across->pitch,
                              .result_step = across->result_pitch,
                              .epilogue = j->run->epilogue};
    for (int64_t d = ACROSS, pitch = line.channels; d >= 0; d--) {
        const hc_row_axis *axis = &left->axes[HC_DEEP + d];
        line.source_pitch[d] = axis->dilation * axis->pitch;
        line.weight_pitch[d] = pitch;
        pitch *= axis->taps;
    }

    for (int64_t item = begin; item < end; item++) {
        int64_t line_start = item / j->segments * across->count;
        int64_t first = item % j->segments * SEGMENT;
        int64_t count = HC_MIN(SEGMENT, across->count - first);
        hc_row_block windows = hc_row_block_at(left, line_start + first, count);
        filter_segment(j, &line, &windows);
    }
}

void hc_depthwise_run(const hc_conv_run *run) {
    for (int64_t i = 0, count = hc_phase_count(run->conv); i < count; i++) {
        job j = {.run = run, .phase = hc_phase_at(run->conv, i)};
        hc_left_simplify(&j.phase.left);
        int64_t width = j.phase.left.axes[HC_ACROSS].count;
        j.segments = hc_divide_up(width, SEGMENT);

        int64_t lines = hc_left_rows(&j.phase.left) / width;
        int64_t passes = 1 + hc_left_depth(&j.phase.left) / TAPS_PER_PASS;
        int64_t segment_cost = passes * HC_MIN(width, SEGMENT) * run->conv->groups;
        hc_parallel_for(lines * j.segments, segment_cost, filter_segments, &j);
    }
}
