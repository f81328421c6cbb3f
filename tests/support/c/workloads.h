/* Whole uses of the library, each from making things to checking the result. The allocation sweep
 * and the soak run them all. Each starts in a context on device 0, and may leave any current. */
#pragma once

#include "scope.h"

typedef struct workload {
    const char *name;
    void (*run)(test_scope *t);
} workload;

/* They need what this makes, for as long as they run. */
void prepare_workloads(test_scope *t);

extern const workload workloads[];
extern const size_t workload_count;
