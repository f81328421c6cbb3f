#include "pictures.h"

#include "acl/ops/acl_dvpp.h"

enum { SIDE = 128, SIZE = SIDE * SIDE * 3 / 2, LEVEL = 90, FRAMES = 3 };

#define RELEASE(name, function)                                                                    \
    static aclError name(void *handle) {                                                           \
        return function(handle);                                                                   \
    }

RELEASE(destroy_picture, acldvppDestroyPicDesc)
RELEASE(destroy_packet, acldvppDestroyStreamDesc)
RELEASE(destroy_channel_desc, acldvppDestroyChannelDesc)
RELEASE(destroy_jpeg_config, acldvppDestroyJpegeConfig)
RELEASE(destroy_decoder_desc, aclvdecDestroyChannelDesc)
RELEASE(destroy_encoder_desc, aclvencDestroyChannelDesc)

static acldvppPicDesc *flat_picture(test_scope *t, acldvppPixelFormat format, uint32_t side,
                                    int level) {
    void *memory = scope_memory(t, SIZE);
    acldvppPicDesc *picture = TAKE(t, acldvppCreatePicDesc(), destroy_picture);
    STEP(t, aclrtMemset(memory, SIZE, level, SIZE));
    STEP(t, acldvppSetPicDescData(picture, memory));
    STEP(t, acldvppSetPicDescSize(picture, SIZE));
    STEP(t, acldvppSetPicDescFormat(picture, format));
    STEP(t, acldvppSetPicDescWidth(picture, side));
    STEP(t, acldvppSetPicDescHeight(picture, side));
    STEP(t,
         acldvppSetPicDescWidthStride(picture, format == PIXEL_FORMAT_RGB_888 ? 3 * side : side));
    STEP(t, acldvppSetPicDescHeightStride(picture, side));
    return picture;
}

static void expect_level(test_scope *t, const acldvppPicDesc *picture) {
    uint8_t first = 0;
    STEP(t, aclrtMemcpy(&first, 1, acldvppGetPicDescData(picture), 1, ACL_MEMCPY_DEVICE_TO_HOST));
    EXPECT(t, abs(first - LEVEL) <= 2);
}

/* Grey has the same level as red, green, blue and luma. */
void pictures(test_scope *t) {
    acldvppChannelDesc *channel = TAKE(t, acldvppCreateChannelDesc(), destroy_channel_desc);
    acldvppJpegeConfig *config = TAKE(t, acldvppCreateJpegeConfig(), destroy_jpeg_config);
    acldvppPicDesc *small = flat_picture(t, PIXEL_FORMAT_RGB_888, SIDE / 2, LEVEL);
    acldvppPicDesc *large = flat_picture(t, PIXEL_FORMAT_YUV_SEMIPLANAR_420, SIDE, 0);
    acldvppPicDesc *decoded = flat_picture(t, PIXEL_FORMAT_YUV_SEMIPLANAR_420, SIDE, 0);
    void *file = scope_memory(t, SIZE);
    uint32_t size = SIZE;

    aclrtStream stream = scope_stream(t);
    STEP(t, acldvppCreateChannel(channel));
    STEP(t, acldvppVpcResizeAsync(channel, small, large, NULL, stream));
    STEP(t, acldvppJpegEncodeAsync(channel, large, file, &size, config, stream));
    STEP(t, aclrtSynchronizeStream(stream));
    STEP(t, acldvppJpegDecodeAsync(channel, file, size, decoded, stream));
    STEP(t, aclrtSynchronizeStream(stream));
    expect_level(t, decoded);
}

/* The encoder's callback sends each packet on to the decoder. */
typedef struct transcoding {
    test_scope *t;
    aclvdecChannelDesc *decoder;
    acldvppStreamDesc *packet;
    char *packets;
    acldvppPicDesc *decoded;
    int sent, received;
} transcoding;

static void on_decoded(acldvppStreamDesc *packet, acldvppPicDesc *picture, void *context) {
    (void)packet;
    if (acldvppGetPicDescRetCode(picture) == 0) ((transcoding *)context)->received++;
}

static void on_encoded(acldvppPicDesc *picture, acldvppStreamDesc *packet, void *context) {
    (void)picture;
    transcoding *job = context;
    char *copy = job->packets + (size_t)job->sent++ * SIZE;
    uint32_t size = acldvppGetStreamDescSize(packet);
    STEP(job->t, aclrtMemcpy(copy, SIZE, acldvppGetStreamDescData(packet), size,
                             ACL_MEMCPY_DEVICE_TO_DEVICE));
    STEP(job->t, acldvppSetStreamDescData(job->packet, copy));
    STEP(job->t, acldvppSetStreamDescSize(job->packet, size));
    STEP(job->t, aclvdecSendFrame(job->decoder, job->packet, job->decoded, NULL, job));
}

/* This thread takes the callbacks itself. Destroying a description ends its channel. */
void video(test_scope *t) {
    static _Atomic uint32_t channel_count;
    transcoding job = {.t = t};
    acldvppPicDesc *frame = flat_picture(t, PIXEL_FORMAT_YUV_SEMIPLANAR_420, SIDE, LEVEL);
    job.decoded = flat_picture(t, PIXEL_FORMAT_YUV_SEMIPLANAR_420, SIDE, 0);
    job.packets = scope_memory(t, (size_t)FRAMES * SIZE);
    job.packet = TAKE(t, acldvppCreateStreamDesc(), destroy_packet);

    job.decoder = TAKE(t, aclvdecCreateChannelDesc(), destroy_decoder_desc);
    STEP(t, aclvdecSetChannelDescChannelId(job.decoder, channel_count++ % 256));
    STEP(t, aclvdecSetChannelDescThreadId(job.decoder, (uint64_t)pthread_self()));
    STEP(t, aclvdecSetChannelDescCallback(job.decoder, on_decoded));
    STEP(t, aclvdecSetChannelDescEnType(job.decoder, H264_MAIN_LEVEL));
    STEP(t, aclvdecCreateChannel(job.decoder));

    aclvencChannelDesc *encoder = TAKE(t, aclvencCreateChannelDesc(), destroy_encoder_desc);
    STEP(t, aclvencSetChannelDescThreadId(encoder, (uint64_t)pthread_self()));
    STEP(t, aclvencSetChannelDescCallback(encoder, on_encoded));
    STEP(t, aclvencSetChannelDescEnType(encoder, H264_MAIN_LEVEL));
    STEP(t, aclvencSetChannelDescPicWidth(encoder, SIDE));
    STEP(t, aclvencSetChannelDescPicHeight(encoder, SIDE));
    STEP(t, aclvencCreateChannel(encoder));

    for (int i = 0; i < FRAMES; i++) STEP(t, aclvencSendFrame(encoder, frame, NULL, NULL, &job));
    STEP(t, aclvdecDestroyChannel(job.decoder));
    EXPECT(t, job.received == FRAMES);
    expect_level(t, job.decoded);
}
