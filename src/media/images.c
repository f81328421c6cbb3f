#include "media/images.h"

#include <string.h>

#include "base/settings.h"

hc_picture hc_picture_desc_read(hc_picture_desc *desc) {
    hc_spin_lock(&desc->lock);
    hc_picture picture = desc->picture;
    hc_spin_unlock(&desc->lock);
    return picture;
}

void hc_picture_desc_complete(hc_picture_desc *desc, const hc_picture *decoded, hc_status status) {
    hc_spin_lock(&desc->lock);
    desc->result_code = status == HC_OK ? 0 : HC_MEDIA_FAILED;

    /* The program may have given the description another buffer by now. */
    if (status == HC_OK && desc->picture.address == decoded->address) desc->picture = *decoded;
    hc_spin_unlock(&desc->lock);
}

/* ---- Headers ---- */

static hc_status inspect(hc_codec codec, hc_bitstream file, hc_image_info *info) {
    assert(codec == HC_JPEG || codec == HC_PNG);
    return codec == HC_JPEG ? hc_jpeg_inspect(file, info) : hc_png_inspect(file, info);
}

hc_status hc_image_inspect(hc_codec codec, const void *address, size_t size, hc_image_info *info) {
    HC_REQUIRE(address, HC_NULL_ARGUMENT, "the data is NULL");
    HC_REQUIRE(size > 0, HC_INVALID, "the size is 0");
    hc_place place;
    HC_TRY(hc_place_open(address, size, &place));

    bool is_reachable = !hc_place_on_device(place) || hc_settings_get()->is_board;
    hc_status status =
        is_reachable
            ? inspect(codec, (hc_bitstream){hc_place_data(place), size}, info)
            : hc_fail(HC_INVALID, "%p is device memory, and a header is read from host memory",
                      address);
    hc_place_close(&place);
    return status;
}

hc_status hc_image_predict(hc_codec codec, const hc_image_info *info, acldvppPixelFormat format,
                           hc_picture *picture) {
    *picture = (hc_picture){.format = format};
    HC_TRY(hc_media_lay_out_decoded(HC_DVPP_V1, codec, &info->picture, picture));
    picture->size = hc_picture_needed_size(picture);
    return HC_OK;
}

/* ---- Decoding ---- */

hc_status hc_decoder_output_open(hc_dvpp_version version, hc_codec codec, const hc_picture *output,
                                 hc_access *access) {
    hc_status status = hc_media_check_decoder_output(version, codec, output);
    hc_access_set_bytes(access, HC_WRITE, output->size);
    if (status == HC_OK)
        status = hc_place_open_device(output->address, output->size, &access->place);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "the output");
}

hc_status hc_image_decode(hc_dvpp_version version, hc_codec codec, hc_bitstream file,
                          hc_picture *output, uint8_t *data) {
    hc_image_info info;
    HC_TRY(inspect(codec, file, &info));
    HC_TRY(hc_media_lay_out_decoded(version, codec, &info.picture, output));
    hc_status status = hc_picture_check(output, hc_decoder_alignment(codec));
    if (status != HC_OK) return hc_fail_within(status, "the output");

    hc_pixels whole = hc_picture_pixels(output, data);
    hc_rect own = hc_picture_rect(&info.picture);
    hc_pixels decoded = hc_pixels_crop(&whole, own);
    HC_TRY(codec == HC_JPEG ? hc_jpeg_decode(file, &decoded) : hc_png_decode(file, &decoded));

    /* The program may have rounded an odd side up. */
    hc_pixels_fill_border(&whole, own, &(hc_border){.type = BORDER_REPLICATE});
    return HC_OK;
}

enum { FILE_ACCESS, PICTURE_ACCESS };

typedef struct decoding_task {
    hc_task task;
    hc_codec codec;
    hc_picture output; /* as it was at the call */
    hc_picture_desc *desc;
} decoding_task;

static hc_status run_decoding(hc_task *task, hc_run *run) {
    (void)run;
    const decoding_task *self = (const decoding_task *)task;
    hc_picture output = self->output;
    hc_status status =
        hc_image_decode(HC_DVPP_V1, self->codec, hc_bitstream_of(&task->accesses[FILE_ACCESS]),
                        &output, hc_place_data(task->accesses[PICTURE_ACCESS].place));
    hc_picture_desc_complete(self->desc, &output, status);
    return status;
}

static void destroy_decoding(hc_task *task) {
    hc_release(((decoding_task *)task)->desc);
    hc_task_free(task);
}

static const hc_task_type decoding_type = {.name = "image decoder",
                                           .traits = HC_TASK_COMPUTES,
                                           .run = run_decoding,
                                           .destroy = destroy_decoding};

static hc_status open_decoding(decoding_task *self, hc_bitstream file) {
    hc_access *accesses = self->task.accesses;
    hc_status status = hc_bitstream_open(file.data, file.size, HC_READ, &accesses[FILE_ACCESS]);
    if (status != HC_OK) return hc_fail_within(status, "the input");
    return hc_decoder_output_open(HC_DVPP_V1, self->codec, &self->output,
                                  &accesses[PICTURE_ACCESS]);
}

hc_status hc_image_submit_decoding(hc_stream *stream, const char *label, hc_codec codec,
                                   hc_bitstream file, hc_picture_desc *output) {
    decoding_task *self = hc_task_create(&decoding_type, sizeof *self, 2);
    if (!self) return HC_NO_MEMORY;

    self->task.label = label;
    self->codec = codec;
    self->output = hc_picture_desc_read(output);
    self->desc = hc_retain(output);
    return hc_media_submit(stream, &self->task, open_decoding(self, file));
}

/* ---- Encoding ---- */

enum { ROOM_ACCESS, SIZE_ACCESS, INPUT_ACCESSES };

typedef struct encoding_task {
    hc_task task;
    hc_picture input;
    uint32_t quality;
} encoding_task;

static hc_status run_encoding(hc_task *task, hc_run *run) {
    (void)run;
    const encoding_task *self = (const encoding_task *)task;
    hc_pixels input = hc_picture_opened(&self->input, hc_picture_rect(&self->input),
                                        &task->accesses[INPUT_ACCESSES]);
    hc_bitstream file = hc_bitstream_of(&task->accesses[ROOM_ACCESS]);
    HC_TRY(hc_jpeg_encode(&input, self->quality, &file));

    uint32_t size = (uint32_t)file.size;
    memcpy(hc_place_data(task->accesses[SIZE_ACCESS].place), &size, sizeof size);
    return HC_OK;
}

static const hc_task_type encoding_type = {
    .name = "image encoder", .traits = HC_TASK_COMPUTES, .run = run_encoding};

static hc_status open_encoding(encoding_task *self, const void *address, uint32_t *size) {
    hc_access *accesses = self->task.accesses;
    hc_status status = hc_picture_open(&self->input, hc_picture_rect(&self->input), HC_READ,
                                       &accesses[INPUT_ACCESSES]);
    if (status != HC_OK) return hc_fail_within(status, "the input");

    hc_access_set_bytes(&accesses[SIZE_ACCESS], HC_WRITE, sizeof *size);
    HC_TRY(hc_place_open(size, sizeof *size, &accesses[SIZE_ACCESS].place));
    uint32_t room;
    memcpy(&room, hc_place_data(accesses[SIZE_ACCESS].place), sizeof room);

    status = hc_bitstream_open(address, room, HC_WRITE, &accesses[ROOM_ACCESS]);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "the output");
}

hc_status hc_image_submit_encoding(hc_stream *stream, const char *label, const hc_picture *input,
                                   uint32_t quality, const void *address, uint32_t *size) {
    hc_status status = hc_media_check_encoder_input(HC_JPEG, input);
    if (status != HC_OK) return hc_fail_within(status, "the input");
    encoding_task *self = hc_task_create(&encoding_type, sizeof *self,
                                         INPUT_ACCESSES + hc_picture_access_count(input));
    if (!self) return HC_NO_MEMORY;

    self->task.label = label;
    self->input = *input;
    self->quality = quality;
    return hc_media_submit(stream, &self->task, open_encoding(self, address, size));
}
