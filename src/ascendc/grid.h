/* One run of a launch. The chip has a few dozen cores, and each takes the next block when it has
 * finished one. So blocks can wait for each other only if there are cores enough for all. */
#pragma once

#include "ascendc/global.h"

/* `run` is NULL when a tool repeats the launch. */
hc_status hc_grid_run(const hc_grid_plan *plan, const hc_run *run, hc_launch_usage *usage);
