#include "media/picture.h"

#include "base/settings.h"
#include "runtime/stream.h"

// clang-format off
#define FORMAT(suffix) .name = #suffix, .format = PIXEL_FORMAT_##suffix
#define SEMIPLANAR(suffix, x, y, u, v) \
    {FORMAT(suffix), .components = 3, .pixel_bytes = 1, .x_factor = (x), .y_factor = (y), \
     .is_semiplanar = true, .offsets = {0, (u), (v)}}
#define PACKED(suffix, count, bytes, x, ...) \
    {FORMAT(suffix), .components = (count), .pixel_bytes = (bytes), .x_factor = (x), .y_factor = 1, \
     .offsets = {__VA_ARGS__}}
#define RGB(suffix, count, ...) \
    {FORMAT(suffix), .is_rgb = true, .components = (count), .pixel_bytes = (count), .x_factor = 1, \
     .y_factor = 1, .offsets = {__VA_ARGS__}}

static const hc_pixel_layout layouts[] = {
    PACKED(YUV_400, 1, 1, 1, 0),
    SEMIPLANAR(YUV_SEMIPLANAR_420, 2, 2, 0, 1), SEMIPLANAR(YVU_SEMIPLANAR_420, 2, 2, 1, 0),
    SEMIPLANAR(YUV_SEMIPLANAR_422, 2, 1, 0, 1), SEMIPLANAR(YVU_SEMIPLANAR_422, 2, 1, 1, 0),
    SEMIPLANAR(YUV_SEMIPLANAR_440, 1, 2, 0, 1), SEMIPLANAR(YVU_SEMIPLANAR_440, 1, 2, 1, 0),
    SEMIPLANAR(YUV_SEMIPLANAR_444, 1, 1, 0, 1), SEMIPLANAR(YVU_SEMIPLANAR_444, 1, 1, 1, 0),
    PACKED(YUYV_PACKED_422, 3, 2, 2, 0, 1, 3),  PACKED(UYVY_PACKED_422, 3, 2, 2, 1, 0, 2),
    PACKED(YVYU_PACKED_422, 3, 2, 2, 0, 3, 1),  PACKED(VYUY_PACKED_422, 3, 2, 2, 1, 2, 0),
    PACKED(YUV_PACKED_444, 3, 3, 1, 0, 1, 2),
    RGB(RGB_888, 3, 0, 1, 2),      RGB(BGR_888, 3, 2, 1, 0),
    RGB(ARGB_8888, 4, 1, 2, 3, 0), RGB(ABGR_8888, 4, 3, 2, 1, 0),
    RGB(RGBA_8888, 4, 0, 1, 2, 3), RGB(BGRA_8888, 4, 2, 1, 0, 3),
};
// clang-format on

static const hc_pixel_layout *look_up(acldvppPixelFormat format) {
    for (size_t i = 0; i < HC_COUNT(layouts); i++)
        if (layouts[i].format == format) return &layouts[i];
    return NULL;
}

hc_status hc_pixel_layout_find(acldvppPixelFormat format, const hc_pixel_layout **layout) {
    *layout = look_up(format);
    HC_REQUIRE(*layout, HC_INVALID, "the pixel format is %d, and must be 0 to 17, 1000 or 1001",
               format);
    return HC_OK;
}

const hc_pixel_layout *hc_picture_layout(const hc_picture *picture) {
    const hc_pixel_layout *layout = look_up(picture->format);
    assert(layout);
    return layout;
}

/* ---- Sizes ---- */

uint32_t hc_picture_aligned_stride(const hc_picture *picture, uint32_t width_alignment) {
    const hc_pixel_layout *layout = hc_picture_layout(picture);
    size_t multiple = HC_MAX(width_alignment, layout->x_factor);
    return (uint32_t)hc_round_up(picture->width, multiple) * layout->pixel_bytes;
}

void hc_picture_align(hc_picture *picture, hc_alignment alignment) {
    picture->width_stride = hc_picture_aligned_stride(picture, alignment.width);
    picture->height_stride = (uint32_t)hc_round_up(picture->height, alignment.height);
}

static size_t luma_size(const hc_picture *picture) {
    return (size_t)picture->width_stride * picture->height_stride;
}

static size_t chroma_stride(const hc_picture *picture) {
    return (size_t)picture->width_stride * 2 / hc_picture_layout(picture)->x_factor;
}

size_t hc_picture_needed_size(const hc_picture *picture) {
    const hc_pixel_layout *layout = hc_picture_layout(picture);
    size_t chroma_rows =
        layout->is_semiplanar ? (size_t)hc_divide_up(picture->height_stride, layout->y_factor) : 0;
    return luma_size(picture) + chroma_rows * chroma_stride(picture);
}

hc_status hc_picture_check_sides(const hc_picture *picture) {
    const hc_pixel_layout *layout;
    HC_TRY(hc_pixel_layout_find(picture->format, &layout));
    HC_REQUIRE(HC_MIN(picture->width, picture->height) >= 1 &&
                   HC_MAX(picture->width, picture->height) <= HC_LARGEST_SIDE,
               HC_INVALID, "it is %ux%u, and its width and height must be 1 to %d", picture->width,
               picture->height, HC_LARGEST_SIDE);
    return HC_OK;
}

hc_status hc_picture_check(const hc_picture *picture, hc_alignment alignment) {
    HC_TRY(hc_picture_check_sides(picture));
    const char *format = hc_picture_layout(picture)->name;
    hc_picture aligned = *picture;
    hc_picture_align(&aligned, alignment);

    HC_REQUIRE(picture->width_stride >= hc_picture_aligned_stride(picture, 1) &&
                   picture->width_stride <= HC_MAX_COMPONENTS * HC_LARGEST_SIDE,
               HC_INVALID, "the width stride is %u bytes, and %u pixels of %s need %u",
               picture->width_stride, picture->width, format, aligned.width_stride);
    HC_REQUIRE(picture->height_stride >= picture->height &&
                   picture->height_stride <= HC_LARGEST_SIDE,
               HC_INVALID, "the height stride is %u, and %u rows need %u", picture->height_stride,
               picture->height, aligned.height_stride);
    HC_REQUIRE(
        picture->size >= hc_picture_needed_size(picture), HC_INVALID,
        "the buffer's size is %zu bytes, and %ux%u of %s with strides of %u and %u needs %zu",
        picture->size, picture->width, picture->height, format, picture->width_stride,
        picture->height_stride, hc_picture_needed_size(picture));
    return HC_OK;
}

/* ---- Memory ---- */

hc_pixels hc_picture_pixels(const hc_picture *picture, uint8_t *data) {
    const hc_pixel_layout *layout = hc_picture_layout(picture);
    hc_pixels pixels = {.width = picture->width,
                        .height = picture->height,
                        .is_rgb = layout->is_rgb,
                        .count = layout->components};

    for (int c = 0; c < pixels.count; c++) {
        hc_plane *plane = &pixels.planes[c];
        plane->x_factor = c == 0 ? 1 : layout->x_factor;
        plane->y_factor = c == 0 ? 1 : layout->y_factor;

        bool is_paired = c > 0 && layout->is_semiplanar;
        plane->data = data + (is_paired ? luma_size(picture) : 0) + layout->offsets[c];
        plane->step = is_paired ? 2 : layout->pixel_bytes * plane->x_factor;
        plane->stride = is_paired ? chroma_stride(picture) : picture->width_stride;
    }
    return pixels;
}

/* Of one plane of memory, in bytes. */
typedef struct rows {
    size_t offset, length, count, stride;
} rows;

/* Pixels that share their chroma lie together, so a rectangle takes whole groups of them. */
static rows rows_of(const hc_picture *picture, hc_rect rect, size_t plane) {
    const hc_pixel_layout *layout = hc_picture_layout(picture);
    bool is_chroma = plane > 0, is_luma = layout->is_semiplanar && !is_chroma;
    size_t group_width = is_luma ? 1 : layout->x_factor,
           group_height = is_luma ? 1 : layout->y_factor;
    size_t group_bytes = is_chroma ? 2 : group_width * layout->pixel_bytes;

    size_t left = rect.left / group_width, right = (rect.left + rect.width - 1) / group_width;
    size_t top = rect.top / group_height, bottom = (rect.top + rect.height - 1) / group_height;
    size_t start = is_chroma ? luma_size(picture) : 0;
    size_t stride = is_chroma ? chroma_stride(picture) : picture->width_stride;
    return (rows){.offset = start + top * stride + left * group_bytes,
                  .length = (right - left + 1) * group_bytes,
                  .count = bottom - top + 1,
                  .stride = stride};
}

hc_status hc_picture_open(const hc_picture *picture, hc_rect rect, hc_access_mode mode,
                          hc_access *accesses) {
    hc_place whole;
    HC_TRY(hc_place_open_device(picture->address, hc_picture_needed_size(picture), &whole));

    for (size_t plane = 0; plane < hc_picture_access_count(picture); plane++) {
        rows part = rows_of(picture, rect, plane);
        accesses[plane] = (hc_access){.place = hc_place_copy(whole, part.offset),
                                      .mode = mode,
                                      .rank = 2,
                                      .element_size = 1,
                                      .dims = {(int64_t)part.count, (int64_t)part.length},
                                      .strides = {(int64_t)part.stride, 1}};
    }
    hc_place_close(&whole);
    return HC_OK;
}

hc_pixels hc_picture_opened(const hc_picture *picture, hc_rect rect, const hc_access *accesses) {
    uint8_t *first = hc_place_data(accesses[0].place);
    return hc_picture_pixels(picture, first - rows_of(picture, rect, 0).offset);
}

hc_status hc_bitstream_open(const void *address, size_t size, hc_access_mode mode,
                            hc_access *access) {
    HC_REQUIRE(address, HC_NULL_ARGUMENT, "its address is NULL");
    HC_REQUIRE(size > 0, HC_INVALID, "its size is 0");
    hc_access_set_bytes(access, mode, size);
    if (hc_settings_get()->is_board) return hc_place_open(address, size, &access->place);
    return hc_place_open_device(address, size, &access->place);
}

hc_status hc_media_submit(hc_stream *stream, hc_task *task, hc_status status) {
    if (status == HC_OK) return hc_stream_submit(stream, task);
    hc_task_destroy(task);
    return status;
}
