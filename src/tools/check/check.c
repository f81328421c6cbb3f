/* Attaching the checker to a process, and its last look as that ends. */
#include "tools/check/check.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <stdio.h>
#include <unistd.h>

#include "base/settings.h"
#include "tools/check/alarm.h"
#include "tools/check/caller.h"
#include "tools/check/failures.h"
#include "tools/check/float16.h"
#include "tools/check/guard.h"
#include "tools/check/host_access.h"
#include "tools/check/kernels.h"
#include "tools/check/leaks.h"
#include "tools/check/python.h"
#include "tools/check/queries.h"
#include "tools/check/schedule.h"
#include "tools/check/streams.h"
#include "tools/check/task_queue.h"
#include "tools/check/tasks.h"
#include "tools/check/threads.h"
#include "tools/check/waits.h"
#include "tools/check/watchdog.h"

enum { RESTING_SLOTS = 256 };
#define TIME_FOR_A_TASK (30 * HC_SECOND)

bool hc_is_checking;

static void settle(void);
static void finish(void);

hc_preload_hooks hc_check_hooks = {.unguarded = hc_host_access_bypass,
                                   .touched = hc_host_access_whole,
                                   .unwatch = hc_guards_unwatch,
                                   .handle_signal = hc_host_access_handle_signal,
                                   .guarded_from = UINTPTR_MAX,
                                   .settle = settle,
                                   .exits = finish};

static void restart_in_child(void) {
    hc_callers_forget();
    hc_watchdog_forget();
    hc_channel_restart_in_child();
    hc_check_unlock();
}

static const hc_observer observer = {.call_began = hc_caller_call_began,
                                     .call_ended = hc_caller_call_ended,
                                     .wait_began = hc_caller_wait_began,
                                     .wait_ended = hc_caller_wait_ended,
                                     .callback_began = hc_caller_callback_began,
                                     .callback_ended = hc_caller_callback_ended,
                                     .queried = hc_queries_answer,
                                     .handle_changed = hc_leaks_handle_changed,
                                     .allocation_added = hc_shadow_added,
                                     .allocation_padded = hc_bounds_padded,
                                     .allocation_changed = hc_shadow_changed,
                                     .allocation_ended = hc_shadow_ended,
                                     .span_named = hc_bounds_span_named,
                                     .submitted = hc_tasks_submitted,
                                     .captured = hc_tasks_captured,
                                     .holds_back = hc_schedule_holds_back,
                                     .started = hc_tasks_started,
                                     .stopped = hc_tasks_stopped,
                                     .watches_models = hc_float16_watches_models,
                                     .model_overflows = hc_float16_model_overflows,
                                     .joined = hc_memberships_add,
                                     .failed = hc_failures_failed,
                                     .failure_hidden = hc_failures_hidden,
                                     .failure_reported = hc_failures_reported};

static void start_checking(void) {
    backtrace(&(void *){NULL}, 1); /* the first loads a library, which a signal handler must not */
    hc_resting_slots = RESTING_SLOTS;
    hc_store_log_keep_history();
    hc_observe(HC_CHECKER, &observer);
    hc_kernels_start_checking();
    pthread_atfork(hc_check_lock, hc_check_unlock, restart_in_child);
    hc_python_find();
    hc_threads_attach(&hc_check_hooks);
    hc_is_checking = true;
    hc_check_preload->attach(&hc_check_hooks);
    hc_check_log(json_pack("{si}", "checked", getpid()));
}

void hc_check_restore_variables(void) {
    hc_check_preload = dlsym(RTLD_DEFAULT, "hc_preload");
    if (hc_check_preload) hc_check_preload->restore_variables();
}

void hc_check_attach(void) {
    if (!hc_tool_settings_get()->check_folder) {
        hc_alarm_raise("it was started without the variables HOSTCANN_CHECK_* and LD_PRELOAD");
    } else if (hc_channel_open() != HC_OK) {
        if (hc_alarm_raise(hc_message())) return;
        /* Failing is the only way that is left to keep the run from passing. */
        dprintf(STDERR_FILENO, "hostcann check: %s ends, since %s\n", program_invocation_short_name,
                hc_message());
        _exit(1);
    } else if (!hc_check_preload) {
        hc_check_log(hc_alarm_line("it was started without the checker's library in LD_PRELOAD"));
    } else {
        start_checking();
    }
}

void hc_check_note_fault(void) {
    hc_check_log(json_pack("{si}", "fault", getpid()));
}

static bool has_work_left(void) {
    hc_stream_list list;
    bool has_any = !hc_streams_list_parked(&list);
    for (size_t i = 0; i < list.count; i++)
        if (hc_stream_notes(list.items[i])->is_held) has_any = true;
    hc_streams_drop(&list);
    return has_any;
}

/* A task is checked only as it runs, so queued work is let run for as long as it dwindles. */
static void let_work_finish(const hc_process_record *record) {
    unsigned fewest = UINT_MAX;
    for (int64_t until = HC_NEVER; has_work_left() && hc_now() < until; usleep(200)) {
        if (record->unfinished_tasks >= fewest) continue;
        fewest = record->unfinished_tasks;
        until = hc_now() + TIME_FOR_A_TASK;
    }
}

/* The child of a vfork sees its parent's record. */
static bool has_made_calls(void) {
    return hc_is_checking && hc_own_record()->pid == getpid() && hc_process_usable();
}

/* It orders nothing for the program. */
static void settle(void) {
    if (!has_made_calls()) return;
    hc_task_queue_catch_up();
    let_work_finish(hc_own_record());

    hc_check_lock();
    hc_written_report_doubts(NULL);
    hc_host_access_end_test();
    hc_check_unlock();
    hc_findings_flush_counts();
}

__attribute__((destructor)) static void finish(void) {
    if (!has_made_calls()) return;
    hc_check_preload->set_inside(true);
    hc_schedule_stop();
    settle();

    hc_failures_report();
    hc_check_lock();
    hc_leaks_report();
    hc_check_unlock();
    hc_findings_flush_counts();
    hc_own_record_release();
}
