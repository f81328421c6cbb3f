/* Having an execution inspected (inspect/inspection.h), if anything wants that. */
#pragma once

#include "graph/exec/model.h"

/* Comes just before the execution starts, with its inputs' accesses open. `shapes` is NULL for a
 * closed model. */
hc_status hc_model_inspect(const hc_model *model, const hc_request *request,
                           const hc_tensor *shapes, const hc_access *inputs);
