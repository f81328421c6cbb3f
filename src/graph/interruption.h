/* A model's Loop may have no end of its own. */
#pragma once

#include "base/wait.h"
#include "runtime/stream.h"

/* For each trip of a loop that began at this time. */
static inline hc_status hc_run_check_interruption(const hc_run *run, int64_t started_at) {
    int64_t limit = hc_execute_timeout;
    HC_REQUIRE(!limit || hc_now() - started_at <= limit, HC_KERNEL_TIMEOUT,
               "it has passed the operator timeout");
    HC_REQUIRE(!hc_run_is_cancelled(run), HC_MODEL_FAILED, "its stream's work was dropped");
    return run->stream ? HC_OK : hc_host_check_interrupt();
}
