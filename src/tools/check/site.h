/* Where in the program something was asked for. */
#pragma once

#include "base/json.h"
#include "base/status.h"
#include "tools/check/python.h"

/* It lasts as long as the process. Equal sites are one object, unless two threads raced. */
typedef struct hc_site hc_site;

/* NULL if memory has run out, which the functions below accept. */
const hc_site *hc_site_of_call(const char *call);
/* From a signal handler, with the instruction that faulted, or from a hook, with NULL. */
const hc_site *hc_site_of_host_access(const void *instruction);
/* One instruction of a user's kernel. */
const hc_site *hc_site_in_kernel(const char *call, const void *instruction);

const char *hc_site_call(const hc_site *site);
bool hc_site_is_host_access(const hc_site *site);
/* Whether torch_npu made the call itself. */
bool hc_site_is_in_framework(const hc_site *site);
/* NULL if it has none. */
const hc_python_stack *hc_site_python(const hc_site *site);
/* For a host access: whether any of its native frames is in the executable. */
bool hc_site_reaches_executable(const hc_site *site);
/* Native frames are a module and an offset, which the command turns into lines. */
json_t *hc_site_stack(const hc_site *site);
