#include "graph/exec/multi_stream.h"

#include <assert.h>

#include "runtime/mark.h"
#include "runtime/stream.h"

/* The pool's block for one work buffer. */
typedef struct leased_buffer {
    hc_lease lease;
    unsigned holders; /* a bit for each stream that has yet to release it */
} leased_buffer;

typedef struct submission {
    const hc_plan *plan;
    hc_pool *pool;
    const hc_task *launch;
    hc_stream *streams[HC_MAX_MODEL_STREAMS];
    leased_buffer *leases; /* by buffer */
    hc_mark *marks;        /* by step */
} submission;

/* Every stream that will use the block is counted now, so no early release can free it. */
static hc_status acquire(submission *s, size_t index, int first_stream) {
    const hc_buffer *buffer = &s->plan->buffers.items[index];
    leased_buffer *leased = &s->leases[index];
    HC_TRY(hc_pool_alloc(s->pool, HC_MAX(buffer->size, 1), &s->streams[first_stream]->timeline,
                         NULL, &leased->lease));
    leased->holders = 1U << first_stream;

    for (int stream = 0; stream < s->plan->stream_count; stream++) {
        if (stream == first_stream || buffer->last_step_on[stream] == HC_NO_INDEX) continue;
        HC_TRY(hc_lease_retain(leased->lease, &s->streams[stream]->timeline));
        leased->holders |= 1U << stream;
    }
    return HC_OK;
}

static void release(submission *s, size_t index, int stream) {
    leased_buffer *leased = &s->leases[index];
    unsigned bit = 1U << stream;
    if (leased->holders & bit) hc_lease_release(leased->lease, &s->streams[stream]->timeline);
    leased->holders &= ~bit;
}

/* The plan's offsets are into one work area, which a leased buffer stands apart from. */
static hc_place place_of(const submission *s, hc_operand operand, size_t buffer) {
    if (operand.slot != HC_SLOT_WORK)
        return hc_place_copy(s->launch->accesses[operand.slot].place, (size_t)operand.offset);

    assert(s->leases[buffer].holders);
    size_t within_buffer = (size_t)operand.offset - s->plan->buffers.items[buffer].offset;
    return hc_place_copy(hc_lease_place(s->leases[buffer].lease), within_buffer);
}

static hc_status submit_kernel(submission *s, size_t index) {
    const hc_step_plan *step = &s->plan->steps.items[index];
    const hc_operand *operands = s->plan->program->steps.items[index].operands;
    hc_task *task = hc_program_launch_step(s->plan->program, index);
    if (!task) return HC_NO_MEMORY;

    for (size_t i = 0; i < task->access_count; i++) {
        bool is_used = task->accesses[i].element_size > 0;
        if (is_used) task->accesses[i].place = place_of(s, operands[i], step->buffers[i]);
    }
    return hc_stream_submit(s->streams[step->stream], task);
}

static hc_status submit_step(submission *s, size_t index) {
    const hc_step_plan *step = &s->plan->steps.items[index];
    const hc_buffer *buffers = s->plan->buffers.items;
    hc_stream *stream = s->streams[step->stream];
    int buffer_count = hc_operand_count(s->plan->program->steps.items[index].kernel) + 1;

    for (int other = 0; other < HC_MAX_MODEL_STREAMS; other++)
        if (step->waits_for[other] != HC_NO_INDEX)
            HC_TRY(hc_mark_await(stream, &s->marks[step->waits_for[other]]));

    for (int i = 0; i < buffer_count; i++) {
        size_t b = step->buffers[i];
        bool is_work = b != HC_NO_INDEX && buffers[b].slot == HC_SLOT_WORK;
        if (is_work && !s->leases[b].holders) HC_TRY(acquire(s, b, step->stream));
    }

    HC_TRY(submit_kernel(s, index));

    for (int i = 0; i < buffer_count; i++) {
        size_t b = step->buffers[i];
        bool is_last_use = b != HC_NO_INDEX && buffers[b].last_step_on[step->stream] == index;
        if (is_last_use) release(s, b, step->stream);
    }

    /* After the releases, so that whoever waits for this step may reuse their blocks. */
    return step->is_awaited ? hc_mark_place(stream, &s->marks[index]) : HC_OK;
}

static hc_status fork_and_submit(submission *s) {
    for (int stream = 1; stream < s->plan->stream_count; stream++)
        HC_TRY(hc_mark_fork(s->streams[stream], s->streams[0]));
    for (size_t i = 0; i < s->plan->steps.count; i++) HC_TRY(submit_step(s, i));
    return HC_OK;
}

static void release_all(submission *s) {
    for (size_t b = 0; b < s->plan->buffers.count; b++)
        for (int stream = 0; stream < s->plan->stream_count; stream++) release(s, b, stream);
}

/* The streams join even after a failure, since some steps may be queued. */
static hc_status submit_and_join(submission *s) {
    hc_status status = fork_and_submit(s);
    if (status != HC_OK) release_all(s);

    for (int stream = 1; stream < s->plan->stream_count; stream++) {
        hc_status joined = hc_mark_join(s->streams[0], s->streams[stream]);
        if (status == HC_OK) status = joined;
    }
    for (size_t i = 0; i < s->plan->steps.count; i++) hc_mark_drop(&s->marks[i]);
    return status;
}

hc_status hc_submit_on_streams(hc_model *model, const hc_task *launch, hc_stream *stream) {
    const hc_plan *plan = &model->plan;
    submission s = {.plan = plan,
                    .pool = model->pool,
                    .launch = launch,
                    .streams = {stream},
                    .leases = hc_alloc_array(plan->buffers.count, sizeof(leased_buffer)),
                    .marks = hc_alloc_array(plan->steps.count, sizeof(hc_mark))};
    for (int i = 1; i < plan->stream_count; i++) s.streams[i] = model->streams[i];

    hc_status status = s.leases && s.marks ? submit_and_join(&s) : HC_NO_MEMORY;
    hc_free(s.marks);
    hc_free(s.leases);
    return status;
}
