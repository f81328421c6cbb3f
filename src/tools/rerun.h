/* msprof op: choosing the kernels or ranges to run again. experiment.h does the running. */
#pragma once

#include "runtime/stream.h"

void hc_rerun_attach(void);

bool hc_rerun_wants_ranges(void);
/* Gives an id, or 0 if the range is not chosen. */
uint32_t hc_rerun_start_range(const char *message, hc_stream *stream);
/* Waits for the range's passes, so that the program never sees one half done. */
void hc_rerun_end_range(uint64_t id);
