/* Where in the program something was asked for. */
#pragma once

#include "base/json.h"
#include "base/status.h"

/* It lasts as long as the process. Equal sites are one object, unless two threads raced. */
typedef struct hc_site hc_site;

/* NULL if memory has run out. Both may take Python's lock, so none of ours may be held. */
const hc_site *hc_site_of_call(const char *call);
/* From a signal handler, with the instruction that faulted, or from a hook, with NULL. */
const hc_site *hc_site_of_host_access(const void *instruction);

const char *hc_site_call(const hc_site *site);
/* Native frames are a module and an offset, which the command turns into lines. */
json_t *hc_site_stack(const hc_site *site);

/* Writes this thread's Python frames, innermost first, as lines of "number\tfunction\tfile". */
void hc_python_frames(char *text, size_t size, bool may_take_lock);
