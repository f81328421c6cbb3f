/* What a rank concludes from silence. Both need the communicator's lock, and neither blocks. */
#pragma once

#include "comm/rank_list.h"
#include "comm/state.h"

/* For an operation that is not moving. True if it never will, and the failure is then announced. */
bool hc_stall_is_fatal(hc_comm *comm, const hc_operation *operation, int64_t now);
/* Those whose connections closed with no goodbye. */
hc_rank_list hc_lost_ranks(const hc_comm *comm);
