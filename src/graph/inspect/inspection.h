/* Looking inside a loaded model, for dumps and for a tool that watches float16. Just before an
 * execution, a task evaluates the model's source graph on the same inputs. So the execution itself,
 * and its results, are as they would have been.
 *
 * An inspection is an hc_object, which any number of threads may use at once. */
#pragma once

#include "graph/om/om.h"

typedef struct hc_inspection hc_inspection;

/* Copies the source graph out of the file if it is wanted now, so it must come before the weights
 * leave. One that is wanted only later is read from the file again. */
hc_status hc_inspection_create(hc_om *om, size_t index, hc_inspection **inspection);
/* Before its first use. */
void hc_inspection_set_model_id(hc_inspection *inspection, uint32_t id);

/* Leaves *task NULL if nothing wants this execution. Otherwise the caller fills in its
 * `input_count` inputs and opens an access to each, and then starts it. */
hc_status hc_inspection_task(hc_inspection *inspection, size_t input_count, hc_task **task,
                             hc_tensor **inputs);
