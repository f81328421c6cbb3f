/* Profiling: recording calls, tasks and memory as they happen. Any thread may call these, and
 * none waits for queued work. */
#pragma once

#include "runtime/task.h"
#include "tools/trace.h"

typedef enum hc_profile_part {
    HC_PROFILE_CALLS = 1,
    HC_PROFILE_TASKS = 2,
    HC_PROFILE_MEMORY = 4,
    HC_PROFILE_MARKS = 8,
    HC_PROFILE_EVERYTHING = 15,
} hc_profile_part;

/* The parts that are being recorded. */
extern atomic_uint hc_profile_parts;

static inline bool hc_profiles(hc_profile_part part) {
    return atomic_load_explicit(&hc_profile_parts, memory_order_relaxed) & part;
}

/* For a program that msprof has started. */
void hc_profile_attach(void);

/* Makes a PROF_ folder under `output`, and opens the recorder on it. */
hc_status hc_profile_begin(const char *output, uint64_t byte_limit);
/* `devices` has a bit for each. No parts stops the recording, which can then start again. */
void hc_profile_select(unsigned parts, uint64_t devices);
void hc_profile_end(void);

/* For the "profiler" block of aclInit's file. */
hc_status hc_profile_configure(const char *config_path);
void hc_profile_unconfigure(void);

/* A text with the task's type, operator, program, and the types and shapes of its operands. */
uint64_t hc_profile_describe(const hc_task *task);
