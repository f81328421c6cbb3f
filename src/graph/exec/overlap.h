/* A plan reads its inputs, and uses its outputs as work memory, until its last step. So what it
 * writes must lie apart from all else that it touches. */
#pragma once

#include "graph/exec/model.h"

bool hc_places_overlap(hc_place a, size_t a_size, hc_place b, size_t b_size);

/* `ports` has an open access for each real input, and then each output. An input that an output
 * overlaps is replaced by a copy, whose task is started here. Outputs that overlap each other are
 * refused. Allocates only for a copy, or for very many outputs. */
hc_status hc_separate_ports(const hc_model *model, const hc_request *request, hc_access *ports);
