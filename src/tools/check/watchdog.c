#include <unistd.h>

#include "tools/check/caller.h"
#include "tools/check/schedule.h"
#include "tools/check/streams.h"

enum { LOOK_EVERY_US = 50000, STILL_LOOKS = 6 };

static atomic_bool is_started;

static void *watch(void *unused) {
    for (uint64_t seen = 0, still = 0; hc_process_usable(); usleep(LOOK_EVERY_US)) {
        if (hc_channel_must_end()) hc_check_end_program();
        hc_findings_flush_counts();
        uint64_t progress = hc_check_progress;
        still = progress == seen ? still + 1 : 0;
        seen = progress;
        hc_deadlock_look(still >= STILL_LOOKS);
    }
    return unused;
}

void hc_watchdog_start(void) {
    if (atomic_exchange(&is_started, true)) return;
    if (hc_spawn("hc-check", watch, NULL) != HC_OK) hc_check_ran_short(HC_SHORT_OF_THREADS);
    hc_schedule_start();
}

void hc_watchdog_forget(void) {
    is_started = false;
}
