/* Warning of values in a model that the chip's float16 would not hold. */
#pragma once

#include "runtime/task.h"

/* The observer's members of the same names. */
void hc_float16_watches_models(bool *is_watching);
void hc_float16_model_overflows(const hc_run *run, const char *nodes, const char *message);
