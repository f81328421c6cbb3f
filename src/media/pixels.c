#include "media/pixels.h"

hc_pixels hc_pixels_interleaved(uint8_t *data, uint32_t width, uint32_t height, int count,
                                bool is_rgb) {
    hc_pixels pixels = {.width = width, .height = height, .is_rgb = is_rgb, .count = count};
    for (int c = 0; c < count; c++)
        pixels.planes[c] = (hc_plane){.data = data + c,
                                      .step = (size_t)count,
                                      .stride = (size_t)width * (size_t)count,
                                      .x_factor = 1,
                                      .y_factor = 1};
    return pixels;
}

hc_pixels hc_pixels_crop(const hc_pixels *pixels, hc_rect rect) {
    assert(rect.left + rect.width <= pixels->width && rect.top + rect.height <= pixels->height);
    hc_pixels part = *pixels;
    part.width = rect.width;
    part.height = rect.height;

    for (int c = 0; c < part.count; c++) {
        hc_plane *plane = &part.planes[c];
        plane->data = hc_sample(plane, rect.left / plane->x_factor, rect.top / plane->y_factor);
    }
    return part;
}
