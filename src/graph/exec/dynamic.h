/* The launch of a model whose data decides shapes or control flow. It is one task, which plans and
 * runs one partition after another. Between them it reads the numbers that decide a shape, where
 * the stream's order makes that safe. Unlike other launches, it allocates as it runs. */
#pragma once

#include "graph/exec/model.h"

/* The task has an access for each port, which the caller opens. An output with no place gets memory
 * of its own. It fills in `results`, and holds them and all that it needs of the model. NULL if
 * there is no memory. */
hc_task *hc_dynamic_launch(const hc_model *model, const hc_tensor *inputs, hc_results *results);
