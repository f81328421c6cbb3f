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

#ifdef __cplusplus
}
#endif

#endif
