/* The inner loop of convolutions with one window for each channel, for one element type. The file
 * that includes this first defines load_pixel, add_product and finish_windows. */
#pragma once

enum { WINDOWS = HC_DEPTHWISE_TILE, MOST_SHARED_TAPS = 7 };

#define EACH_WINDOW UNROLLED for (int i = 0; i < windows; i++)

/* Neighbouring windows overlap, so each pixel is loaded once for all of them. */
HC_INLINE void add_shared_row(vector sums[WINDOWS], int windows, const hc_depthwise_line *f,
                              const void *const *pixels, const element *weights, int64_t channel,
                              int taps, int step) {
    vector factors[MOST_SHARED_TAPS];
    UNROLLED for (int x = 0; x < taps; x++) factors[x] = load(weights + x * f->channels);
    UNROLLED for (int column = 0; column < (windows - 1) * step + taps; column++) {
        vector value = load_pixel(f, pixels[column], channel, LANES);
        UNROLLED for (int x = 0; x < taps; x++) {
            int window = (column - x) / step;
            if (column >= x && (column - x) % step == 0 && window < windows)
                sums[window] = add_product(sums[window], value, factors[x]);
        }
        ONE_FACTOR_AT_A_TIME;
    }
}

HC_INLINE void add_any_row(vector sums[WINDOWS], int windows, const hc_depthwise_line *f,
                           const void *const *pixels, const element *weights, int64_t channel,
                           int64_t lanes) {
    for (int64_t x = 0; x < f->taps; x++) {
        vector factor = load_up_to(weights + x * f->channels, lanes);
        EACH_WINDOW {
            const void *pixel = pixels[i * f->step + x];
            if (pixel) sums[i] = add_product(sums[i], load_pixel(f, pixel, channel, lanes), factor);
        }
    }
}

/* One vector of channels. With no `taps`, the window has any form. */
HC_INLINE void filter_vector(const hc_depthwise_line *f, int64_t first, int windows,
                             int64_t channel, int64_t lanes, int taps, int step) {
    vector sums[WINDOWS];
    EACH_WINDOW sums[i] = (vector){0};

    const void *const *pixels = f->pixels + first * f->step;
    const element *weights = (const element *)f->weights + channel;
    for (int64_t row = 0; row < f->rows; row++) {
        if (taps)
            add_shared_row(sums, windows, f, pixels, weights, channel, taps, step);
        else
            add_any_row(sums, windows, f, pixels, weights, channel, lanes);
        pixels += f->row_pitch;
        weights += f->taps * f->channels;
    }

    int64_t at = first * f->result_step + channel, kept = f->windows - first;
    finish_windows(sums, windows, kept, f, at, channel, lanes);
    EACH_WINDOW if (i < kept)
        store_up_to((element *)f->result + at + i * f->result_step, sums[i], lanes);
}

typedef void tile_filter(const hc_depthwise_line *f, int64_t first);

#define DEFINE_FILTER(name, windows, taps, step)                                                   \
    static void name(const hc_depthwise_line *given, int64_t first) {                              \
        const hc_depthwise_line f = *given; /* a copy, which the stores cannot alias */            \
        for (int64_t channel = 0; channel + LANES <= f.channels; channel += LANES)                 \
            filter_vector(&f, first, windows, channel, LANES, taps, step);                         \
    }

/* Images whose sides are multiples of 7 are so usual that they have tiles of their own. */
#define DEFINE_FILTERS(taps, step)                                                                 \
    DEFINE_FILTER(filter_##taps##_by_##step, WINDOWS, taps, step)                                  \
    DEFINE_FILTER(filter_fewer_##taps##_by_##step, WINDOWS - 1, taps, step)
#define LIST_FILTERS(taps, step)                                                                   \
    [taps][step] = {filter_##taps##_by_##step, filter_fewer_##taps##_by_##step},
#define EACH_USUAL_WINDOW(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)

EACH_USUAL_WINDOW(DEFINE_FILTERS)
DEFINE_FILTER(filter_any, WINDOWS, 0, 0)

static tile_filter *const usual_filters[MOST_SHARED_TAPS + 1][3][2] = {
    EACH_USUAL_WINDOW(LIST_FILTERS)};

static void filter_last_channels(const hc_depthwise_line *f, int64_t first) {
    int64_t lanes = f->channels & (LANES - 1);
    filter_vector(f, first, WINDOWS, f->channels - lanes, lanes, 0, 0);
}

static void filter_line(const hc_depthwise_line *f) {
    bool may_be_usual = f->taps <= MOST_SHARED_TAPS && f->step <= 2 && !f->has_gaps;
    bool has_fewer = hc_divide_up(f->windows, WINDOWS - 1) == hc_divide_up(f->windows, WINDOWS);
    tile_filter *usual = may_be_usual ? usual_filters[f->taps][f->step][has_fewer] : NULL;

    int64_t windows = usual && has_fewer ? WINDOWS - 1 : WINDOWS;
    for (int64_t first = 0; first < f->windows; first += windows)
        (usual ? usual : filter_any)(f, first);
    for (int64_t first = 0; first < f->windows && f->channels % LANES; first += WINDOWS)
        filter_last_channels(f, first);
}
