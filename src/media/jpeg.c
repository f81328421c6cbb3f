/* JPEG, on libjpeg-turbo. Pictures pass through a strip of a few rows, which stays in the cache. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>
/* after jpeglib.h */
#include <jerror.h>

#include "media/codecs.h"

enum { STRIP_ROWS = 16 };
/* Each scan is a pass over the whole picture. Encoders write about ten. */
enum { MOST_SCANS = 100 };

/* ---- Errors, which the library can only leave by a jump ---- */

typedef struct session {
    struct jpeg_error_mgr errors; /* first, so that the library's pointer leads here */
    jmp_buf escape;
    hc_status failure;
    bool has_run_out;
    bool may_lack_end; /* missing data would be noticed without the end marker */
} session;

static _Noreturn void escape(j_common_ptr codec, hc_status status) {
    session *s = (session *)codec->err;
    s->failure = status;
    longjmp(s->escape, 1);
}

static _Noreturn void on_error(j_common_ptr codec) {
    char reason[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, reason);

    if (codec->err->msg_code == JERR_OUT_OF_MEMORY)
        escape(codec, hc_fail(HC_NO_MEMORY, "there is not enough memory for this JPEG"));
    if (((session *)codec->err)->has_run_out)
        escape(codec, hc_fail(HC_INVALID, "the JPEG is truncated"));
    escape(codec,
           hc_fail(HC_INVALID, "the JPEG %s: %s",
                   codec->is_decompressor ? "is damaged or unsupported" : "cannot be encoded",
                   reason));
}

/* After most warnings the library makes up pixels. These few are only the habits of cameras. */
static void on_message(j_common_ptr codec, int level) {
    session *s = (session *)codec->err;
    bool is_warning = level < 0;
    if (!is_warning) return;

    switch (codec->err->msg_code) {
    case JWRN_ADOBE_XFORM:
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL: return;
    case JWRN_JPEG_EOF:
        s->has_run_out = true;
        if (s->may_lack_end) return;
        break;
    default: break;
    }
    on_error(codec);
}

static struct jpeg_error_mgr *begin_session(session *s) {
    jpeg_std_error(&s->errors);
    s->errors.error_exit = on_error;
    s->errors.emit_message = on_message;
    return &s->errors;
}

static hc_status guarded(session *s, hc_status (*work)(void *context), void *context) {
    if (setjmp(s->escape)) return s->failure;
    return work(context);
}

/* It lasts until the codec is destroyed. */
static uint8_t *allocate_rows(j_common_ptr codec, size_t stride, size_t count, JSAMPROW *rows) {
    uint8_t *data = codec->mem->alloc_large(codec, JPOOL_IMAGE, stride * count);
    for (size_t row = 0; row < count; row++) rows[row] = data + row * stride;
    return data;
}

static hc_pixels strip_of(const hc_pixels *whole, uint32_t top, uint32_t most_rows) {
    return hc_pixels_crop(whole, (hc_rect){.top = top,
                                           .width = whole->width,
                                           .height = HC_MIN(most_rows, whole->height - top)});
}

/* ---- Decoding ---- */

typedef struct decoding {
    session session;
    struct jpeg_decompress_struct codec;
    struct jpeg_progress_mgr progress;
    hc_bitstream file;
    hc_image_info *info;
    const hc_pixels *to;
} decoding;

static void read_header(decoding *d) {
    jpeg_create_decompress(&d->codec);
    jpeg_mem_src(&d->codec, d->file.data, d->file.size);
    jpeg_read_header(&d->codec, TRUE);
}

static hc_status run_decoding(decoding *d, hc_status (*work)(void *context)) {
    d->codec.err = begin_session(&d->session);
    hc_status status = guarded(&d->session, work, d);
    jpeg_destroy_decompress(&d->codec);
    return status;
}

static void describe_sampling(const struct jpeg_decompress_struct *codec, hc_image_info *info) {
    static const struct {
        int x_factor, y_factor;
        acldvppJpegFormat subsampling;
        acldvppPixelFormat format;
    } kinds[] = {{1, 1, ACL_JPEG_CSS_444, PIXEL_FORMAT_YUV_SEMIPLANAR_444},
                 {2, 1, ACL_JPEG_CSS_422, PIXEL_FORMAT_YUV_SEMIPLANAR_422},
                 {2, 2, ACL_JPEG_CSS_420, PIXEL_FORMAT_YUV_SEMIPLANAR_420},
                 {1, 2, ACL_JPEG_CSS_440, PIXEL_FORMAT_YUV_SEMIPLANAR_440},
                 {4, 1, ACL_JPEG_CSS_411, PIXEL_FORMAT_YUV_SEMIPLANAR_422}};

    bool is_grey = codec->num_components == 1;
    info->subsampling = is_grey ? ACL_JPEG_CSS_GRAY : ACL_JPEG_CSS_UNKNOWN;
    info->picture.format = is_grey ? PIXEL_FORMAT_YUV_400 : PIXEL_FORMAT_YUV_SEMIPLANAR_420;
    if (is_grey) return;

    const jpeg_component_info *chroma = &codec->comp_info[1];
    for (size_t i = 0; i < HC_COUNT(kinds); i++)
        if (codec->max_h_samp_factor == kinds[i].x_factor * chroma->h_samp_factor &&
            codec->max_v_samp_factor == kinds[i].y_factor * chroma->v_samp_factor) {
            info->subsampling = kinds[i].subsampling;
            info->picture.format = kinds[i].format;
        }
}

static hc_status inspect(void *context) {
    decoding *d = context;
    read_header(d);
    *d->info =
        (hc_image_info){.picture = {.width = d->codec.image_width, .height = d->codec.image_height},
                        .components = d->codec.num_components};
    describe_sampling(&d->codec, d->info);
    return HC_OK;
}

hc_status hc_jpeg_inspect(hc_bitstream file, hc_image_info *info) {
    return run_decoding(&(decoding){.file = file, .info = info}, inspect);
}

static bool has_plain_yuv(const struct jpeg_decompress_struct *codec) {
    for (int c = 0; c < codec->num_components; c++)
        if (codec->max_h_samp_factor % codec->comp_info[c].h_samp_factor ||
            codec->max_v_samp_factor % codec->comp_info[c].v_samp_factor)
            return false;
    return codec->jpeg_color_space == JCS_YCbCr || codec->jpeg_color_space == JCS_GRAYSCALE;
}

/* The file's own samples, with no colour conversion and no upsampling. */
static hc_status read_yuv(j_decompress_ptr codec, const hc_pixels *to) {
    codec->raw_data_out = TRUE;
    jpeg_start_decompress(codec);

    JSAMPROW rows[3][MAX_SAMP_FACTOR * DCTSIZE];
    hc_pixels strip = {.width = to->width, .count = codec->num_components};
    for (int c = 0; c < strip.count; c++) {
        const jpeg_component_info *component = &codec->comp_info[c];
        size_t stride =
            hc_round_up(component->width_in_blocks, (size_t)component->h_samp_factor) * DCTSIZE;
        strip.planes[c] =
            (hc_plane){.data = allocate_rows((j_common_ptr)codec, stride,
                                             (size_t)component->v_samp_factor * DCTSIZE, rows[c]),
                       .step = 1,
                       .stride = stride,
                       .x_factor = (uint32_t)(codec->max_h_samp_factor / component->h_samp_factor),
                       .y_factor = (uint32_t)(codec->max_v_samp_factor / component->v_samp_factor)};
    }

    uint32_t strip_rows = (uint32_t)codec->max_v_samp_factor * DCTSIZE;
    for (uint32_t top = 0; top < to->height; top += strip_rows) {
        jpeg_read_raw_data(codec, (JSAMPARRAY[]){rows[0], rows[1], rows[2]}, strip_rows);
        hc_pixels part = strip_of(to, top, strip_rows);
        strip.height = part.height;
        HC_TRY(hc_pixels_convert(&strip, &part, (hc_conversion){0}));
    }
    return HC_OK;
}

/* Files store the inks inverted, so each already is the light that it lets through. */
static void apply_black_ink(uint8_t *cmyk, size_t pixel_count) {
    for (uint8_t *pixel = cmyk; pixel < cmyk + 4 * pixel_count; pixel += 4)
        for (int c = 0; c < 3; c++)
            pixel[c] = (uint8_t)((pixel[c] * pixel[3] + UINT8_MAX / 2) / UINT8_MAX);
}

static hc_status read_rgb(j_decompress_ptr codec, const hc_pixels *to) {
    bool is_cmyk = codec->num_components == 4;
    codec->out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(codec);

    JSAMPROW rows[STRIP_ROWS];
    uint8_t *data =
        allocate_rows((j_common_ptr)codec, (size_t)to->width * (size_t)codec->output_components,
                      STRIP_ROWS, rows);
    hc_pixels strip =
        hc_pixels_interleaved(data, to->width, STRIP_ROWS, codec->output_components, true);
    strip.count = 3;

    for (uint32_t top = 0; top < to->height; top += STRIP_ROWS) {
        hc_pixels part = strip_of(to, top, STRIP_ROWS);
        strip.height = part.height;
        for (uint32_t done = 0; done < part.height;)
            done += jpeg_read_scanlines(codec, rows + done, part.height - done);
        if (is_cmyk) apply_black_ink(data, (size_t)part.width * part.height);
        HC_TRY(hc_pixels_convert(&strip, &part, (hc_conversion){0}));
    }
    return HC_OK;
}

static void limit_scans(j_common_ptr codec) {
    if (((j_decompress_ptr)codec)->input_scan_number > MOST_SCANS)
        escape(codec, hc_fail(HC_INVALID, "the JPEG has more than %d scans", MOST_SCANS));
}

static hc_status decode(void *context) {
    decoding *d = context;
    j_decompress_ptr codec = &d->codec;
    read_header(d);
    HC_REQUIRE(codec->image_width == d->to->width && codec->image_height == d->to->height,
               HC_INVALID, "the JPEG changed while it was being decoded");

    d->session.may_lack_end = !jpeg_has_multiple_scans(codec) && !codec->arith_code;
    d->progress.progress_monitor = limit_scans;
    codec->progress = &d->progress;
    return !d->to->is_rgb && has_plain_yuv(codec) ? read_yuv(codec, d->to) : read_rgb(codec, d->to);
}

hc_status hc_jpeg_decode(hc_bitstream file, const hc_pixels *to) {
    return run_decoding(&(decoding){.file = file, .to = to}, decode);
}

/* ---- Encoding ---- */

typedef struct encoding {
    session session;
    struct jpeg_compress_struct codec;
    struct jpeg_destination_mgr destination;
    const hc_pixels *from;
    uint32_t quality;
    hc_bitstream room;
    bool has_filled_room;
    size_t spilled; /* bytes past the room, which are only counted */
    uint8_t spill[4096];
} encoding;

static void do_nothing(j_compress_ptr codec) {
    (void)codec;
}

static boolean spill(j_compress_ptr codec) {
    encoding *e = (encoding *)codec->err;
    if (e->has_filled_room) e->spilled += sizeof e->spill;
    e->has_filled_room = true;
    e->destination.next_output_byte = e->spill;
    e->destination.free_in_buffer = sizeof e->spill;
    return TRUE;
}

static void start_encoding(encoding *e, int components) {
    j_compress_ptr codec = &e->codec;
    jpeg_create_compress(codec);
    e->destination = (struct jpeg_destination_mgr){.next_output_byte = e->room.data,
                                                   .free_in_buffer = e->room.size,
                                                   .init_destination = do_nothing,
                                                   .empty_output_buffer = spill,
                                                   .term_destination = do_nothing};
    codec->dest = &e->destination;

    codec->image_width = e->from->width;
    codec->image_height = e->from->height;
    codec->input_components = components;
    codec->in_color_space = components == 1 ? JCS_GRAYSCALE : e->from->is_rgb ? JCS_RGB : JCS_YCbCr;
    jpeg_set_defaults(codec);
    jpeg_set_quality(codec, (int)e->quality, TRUE);

    /* The file keeps the input's subsampling, so repeating the chroma for the library loses
     * nothing. */
    if (codec->in_color_space == JCS_YCbCr) {
        codec->comp_info[0].h_samp_factor = (int)e->from->planes[1].x_factor;
        codec->comp_info[0].v_samp_factor = (int)e->from->planes[1].y_factor;
    }
    jpeg_start_compress(codec, TRUE);
}

static hc_status encode(void *context) {
    encoding *e = context;
    const hc_pixels *from = e->from;
    int components = HC_MIN(from->count, HC_ALPHA);
    start_encoding(e, components);

    JSAMPROW rows[STRIP_ROWS];
    uint8_t *data = allocate_rows((j_common_ptr)&e->codec, (size_t)from->width * (size_t)components,
                                  STRIP_ROWS, rows);
    for (uint32_t top = 0; top < from->height; top += STRIP_ROWS) {
        hc_pixels part = strip_of(from, top, STRIP_ROWS);
        hc_pixels strip =
            hc_pixels_interleaved(data, part.width, part.height, components, from->is_rgb);
        HC_TRY(hc_pixels_convert(&part, &strip, (hc_conversion){0}));
        jpeg_write_scanlines(&e->codec, rows, part.height);
    }
    jpeg_finish_compress(&e->codec);
    return HC_OK;
}

hc_status hc_jpeg_encode(const hc_pixels *from, uint32_t quality, hc_bitstream *room) {
    encoding e = {.from = from, .quality = quality, .room = *room};
    e.codec.err = begin_session(&e.session);
    hc_status status = guarded(&e.session, encode, &e);
    jpeg_destroy_compress(&e.codec);
    HC_TRY(status);

    size_t offered = room->size + (e.has_filled_room ? e.spilled + sizeof e.spill : 0);
    size_t size = offered - e.destination.free_in_buffer;
    HC_REQUIRE(size <= room->size, HC_INVALID,
               "the output buffer has %zu bytes, and the JPEG needs %zu", room->size, size);
    room->size = size;
    return HC_OK;
}

/* Noise at the best quality takes about one and a half bytes for each sample. */
size_t hc_encoded_size_bound(const hc_picture *picture) {
    enum { BLOCK_SIDE = 16, HEADERS = 4096 };
    hc_picture whole_blocks = *picture;
    hc_picture_align(&whole_blocks, (hc_alignment){.width = BLOCK_SIDE, .height = BLOCK_SIDE});
    return 2 * hc_picture_needed_size(&whole_blocks) + HEADERS;
}
