/* Version 1's VPC calls. Each is a batch of jobs, of which some parts are left to their defaults.
 */
#include "api/dvpp/descriptions.h"

enum { NEAREST_INTERPOLATION = 2 };

typedef enum part { CROPS = 1, PASTES = 2, BORDERS = 4, KEEPS_SIZE = 8 } part;

/* What a call was given. The arrays have an entry for each output, where `parts` says so. */
typedef struct request {
    const acldvppChannelDesc *channel;
    unsigned parts;
    acldvppRoiConfig *const *crops, *const *pastes;
    const acldvppBorderConfig *const *borders;
    const acldvppResizeConfig *resize; /* or NULL */
    aclrtStream stream;
} request;

/* ---- One job ---- */

/* An edge must be odd, so for an odd side it may lie just past the picture. */
static uint32_t length_within(uint32_t start, uint32_t length, uint32_t side) {
    bool overhangs = side % 2 == 1 && start + length == side + 1;
    return overhangs ? length - 1 : length;
}

static hc_rect arg_area(hc_call *call, const acldvppRoiConfig *handle, const hc_picture *picture,
                        hc_status (*check)(hc_rect area)) {
    hc_roi_config roi;
    HC_ARG_COPY(call, ROI_CONFIG, handle, &roi);
    HC_EXPECT(call,
              roi.left <= roi.right && roi.top <= roi.bottom &&
                  HC_MAX(roi.right, roi.bottom) < HC_LARGEST_SIDE,
              "an area has left %u, right %u, top %u and bottom %u, which is no part of a picture",
              roi.left, roi.right, roi.top, roi.bottom);

    hc_rect area = {.left = roi.left,
                    .top = roi.top,
                    .width = roi.right - roi.left + 1,
                    .height = roi.bottom - roi.top + 1};
    HC_STEP(call, check(area));
    area.width = length_within(area.left, area.width, picture->width);
    area.height = length_within(area.top, area.height, picture->height);
    return area;
}

static void add_border(hc_call *call, const acldvppBorderConfig *handle, hc_vpc_job *job) {
    hc_border_config config;
    HC_ARG_COPY(call, BORDER_CONFIG, handle, &config);
    HC_STEP(call, hc_vpc_job_add_margins(job, config.margins));
    job->border = config.border;
}

static hc_vpc_job read_job(hc_call *call, const request *r, const acldvppPicDesc *input,
                           const acldvppPicDesc *output, size_t index) {
    hc_vpc_job job = hc_vpc_job_between(hc_arg_picture(call, input), hc_arg_picture(call, output));
    if (r->parts & CROPS)
        job.crop = arg_area(call, r->crops[index], &job.input, hc_media_check_crop_area);
    if (r->parts & PASTES)
        job.paste = arg_area(call, r->pastes[index], &job.output, hc_media_check_paste_area);
    if (r->parts & BORDERS) add_border(call, r->borders[index], &job);
    if (r->parts & KEEPS_SIZE) HC_STEP(call, hc_vpc_job_check_unscaled(&job));

    hc_resize_config resize = {0};
    if (r->resize) HC_ARG_COPY(call, RESIZE_CONFIG, r->resize, &resize);
    job.conversion.filter =
        resize.interpolation == NEAREST_INTERPOLATION ? HC_NEAREST_PIXEL : HC_BILINEAR;
    return job;
}

static hc_vpc_queue arg_queue(hc_call *call, const request *r) {
    hc_arg_image_channel(call, r->channel, DVPP_CHNMODE_VPC);
    return (hc_vpc_queue){
        .stream = hc_arg_stream(call, r->stream), .version = HC_DVPP_V1, .label = call->name};
}

static aclError submit_one(const char *name, const acldvppPicDesc *input,
                           const acldvppPicDesc *output, request r) {
    hc_call call = hc_call_begin(name);
    hc_vpc_queue queue = arg_queue(&call, &r);
    hc_vpc_job job = read_job(&call, &r, input, output, 0);
    return HC_FINISH(&call, hc_vpc_submit(queue, &job, 1));
}

aclError acldvppVpcResizeAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                               acldvppPicDesc *outputDesc, acldvppResizeConfig *resizeConfig,
                               aclrtStream stream) {
    return submit_one(__func__, inputDesc, outputDesc,
                      (request){.channel = channelDesc, .resize = resizeConfig, .stream = stream});
}

aclError acldvppVpcConvertColorAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                     acldvppPicDesc *outputDesc, aclrtStream stream) {
    return submit_one(__func__, inputDesc, outputDesc,
                      (request){.channel = channelDesc, .parts = KEEPS_SIZE, .stream = stream});
}

aclError acldvppVpcCropAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                             acldvppPicDesc *outputDesc, acldvppRoiConfig *cropArea,
                             aclrtStream stream) {
    return submit_one(
        __func__, inputDesc, outputDesc,
        (request){.channel = channelDesc, .parts = CROPS, .crops = &cropArea, .stream = stream});
}

aclError acldvppVpcCropResizeAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                   acldvppPicDesc *outputDesc, acldvppRoiConfig *cropArea,
                                   acldvppResizeConfig *resizeConfig, aclrtStream stream) {
    return submit_one(__func__, inputDesc, outputDesc,
                      (request){.channel = channelDesc,
                                .parts = CROPS,
                                .crops = &cropArea,
                                .resize = resizeConfig,
                                .stream = stream});
}

aclError acldvppVpcCropAndPasteAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                     acldvppPicDesc *outputDesc, acldvppRoiConfig *cropArea,
                                     acldvppRoiConfig *pasteArea, aclrtStream stream) {
    return submit_one(__func__, inputDesc, outputDesc,
                      (request){.channel = channelDesc,
                                .parts = CROPS | PASTES,
                                .crops = &cropArea,
                                .pastes = &pasteArea,
                                .stream = stream});
}

aclError acldvppVpcCropResizePasteAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                        acldvppPicDesc *outputDesc, acldvppRoiConfig *cropArea,
                                        acldvppRoiConfig *pasteArea,
                                        acldvppResizeConfig *resizeConfig, aclrtStream stream) {
    return submit_one(__func__, inputDesc, outputDesc,
                      (request){.channel = channelDesc,
                                .parts = CROPS | PASTES,
                                .crops = &cropArea,
                                .pastes = &pasteArea,
                                .resize = resizeConfig,
                                .stream = stream});
}

aclError acldvppVpcMakeBorderAsync(const acldvppChannelDesc *channelDesc,
                                   const acldvppPicDesc *inputDesc, acldvppPicDesc *outputDesc,
                                   const acldvppBorderConfig *borderConfig, aclrtStream stream) {
    return submit_one(__func__, inputDesc, outputDesc,
                      (request){.channel = channelDesc,
                                .parts = BORDERS | KEEPS_SIZE,
                                .borders = &borderConfig,
                                .stream = stream});
}

/* ---- Batches ---- */

typedef struct batch {
    const acldvppBatchPicDesc *inputs, *outputs;
    const uint32_t *area_counts;
    uint32_t input_count;
} batch;

static hc_status count_areas(const batch *b, const hc_picture_batch *inputs,
                             const hc_picture_batch *outputs, size_t *total) {
    HC_REQUIRE(b->area_counts, HC_NULL_ARGUMENT, "roiNums is NULL");
    HC_REQUIRE(b->input_count <= inputs->count, HC_INVALID,
               "the size is %u, and the input batch has %u pictures", b->input_count,
               inputs->count);

    for (uint32_t i = 0; i < b->input_count; i++) *total += b->area_counts[i];
    HC_REQUIRE(*total >= 1 && *total <= outputs->count, HC_INVALID,
               "roiNums adds up to %zu, and the output batch has %u pictures", *total,
               outputs->count);
    return HC_OK;
}

static aclError submit_batch(const char *name, batch b, request r) {
    hc_call call = hc_call_begin(name);
    hc_vpc_queue queue = arg_queue(&call, &r);
    const hc_picture_batch *inputs = hc_arg(&call, HC_HANDLE_PICTURE_BATCH, b.inputs);
    const hc_picture_batch *outputs = hc_arg(&call, HC_HANDLE_PICTURE_BATCH, b.outputs);
    bool has_arrays =
        r.crops && (r.pastes || !(r.parts & PASTES)) && (r.borders || !(r.parts & BORDERS));
    HC_VERIFY(&call, has_arrays, HC_NULL_ARGUMENT, "an array of areas or borders is NULL");

    size_t total = 0, done = 0;
    hc_vpc_job *jobs = NULL;
    HC_STEP(&call, count_areas(&b, inputs, outputs, &total));
    HC_STEP(&call, (jobs = hc_alloc_array(total, sizeof *jobs)) ? HC_OK : HC_NO_MEMORY);
    for (uint32_t i = 0; i < b.input_count && hc_call_ok(&call); i++)
        for (uint32_t n = 0; n < b.area_counts[i] && hc_call_ok(&call); n++, done++) {
            jobs[done] = read_job(&call, &r, inputs->handles[i], outputs->handles[done], done);
            if (!hc_call_ok(&call)) hc_message_prefix("area %zu", done);
        }

    HC_STEP(&call, hc_vpc_submit(queue, jobs, total));
    hc_free(jobs);
    return hc_call_end(&call);
}

#define BATCH                                                                                      \
    ((batch){.inputs = srcBatchPicDescs,                                                           \
             .outputs = dstBatchPicDescs,                                                          \
             .area_counts = roiNums,                                                               \
             .input_count = size})

aclError acldvppVpcBatchCropAsync(acldvppChannelDesc *channelDesc,
                                  acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
                                  uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs,
                                  acldvppRoiConfig *cropAreas[], aclrtStream stream) {
    return submit_batch(
        __func__, BATCH,
        (request){.channel = channelDesc, .parts = CROPS, .crops = cropAreas, .stream = stream});
}

aclError acldvppVpcBatchCropResizeAsync(acldvppChannelDesc *channelDesc,
                                        acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
                                        uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs,
                                        acldvppRoiConfig *cropAreas[],
                                        acldvppResizeConfig *resizeConfig, aclrtStream stream) {
    return submit_batch(__func__, BATCH,
                        (request){.channel = channelDesc,
                                  .parts = CROPS,
                                  .crops = cropAreas,
                                  .resize = resizeConfig,
                                  .stream = stream});
}

aclError acldvppVpcBatchCropAndPasteAsync(acldvppChannelDesc *channelDesc,
                                          acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
                                          uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs,
                                          acldvppRoiConfig *cropAreas[],
                                          acldvppRoiConfig *pasteAreas[], aclrtStream stream) {
    return submit_batch(__func__, BATCH,
                        (request){.channel = channelDesc,
                                  .parts = CROPS | PASTES,
                                  .crops = cropAreas,
                                  .pastes = pasteAreas,
                                  .stream = stream});
}

aclError acldvppVpcBatchCropResizePasteAsync(
    acldvppChannelDesc *channelDesc, acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
    uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs, acldvppRoiConfig *cropAreas[],
    acldvppRoiConfig *pasteAreas[], acldvppResizeConfig *resizeConfig, aclrtStream stream) {
    return submit_batch(__func__, BATCH,
                        (request){.channel = channelDesc,
                                  .parts = CROPS | PASTES,
                                  .crops = cropAreas,
                                  .pastes = pasteAreas,
                                  .resize = resizeConfig,
                                  .stream = stream});
}

aclError acldvppVpcBatchCropResizeMakeBorderAsync(
    acldvppChannelDesc *channelDesc, acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
    uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs, acldvppRoiConfig *cropAreas[],
    acldvppBorderConfig *borderCfgs[], acldvppResizeConfig *resizeConfig, aclrtStream stream) {
    return submit_batch(__func__, BATCH,
                        (request){.channel = channelDesc,
                                  .parts = CROPS | BORDERS,
                                  .crops = cropAreas,
                                  .borders = (const acldvppBorderConfig *const *)borderCfgs,
                                  .resize = resizeConfig,
                                  .stream = stream});
}
