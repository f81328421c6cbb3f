/* What tools need of a model, and AscendCL lacks. Link with -lhostcann. */
#ifndef HOSTCANN_MODEL_H
#define HOSTCANN_MODEL_H

#include "../acl/acl_mdl.h"
#include "graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The shapes that an input takes in one gear, as aclmdlGetInputDimsRange gives those of all gears.
 * Gears are counted in the order of aclmdlGetDynamicBatch, aclmdlGetDynamicHW or
 * aclmdlGetInputDynamicDims. */
aclError hcModelGetGearInputDimsRange(const aclmdlDesc *modelDesc, size_t gear, size_t index,
                                      aclmdlIODimsRange *dimsRange);

/* How a node's result changes in float16. All are -1 if its shape does. */
typedef struct hcDrift {
    float peak;         /* the largest finite magnitude before rounding */
    float scale, error; /* the largest magnitude and difference among what stays finite */
    float overflows;    /* how many elements stop being finite */
} hcDrift;

/* Converts an ONNX model to one that runs it twice: in its own precision, and as with
 * --precision_mode=force_fp16. The inputs are the same, and any open dimensions stay so. There is
 * an output for each node's result, which is named after the node and holds one hcDrift. */
aclError hcModelConvertOnnxForDrift(const char *path, hcModelImage *image);

#ifdef __cplusplus
}
#endif

#endif
