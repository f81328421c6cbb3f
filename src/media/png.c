/* PNG, on libspng. Samples are taken as they are stored, with no gamma. */
#include <spng.h>

#include "base/alloc.h"
#include "media/codecs.h"

/* Text and colour profiles are compressed, so a small file could hold gigabytes of them. */
enum { MOST_METADATA = 64 << 20 };

static hc_status checked(int error) {
    HC_REQUIRE(error != SPNG_EMEM, HC_NO_MEMORY, "there is not enough memory for this PNG");
    HC_REQUIRE(error != SPNG_IO_EOF, HC_INVALID, "the PNG is truncated");
    HC_REQUIRE(!error, HC_INVALID, "the PNG is damaged: %s", spng_strerror(error));
    return HC_OK;
}

static hc_status read_header(spng_ctx *png, hc_bitstream file, struct spng_ihdr *header) {
    if (!png) return checked(SPNG_EMEM);
    HC_TRY(checked(spng_set_chunk_limits(png, MOST_METADATA, MOST_METADATA)));
    HC_TRY(checked(spng_set_png_buffer(png, file.data, file.size)));
    return checked(spng_get_ihdr(png, header));
}

static hc_status inspect(spng_ctx *png, hc_bitstream file, hc_image_info *info) {
    struct spng_ihdr header;
    HC_TRY(read_header(png, file, &header));

    struct spng_trns transparency;
    bool has_alpha = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                     header.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA ||
                     spng_get_trns(png, &transparency) == 0;
    *info = (hc_image_info){
        .picture = {.format = has_alpha ? PIXEL_FORMAT_RGBA_8888 : PIXEL_FORMAT_RGB_888,
                    .width = header.width,
                    .height = header.height},
        .components = has_alpha ? 4 : 3};
    return HC_OK;
}

hc_status hc_png_inspect(hc_bitstream file, hc_image_info *info) {
    spng_ctx *png = spng_ctx_new(0);
    hc_status status = inspect(png, file, info);
    spng_ctx_free(png);
    return status;
}

static hc_status decode(spng_ctx *png, hc_bitstream file, const hc_pixels *to) {
    struct spng_ihdr header;
    HC_TRY(read_header(png, file, &header));
    HC_REQUIRE(header.width == to->width && header.height == to->height, HC_INVALID,
               "the PNG changed while it was being decoded");

    size_t size = (size_t)HC_MAX_COMPONENTS * to->width * to->height;
    uint8_t *rgba = hc_alloc_uninitialized(size);
    if (!rgba) return HC_NO_MEMORY;

    hc_pixels decoded = hc_pixels_interleaved(rgba, to->width, to->height, HC_MAX_COMPONENTS, true);
    hc_status status =
        checked(spng_decode_image(png, rgba, size, SPNG_FMT_RGBA8, SPNG_DECODE_TRNS));
    if (status == HC_OK) status = hc_pixels_convert(&decoded, to, (hc_conversion){0});
    hc_free(rgba);
    return status;
}

hc_status hc_png_decode(hc_bitstream file, const hc_pixels *to) {
    spng_ctx *png = spng_ctx_new(0);
    hc_status status = decode(png, file, to);
    spng_ctx_free(png);
    return status;
}
