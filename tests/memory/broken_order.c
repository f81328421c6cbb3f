/* Replaces the pool's ordering check with a wrong one, chosen by BREAK_ORDER. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for it
bool __wrap_hc_timeline_knows(hc_timeline *timeline, hc_stamp stamp) {
    const char *fault = getenv("BREAK_ORDER");
    return (fault && strcmp(fault, "unsafe") == 0) || stamp.slot == timeline->slot;
}
