/* VPC, the engine that crops, scales and converts pictures. */
#pragma once

#include "media/rules.h"

enum { HC_MAX_VPC_JOBS = 4096 };

/* The crop is scaled to the paste area, and converted to the output's format. */
typedef struct hc_vpc_job {
    hc_picture input, output;
    hc_rect crop, paste;
    hc_conversion conversion;
    bool has_border; /* all round the paste area. Otherwise the rest of the output is left alone. */
    hc_border border;
} hc_vpc_job;

/* From the whole of one to the whole of the other. */
static inline hc_vpc_job hc_vpc_job_between(hc_picture input, hc_picture output) {
    return (hc_vpc_job){.input = input,
                        .output = output,
                        .crop = hc_picture_rect(&input),
                        .paste = hc_picture_rect(&output)};
}

typedef struct hc_margins {
    uint32_t left, right, top, bottom;
} hc_margins;

/* Pastes inside the margins, and makes them the border. */
hc_status hc_vpc_job_add_margins(hc_vpc_job *job, hc_margins margins);
/* For calls that do not scale. */
hc_status hc_vpc_job_check_unscaled(const hc_vpc_job *job);

/* Where a task goes, and which rules hold for it. */
typedef struct hc_vpc_queue {
    hc_stream *stream;
    hc_dvpp_version version;
    const char *label; /* lasts as long as the process */
} hc_vpc_queue;

/* Each checks its pictures, and submits one task. */

hc_status hc_vpc_submit(hc_vpc_queue queue, const hc_vpc_job *jobs, size_t count);
hc_status hc_vpc_submit_mapping(hc_vpc_queue queue, const hc_vpc_job *job, const hc_level_map *map);
/* In place of scaling. The job's border lies round the input. */
hc_status hc_vpc_submit_halving(hc_vpc_queue queue, const hc_vpc_job *job,
                                const hc_pyramid_filter *filter);
/* The task writes the histogram, which is in host memory. */
hc_status hc_vpc_submit_histogram(hc_vpc_queue queue, const hc_picture *input,
                                  hc_level_counts *histogram);
