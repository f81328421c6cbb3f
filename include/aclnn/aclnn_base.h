/* What every operator's header includes. An operator X is two calls, in libopapi.so:
 * aclnnXGetWorkspaceSize checks the arguments and plans, and aclnnX queues the work. */
#ifndef HOSTCANN_ACLNN_ACLNN_BASE_H
#define HOSTCANN_ACLNN_ACLNN_BASE_H

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Optional: operators work without them. */
aclnnStatus aclnnInit(const char *configPath);
aclnnStatus aclnnFinalize(void);

/* The bytes that a weight needs for aclnnTransMatmulWeight. */
aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray *tensorShape, aclDataType dataType,
                                             uint64_t *weightTensorSize);

#ifdef __cplusplus
}
#endif
#endif
