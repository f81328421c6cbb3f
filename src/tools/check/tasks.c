#include "tools/check/tasks.h"

#include <stdio.h>

#include "runtime/context.h"
#include "runtime/replay.h"
#include "tools/check/caller.h"
#include "tools/check/collectives.h"
#include "tools/check/guard.h"
#include "tools/check/streams.h"
#include "tools/check/waits.h"

static LIST_HEAD(, hc_note) notes_with_stores;

static hc_shadow *shadow_of(const hc_access *access) {
    return hc_shadow_of(access->place.allocation);
}

/* Its access is meant to meet those of other streams and of the host. */
static bool is_signal(const hc_task *task) {
    return hc_task_stored_word(task) || hc_task_wait(task).kind == HC_WAITS_FOR_VALUE;
}

/* ---- As a task is queued ---- */

static void destroy_note(void *self) {
    hc_note *note = self;
    if (note->stores.count) {
        hc_check_lock();
        LIST_REMOVE(note, store_link);
        hc_check_unlock();
    }
    if (note->is_counted) hc_own_record()->unfinished_tasks--;
    hc_moment_drop(&note->moment);
    hc_block_list_drop(&note->blocks);
    hc_free(note->stores.items);
    hc_free(note);
}

static void *create_object(size_t size, void (*destroy)(void *self)) {
    hc_object *object = hc_check_alloc(size);
    if (object) hc_object_init(object, destroy);
    return object;
}

static hc_note *add_note(hc_task *task) {
    hc_note *note = create_object(sizeof *note, destroy_note);
    if (note) note->actor = hc_caller();
    task->slots[HC_CHECKER] = note;
    return note;
}

void hc_tasks_captured(hc_task *task) {
    hc_note *note = add_note(task);
    if (!note) return;
    hc_check_lock();
    hc_block_list_fill(&note->blocks, task);
    HC_FOREACH (block, &note->blocks) (*block)->is_captured = true;
    hc_check_unlock();
}

static void check_device(const hc_shadow *s, int device, hc_actor actor) {
    if (s->device < 0 || s->device == device || hc_device_has_peer_access(device, s->device))
        return;
    json_t *finding = hc_finding_begin("wrong-device", actor, s->made_by);
    char advice[128];
    snprintf(advice, sizeof advice,
             "Use device %d for it, or call aclrtDeviceEnablePeerAccess(%d, 0) on device %d.",
             s->device, s->device, device);
    hc_finding_add(finding, actor, "used on device %d", device);
    hc_finding_add_allocation(finding, s);
    hc_finding_end(finding, advice,
                   "%s, on device %d, uses memory of device %d without peer access",
                   hc_actor_name(actor).text, device, s->device);
}

/* What must be settled at the call: the host may touch the memory, or end peer access, at once. */
static void check_at_submission(const hc_task *task, int device, hc_actor actor, hc_note *note) {
    bool needs_guards = actor.stream != HC_HOST && !is_signal(task);
    for (size_t i = 0; i < task->access_count; i++) {
        hc_shadow *s = shadow_of(&task->accesses[i]);
        if (!s) continue;
        check_device(s, device, actor);
        if (needs_guards) hc_guards_add(s, &task->accesses[i], actor, note->moment.stamp);
    }

    hc_collectives_issued(task, device, actor);
    const _Atomic uint64_t *word = hc_task_stored_word(task);
    if (word) hc_check_had_memory(HC_PUSH(&note->stores, word));

    const hc_sequence *sequence = hc_task_sequence(task);
    if (!sequence) return;
    HC_FOREACH (inner, &sequence->tasks) {
        const hc_note *captured = (*inner)->slots[HC_CHECKER];
        actor.captured_at = captured ? captured->actor.site : NULL;
        check_at_submission(*inner, device, actor, note);
    }
}

void hc_tasks_submitted(hc_task *task, hc_run *run) {
    hc_stream *stream = run->stream;
    if (!run->slots[HC_CHECKER])
        run->slots[HC_CHECKER] = create_object(sizeof(hc_run_notes), hc_free);
    if (!run->slots[HC_CHECKER]) return;
    if (stream) hc_streams_note_submission(stream);

    hc_thread *thread = hc_thread_current();
    hc_note *note = add_note(task);
    if (!note || !thread) return;
    note->actor.stream = stream ? stream->timeline.id : HC_HOST;
    note->moment = hc_timeline_moment(stream ? &stream->timeline : &thread->timeline);
    note->moment.stamp = task->moment.stamp;
    note->is_counted = stream && (task->access_count || task->type->traits & HC_TASK_COMPOSITE);
    if (note->is_counted) hc_own_record()->unfinished_tasks++;

    hc_check_lock();
    hc_block_list_fill(&note->blocks, task);
    check_at_submission(task, stream ? run->device : thread->context->device, note->actor, note);
    if (note->stores.count) LIST_INSERT_HEAD(&notes_with_stores, note, store_link);
    hc_check_unlock();
}

bool hc_tasks_find_writer(const _Atomic uint64_t *word, uint32_t *stream) {
    const hc_note *note;
    LIST_FOREACH (note, &notes_with_stores, store_link) {
        HC_FOREACH (stored, &note->stores) {
            if (*stored != word) continue;
            *stream = note->actor.stream;
            return true;
        }
    }
    return false;
}

/* ---- As it runs ---- */

hc_actor hc_current_actor(const hc_run_notes *notes) {
    hc_actor actor = notes->submitted->actor;
    actor.captured_at = notes->captured ? notes->captured->actor.site : NULL;
    return actor;
}

/* False if there is nothing to check. */
static bool describe_use(const hc_access *access, hc_use_kind kind, const hc_run_notes *notes,
                         hc_use *use) {
    hc_shadow *s = shadow_of(access);
    if (!s || hc_access_bytes(access) == 0) return false;

    const hc_note *owner = notes->captured ? notes->captured : notes->submitted;
    *use = (hc_use){.shadow = s,
                    .shape = hc_shape_of(access),
                    .kind = kind,
                    .actor = hc_current_actor(notes),
                    .moment = &notes->submitted->moment};
    use->block = hc_block_list_find(&owner->blocks, s, use->shape.low);
    return true;
}

static bool find_workspace(const hc_task *task, const hc_run_notes *notes, hc_use *use) {
    for (size_t i = 0; i < task->access_count; i++)
        if (task->accesses[i].is_workspace)
            return describe_use(&task->accesses[i], HC_USE_WRITE, notes, use);
    return false;
}

static void check_accesses(const hc_task *task, hc_access_mode mode, const hc_run_notes *notes) {
    hc_use_kind kind = mode == HC_WRITE ? HC_USE_WRITE : HC_USE_READ;
    if (is_signal(task)) kind = HC_USE_SIGNAL;

    for (size_t i = 0; i < task->access_count; i++) {
        hc_use use;
        const hc_access *access = &task->accesses[i];
        if (access->mode != mode || !describe_use(access, kind, notes, &use)) continue;

        hc_history_add(&use);
        if (kind == HC_USE_READ && !access->may_be_unwritten) hc_written_check(&use);
        if (mode == HC_WRITE) hc_written_add(&use);
    }
}

static void set_blocked(hc_run_notes *notes, hc_blocked_task blocked) {
    hc_check_lock();
    notes->blocked = blocked;
    hc_check_unlock();
}

void hc_tasks_started(const hc_task *task, hc_run *run) {
    hc_run_notes *notes = run->slots[HC_CHECKER];
    if (!notes) return;
    if (notes->blocked.wait.kind != HC_WAITS_FOR_NOTHING) set_blocked(notes, (hc_blocked_task){0});

    hc_note *note = task->slots[HC_CHECKER];
    if (note && note->moment.stamp.count)
        notes->submitted = note;
    else if (note)
        notes->captured = note;
    if (run->resuming || !notes->submitted) return;

    const hc_moment *moment = &notes->submitted->moment;
    hc_use workspace;
    hc_check_progress++;
    hc_check_lock();
    if (note && find_workspace(task, notes, &workspace))
        note->spoils_a_tensor = hc_written_begin_workspace(&workspace);
    if (!(task->type->traits & HC_TASK_COMPOSITE)) {
        /* Reads go first, so that an operator in place does not count as having written its input.
         */
        check_accesses(task, HC_READ, notes);
        check_accesses(task, HC_WRITE, notes);
        hc_collectives_started(task, run->device, hc_current_actor(notes), moment);
        hc_waits_task_started(task, moment);
    }
    hc_check_unlock();
}

static void note_parking(const hc_task *task, const hc_stream *stream, hc_run_notes *notes) {
    hc_wait wait = hc_task_wait(task);
    if (wait.kind == HC_WAITS_FOR_NOTHING || !hc_stream_waits_indefinitely(stream)) return;

    bool has_word = wait.kind == HC_WAITS_FOR_VALUE && task->access_count > 0;
    hc_check_lock();
    notes->blocked = (hc_blocked_task){.wait = wait,
                                       .actor = hc_current_actor(notes),
                                       .label = task->label,
                                       .memory = has_word ? shadow_of(&task->accesses[0]) : NULL};
    hc_check_unlock();
}

void hc_tasks_stopped(const hc_task *task, hc_run *run, hc_status status) {
    hc_run_notes *notes = run->slots[HC_CHECKER];
    if (!notes || !notes->submitted) return;
    if (status == HC_PARKED) {
        note_parking(task, run->stream, notes);
        return;
    }

    const hc_note *note = task->slots[HC_CHECKER];
    if (!note) return;
    bool is_outermost = note == notes->submitted;
    hc_use workspace;
    hc_check_lock();
    if (find_workspace(task, notes, &workspace))
        hc_written_end_workspace(&workspace, note->spoils_a_tensor);
    if (status == HC_OK) hc_waits_task_finished(task, &notes->submitted->moment);
    if (is_outermost) hc_guards_settle(&note->moment);
    hc_check_unlock();

    notes->captured = NULL;
    if (is_outermost) notes->submitted = NULL;
}
