/* The tasks that carry out a channel's requests. */
#include <stdio.h>

#include "base/log.h"
#include "media/channel.h"
#include "media/images.h"
#include "memory/heap.h"
#include "runtime/stream.h"

/* A decoder reorders at most 16 frames, so a request that has waited for longer gets none. */
enum { MOST_AWAITING = 17 };
enum { BYTES_ACCESS, PICTURE_ACCESSES };

typedef struct channel_task {
    hc_task task;
    hc_media_channel *channel; /* with a reference */
    hc_media_request *request; /* with one, until the task runs */
    bool discards;
} channel_task;

static void destroy_task(hc_task *task) {
    channel_task *self = (channel_task *)task;
    hc_release(self->request);
    hc_release(self->channel);
    hc_task_free(task);
}

static hc_media_request *take_request(hc_task *task) {
    channel_task *self = (channel_task *)task;
    hc_media_request *request = self->request;
    self->request = NULL;
    return request;
}

static void decide(hc_media_request *request, hc_status status) {
    request->is_decided = true;
    request->status = status;
    if (status == HC_OK) return;

    snprintf(request->message, sizeof request->message, "%.*s", (int)sizeof request->message - 1,
             hc_message());
    hc_log(ACL_ERROR, "%s", request->message);
}

/* ---- Requests that are done at once ---- */

static hc_status run_image_decoding(hc_task *task, hc_run *run) {
    hc_media_request *request = take_request(task);
    const hc_channel_settings *settings = &request->channel->settings;
    decide(request,
           hc_image_decode(settings->version, settings->codec,
                           hc_bitstream_of(&task->accesses[BYTES_ACCESS]), &request->picture,
                           hc_place_data(task->accesses[PICTURE_ACCESSES].place)));
    hc_media_request_finish(request, run->moment);
    return HC_OK;
}

static hc_status run_encoding(hc_task *task, hc_run *run) {
    hc_media_request *request = take_request(task);
    hc_video_codec *video = request->channel->video;
    hc_pixels input = hc_picture_opened(&request->picture, hc_picture_rect(&request->picture),
                                        &task->accesses[PICTURE_ACCESSES]);
    hc_bitstream room = hc_bitstream_of(&task->accesses[BYTES_ACCESS]);

    decide(request, video ? hc_video_encode(video, &input, request->forces_key_frame, &room)
                          : hc_jpeg_encode(&input, request->quality, &room));
    request->bytes.size = request->status == HC_OK ? room.size : 0;
    hc_media_request_finish(request, run->moment);
    return HC_OK;
}

/* ---- Decoding video. Frames come out in display order, and each fills the oldest picture. ---- */

static hc_status write_frame(hc_media_request *request, const hc_pixels *frame) {
    const hc_channel_settings *settings = &request->channel->settings;
    hc_picture *output = &request->picture;
    if (!output->address) return HC_OK;

    hc_picture own = {
        .format = PIXEL_FORMAT_YUV_SEMIPLANAR_420, .width = frame->width, .height = frame->height};
    HC_TRY(hc_media_lay_out_decoded(settings->version, settings->codec, &own, output));
    hc_status status = hc_picture_check(output, HC_USUAL_ALIGNMENT);
    if (status != HC_OK) return hc_fail_within(status, "the output");

    hc_pixels pixels = hc_picture_pixels(output, hc_place_data(request->output));
    return hc_pixels_convert(frame, &pixels, (hc_conversion){0});
}

static hc_media_request *oldest_undecided(hc_media_channel *channel) {
    hc_media_request *request;
    STAILQ_FOREACH(request, &channel->awaiting_frames, link)
    if (!request->is_decided) break;
    return request;
}

static bool has_failed(const hc_media_channel *channel, int64_t number) {
    for (size_t i = 0; i < HC_COUNT(channel->failed_numbers); i++)
        if (channel->failed_numbers[i] == number) return true;
    return false;
}

/* The frame of a packet that was refused has been answered for already. */
static void hand_out_frames(hc_media_channel *channel) {
    for (hc_video_frame frame; hc_video_decoder_next(channel->video, &frame);) {
        hc_media_request *request = oldest_undecided(channel);
        if (!request || has_failed(channel, frame.number)) continue;
        decide(request, frame.status == HC_OK ? write_frame(request, &frame.pixels) : frame.status);
    }
}

static hc_media_request *pop_awaiting(hc_media_channel *channel) {
    hc_media_request *request = STAILQ_FIRST(&channel->awaiting_frames);
    if (request) STAILQ_REMOVE_HEAD(&channel->awaiting_frames, link);
    return request;
}

/* Those that are older than `longest_wait` packets fail. */
static void finish_in_order(hc_media_channel *channel, int64_t longest_wait,
                            const hc_moment *moment) {
    for (hc_media_request *oldest; (oldest = STAILQ_FIRST(&channel->awaiting_frames));) {
        bool may_wait = channel->fed_count - oldest->number < longest_wait;
        if (!oldest->is_decided && may_wait) return;
        if (!oldest->is_decided)
            decide(oldest,
                   hc_fail(HC_INVALID,
                           "a packet gave no frame, as happens before the first key frame"));
        hc_media_request_finish(pop_awaiting(channel), moment);
    }
}

static hc_status run_video_decoding(hc_task *task, hc_run *run) {
    hc_media_request *request = take_request(task);
    hc_media_channel *channel = request->channel;
    request->number = ++channel->fed_count;
    STAILQ_INSERT_TAIL(&channel->awaiting_frames, request, link);

    hc_status status = hc_video_decoder_feed(
        channel->video, hc_bitstream_of(&task->accesses[BYTES_ACCESS]), request->number);
    if (status != HC_OK) {
        decide(request, status);
        channel->failed_numbers[request->number % HC_COUNT(channel->failed_numbers)] =
            request->number;
    }

    hand_out_frames(channel);
    finish_in_order(channel, MOST_AWAITING, run->moment);
    return HC_OK;
}

static hc_status run_ending(hc_task *task, hc_run *run) {
    const channel_task *self = (const channel_task *)task;
    hc_media_channel *channel = self->channel;
    if (self->discards) {
        for (hc_media_request *request; (request = pop_awaiting(channel));) hc_release(request);
        hc_media_channel_drop_finished(channel);
    }
    if (!channel->video) return HC_OK;

    hc_video_decoder_drain(channel->video);
    hand_out_frames(channel);
    finish_in_order(channel, 0, run->moment);
    hc_video_decoder_restart(channel->video);
    return HC_OK;
}

/* ---- Submitting ---- */

enum { TRAITS = HC_TASK_COMPUTES | HC_TASK_NEEDS_MOMENT };

static const hc_task_type image_decoding_type = {.name = "image decoder",
                                                 .traits = TRAITS,
                                                 .run = run_image_decoding,
                                                 .destroy = destroy_task},
                          video_decoding_type = {.name = "video decoder",
                                                 .traits = TRAITS,
                                                 .run = run_video_decoding,
                                                 .destroy = destroy_task},
                          encoding_type = {.name = "encoder",
                                           .traits = TRAITS,
                                           .run = run_encoding,
                                           .destroy = destroy_task},
                          ending_type = {.name = "end of video",
                                         .traits = HC_TASK_NEEDS_MOMENT,
                                         .run = run_ending,
                                         .destroy = destroy_task};

static channel_task *create_task(const hc_task_type *type, hc_media_channel *channel,
                                 size_t access_count) {
    channel_task *self = hc_task_create(type, sizeof *self, access_count);
    if (self) self->channel = hc_retain(channel);
    return self;
}

static hc_status open_decoding(hc_media_request *request, hc_task *task) {
    const hc_channel_settings *settings = &request->channel->settings;
    hc_status status = hc_bitstream_open(request->bytes.data, request->bytes.size, HC_READ,
                                         &task->accesses[BYTES_ACCESS]);
    if (status != HC_OK) return hc_fail_within(status, "the input");
    if (task->access_count == PICTURE_ACCESSES) return HC_OK;

    hc_access *output = &task->accesses[PICTURE_ACCESSES];
    HC_TRY(hc_decoder_output_open(settings->version, settings->codec, &request->picture, output));
    request->output = hc_place_copy(output->place, 0);
    return HC_OK;
}

static hc_status open_encoding(hc_media_request *request, hc_task *task) {
    const hc_picture *input = &request->picture;
    hc_status status =
        hc_picture_open(input, hc_picture_rect(input), HC_READ, &task->accesses[PICTURE_ACCESSES]);
    if (status != HC_OK) return hc_fail_within(status, "the input");

    if (!request->bytes.data) {
        void *room;
        request->bytes.size = hc_encoded_size_bound(input);
        HC_TRY(hc_heap_alloc(HC_MEMORY_DEVICE, request->channel->stream->device,
                             request->bytes.size, &room));
        request->bytes.data = room;
        request->owns_bytes = true;
    }
    status = hc_bitstream_open(request->bytes.data, request->bytes.size, HC_WRITE,
                               &task->accesses[BYTES_ACCESS]);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "the output");
}

static hc_status check_encoder_input(const hc_channel_settings *settings, const hc_picture *input) {
    const hc_video_settings *video = &settings->video;
    bool fits = settings->codec == HC_JPEG ||
                (input->width == video->width && input->height == video->height);
    HC_REQUIRE(fits, HC_INVALID, "the input is %ux%u, and the channel encodes %ux%u", input->width,
               input->height, video->width, video->height);

    hc_status status = hc_media_check_encoder_input(settings->codec, input);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "the input");
}

static hc_status create_task_for(const hc_media_request *request, channel_task **result) {
    hc_media_channel *channel = request->channel;
    if (channel->settings.kind == HC_ENCODER_CHANNEL) {
        HC_TRY(check_encoder_input(&channel->settings, &request->picture));
        *result = create_task(&encoding_type, channel,
                              PICTURE_ACCESSES + hc_picture_access_count(&request->picture));
    } else if (channel->video) {
        *result = create_task(&video_decoding_type, channel,
                              PICTURE_ACCESSES + (request->picture.address ? 1 : 0));
    } else {
        *result = create_task(&image_decoding_type, channel, PICTURE_ACCESSES + 1);
    }
    return *result ? HC_OK : HC_NO_MEMORY;
}

hc_status hc_media_channel_send(hc_media_request *request, const char *label) {
    channel_task *self;
    hc_status status = create_task_for(request, &self);
    if (status != HC_OK) {
        hc_release(request);
        return status;
    }

    self->task.label = label;
    self->request = request;
    status = self->task.type == &encoding_type ? open_encoding(request, &self->task)
                                               : open_decoding(request, &self->task);
    if (status == HC_OK) hc_media_request_count_as_sent(request);
    return hc_media_submit(self->channel->stream, &self->task, status);
}

static hc_status submit_ending(hc_media_channel *channel, bool discards) {
    assert(channel->settings.kind == HC_DECODER_CHANNEL);
    channel_task *self = create_task(&ending_type, channel, 0);
    if (!self) return HC_NO_MEMORY;
    self->discards = discards;
    return hc_stream_submit(channel->stream, &self->task);
}

hc_status hc_media_channel_end_stream(hc_media_channel *channel) {
    return submit_ending(channel, false);
}

hc_status hc_media_channel_reset(hc_media_channel *channel) {
    HC_TRY(submit_ending(channel, true));
    return hc_stream_synchronize(channel->stream, HC_NEVER);
}
