#include "tools/experiment.h"

#include <string.h>

#include "base/settings.h"
#include "ops/program.h"
#include "ops/transfer.h"
#include "runtime/copy.h"
#include "tools/cost.h"
#include "tools/launch_replay.h"
#include "tools/profile.h"
#include "tools/tools.h"

enum { LEAST_PASSES = 5, MOST_PASSES = 50 };
enum { USAGE_LEVEL = 2 }; /* of a pass that is not timed, and says what a kernel's pipes did */
#define TIME_FOR_PASSES (200 * HC_MILLISECOND)

typedef enum version { BEFORE, AFTER, PROGRAMS, VERSIONS } version;

/* Dense copies of one written access. */
typedef struct image {
    hc_access *access;
    bool is_scratch;
    void *versions[VERSIONS];
} image;

/* A kernel runs again. A copy or a fill writes again what it wrote. */
typedef struct step {
    hc_program *program;
    const hc_kernel *kernel;
    hc_launch *launch; /* of a user's kernel */
    size_t access_count, image_count;
    hc_access *accesses;
    image *images;
} step;

struct hc_experiment {
    hc_object object;
    hc_arena arena;
    hc_record result;
    HC_VECTOR(step) steps;
    void *spare; /* as large as any image */
    size_t largest;
};

static void destroy_experiment(void *self) {
    hc_experiment *e = self;
    HC_FOREACH (s, &e->steps) {
        for (size_t a = 0; a < s->access_count; a++) hc_place_close(&s->accesses[a].place);
        hc_release(s->program);
        hc_release(s->launch);
    }
    hc_free(e->steps.items);
    hc_arena_free(&e->arena);
    hc_free(e);
}

hc_experiment *hc_experiment_create(const char *name) {
    hc_experiment *e = hc_object_create(sizeof *e, destroy_experiment);
    if (e) e->result = (hc_record){.kind = HC_RECORD_REPLAY, .name = hc_trace_text(name)};
    return e;
}

void hc_experiment_spoil(hc_experiment *e, const char *reason) {
    if (e->result.status == HC_OK) e->result.detail = hc_trace_text(reason);
    e->result.status = hc_tool_code_of(HC_UNSUPPORTED);
}

static hc_tensor view_of(const hc_access *access) {
    static const hc_dtype by_size[] = {
        [1] = ACL_UINT8, [2] = ACL_UINT16, [4] = ACL_UINT32, [8] = ACL_UINT64};
    hc_tensor t = {.dtype = ACL_UINT8,
                   .rank = 1,
                   .dims = {(int64_t)access->element_size},
                   .strides = {1},
                   .data = hc_place_data(access->place)};
    if (access->rank == 0) return t;

    t.dtype = by_size[access->element_size];
    t.rank = access->rank;
    memcpy(t.dims, access->dims, sizeof t.dims);
    memcpy(t.strides, access->strides, sizeof t.strides);
    return t;
}

/* Element by element, since another stream may own the bytes in between. */
static void move(const image *i, void *copy, bool restores) {
    hc_tensor live = view_of(i->access), saved = hc_dense_like(&live, live.dtype);
    saved.data = copy;
    hc_transfer(restores ? &live : &saved, restores ? &saved : &live);
}

static bool keep_step(hc_experiment *e, const hc_task *task, step *s) {
    s->kernel = hc_task_kernel(task);
    s->program = s->kernel ? hc_retain(hc_task_program(task)) : NULL;
    s->launch = hc_retain(hc_task_launch(task));
    size_t count = task->access_count;
    s->accesses = hc_arena_alloc(&e->arena, 2 * count, sizeof(hc_access));
    s->images = hc_arena_alloc(&e->arena, count, sizeof(image));
    if (!s->accesses || !s->images) return false;

    memcpy(s->accesses, task->accesses, count * sizeof(hc_access));
    if (s->launch && hc_launch_accesses(task, s->accesses, &count) != HC_OK) return false;
    while (s->access_count < count) hc_place_copy(s->accesses[s->access_count++].place, 0);

    for (size_t a = 0; a < s->access_count; a++) {
        hc_access *access = &s->accesses[a];
        if (access->mode != HC_WRITE || !access->place.allocation) continue;
        image *i = &s->images[s->image_count++];
        *i = (image){.access = access, .is_scratch = s->kernel && a + 1 == s->access_count};
        e->largest = HC_MAX(e->largest, hc_access_bytes(access));
        for (version v = 0; v < VERSIONS; v++) {
            i->versions[v] = hc_arena_alloc(&e->arena, 1, hc_access_bytes(access));
            if (!i->versions[v]) return false;
        }
        move(i, i->versions[BEFORE], false);
    }
    return true;
}

void hc_experiment_add(hc_experiment *e, const hc_task *task) {
    if (!hc_task_kernel(task) && !hc_task_launch(task) && !hc_task_is_transfer(task))
        hc_experiment_spoil(e, "it has a collective, a callback, an event or a wait");
    if (e->result.status != HC_OK) return;
    e->result.detail = e->steps.count ? 0 : hc_profile_describe(task);
    if (HC_PUSH(&e->steps, (step){0}) != HC_OK ||
        !keep_step(e, task, &e->steps.items[e->steps.count - 1]))
        hc_experiment_spoil(e, "there is no memory to save its outputs");
}

static void complete_launch(hc_experiment *e, const step *s) {
    for (image *i = s->images; i < s->images + s->image_count; i++) {
        size_t skipped = hc_access_narrow(i->access, i->versions[BEFORE], i->versions[AFTER]);
        for (version v = 0; v < VERSIONS; v++) i->versions[v] = (char *)i->versions[v] + skipped;
    }

    hc_launch_usage usage = hc_launch_usage_of(s->launch);
    if (usage.wrote_elsewhere)
        hc_experiment_spoil(e, "it writes memory that none of its arguments points into");
    e->result.start += (int64_t)(usage.operations[HC_PIPE_V] + usage.operations[HC_PIPE_M]);
    e->result.end += (int64_t)(usage.bytes[HC_PIPE_MTE2] + usage.bytes[HC_PIPE_MTE3]);
}

void hc_experiment_complete(hc_experiment *e, const hc_task *task, hc_status status) {
    if (status != HC_OK) hc_experiment_spoil(e, "it failed");
    if (e->result.status != HC_OK) return;
    const step *s = &e->steps.items[e->steps.count - 1];
    for (size_t i = 0; i < s->image_count; i++)
        move(&s->images[i], s->images[i].versions[AFTER], false);
    if (s->launch) {
        complete_launch(e, s);
        return;
    }

    /* The record has no better fields for these. */
    e->result.start += s->kernel ? (int64_t)hc_kernel_cost(s->kernel) : 0;
    size_t operand_count = s->kernel ? task->access_count - 1 : task->access_count; /* no scratch */
    for (size_t a = 0; a < operand_count; a++)
        e->result.end += (int64_t)hc_access_bytes(&task->accesses[a]);
}

/* Backwards, so that where two steps wrote one place, the earlier contents win. */
static void move_all(const hc_experiment *e, version v, bool restores) {
    for (size_t s = e->steps.count; s-- > 0;)
        for (size_t i = 0; i < e->steps.items[s].image_count; i++)
            move(&e->steps.items[s].images[i], e->steps.items[s].images[i].versions[v], restores);
}

static void evict(const hc_experiment *e) {
    HC_FOREACH (s, &e->steps) {
        for (size_t a = 0; a < s->access_count; a++) {
            if (!s->accesses[a].place.allocation) continue;
            hc_tensor t = view_of(&s->accesses[a]);
            size_t before, span = hc_span(&t, &before);
            hc_cache_evict((char *)t.data - before, span);
        }
    }
}

static int64_t run_step(hc_experiment *e, const step *s) {
    int64_t start = hc_now();
    if (s->kernel && hc_kernel_run(s->kernel, s->accesses) != HC_OK) e->result.level = true;
    if (s->launch && hc_launch_repeat(s->launch) != HC_OK) e->result.level = true;
    for (size_t i = 0; !s->kernel && !s->launch && i < s->image_count; i++)
        move(&s->images[i], s->images[i].versions[AFTER], true);
    int64_t taken = hc_now() - start;

    for (const image *i = s->images; i < s->images + s->image_count; i++) {
        if (i->is_scratch) continue;
        move(i, e->spare, false);
        e->result.level |= memcmp(e->spare, i->versions[AFTER], hc_access_bytes(i->access)) != 0;
    }
    return taken;
}

static int64_t run_pass(hc_experiment *e, bool cold) {
    int64_t taken = 0;
    move_all(e, BEFORE, true);
    if (cold) evict(e);
    for (size_t s = 0; s < e->steps.count; s++) taken += run_step(e, &e->steps.items[s]);
    return taken;
}

static void record_pass(hc_experiment *e, bool cold) {
    int64_t taken = run_pass(e, cold);
    hc_trace_write(
        (hc_record){.kind = HC_RECORD_PASS, .level = cold, .end = taken, .id = e->result.id});
}

static void run_passes(hc_experiment *e) {
    move_all(e, PROGRAMS, false);
    for (int64_t pass = 0; pass < hc_tool_settings_get()->rerun_warm_up; pass++) run_pass(e, false);

    int64_t deadline = hc_now() + TIME_FOR_PASSES;
    for (int pass = 0; pass < MOST_PASSES && (pass < LEAST_PASSES || hc_now() < deadline); pass++)
        record_pass(e, false);
    for (int pass = 0; pass < LEAST_PASSES; pass++) record_pass(e, true);

    move_all(e, PROGRAMS, true);
    if (e->steps.count != 1 || !e->steps.items[0].launch) return;
    hc_launch_usage usage = hc_launch_usage_of(e->steps.items[0].launch);
    hc_trace_write((hc_record){.kind = HC_RECORD_PASS,
                               .level = USAGE_LEVEL,
                               .detail = hc_usage_text(&usage),
                               .id = e->result.id});
}

void hc_experiment_conduct(hc_experiment *e, int device) {
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t last_id;
    e->spare = hc_arena_alloc(&e->arena, 1, e->largest);
    if (!e->spare) hc_experiment_spoil(e, "there is no memory to save its outputs");
    if (e->steps.count == 0) hc_experiment_spoil(e, "it has no work");

    pthread_mutex_lock(&one_at_a_time);
    e->result.id = ++last_id;
    e->result.device = (int16_t)device;
    int64_t start = hc_now();
    if (e->result.status == HC_OK) run_passes(e);
    e->result.link = (uint64_t)(hc_now() - start);
    pthread_mutex_unlock(&one_at_a_time);

    hc_trace_write(e->result);
}
