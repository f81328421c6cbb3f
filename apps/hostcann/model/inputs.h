/* A model's inputs on the host: read from files and checked against the model, or made up. */
#pragma once

#include "acl/acl_mdl.h"
#include "model/array.h"

typedef struct input_set {
    aclmdlDesc *description; /* borrowed */
    array *arrays;           /* each has no data until it is read or made up */
    size_t count;            /* without the model's last input, if that holds the gear */
    size_t gear_count, gear; /* a gear is one of a fixed list of input shapes */
} input_set;

/* Call inputs_end even after a failure. */
hc_status inputs_begin(input_set *set, aclmdlDesc *description);
void inputs_end(input_set *set);

/* Takes NAME=FILE or, for a model with one input, FILE. Overwrites the equals sign. */
hc_status inputs_read(input_set *set, char *argument);
/* Chooses the first gear that the inputs so far fit, and makes up the rest, with a note. */
hc_status inputs_complete(input_set *set);
/* Writes the chosen gear to the dataset's last buffer. */
hc_status inputs_set_gear(const input_set *set, uint32_t model, aclmdlDataset *dataset);
