/* Views of 8-bit pixels, wherever they lie, and the arithmetic on them. A view owns nothing. */
#pragma once

#include "acl/ops/acl_dvpp.h"
#include "base/status.h"

typedef struct hc_rect {
    uint32_t left, top, width, height;
} hc_rect;

/* The samples of one component. Each stands for x_factor by y_factor pixels. */
typedef struct hc_plane {
    uint8_t *data;
    size_t step, stride; /* bytes to the next sample, and to the next row */
    uint32_t x_factor, y_factor;
} hc_plane;

enum { HC_ALPHA = 3, HC_MAX_COMPONENTS = 4 };

typedef struct hc_pixels {
    uint32_t width, height;
    bool is_rgb;
    int count; /* Y; Y, U and V; R, G and B; or those and alpha */
    hc_plane planes[HC_MAX_COMPONENTS];
} hc_pixels;

static inline uint32_t hc_plane_width(const hc_pixels *pixels, int component) {
    return (uint32_t)hc_divide_up(pixels->width, pixels->planes[component].x_factor);
}

static inline uint32_t hc_plane_height(const hc_pixels *pixels, int component) {
    return (uint32_t)hc_divide_up(pixels->height, pixels->planes[component].y_factor);
}

static inline uint8_t *hc_sample(const hc_plane *plane, size_t x, size_t y) {
    return plane->data + y * plane->stride + x * plane->step;
}

static inline uint8_t hc_clamp_level(int value) {
    return (uint8_t)(value < 0 ? 0 : value > UINT8_MAX ? UINT8_MAX : value);
}

/* Rows with no gaps, in which each pixel's components lie together. */
hc_pixels hc_pixels_interleaved(uint8_t *data, uint32_t width, uint32_t height, int count,
                                bool is_rgb);
hc_pixels hc_pixels_crop(const hc_pixels *pixels, hc_rect rect);

/* ---- convert.c ---- */

typedef enum hc_filter { HC_BILINEAR, HC_NEAREST_PIXEL } hc_filter;
typedef enum hc_colour_standard { HC_BT601, HC_BT709, HC_BT2020 } hc_colour_standard;

/* Zeroed, it is bilinear, with JPEG's colours. */
typedef struct hc_conversion {
    hc_filter filter;
    hc_colour_standard standard;
    bool is_narrow; /* luma is 16 to 235 */
} hc_conversion;

/* Fills all of `to`, whatever its size and components. It can only run out of memory. */
hc_status hc_pixels_convert(const hc_pixels *from, const hc_pixels *to, hc_conversion how);

/* ---- filters.c ---- */

typedef struct hc_border {
    acldvppBorderType type;
    uint8_t values[HC_MAX_COMPONENTS]; /* for BORDER_CONSTANT */
} hc_border;

enum { HC_LEVELS = 256, HC_PYRAMID_TAPS = 5 };

typedef struct hc_pyramid_filter {
    int8_t weights[HC_PYRAMID_TAPS][HC_PYRAMID_TAPS];
    int divisor;
} hc_pyramid_filter;

typedef struct hc_level_map {
    uint8_t of[3][HC_LEVELS];
} hc_level_map;

typedef struct hc_level_counts {
    uint32_t of[3][HC_LEVELS];
} hc_level_counts;

/* Fills all that lies outside `inner`. */
void hc_pixels_fill_border(const hc_pixels *pixels, hc_rect inner, const hc_border *border);
/* Filters the first component, and keeps every second sample of every second row. */
void hc_pixels_halve(const hc_pixels *from, const hc_pixels *to, const hc_pyramid_filter *filter,
                     const hc_border *border);
void hc_pixels_map_levels(const hc_pixels *pixels, const hc_level_map *map);
void hc_pixels_count_levels(const hc_pixels *pixels, hc_level_counts *histogram);
