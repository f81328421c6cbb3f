/* Writing the tensors of one execution as .npy files, each named TYPE.NODE.NUMBER.SIDE.INDEX.npy.
 * NUMBER counts the nodes as they run, and SIDE is "input" or "output". */
#pragma once

#include "graph/inspect/dump_config.h"
#include "graph/inspect/evaluate.h"

/* A model's names, without ".om". */
typedef struct hc_model_names {
    const char *graph;
    const char *file; /* NULL if it was loaded from memory */
} hc_model_names;

/* The name under which the config lists a model, or NULL if it does not. */
const char *hc_dump_find_model(hc_dump_config *config, hc_model_names names);
/* Names, on standard error, each layer that the config lists for the model and that it lacks. */
void hc_dump_check_layers(const hc_dump_config *config, hc_model_names names,
                          const hc_graph *source);

typedef struct hc_dump {
    const hc_dump_config *config;
    hc_model_names names;
    char folder[PATH_MAX]; /* made with the first file */
    uint64_t node_count;
} hc_dump;

/* A visitor, whose context is an hc_dump. A file that cannot be written gives HC_CANNOT_WRITE. */
hc_status hc_dump_visit(void *context, const hc_visit *visit);

/* A name as a part of a file's: its start, with _ for what a path or a terminal would act on. */
typedef struct hc_file_word {
    char text[161];
} hc_file_word;

hc_file_word hc_file_word_of(const char *name);
