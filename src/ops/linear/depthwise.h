/* Convolutions with one window for each channel, of floats or of levels. Their vectors run across
 * the channels. Filters are packed as [deep][down][across][channel], in 32 bits.
 *
 * The microkernels find each pixel through a table, so an image's edge is like its middle. */
#pragma once

#include "ops/define.h"
#include "ops/linear/left.h"

/* A segment is some neighbouring windows of one line, which one thread filters at once. */
typedef struct hc_depthwise_plan {
    int64_t channels, segment_length; /* the most */
    hc_thread_scratch tables;
    size_t padding_at, pixel_bytes; /* in the workspace */
} hc_depthwise_plan;

/* It also serves fewer or smaller windows. */
hc_depthwise_plan hc_depthwise_make_plan(hc_kernel *k, const hc_left *windows, int64_t channels,
                                         int64_t longest_segment);

typedef struct hc_depthwise_job hc_depthwise_job;

struct hc_depthwise_job {
    const hc_args *args;
    const hc_depthwise_plan *plan;
    hc_left windows;
    const void *source;
    bool skips_padding;
    /* Is given a line's pixels and counts, and where its first result belongs. It fills in the
     * rest, and calls a microkernel. */
    void (*filter)(const hc_depthwise_job *job, hc_depthwise_line *line, int64_t result_offset,
                   int thread);
    const void *context;
};

/* Once in a run, before any filtering. */
void hc_depthwise_fill_padding(const hc_args *args, const hc_depthwise_plan *plan, uint8_t byte);
/* On all the threads, or on the calling one, which has this number. */
void hc_depthwise_filter(const hc_depthwise_job *job);
void hc_depthwise_filter_here(const hc_depthwise_job *job, int thread);
