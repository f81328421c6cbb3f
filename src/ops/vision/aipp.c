/* AIPP: from raw 8-bit images to a model's input. The steps are channel swap, crop, colour
 * conversion, resize, scaling and padding.
 *
 * Static AIPP takes [N, rows, columns, bytes of a pixel]. Dynamic AIPP takes [N, most bytes], in
 * which the images lie with no gaps, and a second input that has the steps for each. */
#include "ops/vision/aipp.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { IMAGES, RECORDS };
enum { BATCH_AXIS, HEIGHT_AXIS, WIDTH_AXIS, CHANNEL_AXIS, RANK };
enum { LARGEST_SIDE = 1 << 24 };

typedef struct aipp_state {
    hc_aipp_target target;
    bool channels_last;
    hc_aipp_steps steps; /* of static AIPP */
} aipp_state;

/* ---- Checking the steps ---- */

static const size_t bytes_per_pixel[] = {
    [YUV420SP] = 1, [RGB888] = 3, [XRGB8888] = 4, [YUV400] = 1};

hc_status hc_aipp_check_source(const hc_aipp_steps *steps) {
    int32_t height = steps->source[HEIGHT], width = steps->source[WIDTH];
    HC_CHECK(steps->mark == HC_AIPP_MARK,
             "its parameters have not been set: call aclmdlSetInputAIPP");
    HC_CHECK(steps->format >= YUV420SP && steps->format <= YUV400,
             "the input format has not been set");
    HC_CHECK(HC_MIN(height, width) >= 1 && HC_MAX(height, width) <= LARGEST_SIDE,
             "the source image is %dx%d", width, height);
    HC_CHECK(steps->format != YUV420SP || (height % 2 == 0 && width % 2 == 0),
             "a YUV420SP_U8 image cannot be %dx%d, since its sides must be even", width, height);
    return HC_OK;
}

size_t hc_aipp_image_size(const hc_aipp_steps *steps) {
    size_t pixels = (size_t)steps->source[HEIGHT] * (size_t)steps->source[WIDTH];
    return steps->format == YUV420SP ? pixels / 2 * 3 : pixels * bytes_per_pixel[steps->format];
}

/* Along one side, with each step that is off left as one that does nothing. */
typedef struct extents {
    int64_t start, cropped, resized, lead, total;
} extents;

static extents extents_of(const hc_aipp_steps *steps, int side) {
    extents e = {.start = steps->crops ? steps->start[side] : 0,
                 .cropped = steps->crops ? steps->crop[side] : steps->source[side],
                 .lead = steps->pads ? steps->lead[side] : 0};
    e.resized = steps->resizes ? steps->resized[side] : e.cropped;
    e.total = e.lead + e.resized + (steps->pads ? steps->trail[side] : 0);
    return e;
}

hc_status hc_aipp_check(const hc_aipp_steps *steps, const hc_aipp_target *target) {
    HC_TRY(hc_aipp_check_source(steps));
    HC_CHECK(target->channels == 1 || (target->channels == 3 && steps->format != YUV400),
             "the image cannot give the model's %lld channels", (long long)target->channels);

    for (int side = HEIGHT; side <= WIDTH; side++) {
        const char *name = side == HEIGHT ? "height" : "width";
        extents e = extents_of(steps, side);
        HC_CHECK(e.start >= 0 && e.cropped > 0 && e.start + e.cropped <= steps->source[side],
                 "the source's %s is %d, and %lld pixels are taken from position %lld", name,
                 steps->source[side], (long long)e.cropped, (long long)e.start);
        HC_CHECK(e.resized > 0 && e.lead >= 0 && e.total >= e.lead + e.resized,
                 "the %s is resized to %lld, or has negative padding", name, (long long)e.resized);
        HC_CHECK(e.total == target->sides[side], "it gives a %s of %lld, and the model takes %lld",
                 name, (long long)e.total, (long long)target->sides[side]);
    }
    return HC_OK;
}

/* ---- Static settings ---- */

/* PREFIX0, PREFIX1 and PREFIX2. */
static void read_triple(hc_attrs settings, const char *prefix, const double *defaults,
                        float *triple) {
    for (int i = 0; i < 3; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", prefix, i);
        triple[i] = (float)hc_attr_real(settings, name, defaults[i]);
    }
}

static void read_colours(hc_attrs settings, hc_aipp_steps *steps) {
    static const char *const row_names[] = {"matrix_r0c", "matrix_r1c", "matrix_r2c"};
    static const double to_yuv[3][3] = {{66, 129, 25}, {-38, -74, 112}, {112, -94, -18}};
    static const double to_colours[3][3] = {{298, 516, 0}, {298, -100, -208}, {298, 0, 409}};
    static const double zeros[3], ones[] = {1, 1, 1}, yuv_bias[] = {16, 128, 128};

    bool from_yuv = steps->format == YUV420SP;
    for (int r = 0; r < 3; r++)
        read_triple(settings, row_names[r], from_yuv ? to_colours[r] : to_yuv[r], steps->matrix[r]);
    read_triple(settings, "input_bias_", from_yuv ? yuv_bias : zeros, steps->input_bias);
    read_triple(settings, "output_bias_", from_yuv ? zeros : yuv_bias, steps->output_bias);

    read_triple(settings, "mean_chn_", zeros, steps->mean);
    read_triple(settings, "min_chn_", zeros, steps->least);
    read_triple(settings, "var_reci_chn_", ones, steps->scale);
}

static hc_status read_steps(hc_attrs settings, const hc_tensor *images, hc_aipp_steps *steps) {
    *steps = (hc_aipp_steps){.mark = HC_AIPP_MARK,
                             .swaps_channels = is_on(settings, "rbuv_swap_switch"),
                             .swaps_alpha = is_on(settings, "ax_swap_switch"),
                             .crops = is_on(settings, "crop"),
                             .converts = is_on(settings, "csc_switch"),
                             .resizes = is_on(settings, "resize"),
                             .pads = is_on(settings, "padding"),
                             .padding_value = (float)hc_attr_real(settings, "padding_value", 0)};
    HC_TRY(read_format(settings, &steps->format));
    read_colours(settings, steps);

    int64_t rows = images->dims[HEIGHT_AXIS], columns = images->dims[WIDTH_AXIS];
    bool has_chroma_rows = steps->format == YUV420SP;
    HC_CHECK(images->rank == RANK &&
                 images->dims[CHANNEL_AXIS] == (int64_t)bytes_per_pixel[steps->format] &&
                 HC_MAX(rows, columns) <= LARGEST_SIDE && (!has_chroma_rows || rows % 3 == 0),
             "the input %s is not a batch of images in that format", HC_SHAPE(images));
    steps->source[HEIGHT] = (int32_t)(has_chroma_rows ? rows / 3 * 2 : rows);
    steps->source[WIDTH] = (int32_t)columns;

    for (int side = HEIGHT; side <= WIDTH; side++) {
        steps->start[side] = (int32_t)amount(settings, NULL, sides[side].start);
        steps->crop[side] = (int32_t)amount(settings, NULL, sides[side].crop);
        steps->resized[side] = (int32_t)amount(settings, NULL, sides[side].resize);
        steps->lead[side] = (int32_t)amount(settings, NULL, sides[side].lead);
        steps->trail[side] = (int32_t)amount(settings, NULL, sides[side].trail);
    }
    return HC_OK;
}

/* ---- The kernel ---- */

static hc_status infer_static(const hc_kernel *k, aipp_state *s) {
    HC_TRY(read_steps(k->attrs, &k->in[IMAGES], &s->steps));
    for (int side = HEIGHT; side <= WIDTH; side++)
        s->target.sides[side] = extents_of(&s->steps, side).total;
    return hc_aipp_check(&s->steps, &s->target);
}

static hc_status infer_dynamic(const hc_kernel *k, aipp_state *s) {
    const hc_tensor *images = &k->in[IMAGES], *records = &k->in[RECORDS];
    HC_CHECK(images->rank == 2 && records->rank == 2 && records->dtype == ACL_UINT8 &&
                 records->dims[0] >= images->dims[0] && records->dims[1] == HC_AIPP_RECORD_SIZE,
             "the inputs %s and %s are not images and their parameters", HC_SHAPE(images),
             HC_SHAPE(records));
    s->target.sides[HEIGHT] = hc_attr_int(k->attrs, "model_height", 0);
    s->target.sides[WIDTH] = hc_attr_int(k->attrs, "model_width", 0);
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    aipp_state *s = k->state;
    s->target.channels = hc_attr_int(k->attrs, "model_channels", 3);
    s->channels_last = is_on(k->attrs, "model_channels_last");
    HC_TRY(hc_present(&k->in[RECORDS]) ? infer_dynamic(k, s) : infer_static(k, s));

    hc_dtype dtype = (hc_dtype)hc_attr_int(k->attrs, "model_type", ACL_FLOAT);
    int64_t n = k->in[IMAGES].dims[BATCH_AXIS], c = s->target.channels, h = s->target.sides[HEIGHT],
            w = s->target.sides[WIDTH];
    const int64_t *dims = s->channels_last ? (int64_t[]){n, h, w, c} : (int64_t[]){n, c, h, w};
    HC_TRY(hc_check_dtype(&(hc_tensor){.dtype = dtype}, "the model's input", HC_ARITHMETIC));
    HC_TRY(hc_shape_check(RANK, dims));

    k->out[0] = hc_dense(dtype, RANK, dims);
    if (!s->channels_last)
        hc_lay_out(&k->out[0], hc_order_channels_last(RANK)); /* as convolutions want it */
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[IMAGES], ACL_UINT8);
    hc_kernel_stage_dense(k, &k->in[RECORDS], ACL_UINT8);
    hc_kernel_stage(k, &k->out[0], ACL_FLOAT, hc_order_of(&k->out[0]));
    return HC_OK;
}

typedef struct colour {
    float of[3];
} colour;

typedef struct image_job {
    hc_aipp_steps steps;
    extents along[2];
    const uint8_t *image;
    float *output;
    int64_t channels, row_stride, pixel_stride, channel_stride;
} image_job;

static inline colour unpack(const image_job *job, size_t y, size_t x) {
    const hc_aipp_steps *steps = &job->steps;
    size_t width = (size_t)steps->source[WIDTH], swap = steps->swaps_channels != 0;
    const uint8_t *pixel = job->image + (y * width + x) * bytes_per_pixel[steps->format];
    if (steps->format == YUV400) return (colour){{pixel[0]}};

    if (steps->format == YUV420SP) {
        const uint8_t *chroma =
            job->image + ((size_t)steps->source[HEIGHT] + y / 2) * width + x / 2 * 2;
        return (colour){{pixel[0], chroma[swap], chroma[1 - swap]}};
    }
    if (steps->format == XRGB8888 && !steps->swaps_alpha) pixel++;
    return (colour){{pixel[2 * swap], pixel[1], pixel[2 - 2 * swap]}};
}

/* At a position in the crop. */
static inline colour converted(const image_job *job, int64_t y, int64_t x) {
    const hc_aipp_steps *steps = &job->steps;
    colour raw =
        unpack(job, (size_t)(job->along[HEIGHT].start + y), (size_t)(job->along[WIDTH].start + x));
    if (!steps->converts || steps->format == YUV400) return raw;

    colour result;
    for (int r = 0; r < 3; r++) {
        float sum = 0;
        for (int c = 0; c < 3; c++) sum += steps->matrix[r][c] * (raw.of[c] - steps->input_bias[c]);
        float level = floorf(sum / 256) + steps->output_bias[r];
        result.of[r] = level < 0 ? 0 : level > UINT8_MAX ? UINT8_MAX : level;
    }
    return result;
}

typedef struct blend {
    int64_t first, second;
    float weight; /* of the second */
} blend;

static inline blend blend_at(const extents *e, int64_t index) {
    double centre = ((double)index + 0.5) * (double)e->cropped / (double)e->resized - 0.5;
    double position = HC_MAX(centre, 0);
    int64_t first = (int64_t)position;
    return (blend){first, HC_MIN(first + 1, e->cropped - 1), (float)(position - (double)first)};
}

static inline colour mixed(colour first, colour second, float weight) {
    for (int c = 0; c < 3; c++) first.of[c] += (second.of[c] - first.of[c]) * weight;
    return first;
}

static inline colour resized(const image_job *job, int64_t y, int64_t x) {
    if (!job->steps.resizes) return converted(job, y, x);
    blend rows = blend_at(&job->along[HEIGHT], y), columns = blend_at(&job->along[WIDTH], x);
    colour upper = mixed(converted(job, rows.first, columns.first),
                         converted(job, rows.first, columns.second), columns.weight);
    colour lower = mixed(converted(job, rows.second, columns.first),
                         converted(job, rows.second, columns.second), columns.weight);
    return mixed(upper, lower, rows.weight);
}

static bool is_inside(const extents *e, int64_t position) {
    return position >= e->lead && position < e->lead + e->resized;
}

static void make_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const image_job job = *(const image_job *)context;
    const extents *rows = &job.along[HEIGHT], *columns = &job.along[WIDTH];
    const hc_aipp_steps *steps = &job.steps;

    for (int64_t y = begin; y < end; y++)
        for (int64_t x = 0; x < columns->total; x++) {
            float *out = job.output + y * job.row_stride + x * job.pixel_stride;
            bool is_padding = !is_inside(rows, y) || !is_inside(columns, x);
            colour pixel =
                is_padding ? (colour){0} : resized(&job, y - rows->lead, x - columns->lead);
            for (int64_t c = 0; c < job.channels; c++)
                out[c * job.channel_stride] =
                    is_padding
                        ? steps->padding_value
                        : (pixel.of[c] - (steps->mean[c] + steps->least[c])) * steps->scale[c];
        }
}

static hc_status run(const hc_args *args) {
    const aipp_state *s = args->kernel->state;
    hc_tensor images = hc_input(args, IMAGES), records = hc_input(args, RECORDS),
              y = hc_output(args, 0);
    const int64_t *spatial_strides = &y.strides[s->channels_last ? 1 : 2];
    image_job job = {.steps = s->steps,
                     .channels = s->target.channels,
                     .row_stride = spatial_strides[HEIGHT],
                     .pixel_stride = spatial_strides[WIDTH],
                     .channel_stride = y.strides[s->channels_last ? CHANNEL_AXIS : 1]};

    size_t used = 0, room = hc_dense_bytes(&images);
    for (int64_t n = 0; n < y.dims[BATCH_AXIS]; n++) {
        if (hc_present(&records)) {
            memcpy(&job.steps, (const char *)records.data + n * HC_AIPP_RECORD_SIZE,
                   sizeof job.steps);
            hc_status status = hc_aipp_check(&job.steps, &s->target);
            if (status != HC_OK)
                return hc_fail_within(status, "dynamic AIPP, image %lld", (long long)n);
        }

        size_t size = hc_aipp_image_size(&job.steps);
        HC_CHECK(size <= room - used,
                 "an image has %zu bytes, which is more than max_src_image_size", size);
        job.image = (const uint8_t *)images.data + used;
        job.output = (float *)y.data + n * y.strides[BATCH_AXIS];
        used += size;

        for (int side = HEIGHT; side <= WIDTH; side++)
            job.along[side] = extents_of(&job.steps, side);
        hc_parallel_for(job.along[HEIGHT].total, 16 * job.along[WIDTH].total, make_rows, &job);
    }
    return HC_OK;
}

#define THREE(prefix) prefix "0:f " prefix "1:f " prefix "2:f "
#define FOUR(prefix) THREE(prefix) prefix "3:f "
#define BOTH(prefix) prefix "h:f " prefix "w:f "

// clang-format off
const hc_op hc_op_Aipp = {
    .name = "Aipp",
    .min_inputs = 1,
    .max_inputs = 2,
    .dtypes = HC_TYPE(ACL_UINT8),
    .attributes =
      "aipp_mode:s input_format:s related_input_rank:f related_input_name:s input_edge_idx:f "
      "max_src_image_size:f support_rotation:f single_line_mode:f cpadding_value:f raw_rgbir_to_f16_n:f "
      "rbuv_swap_switch:f ax_swap_switch:f crop:f resize:f csc_switch:f padding:f padding_value:f "
      "left_padding_size:f right_padding_size:f top_padding_size:f bottom_padding_size:f "
      BOTH("src_image_size_") BOTH("load_start_pos_") BOTH("crop_size_") BOTH("resize_output_")
      THREE("matrix_r0c") THREE("matrix_r1c") THREE("matrix_r2c")
      THREE("input_bias_") THREE("output_bias_")
      FOUR("mean_chn_") FOUR("min_chn_") FOUR("var_reci_chn_")
      "model_channels:i model_channels_last:i model_type:i model_height:i model_width:i",
    .state_size = sizeof(aipp_state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
// clang-format on
