/* Borders, pyramids and levels. */
#include <string.h>

#include "media/pixels.h"

/* Which of `count` samples stands at a position that may lie outside them. */
static size_t position_inside(int64_t position, int64_t count, acldvppBorderType type) {
    if (type == BORDER_REPLICATE || count == 1)
        return (size_t)HC_MIN(HC_MAX(position, 0), count - 1);

    int64_t repeated_edge = type == BORDER_REFLECT ? 1 : 0;
    int64_t period = 2 * (count - 1 + repeated_edge);
    int64_t phase = (position % period + period) % period;
    return (size_t)(phase < count ? phase : period - phase - repeated_edge);
}

/* Of a component that goes on for ever beyond its edges. */
static uint8_t extended_sample(const hc_pixels *pixels, int c, int64_t x, int64_t y,
                               const hc_border *border) {
    int64_t width = hc_plane_width(pixels, c), height = hc_plane_height(pixels, c);
    if (x >= 0 && x < width && y >= 0 && y < height)
        return *hc_sample(&pixels->planes[c], (size_t)x, (size_t)y);
    if (border->type == BORDER_CONSTANT) return border->values[c];
    return *hc_sample(&pixels->planes[c], position_inside(x, width, border->type),
                      position_inside(y, height, border->type));
}

void hc_pixels_fill_border(const hc_pixels *pixels, hc_rect inner, const hc_border *border) {
    hc_pixels inside = hc_pixels_crop(pixels, inner);
    for (int c = 0; c < pixels->count; c++) {
        const hc_plane *plane = &pixels->planes[c];
        int64_t width = hc_plane_width(pixels, c), height = hc_plane_height(pixels, c);
        int64_t left = inner.left / plane->x_factor, right = left + hc_plane_width(&inside, c);
        int64_t top = inner.top / plane->y_factor, bottom = top + hc_plane_height(&inside, c);

        for (int64_t y = 0; y < height; y++) {
            bool crosses_inside = y >= top && y < bottom;
            for (int64_t x = 0; x < width; x++) {
                if (crosses_inside && x == left) x = right;
                if (x == width) break;
                *hc_sample(plane, (size_t)x, (size_t)y) =
                    border->type == BORDER_CONSTANT
                        ? border->values[c]
                        : extended_sample(&inside, c, x - left, y - top, border);
            }
        }
    }
}

void hc_pixels_halve(const hc_pixels *from, const hc_pixels *to, const hc_pyramid_filter *filter,
                     const hc_border *border) {
    enum { REACH = HC_PYRAMID_TAPS / 2 };
    assert(filter->divisor > 0);

    for (int64_t y = 0; y < to->height; y++)
        for (int64_t x = 0; x < to->width; x++) {
            int sum = filter->divisor / 2;
            for (int i = 0; i < HC_PYRAMID_TAPS; i++)
                for (int j = 0; j < HC_PYRAMID_TAPS; j++)
                    sum += filter->weights[i][j] *
                           extended_sample(from, 0, 2 * x + j - REACH, 2 * y + i - REACH, border);
            *hc_sample(&to->planes[0], (size_t)x, (size_t)y) =
                hc_clamp_level(sum / filter->divisor);
        }
}

void hc_pixels_map_levels(const hc_pixels *pixels, const hc_level_map *map) {
    for (int c = 0; c < HC_MIN(pixels->count, HC_ALPHA); c++) {
        uint32_t width = hc_plane_width(pixels, c), height = hc_plane_height(pixels, c);
        for (uint32_t y = 0; y < height; y++)
            for (uint32_t x = 0; x < width; x++) {
                uint8_t *sample = hc_sample(&pixels->planes[c], x, y);
                *sample = map->of[c][*sample];
            }
    }
}

void hc_pixels_count_levels(const hc_pixels *pixels, hc_level_counts *histogram) {
    memset(histogram, 0, sizeof *histogram);
    for (int c = 0; c < HC_MIN(pixels->count, HC_ALPHA); c++) {
        uint32_t width = hc_plane_width(pixels, c), height = hc_plane_height(pixels, c);
        for (uint32_t y = 0; y < height; y++)
            for (uint32_t x = 0; x < width; x++)
                histogram->of[c][*hc_sample(&pixels->planes[c], x, y)]++;
    }
}
