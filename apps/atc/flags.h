/* atc's command line. */
#pragma once

#include "graph/options.h"

typedef enum atc_mode {
    ATC_CONVERT = 0,
    ATC_TO_JSON = 1,
    ATC_CHECK = 3,
    ATC_DESCRIBE = 6
} atc_mode;

typedef struct atc_request {
    bool wants_help, wants_version;
    atc_mode mode;
    const char *model, *output, *om, *json, *check_report;
    const char *operator_list; /* of --singleop, for which the output is a folder */
    const char *host_os, *host_cpu;
    hc_compile_options options;
} atc_request;

extern const char atc_usage[];

/* The request starts zeroed, apart from its listener, and borrows the arguments' texts. The caller
 * clears its options, even after a failure. They then hold the message's detail code, unless a
 * value was bad. */
hc_status atc_parse(int argc, char **argv, atc_request *request);
