/* Running a model's branches on several streams, with its work buffers taken from the pool. */
#include "graph/exec/model.h"
#include "runtime/mark.h"
#include "runtime/stream.h"

typedef struct holding {
    hc_lease lease;
    unsigned lanes; /* that have yet to release it */
} holding;

typedef struct spreader {
    const hc_model *model;
    const hc_task *launch;
    hc_stream *streams[HC_MAX_LANES];
    holding *holdings; /* by buffer */
    hc_mark *marks;    /* by step */
} spreader;

/* Every lane that will use the block is counted now, so no early release can free it. */
static hc_status acquire(spreader *s, size_t index, int first_lane) {
    const hc_buffer *buffer = &s->model->plan.buffers.items[index];
    holding *h = &s->holdings[index];
    HC_TRY(hc_pool_alloc(s->model->pool, HC_MAX(buffer->size, 1), &s->streams[first_lane]->timeline,
                         NULL, &h->lease));
    h->lanes = 1U << first_lane;
    for (int lane = 0; lane < HC_MAX_LANES; lane++) {
        if (lane == first_lane || buffer->last_step_on[lane] == HC_NONE_SUCH) continue;
        HC_TRY(hc_lease_retain(h->lease, &s->streams[lane]->timeline));
        h->lanes |= 1U << lane;
    }
    return HC_OK;
}

static void release(spreader *s, size_t index, int lane) {
    holding *h = &s->holdings[index];
    if (h->lanes >> lane & 1) hc_lease_release(h->lease, &s->streams[lane]->timeline);
    h->lanes &= ~(1U << lane);
}

static hc_status submit_kernel(spreader *s, size_t index) {
    const hc_plan *plan = &s->model->plan;
    const hc_step_plan *step = &plan->steps.items[index];
    hc_task *task = hc_program_launch_step(plan->program, index);
    if (!task) return HC_NO_MEMORY;
    for (size_t i = 0; i < task->access_count; i++) {
        if (task->accesses[i].element_size == 0) continue;
        hc_operand operand = plan->program->steps.items[index].operands[i];
        hc_place base = s->launch->accesses[operand.slot].place;
        if (operand.slot == HC_SLOT_WORK) {
            base = hc_lease_place(s->holdings[step->buffers[i]].lease);
            operand.offset -= (int64_t)plan->buffers.items[step->buffers[i]].offset;
        }
        task->accesses[i].place = hc_place_copy(base, (size_t)operand.offset);
    }
    return hc_stream_submit(s->streams[step->lane], task);
}

static hc_status submit_step(spreader *s, size_t index) {
    const hc_plan *plan = &s->model->plan;
    const hc_step_plan *step = &plan->steps.items[index];
    int width = hc_operand_count(plan->program->steps.items[index].kernel) + 1;
    for (int lane = 0; lane < HC_MAX_LANES; lane++)
        if (step->waits_for[lane] != HC_NONE_SUCH)
            HC_TRY(hc_mark_await(s->streams[step->lane], &s->marks[step->waits_for[lane]], NULL));
    for (int i = 0; i < width; i++) {
        size_t b = step->buffers[i];
        if (b != HC_NONE_SUCH && plan->buffers.items[b].slot == HC_SLOT_WORK &&
            !s->holdings[b].lanes)
            HC_TRY(acquire(s, b, step->lane));
    }
    HC_TRY(submit_kernel(s, index));
    for (int i = 0; i < width; i++) {
        size_t b = step->buffers[i];
        if (b != HC_NONE_SUCH && plan->buffers.items[b].last_step_on[step->lane] == index)
            release(s, b, step->lane);
    }
    /* After the releases, so that whoever waits for this step may reuse their blocks. */
    return step->is_awaited ? hc_mark_place(s->streams[step->lane], &s->marks[index]) : HC_OK;
}

static hc_status submit_all(spreader *s) {
    const hc_plan *plan = &s->model->plan;
    for (int lane = 1; lane < plan->lane_count; lane++)
        HC_TRY(hc_mark_fork(s->streams[lane], s->streams[0]));
    for (size_t i = 0; i < plan->steps.count; i++) HC_TRY(submit_step(s, i));
    return HC_OK;
}

hc_status hc_model_spread(hc_model *model, const hc_task *launch, hc_stream *stream) {
    const hc_plan *plan = &model->plan;
    spreader s = {model,
                  launch,
                  {stream},
                  hc_alloc_array(plan->buffers.count, sizeof(holding)),
                  hc_alloc_array(plan->steps.count, sizeof(hc_mark))};
    for (int lane = 1; lane < plan->lane_count; lane++) s.streams[lane] = model->lanes[lane];
    hc_status status = s.holdings && s.marks ? submit_all(&s) : HC_NO_MEMORY;
    for (size_t b = 0; status != HC_OK && s.holdings && b < plan->buffers.count; b++)
        for (int lane = 0; lane < plan->lane_count; lane++) release(&s, b, lane);
    for (int lane = 1; lane < plan->lane_count; lane++) {
        hc_status joined = hc_mark_join(stream, s.streams[lane]);
        if (status == HC_OK) status = joined;
    }
    for (size_t i = 0; s.marks && i < plan->steps.count; i++) hc_mark_drop(&s.marks[i]);
    hc_free(s.marks);
    hc_free(s.holdings);
    return status;
}
