/* Version 2's VPC calls. A task's id is how many tasks its channel had been given by then. */
#include <math.h>
#include <string.h>

#include "api/mpi/call.h"
#include "media/vpc.h"

enum { NEAREST_INTERPOLATION = 1, MOST_LEVELS = 4 };

/* ---- Channels ---- */

hi_s32 hi_mpi_vpc_create_chn(hi_vpc_chn chn, const hi_vpc_chn_attr *attr) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_VPC);
    HC_NOT_NULL(&c.call, attr);
    hc_mpi_open_channel(&c, (hc_channel_settings){.number = chn}, false, sizeof(hc_mpi_vpc));
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_vpc_sys_create_chn(hi_vpc_chn *chn, const hi_vpc_chn_attr *attr) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_VPC);
    HC_NOT_NULL(&c.call, chn);
    HC_NOT_NULL(&c.call, attr);
    hc_mpi_open_channel(&c, (hc_channel_settings){.number = HC_ANY_NUMBER}, true,
                        sizeof(hc_mpi_vpc));
    return HC_MPI_FINISH_WITH(&c, chn, c.channel->settings.number);
}

hi_s32 hi_mpi_vpc_destroy_chn(hi_vpc_chn chn) {
    return hc_mpi_destroy_channel(__func__, HI_ID_VPC, chn);
}

/* It waits for later tasks of the channel too. */
hi_s32 hi_mpi_vpc_get_process_result(hi_vpc_chn chn, hi_u32 task_id, hi_s32 milli_sec) {
    hc_mpi_call c = hc_mpi_begin_on(__func__, HI_ID_VPC, chn);
    int64_t deadline = hc_arg_deadline(&c.call, milli_sec);
    HC_EXPECT(&c.call, task_id <= c.channel->stream->submitted,
              "the channel has not given out the task %u", task_id);
    return HC_MPI_FINISH(&c, hc_stream_synchronize(c.channel->stream, deadline));
}

/* ---- What the calls share ---- */

static hc_mpi_call begin(const char *name, hi_vpc_chn chn, const hi_u32 *task_id,
                         hi_s32 milli_sec) {
    hc_mpi_call c = hc_mpi_begin_on(name, HI_ID_VPC, chn);
    HC_NOT_NULL(&c.call, task_id);
    hc_arg_deadline(&c.call, milli_sec);
    return c;
}

static hi_s32 finish(hc_mpi_call *c, hi_u32 *task_id) {
    return HC_MPI_FINISH_WITH(c, task_id, (hi_u32)c->channel->stream->submitted);
}

static hc_vpc_queue queue_of(const hc_mpi_call *c) {
    return (hc_vpc_queue){
        .stream = c->channel->stream, .version = HC_DVPP_V2, .label = c->call.name};
}

static hc_vpc_job read_job(hc_mpi_call *c, const hi_vpc_pic_info *source_pic,
                           const hi_vpc_pic_info *dest_pic, hi_u32 interpolation) {
    HC_NOT_NULL(&c->call, source_pic);
    HC_NOT_NULL(&c->call, dest_pic);
    HC_VERIFY(&c->call, interpolation <= NEAREST_INTERPOLATION, HC_UNSUPPORTED,
              "the interpolation is %u, and must be 0 for bilinear or 1 for the nearest pixel",
              interpolation);
    if (!hc_call_ok(&c->call)) return (hc_vpc_job){0};

    hi_csc_matrix matrix = ((const hc_mpi_vpc *)c->channel)->matrix;
    hc_vpc_job job = hc_vpc_job_between(hc_mpi_picture(source_pic), hc_mpi_picture(dest_pic));
    job.conversion = (hc_conversion){
        .filter = interpolation == NEAREST_INTERPOLATION ? HC_NEAREST_PIXEL : HC_BILINEAR,
        .standard = (hc_colour_standard)(matrix / 2),
        .is_narrow = matrix % 2};
    return job;
}

/* Programs set only the values that their format has, and leave the others undefined. */
static void read_border(hc_mpi_call *c, hi_vpc_bord_type type, const hi_vpc_scalar *scalar,
                        hc_vpc_job *job) {
    HC_EXPECT(&c->call, (unsigned)type <= HI_BORDER_REFLECT_101,
              "the border type is %d, and must be 0 to 3", type);
    job->border.type = (acldvppBorderType)type;
    for (int i = 0; i < HC_MAX_COMPONENTS; i++)
        job->border.values[i] = (uint8_t)lround(fmin(fmax(scalar->val[i], 0), UINT8_MAX));
}

/* ---- Whole pictures ---- */

static hc_status scale_sides(const hi_vpc_pic_info *source, hi_vpc_pic_info *dest, double fx,
                             double fy) {
    double width = round(source->picture_width * fx), height = round(source->picture_height * fy);
    HC_REQUIRE(width >= 1 && height >= 1 && fmax(width, height) <= HC_LARGEST_SIDE, HC_INVALID,
               "the output has no size, and factors of %g and %g give it none", fx, fy);
    dest->picture_width = (hi_u32)width;
    dest->picture_height = (hi_u32)height;

    hc_picture aligned = hc_mpi_picture(dest);
    HC_TRY(hc_picture_check_sides(&aligned));
    hc_picture_align(&aligned, HC_USUAL_ALIGNMENT);
    if (!dest->picture_width_stride) dest->picture_width_stride = aligned.width_stride;
    if (!dest->picture_height_stride) dest->picture_height_stride = aligned.height_stride;
    return HC_OK;
}

hi_s32 hi_mpi_vpc_resize(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                         hi_vpc_pic_info *dest_pic, hi_double fx, hi_double fy,
                         hi_u32 interpolation, hi_u32 *task_id, hi_s32 milli_sec) {
    hc_mpi_call c = begin(__func__, chn, task_id, milli_sec);
    if (source_pic && dest_pic && !dest_pic->picture_width && !dest_pic->picture_height)
        HC_STEP(&c.call, scale_sides(source_pic, dest_pic, fx, fy));

    hc_vpc_job job = read_job(&c, source_pic, dest_pic, interpolation);
    HC_STEP(&c.call, hc_vpc_submit(queue_of(&c), &job, 1));
    return finish(&c, task_id);
}

hi_s32 hi_mpi_vpc_convert_color(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                hi_vpc_pic_info *dest_pic, hi_u32 *task_id, hi_s32 milli_sec) {
    hc_mpi_call c = begin(__func__, chn, task_id, milli_sec);
    hc_vpc_job job = read_job(&c, source_pic, dest_pic, 0);
    HC_STEP(&c.call, hc_vpc_job_check_unscaled(&job));
    HC_STEP(&c.call, hc_vpc_submit(queue_of(&c), &job, 1));
    return finish(&c, task_id);
}

hi_s32 hi_mpi_vpc_copy_make_border(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                   hi_vpc_pic_info *dest_pic,
                                   hi_vpc_make_border_info make_border_info, hi_u32 *task_id,
                                   hi_s32 milli_sec) {
    const hi_vpc_make_border_info *info = &make_border_info;
    hc_mpi_call c = begin(__func__, chn, task_id, milli_sec);
    hc_vpc_job job = read_job(&c, source_pic, dest_pic, 0);
    read_border(&c, info->border_type, &info->scalar_value, &job);

    HC_STEP(&c.call, hc_vpc_job_add_margins(&job, (hc_margins){.left = info->left,
                                                               .right = info->right,
                                                               .top = info->top,
                                                               .bottom = info->bottom}));
    HC_STEP(&c.call, hc_vpc_job_check_unscaled(&job));
    HC_STEP(&c.call, hc_vpc_submit(queue_of(&c), &job, 1));
    return finish(&c, task_id);
}

hi_s32 hi_mpi_vpc_calc_hist(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                            hi_vpc_histogram_config *hist_config, hi_u32 *task_id,
                            hi_s32 milli_sec) {
    static_assert(sizeof *hist_config == sizeof(hc_level_counts), "the two have one layout");
    hc_mpi_call c = begin(__func__, chn, task_id, milli_sec);
    hc_vpc_job job = read_job(&c, source_pic, source_pic, 0);
    HC_NOT_NULL(&c.call, hist_config);
    HC_STEP(&c.call,
            hc_vpc_submit_histogram(queue_of(&c), &job.input, (hc_level_counts *)hist_config));
    return finish(&c, task_id);
}

hi_s32 hi_mpi_vpc_equalize_hist(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                hi_vpc_pic_info *dest_pic, const hi_vpc_lut_remap *lut_remap,
                                hi_u32 *task_id, hi_s32 milli_sec) {
    hc_level_map map;
    static_assert(sizeof *lut_remap == sizeof map, "the two have one layout");
    hc_mpi_call c = begin(__func__, chn, task_id, milli_sec);
    hc_vpc_job job = read_job(&c, source_pic, dest_pic, 0);
    if (HC_NOT_NULL(&c.call, lut_remap) == HC_OK) memcpy(&map, lut_remap, sizeof map);

    HC_STEP(&c.call, hc_vpc_job_check_unscaled(&job));
    HC_STEP(&c.call, hc_vpc_submit_mapping(queue_of(&c), &job, &map));
    return finish(&c, task_id);
}

hi_s32 hi_mpi_vpc_pyrdown(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                          hi_vpc_pic_info dest_pic[], hi_u32 filter_level,
                          hi_s8 gaussian_filter[][5], hi_u16 divisor,
                          hi_vpc_make_border_info make_border_info, hi_u32 *task_id,
                          hi_s32 milli_sec) {
    hc_mpi_call c = begin(__func__, chn, task_id, milli_sec);
    hc_pyramid_filter filter = {.divisor = divisor};
    HC_NOT_NULL(&c.call, dest_pic);
    HC_EXPECT(&c.call, filter_level >= 1 && filter_level <= MOST_LEVELS,
              "there are %u levels, and must be 1 to %d", filter_level, MOST_LEVELS);
    if (HC_NOT_NULL(&c.call, gaussian_filter) == HC_OK)
        memcpy(filter.weights, gaussian_filter, sizeof filter.weights);

    for (hi_u32 level = 0; level < filter_level && hc_call_ok(&c.call); level++) {
        hc_vpc_job job =
            read_job(&c, level == 0 ? source_pic : &dest_pic[level - 1], &dest_pic[level], 0);
        read_border(&c, make_border_info.border_type, &make_border_info.scalar_value, &job);
        HC_STEP(&c.call, hc_vpc_submit_halving(queue_of(&c), &job, &filter));
    }
    return finish(&c, task_id);
}

/* ---- Regions. Each kind has the members of the one before it, and then more. ---- */

typedef hi_vpc_crop_resize_border_region region;
typedef enum region_kind { CROPPED, RESIZED, PASTED, BORDERED } region_kind;

typedef struct regions {
    const hi_vpc_pic_info *const *inputs;
    const hi_u32 *counts; /* for each input */
    hi_u32 input_count;
    region_kind kind;
    const void *items;
    size_t item_size;
} regions;

static region region_at(const regions *r, size_t index) {
    static const size_t member_bytes[] = {[CROPPED] = offsetof(region, resize_info),
                                          [RESIZED] = offsetof(region, dest_top_offset),
                                          [PASTED] = offsetof(region, border_type),
                                          [BORDERED] = sizeof(region)};
    region item = {0};
    memcpy(&item, (const char *)r->items + index * r->item_size, member_bytes[r->kind]);

    if (r->kind == CROPPED)
        item.resize_info = (hi_vpc_resize_info){.resize_width = item.crop_region.crop_width,
                                                .resize_height = item.crop_region.crop_height};
    return item;
}

static hc_vpc_job read_region(hc_mpi_call *c, const hi_vpc_pic_info *input, const region *item,
                              bool has_border) {
    const hi_vpc_crop_region *crop = &item->crop_region;
    hc_vpc_job job = read_job(c, input, &item->dest_pic_info, item->resize_info.interpolation);
    job.crop = (hc_rect){.left = crop->left_offset,
                         .top = crop->top_offset,
                         .width = crop->crop_width,
                         .height = crop->crop_height};
    job.paste = (hc_rect){.left = item->dest_left_offset,
                          .top = item->dest_top_offset,
                          .width = item->resize_info.resize_width,
                          .height = item->resize_info.resize_height};

    job.has_border = has_border;
    if (has_border) read_border(c, item->border_type, &item->scalar_value, &job);
    return job;
}

static hc_status count_regions(const regions *r, size_t *total) {
    HC_REQUIRE(r->inputs && r->counts && r->items, HC_NULL_ARGUMENT, "an array is NULL");
    HC_REQUIRE(r->input_count <= HC_MAX_VPC_JOBS, HC_INVALID,
               "there are %u inputs, and can be at most %d", r->input_count, HC_MAX_VPC_JOBS);
    for (hi_u32 i = 0; i < r->input_count; i++) *total += r->counts[i];
    HC_REQUIRE(*total >= 1 && *total <= HC_MAX_VPC_JOBS, HC_INVALID,
               "there are %zu regions, and must be 1 to %d", *total, HC_MAX_VPC_JOBS);
    return HC_OK;
}

static hi_s32 submit_regions(const char *name, hi_vpc_chn chn, regions r, hi_u32 *task_id,
                             hi_s32 milli_sec) {
    hc_mpi_call c = begin(name, chn, task_id, milli_sec);
    size_t total = 0, done = 0;
    hc_vpc_job *jobs = NULL;
    HC_STEP(&c.call, count_regions(&r, &total));
    HC_STEP(&c.call, (jobs = hc_alloc_array(total, sizeof *jobs)) ? HC_OK : HC_NO_MEMORY);

    for (hi_u32 i = 0; i < r.input_count && hc_call_ok(&c.call); i++)
        for (hi_u32 n = 0; n < r.counts[i]; n++, done++) {
            region item = region_at(&r, done);
            jobs[done] = read_region(&c, r.inputs[i], &item, r.kind == BORDERED);
        }

    HC_STEP(&c.call, hc_vpc_submit(queue_of(&c), jobs, total));
    hc_free(jobs);
    return finish(&c, task_id);
}

#define OF_ONE(what, array)                                                                        \
    ((regions){.kind = (what),                                                                     \
               .inputs = &source_pic,                                                              \
               .counts = &count,                                                                   \
               .input_count = 1,                                                                   \
               .items = (array),                                                                   \
               .item_size = sizeof *(array)})
#define OF_BATCH(what, array)                                                                      \
    ((regions){.kind = (what),                                                                     \
               .inputs = source_pic,                                                               \
               .counts = count,                                                                    \
               .input_count = pic_num,                                                             \
               .items = (array),                                                                   \
               .item_size = sizeof *(array)})

hi_s32 hi_mpi_vpc_crop(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                       hi_vpc_crop_region_info crop_info[], hi_u32 count, hi_u32 *task_id,
                       hi_s32 milli_sec) {
    return submit_regions(__func__, chn, OF_ONE(CROPPED, crop_info), task_id, milli_sec);
}

hi_s32 hi_mpi_vpc_crop_resize(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                              hi_vpc_crop_resize_region crop_resize_info[], hi_u32 count,
                              hi_u32 *task_id, hi_s32 milli_sec) {
    return submit_regions(__func__, chn, OF_ONE(RESIZED, crop_resize_info), task_id, milli_sec);
}

hi_s32 hi_mpi_vpc_crop_resize_paste(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                    hi_vpc_crop_resize_paste_region crop_resize_paste_info[],
                                    hi_u32 count, hi_u32 *task_id, hi_s32 milli_sec) {
    return submit_regions(__func__, chn, OF_ONE(PASTED, crop_resize_paste_info), task_id,
                          milli_sec);
}

hi_s32
hi_mpi_vpc_crop_resize_make_border(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                   hi_vpc_crop_resize_border_region crop_resize_make_border_info[],
                                   hi_u32 count, hi_u32 *task_id, hi_s32 milli_sec) {
    return submit_regions(__func__, chn, OF_ONE(BORDERED, crop_resize_make_border_info), task_id,
                          milli_sec);
}

hi_s32 hi_mpi_vpc_batch_crop_resize_paste(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic[],
                                          hi_u32 pic_num,
                                          hi_vpc_crop_resize_paste_region crop_resize_paste_info[],
                                          hi_u32 count[], hi_u32 *task_id, hi_s32 milli_sec) {
    return submit_regions(__func__, chn, OF_BATCH(PASTED, crop_resize_paste_info), task_id,
                          milli_sec);
}

hi_s32 hi_mpi_vpc_batch_crop_resize_make_border(
    hi_vpc_chn chn, const hi_vpc_pic_info *source_pic[], hi_u32 pic_num,
    hi_vpc_crop_resize_border_region crop_resize_make_border_info[], hi_u32 count[],
    hi_u32 *task_id, hi_s32 milli_sec) {
    return submit_regions(__func__, chn, OF_BATCH(BORDERED, crop_resize_make_border_info), task_id,
                          milli_sec);
}
