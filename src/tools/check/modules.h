/* The executable and the shared libraries of this process. */
#pragma once

#include "tools/check/intern.h"

typedef struct hc_module {
    hc_interned interned;
    uintptr_t bias; /* what was added to the file's addresses as it was loaded */
    bool is_executable;
    char path[];
} hc_module;

/* NULL if the address is in none. */
const hc_module *hc_module_at(const void *address);
/* Whether it is one of hostcann's libraries. */
bool hc_module_is_ours(const hc_module *module);
