/* The variables that tell ranks about their job. They are set in this process, to be inherited. */
#pragma once

#include "base/status.h"

/* Makes the rank table too, which lasts as long as this process. Fails on a bad setting. */
hc_status set_job_variables(int size, int *device_count);
void set_rank_variables(int rank, int device_count);
