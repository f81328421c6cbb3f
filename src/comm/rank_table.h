/* Rank tables: the JSON that lists a job's servers and their ranks. */
#pragma once

#include "comm/rendezvous.h"

/* Gives the number of ranks, and where they are to meet. The rendezvous is for rank 0 to start. */
hc_status hc_rank_table_read(const char *path, const hc_comm_settings *settings, uint32_t *size,
                             hc_invitation *invitation);
