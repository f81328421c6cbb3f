/* Running a closed model's branches on several streams, with work buffers from its pool. */
#pragma once

#include "graph/exec/model.h"

/* Submits the steps one by one, with `stream` in place of the model's first. The others fork from
 * it and join it again. `launch` has the weights and the ports bound, and stays the caller's. The
 * caller holds the model's lock. Does not wait for the steps. */
hc_status hc_submit_on_streams(hc_model *model, const hc_task *launch, hc_stream *stream);
