#include "media/vpc.h"

#include "runtime/stream.h"

/* Each job has the accesses of its input, and then those of its output. */
typedef struct vpc_task {
    hc_task task;
    union {
        hc_level_map map;
        hc_pyramid_filter filter;
    };
    size_t count;
    hc_vpc_job jobs[];
} vpc_task;

/* ---- Running ---- */

static hc_rect written_rect(const hc_vpc_job *job) {
    return job->has_border ? hc_picture_rect(&job->output) : job->paste;
}

static size_t access_count(const hc_vpc_job *job) {
    return hc_picture_access_count(&job->input) + hc_picture_access_count(&job->output);
}

static hc_pixels crop_of(const hc_vpc_job *job, const hc_access *accesses) {
    hc_pixels input = hc_picture_opened(&job->input, job->crop, accesses);
    return hc_pixels_crop(&input, job->crop);
}

static hc_pixels output_of(const hc_vpc_job *job, const hc_access *accesses) {
    return hc_picture_opened(&job->output, written_rect(job),
                             accesses + hc_picture_access_count(&job->input));
}

static hc_status run_jobs(hc_task *task, hc_run *run) {
    (void)run;
    const vpc_task *self = (const vpc_task *)task;
    const hc_access *accesses = task->accesses;

    for (const hc_vpc_job *job = self->jobs; job < self->jobs + self->count; job++) {
        hc_pixels crop = crop_of(job, accesses), output = output_of(job, accesses);
        hc_pixels paste = hc_pixels_crop(&output, job->paste);
        HC_TRY(hc_pixels_convert(&crop, &paste, job->conversion));
        if (job->has_border) hc_pixels_fill_border(&output, job->paste, &job->border);
        accesses += access_count(job);
    }
    return HC_OK;
}

static hc_status run_mapping(hc_task *task, hc_run *run) {
    const vpc_task *self = (const vpc_task *)task;
    HC_TRY(run_jobs(task, run));
    hc_pixels output = output_of(self->jobs, task->accesses);
    hc_pixels_map_levels(&output, &self->map);
    return HC_OK;
}

static hc_status run_halving(hc_task *task, hc_run *run) {
    (void)run;
    const vpc_task *self = (const vpc_task *)task;
    hc_pixels input = crop_of(self->jobs, task->accesses),
              output = output_of(self->jobs, task->accesses);
    hc_pixels_halve(&input, &output, &self->filter, &self->jobs->border);
    return HC_OK;
}

static hc_status run_histogram(hc_task *task, hc_run *run) {
    (void)run;
    hc_pixels input = crop_of(((const vpc_task *)task)->jobs, task->accesses);
    hc_pixels_count_levels(&input, hc_place_data(task->accesses[task->access_count - 1].place));
    return HC_OK;
}

static const hc_task_type
    jobs_type = {.name = "VPC", .traits = HC_TASK_COMPUTES, .run = run_jobs},
    mapping_type = {.name = "VPC", .traits = HC_TASK_COMPUTES, .run = run_mapping},
    halving_type = {.name = "VPC", .traits = HC_TASK_COMPUTES, .run = run_halving},
    histogram_type = {.name = "VPC", .traits = HC_TASK_COMPUTES, .run = run_histogram};

/* ---- Checking ---- */

hc_status hc_vpc_job_add_margins(hc_vpc_job *job, hc_margins margins) {
    uint32_t width = job->output.width, height = job->output.height;
    uint64_t columns = (uint64_t)margins.left + margins.right,
             rows = (uint64_t)margins.top + margins.bottom;
    HC_REQUIRE(columns < width && rows < height, HC_INVALID,
               "the borders take %llu columns and %llu rows, and the output is only %ux%u",
               (unsigned long long)columns, (unsigned long long)rows, width, height);

    job->paste = (hc_rect){.left = margins.left,
                           .top = margins.top,
                           .width = width - (uint32_t)columns,
                           .height = height - (uint32_t)rows};
    job->has_border = true;
    return HC_OK;
}

hc_status hc_vpc_job_check_unscaled(const hc_vpc_job *job) {
    uint32_t width = job->output.width - job->paste.width + job->crop.width;
    uint32_t height = job->output.height - job->paste.height + job->crop.height;
    HC_REQUIRE(job->output.width == width && job->output.height == height, HC_INVALID,
               "the output is %ux%u, and must be %ux%u, since this call does not scale",
               job->output.width, job->output.height, width, height);
    return HC_OK;
}

static hc_status check_inside(hc_rect rect, const hc_picture *picture, const char *what) {
    uint64_t right = (uint64_t)rect.left + rect.width, bottom = (uint64_t)rect.top + rect.height;
    HC_REQUIRE(rect.width > 0 && rect.height > 0, HC_INVALID, "the %s is %ux%u", what, rect.width,
               rect.height);
    HC_REQUIRE(right <= picture->width && bottom <= picture->height, HC_INVALID,
               "the %s reaches right to %llu and down to %llu, and the last column and row of its "
               "picture are %u and %u",
               what, (unsigned long long)right - 1, (unsigned long long)bottom - 1,
               picture->width - 1, picture->height - 1);
    return HC_OK;
}

/* Otherwise the area would share some chroma with pixels that are to be left alone. */
static hc_status check_paste_origin(const hc_vpc_job *job) {
    const hc_pixel_layout *layout = hc_picture_layout(&job->output);
    uint32_t left = job->paste.left, top = job->paste.top;
    HC_REQUIRE(
        left % layout->x_factor == 0 && top % layout->y_factor == 0, HC_INVALID,
        "the picture is placed at %u, %u, and in %s it must be at an even position, such as %u, %u",
        left, top, layout->name, left - left % layout->x_factor, top - top % layout->y_factor);
    return HC_OK;
}

static hc_status check_input(hc_dvpp_version version, const hc_picture *input, hc_rect crop) {
    bool is_whole = crop.width == input->width && crop.height == input->height;
    hc_status status = hc_media_check_vpc_picture(version, input, is_whole);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "the input");
}

static hc_status check_output(hc_dvpp_version version, const hc_picture *output) {
    hc_status status = hc_media_check_vpc_picture(version, output, false);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "the output");
}

static hc_status check_job(hc_dvpp_version version, const hc_vpc_job *job) {
    HC_TRY(check_input(version, &job->input, job->crop));
    HC_TRY(check_output(version, &job->output));
    HC_TRY(check_inside(job->crop, &job->input, "crop area"));
    HC_TRY(check_inside(job->paste, &job->output, "paste area"));
    HC_TRY(check_paste_origin(job));
    return hc_media_check_scaling(version, job->crop, job->paste);
}

/* ---- Submitting ---- */

static hc_status open_job(const hc_vpc_job *job, hc_access *accesses) {
    hc_status status = hc_picture_open(&job->input, job->crop, HC_READ, accesses);
    if (status != HC_OK) return hc_fail_within(status, "the input");

    accesses += hc_picture_access_count(&job->input);
    status = hc_picture_open(&job->output, written_rect(job), HC_WRITE, accesses);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "the output");
}

static hc_status in_job(hc_status status, size_t index, size_t count) {
    return status == HC_OK || count == 1 ? status : hc_fail_within(status, "area %zu", index);
}

static hc_status prepare(const hc_task_type *type, hc_vpc_queue queue, const hc_vpc_job *jobs,
                         size_t count, vpc_task **result) {
    assert(count >= 1 && count <= HC_MAX_VPC_JOBS);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        HC_TRY(in_job(check_job(queue.version, &jobs[i]), i, count));
        total += access_count(&jobs[i]);
    }

    vpc_task *self = hc_task_create(type, sizeof *self + count * sizeof *jobs, total);
    if (!self) return HC_NO_MEMORY;
    self->task.label = queue.label;
    self->count = count;

    hc_access *accesses = self->task.accesses;
    for (size_t i = 0; i < count; i++) {
        self->jobs[i] = jobs[i];
        hc_status status = in_job(open_job(&jobs[i], accesses), i, count);
        if (status != HC_OK) {
            hc_task_destroy(&self->task);
            return status;
        }
        accesses += access_count(&jobs[i]);
    }

    *result = self;
    return HC_OK;
}

hc_status hc_vpc_submit(hc_vpc_queue queue, const hc_vpc_job *jobs, size_t count) {
    vpc_task *self;
    HC_TRY(prepare(&jobs_type, queue, jobs, count, &self));
    return hc_stream_submit(queue.stream, &self->task);
}

hc_status hc_vpc_submit_mapping(hc_vpc_queue queue, const hc_vpc_job *job,
                                const hc_level_map *map) {
    vpc_task *self;
    HC_TRY(prepare(&mapping_type, queue, job, 1, &self));
    self->map = *map;
    return hc_stream_submit(queue.stream, &self->task);
}

hc_status hc_vpc_submit_halving(hc_vpc_queue queue, const hc_vpc_job *job,
                                const hc_pyramid_filter *filter) {
    const hc_picture *input = &job->input, *output = &job->output;
    uint32_t width = (uint32_t)hc_divide_up(input->width, 2),
             height = (uint32_t)hc_divide_up(input->height, 2);
    HC_REQUIRE(input->format == PIXEL_FORMAT_YUV_400 && output->format == PIXEL_FORMAT_YUV_400,
               HC_INVALID,
               "the pixel formats are %d and %d, and a pyramid's must be 0, which is YUV_400",
               input->format, output->format);
    HC_REQUIRE(output->width == width && output->height == height, HC_INVALID,
               "the output is %ux%u, and must be %ux%u", output->width, output->height, width,
               height);
    HC_REQUIRE(filter->divisor > 0, HC_INVALID, "the divisor is 0");

    vpc_task *self;
    HC_TRY(prepare(&halving_type, queue, job, 1, &self));
    self->filter = *filter;
    return hc_stream_submit(queue.stream, &self->task);
}

hc_status hc_vpc_submit_histogram(hc_vpc_queue queue, const hc_picture *input,
                                  hc_level_counts *histogram) {
    HC_TRY(check_input(queue.version, input, hc_picture_rect(input)));
    size_t reads = hc_picture_access_count(input);
    vpc_task *self = hc_task_create(&histogram_type, sizeof *self + sizeof(hc_vpc_job), reads + 1);
    if (!self) return HC_NO_MEMORY;
    self->task.label = queue.label;
    self->jobs[0] = (hc_vpc_job){.input = *input, .crop = hc_picture_rect(input)};

    hc_access *result = &self->task.accesses[reads];
    hc_access_set_bytes(result, HC_WRITE, sizeof *histogram);
    hc_status status = hc_picture_open(input, self->jobs[0].crop, HC_READ, self->task.accesses);
    if (status == HC_OK) status = hc_place_open(histogram, sizeof *histogram, &result->place);
    return hc_media_submit(queue.stream, &self->task, status);
}
