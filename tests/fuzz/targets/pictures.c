/* Picture descriptions and areas, through VPC and the JPEG encoder and decoder. Each buffer is as
 * large as its description says, so ASan sees any access past it. */
#include <string.h>

#include "media/images.h"
#include "media/vpc.h"
#include "memory/heap.h"
#include "mutate/mutate.h"
#include "runtime/context.h"
#include "runtime/stream.h"

enum { LARGEST_BUFFER = 1 << 18 };

/* Mostly small, and now and then near the end of its range. */
static uint32_t take_number(fuzz_input *input) {
    unsigned byte = fuzz_take_byte(input);
    return byte < 250 ? byte : UINT32_MAX - fuzz_take_byte(input);
}

/* The strides and the size are near the right ones, which zeros give. */
static hc_picture take_picture(fuzz_input *input) {
    unsigned format = fuzz_take_byte(input) % 21;
    hc_picture picture = {
        .format =
            (acldvppPixelFormat)(format < 19 ? format
                                             : format - 19 + PIXEL_FORMAT_YUV_SEMIPLANAR_440)};
    picture.width = take_number(input);
    picture.height = take_number(input);
    bool is_known = hc_picture_check_sides(&picture) == HC_OK;
    if (is_known) hc_picture_align(&picture, HC_USUAL_ALIGNMENT);

    picture.width_stride += take_number(input);
    picture.height_stride += take_number(input);
    size_t size = (is_known ? hc_picture_needed_size(&picture) : 0) - fuzz_take_byte(input) % 4;
    picture.size = HC_MAX(HC_MIN(size, LARGEST_BUFFER), 1);
    FUZZ_ASSERT(hc_heap_alloc(HC_MEMORY_DEVICE, 0, picture.size, &picture.address) == HC_OK);
    return picture;
}

static hc_rect take_rect(fuzz_input *input, const hc_picture *picture) {
    hc_rect rect = {.left = take_number(input)};
    rect.top = take_number(input);
    rect.width = picture->width - rect.left - take_number(input);
    rect.height = picture->height - rect.top - take_number(input);
    return rect;
}

/* The rest of the input damages the file on its way back. */
static void encode_and_decode(hc_stream *stream, const hc_vpc_job *job, fuzz_input damage) {
    void *file;
    uint32_t size = LARGEST_BUFFER >> fuzz_take_byte(&damage) % 12;
    FUZZ_ASSERT(hc_heap_alloc(HC_MEMORY_DEVICE, 0, size, &file) == HC_OK);
    if (fuzz_ok(hc_image_submit_encoding(stream, "encode", &job->input, HC_BEST_QUALITY, file,
                                         &size)) &&
        fuzz_ok(hc_stream_synchronize(stream, HC_NEVER))) {
        while (damage.size > 0) {
            size_t position = 3 * fuzz_take_byte(&damage) % size;
            ((uint8_t *)file)[position] = (uint8_t)fuzz_take_byte(&damage);
        }
        hc_picture output = job->output;
        if (fuzz_ok(hc_media_check_decoder_output(HC_DVPP_V2, HC_JPEG, &output)))
            fuzz_ok(hc_image_decode(HC_DVPP_V2, HC_JPEG, (hc_bitstream){file, size}, &output,
                                    output.address));
    }
    hc_heap_free(HC_MEMORY_DEVICE, file);
}

static void run(fuzz_input input) {
    hc_thread *thread;
    FUZZ_ASSERT(hc_thread_get(&thread) == HC_OK);
    if (!thread->context) FUZZ_ASSERT(hc_device_set(thread, 0) == HC_OK);

    unsigned choices = fuzz_take_byte(&input);
    hc_vpc_queue queue = {.stream = thread->context->default_stream,
                          .version = choices & 1 ? HC_DVPP_V1 : HC_DVPP_V2,
                          .label = "VPC"};
    hc_vpc_job job = {.conversion.filter = choices & 2 ? HC_NEAREST_PIXEL : HC_BILINEAR,
                      .has_border = choices & 4,
                      .border.type = (acldvppBorderType)(choices >> 3 & 3)};
    job.input = take_picture(&input);
    job.output = take_picture(&input);
    job.crop = take_rect(&input, &job.input);
    job.paste = take_rect(&input, &job.output);

    if (fuzz_ok(hc_vpc_submit(queue, &job, 1)))
        FUZZ_ASSERT(hc_stream_synchronize(queue.stream, HC_NEVER) == HC_OK);
    encode_and_decode(queue.stream, &job, input);
    hc_heap_free(HC_MEMORY_DEVICE, job.input.address);
    hc_heap_free(HC_MEMORY_DEVICE, job.output.address);
}

const fuzz_target fuzz_pictures = {"pictures", run, mutate_bytes};
