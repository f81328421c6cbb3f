/* Running a model on inputs from the command line, for `run` and `compare`. */
#pragma once

#include "graph/exec/model.h"

typedef struct trial {
    HC_VECTOR(char *) assignments; /* each NAME=FILE or, for a model with one input, FILE */
    hc_thread *thread;
    hc_model *model;
    hc_binding *bindings[2]; /* by side */
    hc_results *results;
} trial;

/* Loads the model and the inputs. Those that were not given are made up, with a note. */
hc_status trial_prepare(trial *t, hc_om *om);
hc_status trial_execute(trial *t);
/* With its data, as of the last execution. */
hc_tensor trial_output(const trial *t, size_t index);
/* Frees everything, prints any failure, and gives the exit status. */
int trial_finish(trial *t, const char *name, hc_status status);
