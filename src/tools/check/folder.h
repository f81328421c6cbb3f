/* The folder through which checked processes talk to `hostcann check`, and to each other. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* An hc_check_state, and then lines of JSON: a finding, or an object with one of the keys
 * "repeats", "checked", "unchecked", "fault", "switch" (collectives.c) and "ask". One that is part
 * of a test has "runner" too: the pid of the process that is running the tests. */
#define HC_CHECK_LOG "log"
/* With a runner's pid after it: the answer to its "ask". It has the text of each finding since the
 * last that should fail a test. */
#define HC_CHECK_ANSWER "answer-"
/* With a pid after it: what a process that has stopped moving is waiting for. */
#define HC_CHECK_STUCK "stuck-"

/* What the checker can run out of. Whatever needed it is not checked. */
typedef enum hc_shortage {
    HC_SHORT_OF_MEMORY,
    HC_SHORT_OF_MAPPINGS,
    HC_SHORT_OF_THREADS,
    HC_SHORT_OF_PROCESS_RECORDS,
    HC_SHORTAGE_COUNT,
} hc_shortage;

/* A process has one from its first call until it has been checked to its end. So one that is left
 * tells the command what was missed, however the process ended. */
typedef struct hc_process_record {
    _Atomic int32_t pid; /* 0 if the record is free */
    atomic_uint unfinished_tasks, unreported_failures;
    char name[36];
} hc_process_record;

/* Every process maps this, so that it can be written with no descriptor, memory or disk space. */
typedef struct hc_check_state {
    atomic_bool must_end;        /* once set, every process ends itself */
    atomic_uint unwritten_lines; /* begun, and not in the log */
    atomic_bool shortages[HC_SHORTAGE_COUNT];
    hc_process_record processes[2048];
} hc_check_state;
