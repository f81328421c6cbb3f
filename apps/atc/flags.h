/* atc's command line. */
#pragma once

#include "graph/compile.h"
#include "graph/onnx/onnx.h"

typedef struct atc_request {
    bool wants_help, wants_version;
    const char *model;
    char *output;
    hc_compile_options options;
    HC_VECTOR(hc_input_shape) shapes;
    hc_arena arena;
} atc_request;

extern const char atc_usage[];

/* On failure, *code is the detail code for the message. */
hc_status atc_parse(int argc, char **argv, atc_request *request, const char **code);
void atc_request_clear(atc_request *request);
