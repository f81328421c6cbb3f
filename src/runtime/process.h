/* Process-wide state behind aclInit and the system options. It is thread-safe. */
#pragma once

#include "runtime/context.h"

/* NULL or "" is no file. Warns of each setting that has no effect. */
hc_status hc_process_check_config(const char *path);
hc_status hc_process_initialize(const char *config_path);
/* Undoes one initialisation, or all of them. */
hc_status hc_process_finalize(bool all, uint64_t *remaining);

/* 0 until they are set. */
extern _Atomic int64_t hc_process_options[HC_OPTION_COUNT];
