/* Resizing, an axis at a time. */
#pragma once

#include "ops/compose/emitter.h"

typedef enum hc_resize_mode { HC_NEAREST, HC_LINEAR_BLEND, HC_CUBIC_BLEND } hc_resize_mode;

/* Where in the input a place of the result lies. All but the last two are ONNX's, in its order. */
typedef enum hc_resize_mapping {
    HC_HALF_PIXEL,
    HC_HALF_PIXEL_SYMMETRIC,
    HC_PYTORCH_HALF_PIXEL,
    HC_ALIGN_CORNERS,
    HC_ASYMMETRIC,
    HC_TF_HALF_PIXEL,
    HC_CROP_AND_RESIZE,
    HC_PYTORCH_NEAREST, /* asymmetric and rounded down, with the steps of PyTorch's "nearest" */
    HC_PYTORCH_NEAREST_EXACT, /* the same from a pixel's centre */
} hc_resize_mapping;

typedef enum hc_resize_rounding {
    HC_PREFER_FLOOR,
    HC_PREFER_CEIL,
    HC_FLOOR,
    HC_CEIL,
    HC_CEIL_IF_SHRINKING,
} hc_resize_rounding;

typedef struct hc_resize_method {
    hc_resize_mode mode;
    hc_resize_mapping mapping;
    hc_resize_rounding rounding; /* of the nearest neighbour */
    bool antialias, excludes_outside;
    bool has_sizes; /* so each scale is the exact ratio of two */
    double cubic, extrapolation;
} hc_resize_method;

typedef struct hc_resized_axis {
    int axis;
    int64_t from, to;
    double scale;
    double start, end; /* of a crop, as fractions, and otherwise 0 and 1 */
} hc_resized_axis;

hc_value hc_resize(hc_emitter *e, hc_value x, const hc_resize_method *method,
                   const hc_resized_axis *axes, int count);
/* From the gradient of that result to the gradient of x. It takes no crop. */
hc_value hc_resize_gradient(hc_emitter *e, hc_value gradient, const hc_resize_method *method,
                            const hc_resized_axis *axes, int count);
