/* AIPP: image preprocessing that is built into a model. Here its settings are read and
 * checked, and ops/vision/aipp.c does the work. The caller's arena owns the settings. Only reading
 * the file blocks. A setting that will not do gives HC_INVALID, and a message that names it. */
#pragma once

#include "graph/graph.h"

typedef struct hc_aipp_list {
    size_t count;
    hc_attrs *blocks; /* the settings of each aipp_op, as attributes of the Aipp operator */
} hc_aipp_list;

hc_status hc_aipp_read(const char *path, hc_arena *arena, hc_aipp_list *list);

/* Whether the program gives the steps as it runs, through one more input. */
bool hc_aipp_is_dynamic(hc_attrs settings);
/* That input, for the images at this port. It is the model's `number`th such, from 0. */
hc_status hc_aipp_parameter_port(hc_arena *arena, const hc_port *images, size_t number,
                                 hc_port *port);

/* Completes the settings for a model input of this range, and checks that they produce it. */
hc_status hc_aipp_fit(hc_arena *arena, hc_attrs *settings, const hc_port *input);
/* Turns a shape of that input into the raw image's. The settings have been fitted. */
hc_status hc_aipp_source_shape(hc_attrs settings, hc_shape_range *range);
/* Whether it is static, and takes YUV420SP. */
bool hc_aipp_has_chroma_rows(hc_attrs settings);
