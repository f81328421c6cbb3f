/* What the targets that end in a model share. */
#pragma once

#include "fuzz.h"
#include "graph/om/om.h"
#include "graph/options.h"

/* Converts a file as atc does and, if that works, runs the result, which must be valid. */
void model_convert_and_run(fuzz_input onnx, hc_compile_options *options);
/* Describes, loads and executes, on made-up inputs. False if the file holds no valid graph. */
bool model_run(hc_om *om);
