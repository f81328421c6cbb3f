/* Of the media engine, only its memory, which here is ordinary device memory. */
#ifndef HOSTCANN_ACL_DVPP_H
#define HOSTCANN_ACL_DVPP_H

#include "../acl.h"

#ifdef __cplusplus
extern "C" {
#endif

aclError acldvppMalloc(void **devPtr, size_t size);
aclError acldvppFree(void *devPtr);

#ifdef __cplusplus
}
#endif

#endif
