/* Running a model on inputs from the command line, for `run` and `compare`. Like any program, this
 * reaches models and devices only through the public headers. Every call blocks until it is
 * done. */
#pragma once

#include "base/alloc.h"
#include "model/acl_try.h"
#include "model/array.h"

/* Zeroed at first. It owns all that it points to, apart from the arguments' texts. */
typedef struct runner {
    HC_VECTOR(char *) input_arguments; /* each NAME=FILE or, for a model with one input, FILE */
    bool is_initialized, has_device, has_model;
    uint32_t model;
    aclmdlDesc *description;
    aclmdlDataset *inputs, *outputs;
    size_t output_count;
    bool runtime_allocates_outputs;
} runner;

/* Each loads the model and the inputs. Those that were not given are made up, with a note. */
hc_status runner_load_file(runner *r, const char *path);
hc_status runner_load_memory(runner *r, const void *data, size_t size);

hc_status runner_execute(runner *r);
/* These two are as of the last execution. */
hc_status runner_describe_output(const runner *r, size_t index, hcValueInfo *info);
hc_status runner_download(const runner *r, size_t index, void *data, size_t size);
const char *runner_output_name(const runner *r, size_t index);

/* Whatever state it is in: prints any failure, frees everything, and gives the exit status. */
int runner_finish(runner *r, const char *command_name, hc_status status);
