/* The algorithms: each turns an operation into steps, and a step into moves. */
#pragma once

#include "comm/state.h"

size_t hc_schedule_scratch_size(const hc_comm *comm);
/* Whether a reduction or broadcast of this size is best spread over all the ranks. */
bool hc_schedule_splits(const hc_comm *comm, size_t size);
/* With the lock held: replaces the moves with the next step's, and makes that step's local copies.
 * There are no moves when the operation is over. It fails only for lack of memory. */
hc_status hc_schedule_next(const hc_comm *comm, hc_operation *operation);
