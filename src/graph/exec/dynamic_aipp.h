/* The inputs of dynamic AIPP. Each input of raw images has another for its parameters. Those come
 * after the model's own inputs, in the same order. */
#pragma once

#include "graph/exec/model.h"
#include "ops/vision/aipp.h"

/* The input that has the parameters of these images, and the reverse. HC_NO_INDEX if there is none.
 */
size_t hc_aipp_parameters_of(const hc_signature *signature, size_t images);
size_t hc_aipp_images_of(const hc_signature *signature, size_t parameters);

/* As hc_area_open. A buffer of raw images need only be as long as the images that it has now. */
hc_status hc_input_open(const hc_port *port, hc_area area, const hc_tensor *shape,
                        hc_access *access);
/* A plan reads whole inputs. So this replaces each such short one by a longer copy, whose task it
 * starts. `shapes` is NULL if the inputs' shapes are fixed. */
hc_status hc_lengthen_images(const hc_model *model, const hc_request *request,
                             const hc_tensor *shapes, hc_access *inputs);
