/* From one view to another: scaling, subsampling and colours. */
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/parallel.h"
#include "media/pixels.h"

enum { WEIGHT_BITS = 11, WHOLE_WEIGHT = 1 << WEIGHT_BITS };
enum { NO_CHROMA = 128, OPAQUE = 255 };

/* ---- One component ---- */

/* Along one axis, an output sample blends two input samples. */
typedef struct tap {
    uint32_t first, second;
    uint32_t weight; /* of the second */
} tap;

typedef struct axis {
    uint32_t pixels, factor;
} axis;

static uint32_t samples_of(axis a) {
    return (uint32_t)hc_divide_up(a.pixels, a.factor);
}

/* With no scaling, the mean of the samples that stand for the same pixels. */
static tap covering_tap(axis from, axis to, uint32_t index) {
    assert(to.factor <= 2); /* so there are at most two of them */
    uint32_t first_pixel = index * to.factor;
    uint32_t last_pixel = HC_MIN(first_pixel + to.factor, to.pixels) - 1;
    return (tap){first_pixel / from.factor, last_pixel / from.factor, WHOLE_WEIGHT / 2};
}

/* The positions are OpenCV's. */
static tap scaling_tap(axis from, axis to, uint32_t index, hc_filter filter) {
    uint32_t last = samples_of(from) - 1;
    double scale = 1 / ((double)samples_of(to) / samples_of(from));
    if (filter == HC_NEAREST_PIXEL) {
        uint32_t nearest = HC_MIN((uint32_t)(index * scale), last);
        return (tap){nearest, nearest, 0};
    }

    double position = fmin(fmax((index + 0.5) * scale - 0.5, 0), last);
    uint32_t first = (uint32_t)position;
    return (tap){first, HC_MIN(first + 1, last),
                 (uint32_t)lround((position - first) * WHOLE_WEIGHT)};
}

static tap tap_at(axis from, axis to, uint32_t index, hc_filter filter) {
    return from.pixels == to.pixels ? covering_tap(from, to, index)
                                    : scaling_tap(from, to, index, filter);
}

typedef struct resampling {
    const hc_plane *from, *to;
    axis from_rows, to_rows;
    hc_filter filter;
    uint32_t width;
    const tap *columns; /* in bytes */
} resampling;

static void resample_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const resampling r = *(const resampling *)context;
    size_t step = r.to->step;

    for (uint32_t y = (uint32_t)begin; y < end; y++) {
        tap rows = tap_at(r.from_rows, r.to_rows, y, r.filter);
        const uint8_t *upper = hc_sample(r.from, 0, rows.first),
                      *lower = hc_sample(r.from, 0, rows.second);
        uint8_t *out = hc_sample(r.to, 0, y);

        for (uint32_t x = 0; x < r.width; x++) {
            tap t = r.columns[x];
            uint32_t above =
                upper[t.first] * (WHOLE_WEIGHT - t.weight) + upper[t.second] * t.weight;
            uint32_t below =
                lower[t.first] * (WHOLE_WEIGHT - t.weight) + lower[t.second] * t.weight;
            uint32_t sum = above * (WHOLE_WEIGHT - rows.weight) + below * rows.weight;
            out[x * step] = (uint8_t)((sum + WHOLE_WEIGHT * WHOLE_WEIGHT / 2) >> 2 * WEIGHT_BITS);
        }
    }
}

static hc_status resample(const hc_pixels *from, const hc_pixels *to, int c, hc_filter filter) {
    const hc_plane *source = &from->planes[c], *target = &to->planes[c];
    uint32_t width = hc_plane_width(to, c);
    tap *columns = hc_alloc_array(width, sizeof *columns);
    if (!columns) return HC_NO_MEMORY;

    for (uint32_t x = 0; x < width; x++) {
        columns[x] = tap_at((axis){from->width, source->x_factor},
                            (axis){to->width, target->x_factor}, x, filter);
        columns[x].first *= (uint32_t)source->step;
        columns[x].second *= (uint32_t)source->step;
    }

    resampling r = {.from = source,
                    .to = target,
                    .from_rows = {from->height, source->y_factor},
                    .to_rows = {to->height, target->y_factor},
                    .filter = filter,
                    .width = width,
                    .columns = columns};
    hc_parallel_for(hc_plane_height(to, c), 4 * (int64_t)width, resample_rows, &r);
    hc_free(columns);
    return HC_OK;
}

static bool has_same_samples(const hc_pixels *a, const hc_pixels *b, int c) {
    return a->width == b->width && a->height == b->height &&
           a->planes[c].x_factor == b->planes[c].x_factor &&
           a->planes[c].y_factor == b->planes[c].y_factor;
}

static void copy(const hc_pixels *from, const hc_pixels *to, int c) {
    size_t from_step = from->planes[c].step, to_step = to->planes[c].step;
    uint32_t width = hc_plane_width(to, c), height = hc_plane_height(to, c);

    for (uint32_t y = 0; y < height; y++) {
        const uint8_t *in = hc_sample(&from->planes[c], 0, y);
        uint8_t *out = hc_sample(&to->planes[c], 0, y);
        if (from_step == 1 && to_step == 1)
            memmove(out, in, width);
        else
            for (uint32_t x = 0; x < width; x++) out[x * to_step] = in[x * from_step];
    }
}

static void fill(const hc_pixels *to, int c, uint8_t value) {
    uint32_t width = hc_plane_width(to, c), height = hc_plane_height(to, c);
    for (uint32_t y = 0; y < height; y++)
        for (uint32_t x = 0; x < width; x++) *hc_sample(&to->planes[c], x, y) = value;
}

/* ---- All components, with the colours as they are ---- */

/* Decoders give U and V apart, and nearly every program wants them in pairs. */
static bool only_pairs_chroma(const hc_pixels *from, const hc_pixels *to) {
    if (from->count != 3 || to->count != 3) return false;
    for (int c = 1; c <= 2; c++)
        if (!has_same_samples(from, to, c) || from->planes[c].step != 1 || to->planes[c].step != 2)
            return false;
    return true;
}

static void pair_chroma(const hc_pixels *from, const hc_pixels *to) {
    int first = to->planes[1].data < to->planes[2].data ? 1 : 2, second = 3 - first;
    size_t width = hc_plane_width(to, first), height = hc_plane_height(to, first);

    for (size_t y = 0; y < height; y++) {
        const uint8_t *firsts = hc_sample(&from->planes[first], 0, y);
        const uint8_t *seconds = hc_sample(&from->planes[second], 0, y);
        uint8_t *pairs = hc_sample(&to->planes[first], 0, y);
#pragma omp simd
        for (size_t x = 0; x < width; x++) {
            pairs[2 * x] = firsts[x];
            pairs[2 * x + 1] = seconds[x];
        }
    }
}

static hc_status transfer(const hc_pixels *from, const hc_pixels *to, hc_filter filter) {
    int components_left = to->count;
    if (only_pairs_chroma(from, to)) {
        pair_chroma(from, to);
        components_left = 1;
    }

    for (int c = 0; c < components_left; c++) {
        if (c >= from->count)
            fill(to, c, c == HC_ALPHA ? OPAQUE : NO_CHROMA);
        else if (has_same_samples(from, to, c))
            copy(from, to, c);
        else
            HC_TRY(resample(from, to, c, filter));
    }
    return HC_OK;
}

/* ---- Colours ---- */

enum { COLOUR_BITS = 16 };

typedef struct recolouring {
    const hc_pixels *pixels;
    int matrix[3][3]; /* in fixed point */
    int input_bias[3], output_bias[3];
} recolouring;

static recolouring plan_recolouring(const hc_pixels *pixels, hc_conversion how) {
    static const struct {
        double red, blue;
    } luma_shares[] = {
        [HC_BT601] = {0.299, 0.114}, [HC_BT709] = {0.2126, 0.0722}, [HC_BT2020] = {0.2627, 0.0593}};
    double r = luma_shares[how.standard].red, b = luma_shares[how.standard].blue, g = 1 - r - b;

    /* Y is y * luma, U is u * (B - luma), and V is v * (R - luma). */
    double y = how.is_narrow ? 219.0 / 255 : 1, chroma_range = how.is_narrow ? 224.0 / 255 : 1;
    double u = chroma_range / 2 / (1 - b), v = chroma_range / 2 / (1 - r);
    double to_yuv[3][3] = {
        {y * r, y * g, y * b}, {-u * r, -u * g, u * (1 - b)}, {v * (1 - r), -v * g, -v * b}};
    double to_rgb[3][3] = {{1 / y, 0, 1 / v}, {1 / y, -b / g / u, -r / g / v}, {1 / y, 1 / u, 0}};

    recolouring plan = {.pixels = pixels};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            plan.matrix[i][j] =
                (int)lround(ldexp(pixels->is_rgb ? to_yuv[i][j] : to_rgb[i][j], COLOUR_BITS));

    int *yuv_bias = pixels->is_rgb ? plan.output_bias : plan.input_bias;
    yuv_bias[0] = how.is_narrow ? 16 : 0;
    yuv_bias[1] = yuv_bias[2] = NO_CHROMA;
    return plan;
}

static inline uint8_t mix(const int row[3], int first, int second, int third, int bias) {
    int sum = row[0] * first + row[1] * second + row[2] * third + (1 << (COLOUR_BITS - 1));
    return hc_clamp_level((sum >> COLOUR_BITS) + bias);
}

static void recolour_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const recolouring r = *(const recolouring *)context;
    size_t count = (size_t)(end - begin) * r.pixels->width;
    uint8_t *a = hc_sample(&r.pixels->planes[0], 0, (size_t)begin);
    uint8_t *b = hc_sample(&r.pixels->planes[1], 0, (size_t)begin);
    uint8_t *c = hc_sample(&r.pixels->planes[2], 0, (size_t)begin);

#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        int first = a[i] - r.input_bias[0], second = b[i] - r.input_bias[1],
            third = c[i] - r.input_bias[2];
        a[i] = mix(r.matrix[0], first, second, third, r.output_bias[0]);
        b[i] = mix(r.matrix[1], first, second, third, r.output_bias[1]);
        c[i] = mix(r.matrix[2], first, second, third, r.output_bias[2]);
    }
}

/* Through three full planes of the output's size, which lie at `room`. */
static hc_status recolour(const hc_pixels *from, const hc_pixels *to, hc_conversion how,
                          uint8_t *room) {
    hc_pixels full = {.width = to->width, .height = to->height, .is_rgb = from->is_rgb, .count = 3};
    for (size_t c = 0; c < 3; c++)
        full.planes[c] = (hc_plane){.data = room + c * to->width * to->height,
                                    .step = 1,
                                    .stride = to->width,
                                    .x_factor = 1,
                                    .y_factor = 1};
    HC_TRY(transfer(from, &full, how.filter));

    recolouring plan = plan_recolouring(&full, how);
    hc_parallel_for(full.height, 9 * (int64_t)full.width, recolour_rows, &plan);
    return transfer(&full, to, how.filter);
}

hc_status hc_pixels_convert(const hc_pixels *from, const hc_pixels *to, hc_conversion how) {
    assert(from->width && from->height && to->width && to->height);
    if (from->is_rgb == to->is_rgb) return transfer(from, to, how.filter);

    uint8_t *room = hc_alloc_uninitialized((size_t)3 * to->width * to->height);
    hc_status status = room ? recolour(from, to, how, room) : HC_NO_MEMORY;
    hc_free(room);
    return status;
}
