/* The process's most recently used compiled operators. Any thread may call this. */
#pragma once

#include "aclop/compile.h"

/* As hc_aclop_compile, but a call that has been seen lately is not compiled again. */
hc_status hc_aclop_cache_get(const hc_aclop_type *type, const hc_aclop_call *call,
                             hc_aclop_compiled **compiled);
