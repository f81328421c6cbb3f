/* The domains in which torch_npu's allocators report their blocks.
 *
 * They ask for theirs anew at each allocation, and never destroy it. So these are not handles. */
#pragma once

#include <stdbool.h>

#include "mstx/ms_tools_ext.h"

/* Only their addresses are used. */
extern __attribute__((visibility("hidden"))) char hc_tensor_domain, hc_workspace_domain;

static inline bool hc_is_framework_domain(mstxDomainHandle_t domain) {
    return (char *)domain == &hc_tensor_domain || (char *)domain == &hc_workspace_domain;
}
