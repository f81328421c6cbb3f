/* A channel: a stream of our own, with a decoder or an encoder. The program sends it requests, and
 * gets each back in the same order, through a callback or by asking. A request that fails does so
 * alone, and the stream goes on.
 *
 * Channels and requests are hc_objects. Any thread may use a channel. */
#pragma once

#include "media/video.h"
#include "runtime/context.h"
#include "runtime/job.h"

/* So many requests may be under way, which keeps a fast sender's memory flat. */
enum { HC_CHANNEL_DEPTH = 64 };
enum { HC_CHANNEL_NUMBERS = 256, HC_UNNUMBERED = -1, HC_ANY_NUMBER = -2 };

/* On each device, each kind has numbers of its own. */
typedef enum hc_channel_kind {
    HC_VPC_CHANNEL,
    HC_DECODER_CHANNEL,
    HC_PNG_CHANNEL,
    HC_ENCODER_CHANNEL
} hc_channel_kind;

typedef struct hc_media_channel hc_media_channel;

typedef struct hc_media_request {
    hc_object object;
    hc_media_channel *channel; /* with a reference */

    /* The sender sets these, and the codec completes its output. */
    hc_picture picture; /* a decoder's has no address if it is not wanted */
    hc_bitstream bytes; /* an encoder's has no address if the channel is to lend it some */
    uint32_t quality;
    bool forces_key_frame;

    hc_status status;
    char message[HC_MESSAGE_SIZE / 4];

    bool owns_bytes;
    size_t unfinished_bytes; /* its share of the channel's load, from sending to finishing */
    int64_t number;
    hc_place output;  /* of a video decoder, which writes it in a later task */
    bool is_decided;  /* and only waits for earlier ones */
    hc_moment moment; /* by which it was finished */
    hc_job *job;      /* made in advance, so that finishing needs no memory */
    STAILQ_ENTRY(hc_media_request) link;
} hc_media_request;

typedef STAILQ_HEAD(hc_media_requests, hc_media_request) hc_media_requests;

typedef struct hc_channel_settings {
    hc_channel_kind kind;
    int number;
    hc_dvpp_version version;
    hc_codec codec;
    hc_video_settings video; /* for a video encoder */
    /* Version 1 calls this on the program's thread. */
    void (*callback)(hc_media_request *request);
    uint64_t thread;
} hc_channel_settings;

/* Of the requests that have been sent, and not yet given back. */
typedef struct hc_channel_load {
    size_t unfinished, unfinished_bytes, finished;
} hc_channel_load;

struct hc_media_channel {
    hc_object object;
    hc_channel_settings settings; /* with the number that it was given */
    hc_stream *stream;
    int descriptor; /* of a version 2 encoder: readable while a request is finished. Or -1. */
    LIST_ENTRY(hc_media_channel) link;

    /* Only its tasks touch these. */
    hc_video_codec *video;
    hc_media_requests awaiting_frames;
    int64_t fed_count;
    int64_t failed_numbers[HC_CHANNEL_DEPTH]; /* of recent packets */

    pthread_mutex_t lock; /* for the rest */
    hc_notification changed;
    hc_media_requests finished, lent;
    size_t live_count;
    hc_channel_load load;
    uint64_t callback_count;
    hc_moment after_callbacks;
    bool is_closed;
};

/* `size` leaves room for a front end's own fields after it. The caller gets a reference. A number
 * that is in use gives HC_ALREADY_INITIALIZED. */
hc_status hc_media_channel_open(hc_context *context, const hc_channel_settings *settings,
                                size_t size, hc_media_channel **channel);
/* With a reference. A negative device is any. HC_BAD_HANDLE if there is none. */
hc_status hc_media_channel_find(hc_dvpp_version version, hc_channel_kind kind, int number,
                                int device, hc_media_channel **channel);
/* Waits for its tasks, and drops the requests that the program has not been given. */
void hc_media_channel_close(hc_media_channel *channel);

/* ---- Requests. `size` is as above, and `destroy` ends with hc_media_request_free. ---- */

/* Waits for room, and gives HC_TRY_AGAIN if the deadline passes. */
hc_status hc_media_request_create(hc_media_channel *channel, int64_t deadline, size_t size,
                                  void (*destroy)(void *self), hc_media_request **request);
void hc_media_request_free(void *self);
/* Sets this thread's message to that of a request that failed. */
hc_status hc_media_request_outcome(const hc_media_request *request);

/* Version 1: waits until every request has been called back. */
hc_status hc_media_channel_await_callbacks(hc_media_channel *channel);

/* Version 2: takes the oldest finished request, or gives HC_WAIT_TIMEOUT. */
hc_status hc_media_channel_take(hc_media_channel *channel, int64_t deadline,
                                hc_media_request **request);

hc_channel_load hc_media_channel_load(hc_media_channel *channel);

/* Takes over an encoder's request while the program reads its bytes, and drops it afterwards. */
void hc_media_channel_lend(hc_media_channel *channel, hc_media_request *request);
hc_status hc_media_channel_take_back(hc_media_channel *channel, const void *bytes);

/* ---- For its tasks ---- */

void hc_media_request_count_as_sent(hc_media_request *request);
/* Takes over the request. */
void hc_media_request_finish(hc_media_request *request, const hc_moment *moment);
void hc_media_channel_drop_finished(hc_media_channel *channel);

/* ---- requests.c ---- */

/* Takes over the request, on failure too. The label lasts as long as the process. */
hc_status hc_media_channel_send(hc_media_request *request, const char *label);
/* Has a decoder give out the frames that it holds, and be ready for another stream. */
hc_status hc_media_channel_end_stream(hc_media_channel *channel);
/* The same, but it drops those frames and all that is finished. It waits for that. */
hc_status hc_media_channel_reset(hc_media_channel *channel);
